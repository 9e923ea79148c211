#pragma once

#include <functional>
#include <optional>
#include <string>

#include "compiler/frontend/export/script.h"
#include "compiler/frontend/source_error.h"
#include "compiler/frontend/syntax.h"

namespace relight::exported {

/// A piece of Python that an archive holds as text: a condition, or a size in SymPy's notation.
class PythonExpression {
 public:
  explicit PythonExpression(std::string text);

  const frontend::Expression& tree() const { return tree_; }

 private:
  /// The text, which the tree's names are views of.
  frontend::SourcePtr source_;
  frontend::Expression tree_;
};

/// Gives other text for a part of an expression, or nothing to leave it as it is.
using Substitution = std::function<std::optional<Code>(const frontend::Expression&)>;

/// Prints arithmetic, comparisons, calls and accesses, and fails on anything else.
Code print(const frontend::Expression& expression, const Substitution& substitute = nullptr);

}  // namespace relight::exported
