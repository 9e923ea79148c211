#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "runtime/value.h"

namespace relight {

/// Reads the notation that schemas and the IR's text share. Every method skips blanks and `#`
/// comments first, and fails with the line and column.
class Scanner {
 public:
  Scanner(std::string_view text, std::string_view source_name);

  bool at_end();
  size_t offset();
  /// The next character, or 0 at the end of the text.
  char next_letter() { return at_end() ? 0 : text_[position_]; }
  bool peek(std::string_view token);
  /// A token that ends in a letter matches only a whole word.
  bool accept(std::string_view token);
  void expect(std::string_view token);

  /// Letters, digits, `_` and any of `extra`.
  std::string_view word(std::string_view extra = "");
  int64_t integer();
  std::string string();
  /// `None`, `True`, `False`, a number, a string, or a list or tuple of these.
  Value literal();
  TypePtr type();
  /// Applies the `[]` and `?` that follow.
  TypePtr type_suffixes(TypePtr type);

  /// Calls `item` for each of the comma-separated items before `closer`, and consumes that.
  template <class Item>
  void items_until(std::string_view closer, Item item) {
    const Nesting nesting(*this);
    while (!accept(closer)) {
      item();
      if (!peek(closer)) expect(",");
    }
  }

  [[noreturn]] void fail_here(std::string_view message);

  /// A reader that is tried first wherever a type stands. Returns null to decline.
  std::function<TypePtr()> custom_type;

  /// Bounds the recursion that hostile text can cause.
  class Nesting {
   public:
    explicit Nesting(Scanner& scanner);
    ~Nesting() { --scanner_.depth_; }

   private:
    Scanner& scanner_;
  };

 private:
  void skip_blanks();
  Value number();
  TypePtr named_type(std::string_view name);

  std::string_view text_;
  std::string_view source_name_;
  size_t position_ = 0;
  int depth_ = 0;
};

}  // namespace relight
