#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace relight::exported {

/// `scale * symbol + shift`, the only way in which one dynamic size can be derived from another.
struct AffineSize {
  /// From SymPy's notation, as in `Add(Mul(Integer(2), Symbol('s0', integer=True)), Integer(1))`.
  /// Nothing for an expression of another form.
  static std::optional<AffineSize> parse(std::string text);

  /// As SymPy prints it, which is its key among a program's ranges: `2*s0 + 1`.
  std::string name() const;

  std::string symbol;
  int64_t scale = 1;
  int64_t shift = 0;
};

}  // namespace relight::exported
