#include "runtime/shape/sym_int.h"

#include <algorithm>
#include <compare>
#include <stdexcept>

#include <fmt/core.h>

namespace relight {

/// A symbol, or else the floor of `numerator / denominator`.
struct SymInt::Factor {
  const Symbol* symbol = nullptr;
  SymInt numerator;
  SymInt denominator;
};

/// Has a coefficient other than 0 and at least one factor. Factors and terms are sorted.
struct SymInt::Term {
  int64_t coefficient;
  std::vector<Factor> factors;
};

namespace {

constexpr Interval everything;

/// Arithmetic on a constant such as a slice's "no end" would wrap around.
constexpr int64_t huge = int64_t{1} << 62;

bool is_huge(int64_t constant) { return constant > huge || constant < -huge; }

int64_t wrapping_add(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}

int64_t wrapping_multiply(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

int64_t saturate(__int128 value) {
  return static_cast<int64_t>(std::clamp<__int128>(value, everything.min, everything.max));
}

/// The ends of `everything` stand for infinity, which no sum brings back into range.
Interval operator+(Interval a, Interval b) {
  const bool no_min = a.min == everything.min || b.min == everything.min;
  const bool no_max = a.max == everything.max || b.max == everything.max;
  return {no_min ? everything.min : saturate(__int128{a.min} + b.min),
          no_max ? everything.max : saturate(__int128{a.max} + b.max)};
}

Interval operator*(Interval a, Interval b) {
  const auto product = [](int64_t x, int64_t y) {
    const bool infinite = x == everything.max || y == everything.max;
    return saturate(__int128{x} * y + (infinite && (x < 0 || y < 0) ? -1 : 0));
  };
  const auto [min, max] = std::minmax(
      {product(a.min, b.min), product(a.min, b.max), product(a.max, b.min), product(a.max, b.max)});
  return {min, max};
}

}  // namespace

struct SymIntAlgebra {
  using Factor = SymInt::Factor;
  using Term = SymInt::Term;

  static std::span<const Term> terms(const SymInt& value) {
    return value.is_constant() ? std::span<const Term>() : *value.terms_;
  }

  /// The terms, with the constant as one that has no factors.
  static std::vector<Term> all_terms(const SymInt& value) {
    std::vector<Term> all(terms(value).begin(), terms(value).end());
    if (value.constant_ != 0) all.push_back({value.constant_, {}});
    return all;
  }

  template <class Items>
  static std::strong_ordering compare_each(const Items& a, const Items& b) {
    return std::lexicographical_compare_three_way(
        a.begin(), a.end(), b.begin(), b.end(),
        [](const auto& x, const auto& y) { return compare(x, y); });
  }

  static std::strong_ordering compare(const Factor& a, const Factor& b) {
    if (a.symbol != nullptr && b.symbol != nullptr) return a.symbol->index <=> b.symbol->index;
    if (a.symbol != b.symbol) return (a.symbol == nullptr) <=> (b.symbol == nullptr);
    const auto order = compare(a.numerator, b.numerator);
    return std::is_neq(order) ? order : compare(a.denominator, b.denominator);
  }

  static std::strong_ordering compare(const Term& a, const Term& b) {
    const auto order = compare_each(a.factors, b.factors);
    return std::is_neq(order) ? order : a.coefficient <=> b.coefficient;
  }

  static std::strong_ordering compare(const SymInt& a, const SymInt& b) {
    if (a.constant_ != b.constant_ || a.terms_ == b.terms_) return a.constant_ <=> b.constant_;
    return compare_each(terms(a), terms(b));
  }

  static constexpr auto precedes = [](const auto& a, const auto& b) {
    return std::is_lt(compare(a, b));
  };

  static SymInt sum(std::vector<Term> unsorted) {
    std::sort(unsorted.begin(), unsorted.end(), precedes);
    SymInt result;
    std::vector<Term> merged;
    for (Term& term : unsorted) {
      if (term.factors.empty()) {
        result.constant_ = wrapping_add(result.constant_, term.coefficient);
      } else if (!merged.empty() && std::is_eq(compare_each(merged.back().factors, term.factors))) {
        merged.back().coefficient = wrapping_add(merged.back().coefficient, term.coefficient);
      } else {
        merged.push_back(std::move(term));
      }
    }
    std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
    if (!merged.empty()) result.terms_ = std::make_shared<std::vector<Term>>(std::move(merged));
    return result;
  }

  static SymInt from_factor(Factor factor) { return sum({{1, {std::move(factor)}}}); }

  static Term product(const Term& a, const Term& b) {
    Term result{wrapping_multiply(a.coefficient, b.coefficient), {}};
    std::merge(a.factors.begin(), a.factors.end(), b.factors.begin(), b.factors.end(),
               std::back_inserter(result.factors), precedes);
    return result;
  }

