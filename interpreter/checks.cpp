#include "interpreter/checks.h"

#include <algorithm>

namespace relight {
namespace {

/// Compares integers with expressions, binding each symbol where it first stands alone.
class Matcher {
 public:
  Matcher(const Matches& check, int64_t* symbols) : unbound_(check.binds), symbols_(symbols) {}

  bool match(const SymInt& expected, int64_t actual) {
    const Symbol* symbol = bind(expected, actual);
    return symbol != nullptr ? symbol->bounds.contains(actual)
                             : expected.evaluate(symbols_) == actual;
  }

  /// For a stride that no element depends on.
  void match_anything(const SymInt& expected) { bind(expected, expected.hint()); }

 private:
  const Symbol* bind(const SymInt& expected, int64_t value) {
    if (unbound_.empty() || expected.as_symbol() != unbound_.front()) return nullptr;
    const Symbol* symbol = unbound_.front();
    unbound_ = unbound_.subspan(1);
    symbols_[symbol->index] = value;
    return symbol;
  }

  std::span<const Symbol* const> unbound_;
  int64_t* symbols_;
};

bool match_layout(Matcher& matcher, const SymLayout& expected, const Layout& actual) {
  if (expected.dtype != actual.dtype || expected.rank() != actual.rank()) return false;
  bool is_empty = false;
  for (int64_t dim = 0; dim < actual.rank(); ++dim) {
    if (!matcher.match(expected.sizes[dim], actual.sizes[dim])) return false;
    is_empty = is_empty || actual.sizes[dim] == 0;
  }
  for (int64_t dim = 0; dim < actual.rank(); ++dim) {
    if (is_empty || actual.sizes[dim] == 1) {
      matcher.match_anything(expected.strides[dim]);
    } else if (!matcher.match(expected.strides[dim], actual.strides[dim])) {
      return false;
    }
  }
  return true;
}

}  // namespace

bool matches(const Matches& check, const Fact& fact, const Value& value, int64_t* symbols) {
  Matcher matcher(check, symbols);
  if (const auto* layout = std::get_if<SymLayout>(&fact)) {
    return value.is_tensor() && match_layout(matcher, *layout, value.as_tensor().layout());
  }
  return value.is(Value::Tag::integer) && matcher.match(std::get<SymInt>(fact), value.as_int());
}

}  // namespace relight
