#pragma once

#include <map>
#include <optional>
#include <set>

#include "compiler/frontend/export/scope.h"
#include "runtime/dtype.h"

namespace relight::exported {

/// An exported program spells a quantized layer as a product of floats, whose operands are
/// dequantized first. This finds such products, so that they read their weights as int8, and
/// multiply integers if their inputs were quantized too.
class NarrowProducts {
 public:
  explicit NarrowProducts(const Json& graph);

  /// Whether the node only prepares the weights for one of the products, and so is not needed.
  bool absorbs(const Json& node) const { return absorbed_.contains(&node); }
  /// The expression for a node that is one of them.
  std::optional<Code> code_for(const Json& node, const Scope& scope) const;

 private:
  /// The nodes are null where an operand has no scale.
  struct Product {
    const Json* levels;
    const Json* dequantized_weights;
    const Json* dequantized_input;
  };

  void note_uses(const Json& argument, const Json* user);
  /// The node that makes a tensor, if it has only one use.
  const Json* sole_maker(const Json& tensor) const;
  const Json& meta(const Json& tensor) const;
  bool has_dtype(const Json& tensor, DType dtype) const;
  size_t rank_of(const Json& tensor) const { return meta(tensor)["sizes"].items().size(); }
  void match(const Json& node);
  const Json* dequantized_input(const Json& input) const;

  const Json& graph_;
  std::map<std::string, const Json*, std::less<>> makers_;
  std::map<std::string, int, std::less<>> uses_;
  std::multimap<std::string, const Json*, std::less<>> assertions_;
  std::map<const Json*, Product> products_;
  std::set<const Json*> absorbed_;
};

}  // namespace relight::exported
