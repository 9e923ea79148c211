#pragma once

#include <map>
#include <utility>

#include "compiler/ir/builder.h"

namespace relight::frontend {

/// Inlines calls into one graph. Most of a composite's body handles options that a call does not
/// use, so this leaves out what constant arguments rule out, and makes each number only once.
class Inliner {
 public:
  /// Gives the results of the block.
  std::vector<Var*> inline_block(const Block* block, Vars arguments, Builder& builder,
                                 Cloner::Locations locations);

 private:
  std::vector<Var*> copy_nodes(const Block* block, Builder& builder, Cloner& cloner);
  void copy(const Node* node, Builder& builder, Cloner& cloner);
  Var* number(const Value& value, const Builder& builder);

  /// The constants at the top of the graph, by their tags and their bits.
  std::map<std::pair<Value::Tag, int64_t>, Var*> numbers_;
};

}  // namespace relight::frontend