  static std::pair<SymInt, SymInt> split_multiples(const SymInt& value, const SymInt& divisor) {
    if (identical(value, divisor)) return {1, 0};
    const std::vector<Term> divisor_terms = all_terms(divisor);
    if (divisor_terms.empty()) return {0, value};
    const auto degree = [](const Term& term) { return term.factors.size(); };
    const SymInt multiples = divide_terms(value, std::ranges::max(divisor_terms, {}, degree));
    const SymInt rest = value - multiples * divisor;
    // The other terms of a sum must come out even, or else the rest is no simpler than the value.
    if (divisor_terms.size() > 1 && !rest.is_constant()) return {0, value};
    return {multiples, rest};
  }

  /// The quotients of those terms that the divisor goes into.
  static SymInt divide_terms(const SymInt& value, const Term& divisor) {
    const auto& [scale, factors] = divisor;
    std::vector<Term> quotient;
    for (const Term& term : all_terms(value)) {
      const auto& own = term.factors;
      const bool divides = own.empty() || floor_mod(term.coefficient, scale) == 0;
      if (divides &&
          std::includes(own.begin(), own.end(), factors.begin(), factors.end(), precedes)) {
        Term& part = quotient.emplace_back(Term{floor_div(term.coefficient, scale), {}});
        std::set_difference(own.begin(), own.end(), factors.begin(), factors.end(),
                            std::back_inserter(part.factors), precedes);
      }
    }
    return sum(std::move(quotient));
  }

  /// No more than the value, as `d * floordiv(n, d)` is no more than `n`.
  static SymInt without_subtracted_floors(SymInt value) {
    for (const Term& term : all_terms(value)) {
      if (term.coefficient > 0 || term.factors.size() != 1) continue;
      const auto& [symbol, numerator, denominator] = term.factors.front();
      const int64_t divisor =
          symbol == nullptr && denominator.is_constant() ? denominator.hint() : 0;
      if (divisor > 0 && term.coefficient == -divisor && !is_huge(numerator.constant_))
        value -= numerator + sum({term});
    }
    return value;
  }

  template <class ValueOf>
  static int64_t evaluate(const SymInt& value, const ValueOf& value_of) {
    int64_t total = value.constant_;
    for (const Term& term : terms(value)) {
      int64_t running = term.coefficient;
      for (const Factor& factor : term.factors) {
        running = wrapping_multiply(
            running, factor.symbol != nullptr ? value_of(*factor.symbol)
                                              : floor_div(evaluate(factor.numerator, value_of),
                                                          evaluate(factor.denominator, value_of)));
      }
      total = wrapping_add(total, running);
    }
    return total;
  }

  static Interval bounds(const Factor& factor) {
    if (factor.symbol != nullptr) return factor.symbol->bounds;
    const Interval above = factor.numerator.bounds();
    const Interval below = factor.denominator.bounds();
    if (above.min < 0 || below.min < 1) return everything;
    return {above.min / below.max, above.max == everything.max ? above.max : above.max / below.min};
  }

  static std::string text(const Factor& factor) {
    if (factor.symbol != nullptr) return fmt::format("s{}", factor.symbol->index);
    return fmt::format("floordiv({}, {})", factor.numerator.str(), factor.denominator.str());
  }

