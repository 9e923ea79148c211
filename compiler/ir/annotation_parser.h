#pragma once

#include <optional>

#include "compiler/ir/graph.h"
#include "runtime/scanner.h"

namespace relight {

/// Reads what the IR's text says about variables and nodes: symbols, types with their facts, and
/// attributes.
class AnnotationParser {
 public:
  struct Annotation {
    TypePtr type;
    Fact fact;
  };

  AnnotationParser(Scanner& scanner, SymbolTable& symbols);

  /// The `symbol` lines in front of a graph.
  void symbol_declarations();
  Annotation annotation();
  Condition condition();
  /// The bracketed list after a node's name, if there is one. `type` is that of its first output.
  Attribute attribute(NodeKind kind, const Type& type);

 private:
  struct Entries;

  void entry(Entries& entries, const Type& type);
  std::optional<DType> accept_dtype();
  /// Gives no layout for PyTorch's partial descriptions, such as `Float(*, 3)`.
  std::optional<SymLayout> layout(DType dtype);
  SymInt sum();
  SymInt product();
  SymInt factor();
  const Symbol& symbol();
  Value value(const Type& type);
  Tensor tensor(DType dtype);
  Spread spread();
  TensorGuess tensor_guess(DType dtype);

  template <class Items, class Parse>
  Items list(Parse parse) {
    Items items;
    scanner_.expect("[");
    scanner_.items_until("]", [&] { items.push_back(parse()); });
    return items;
  }

  Scanner& scanner_;
  SymbolTable& symbols_;
  std::optional<SymLayout> latest_layout_;
};

}  // namespace relight
