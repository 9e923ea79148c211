#pragma once

#include <cstdint>
#include <string_view>

#include "tests/fake_cuda/error.h"

namespace fake_cuda {

/// A position in PTX text. A token is a mark, a string, or a word with all its dotted parts. A
/// copy reads on by itself.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_(text) { advance(); }

  /// Empty at the end.
  std::string_view peek() const { return token_; }
  int line() const { return line_; }

  std::string_view next();
  bool accept(std::string_view token);
  void expect(std::string_view token);

  bool at_number() const;
  /// Reads an integer, or the bits of a float in the notation 0f... or 0d...
  uint64_t number();

  /// Rejects the module, at the line of the token read last.
  template <class... Arguments>
  [[noreturn]] void refuse(fmt::format_string<const Arguments&...> pattern,
                           const Arguments&... arguments) const {
    fail(Status::invalid_ptx, "PTX line {}: {}", previous_line_, message(pattern, arguments...));
  }

 private:
  void advance();
  void skip(size_t length);

  std::string_view rest_;
  std::string_view token_;
  int line_ = 1;
  int previous_line_ = 1;
};

}  // namespace fake_cuda
