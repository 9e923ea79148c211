#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace relight::exported {

/// `scale * symbol + shift`, the only way in which one dynamic size can be derived from another.
struct AffineSize {
  /// Parses SymPy's notation, as in `Add(Mul(Integer(2), Symbol('s0', integer=True)), Integer(1))`.
  /// Gives nothing for an expression of another form.
  static std::optional<AffineSize> parse(std::string text);

  /// The size as SymPy prints it, such as `2*s0 + 1`, which is its key among a program's ranges.
  std::string name() const;

  std::string symbol;
  int64_t scale = 1;
  int64_t shift = 0;
};

}  // namespace relight::exported
