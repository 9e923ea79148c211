#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/frontend/inliner.h"
#include "compiler/frontend/source_error.h"
#include "compiler/ir/builder.h"

namespace relight::frontend {

/// A function or a composite operator, ready to be inlined. Its graph has one result.
struct Compiled {
  /// A method's signature has `self` among its arguments.
  Schema signature;
  std::unique_ptr<Graph> graph = std::make_unique<Graph>();
  bool always_raises = false;
  /// Bounds how deeply its blocks, and the calls that were inlined into it, are nested.
  int depth = 0;
};

/// Thrown once a node that never returns is made, to abandon the rest of its block.
struct Unreachable {};

struct CallArguments {
  std::vector<Var*> positional;
  std::vector<std::pair<std::string_view, Var*>> keywords;

  /// The arguments' types, as in `(Tensor, dim=int)`.
  std::string str() const;
};

/// A builder that knows TorchScript's types and operators, but not its syntax.
class Emitter {
 public:
  explicit Emitter(Builder start) : builder(std::move(start)) {}

  Block* block() const { return builder.anchor()->parent(); }
  /// Fails with an error in the source, at the builder's location.
  template <class... Parts>
  [[noreturn]] void fail(fmt::format_string<Parts...> format, Parts&&... parts) const {
    fail_at(*builder.location, fmt::format(format, std::forward<Parts>(parts)...));
  }

  Var* constant(Value value, TypePtr type = nullptr);
  /// One variable for each of the two values, so that arms which agree need no output.
  Var* truth(bool value);
  Var* cast(Var* value, const TypePtr& type);

  /// `type` is that of a named tuple.
  Var* tuple(Vars items, TypePtr type = nullptr);
  std::vector<Var*> items(Var* tuple);
  Var* list(Vars items, TypePtr element);
  Var* dict(Vars keys_and_values, TypePtr key, TypePtr value);

  /// Calls the best overload of an operator such as `aten::add`, and gives several results as a
  /// tuple. Where there is none, the program fails when it gets here.
  Var* call(std::string_view name, const CallArguments& arguments);
  Var* call(std::string_view name, Vars arguments);
  /// Calls the best overload, or gives null where none fits.
  Var* try_call(std::string_view name, const CallArguments& arguments);
  Var* try_call(std::span<const Operator* const> overloads, const CallArguments& arguments);
  [[noreturn]] void unsupported(std::string message);

  /// Fails unless the graph can take this many more nodes. A few lines can unfold into billions.
  void check_room(size_t nodes) const;
  Var* inline_call(const Compiled& callee, Vars arguments, Cloner::Locations locations);

  Builder builder;
  /// The number of blocks around the builder.
  int depth = 0;
  int deepest = 0;
  /// Whether the code is inside a region of `torch.autocast`, or is called from one.
  bool is_in_autocast = false;

 private:
  TypePtr modest(TypePtr type) const;
  /// Applies the options of a factory that its definition leaves out.
  Var* with_options(const Schema& schema, Vars inputs, Var* result);
  Var* on_chosen_device(const Schema& schema, Vars inputs, Var* result);
  Var* pack_results(const Schema& schema, Vars results);

  std::array<Var*, 2> truths_ = {};
  Inliner inliner_;
};

std::vector<TypePtr> types_of(Vars vars);

}  // namespace relight::frontend