  static std::string text(const Term& term) {
    std::string result = std::to_string(term.coefficient);
    for (const Factor& factor : term.factors) result += "*" + text(factor);
    if (result.starts_with("1*")) return result.substr(2);
    return result.starts_with("-1*") ? "-" + result.substr(3) : result;
  }
};

using Algebra = SymIntAlgebra;

SymInt::SymInt(const Symbol& symbol) : SymInt(Algebra::from_factor({&symbol})) {}

const Symbol* SymInt::as_symbol() const {
  if (constant_ != 0 || Algebra::terms(*this).size() != 1) return nullptr;
  const Term& term = terms_->front();
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors.front().symbol : nullptr;
}

void SymInt::collect_symbols(std::vector<const Symbol*>& symbols) const {
  Algebra::evaluate(*this, [&](const Symbol& symbol) {
    symbols.push_back(&symbol);
    return symbol.hint;
  });
}

int64_t SymInt::hint() const {
  return Algebra::evaluate(*this, [](const Symbol& symbol) { return symbol.hint; });
}

int64_t SymInt::evaluate_terms(const int64_t* symbol_values) const {
  return Algebra::evaluate(*this,
                           [=](const Symbol& symbol) { return symbol_values[symbol.index]; });
}

Interval SymInt::bounds() const {
  Interval total{constant_, constant_};
  for (const Term& term : Algebra::terms(*this)) {
    Interval product{term.coefficient, term.coefficient};
    for (const Factor& factor : term.factors) product = product * Algebra::bounds(factor);
    total = total + product;
  }
  return total;
}

std::string SymInt::str() const {
  if (is_constant()) return std::to_string(constant_);
  std::string result;
  for (const Term& term : Algebra::all_terms(*this)) {
    const std::string text = Algebra::text(term);
    if (result.empty()) {
      result = text;
    } else {
      result += text.starts_with('-') ? " - " + text.substr(1) : " + " + text;
    }
  }
  return result;
}

std::pair<SymInt, SymInt> SymInt::split_multiples(const SymInt& divisor) const {
  return Algebra::split_multiples(*this, divisor);
}

SymInt operator+(const SymInt& a, const SymInt& b) {
  if (a.is_constant() || b.is_constant()) {
    SymInt result = a.is_constant() ? b : a;
    result.constant_ = wrapping_add(a.constant_, b.constant_);
    return result;
  }
  std::vector<SymInt::Term> terms = Algebra::all_terms(a);
  std::ranges::move(Algebra::all_terms(b), std::back_inserter(terms));
  return Algebra::sum(std::move(terms));
}

SymInt operator*(const SymInt& a, const SymInt& b) {
  if (a.is_constant() && b.is_constant()) return wrapping_multiply(a.constant_, b.constant_);
  std::vector<SymInt::Term> terms;
  const std::vector<SymInt::Term> others = Algebra::all_terms(b);
  for (const SymInt::Term& term : Algebra::all_terms(a)) {
    for (const SymInt::Term& other : others) terms.push_back(Algebra::product(term, other));
  }
  return Algebra::sum(std::move(terms));
}

SymInt floor_div(const SymInt& a, const SymInt& b) {
  if (a.is_constant() && b.is_constant()) return floor_div(a.constant_, b.constant_);
  if (identical(b, 0)) return 0;
  if (is_huge(a.constant_) || is_huge(b.constant_)) return Algebra::from_factor({nullptr, a, b});
  auto [quotient, rest] = a.split_multiples(b);
  if (rest.bounds().min >= 0 && provably_at_most(rest + 1, b)) return quotient;
  if (rest.is_constant() && b.is_constant()) return quotient + floor_div(rest, b);
  return identical(rest, 0) ? quotient : quotient + Algebra::from_factor({nullptr, rest, b});
}

bool identical(const SymInt& a, const SymInt& b) { return std::is_eq(Algebra::compare(a, b)); }

namespace {

/// Whether `a + margin <= b` is proved, for a margin of 0 or 1.
bool provably_below(const SymInt& a, int64_t margin, const SymInt& b) {
  const Interval low = a.bounds();
  const Interval high = b.bounds();
  if (__int128{low.max} + margin <= high.min) return true;

  if (low.min > huge || low.max < -huge || high.min > huge || high.max < -huge) return false;
  const SymInt gap = b - a;
  if (gap.bounds().min >= margin || Algebra::without_subtracted_floors(gap).bounds().min >= margin)
    return true;

  // A stride against a multiple of it, which intervals alone do not relate.
  const auto [quotient, rest] = b.split_multiples(a);
  return low.min >= margin && quotient.bounds().min > margin && rest.bounds().min >= 0;
}

void assume(Condition condition) {
  std::vector<const Symbol*> symbols;
  condition.left.collect_symbols(symbols);
  condition.right.collect_symbols(symbols);
  symbols.front()->table->assume(std::move(condition));
}

}  // namespace

bool provably_at_most(const SymInt& a, const SymInt& b) {
  return a.is_constant() && b.is_constant() ? a.hint() <= b.hint() : provably_below(a, 0, b);
}

bool operator==(const SymInt& a, const SymInt& b) {
  if (identical(a, b)) return true;
  if (provably_below(a, 1, b) || provably_below(b, 1, a)) return false;
  const bool equal = a.hint() == b.hint();
  assume({a, equal ? Condition::Relation::equal : Condition::Relation::unequal, b});
  return equal;
}

bool operator<(const SymInt& a, const SymInt& b) {
  if (provably_at_most(b, a)) return false;
  if (provably_below(a, 1, b)) return true;
  const bool less = a.hint() < b.hint();
  assume(less ? Condition{a, Condition::Relation::less, b}
              : Condition{b, Condition::Relation::at_most, a});
  return less;
}

bool Condition::holds(const int64_t* symbol_values) const {
  const int64_t a = left.evaluate(symbol_values);
  const int64_t b = right.evaluate(symbol_values);
  switch (relation) {
    case Relation::equal:
      return a == b;
    case Relation::unequal:
      return a != b;
    case Relation::less:
      return a < b;
    case Relation::at_most:
      return a <= b;
  }
  return false;
}

std::string Condition::str() const {
  return fmt::format("{} {} {}", left.str(), relation_signs[static_cast<size_t>(relation)],
                     right.str());
}

bool identical(const Condition& a, const Condition& b) {
  if (a.relation != b.relation) return false;
  if (identical(a.left, b.left) && identical(a.right, b.right)) return true;
  const bool is_symmetric = a.relation <= Condition::Relation::unequal;
  return is_symmetric && identical(a.left, b.right) && identical(a.right, b.left);
}

const Symbol& SymbolTable::add(int64_t hint, Interval bounds) {
  return symbols_.emplace_back(Symbol{this, static_cast<uint32_t>(size()), hint, bounds});
}

void SymbolTable::assume(Condition condition) {
  if (assumed_ == nullptr) throw std::logic_error("nothing would guard " + condition.str());
  const auto is_repeat = [&](const Condition& earlier) { return identical(earlier, condition); };
  if (std::ranges::none_of(*assumed_, is_repeat)) assumed_->push_back(std::move(condition));
}

}  // namespace relight
