#include "runtime/shape/sym_int.h"

#include <algorithm>
#include <cmath>
#include <compare>
#include <stdexcept>

#include <fmt/core.h>

#include "runtime/formula/expr.h"
#include "runtime/value.h"

namespace relight {

/// A symbol, or else the floor of `numerator / denominator`.
struct SymInt::Factor {
  const Symbol* symbol = nullptr;
  SymInt numerator;
  SymInt denominator;
};

/// A term has a coefficient other than 0 and at least one factor. Factors and terms are sorted.
struct SymInt::Term {
  int64_t coefficient;
  std::vector<Factor> factors;
};

namespace {

constexpr Interval everything;

/// No tensor has more elements, and a few such numbers add up without wrapping around.
constexpr double largest_exact = 0x1p59;

/// A symbol that is narrowed may still grow to its hint times a power of two between these.
constexpr int least_headroom_bits = 4;
constexpr int most_headroom_bits = 58;

int64_t wrapping_add(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}

int64_t wrapping_multiply(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

/// Bounds in arithmetic that does not wrap. An end that reaches `infinity` on its own side is open.
struct Range {
  static constexpr __int128 infinity = __int128{1} << 100;

  static Range of(Interval interval) { return {interval.min, interval.max}; }

  bool fits() const { return everything.min <= min && max <= everything.max; }

  __int128 min;
  __int128 max;
};

__int128 saturate(__int128 value) { return std::clamp(value, -Range::infinity, Range::infinity); }

Range operator+(Range a, Range b) {
  const bool no_min = std::min(a.min, b.min) == -Range::infinity;
  const bool no_max = std::max(a.max, b.max) == Range::infinity;
  return {no_min ? -Range::infinity : saturate(a.min + b.min),
          no_max ? Range::infinity : saturate(a.max + b.max)};
}

Range operator*(Range a, Range b) {
  const auto product = [](__int128 x, __int128 y) {
    // On aarch64, a signed check for overflow needs a function that GCC's library lacks.
    const auto magnitude = [](__int128 z) {
      return static_cast<unsigned __int128>(z < 0 ? -z : z);
    };
    unsigned __int128 exact = 0;
    const bool is_finite = !__builtin_mul_overflow(magnitude(x), magnitude(y), &exact) &&
                           exact < magnitude(Range::infinity);
    const __int128 result = is_finite ? static_cast<__int128>(exact) : Range::infinity;
    return (x < 0) == (y < 0) ? result : -result;
  };
  const auto [min, max] = std::minmax(
      {product(a.min, b.min), product(a.min, b.max), product(a.max, b.min), product(a.max, b.max)});
  return {min, max};
}

double magnitude(int64_t value) { return std::abs(static_cast<double>(value)); }

/// The symbol's bounds, cut to its hint's magnitude times two to the power of `bits`.
Interval with_headroom(const Symbol& symbol, int bits) {
  const double limit = std::ldexp(std::max(magnitude(symbol.hint), 1.), bits);
  if (limit >= magnitude(everything.max)) return symbol.bounds;
  const auto most = static_cast<int64_t>(limit);
  return {std::max(symbol.bounds.min, -most), std::min(symbol.bounds.max, most)};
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

  /// A lower bound on the value, as `d * floordiv(n, d)` is no more than `n`.
  static SymInt without_subtracted_floors(SymInt value) {
    for (const Term& term : all_terms(value)) {
      if (term.coefficient > 0 || term.factors.size() != 1) continue;
      const auto& [symbol, numerator, denominator] = term.factors.front();
      const int64_t divisor =
          symbol == nullptr && denominator.is_constant() ? denominator.hint() : 0;
      if (divisor > 0 && term.coefficient == -divisor) value -= numerator + sum({term});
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

  /// What the value would lie in if nothing wrapped. Sets `may_wrap` if something might.
  static Range range(const SymInt& value, bool& may_wrap) {
    Range total{value.constant_, value.constant_};
    for (const Term& term : terms(value)) {
      Range product{term.coefficient, term.coefficient};
      for (const Factor& factor : term.factors) product = product * range(factor, may_wrap);
      total = total + product;
    }
    may_wrap = may_wrap || !total.fits();
    return total;
  }

  static Range range(const Factor& factor, bool& may_wrap) {
    if (factor.symbol != nullptr) return Range::of(factor.symbol->declared);
    const Range above = range(factor.numerator, may_wrap);
    const Range below = range(factor.denominator, may_wrap);
    if (above.min < 0 || below.min < 1) return Range::of(everything);
    const auto within = [](__int128 end) { return std::min<__int128>(end, everything.max); };
    return {within(above.min) / within(below.max), within(above.max) / within(below.min)};
  }

  /// A bound of at least 1 on the magnitudes of all the terms together, if the symbols have this
  /// headroom. It is infinite if a floor's operands are too large.
  static double reach(const SymInt& value, int headroom_bits) {
    double total = magnitude(value.constant_);
    for (const Term& term : terms(value)) {
      double product = magnitude(term.coefficient);
      for (const Factor& factor : term.factors) product *= reach(factor, headroom_bits);
      total += product;
    }
    return std::max(total, 1.);
  }

  static double reach(const Factor& factor, int headroom_bits) {
    if (factor.symbol != nullptr) {
      const Interval bounds = with_headroom(*factor.symbol, headroom_bits);
      return std::max({magnitude(bounds.min), magnitude(bounds.max), 1.});
    }
    const double above = reach(factor.numerator, headroom_bits);
    const double below = reach(factor.denominator, headroom_bits);
    if (std::max(above, below) > largest_exact) return std::numeric_limits<double>::infinity();
    return factor.denominator.is_constant() ? above / below + 1 : above;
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

Expr SymInt::trace(FormulaBuilder& builder) const {
  Expr total = builder.constant(constant_);
  for (const Term& term : Algebra::terms(*this)) {
    Expr product = builder.constant(term.coefficient);
    for (const auto& [symbol, numerator, denominator] : term.factors) {
      product = product * (symbol != nullptr
                               ? builder.input(symbol->index, DType::int64)
                               : floor_div(numerator.trace(builder), denominator.trace(builder)));
    }
    total = total + product;
  }
  return total;
}

Interval SymInt::bounds() const {
  bool may_wrap = false;
  const Range range = Algebra::range(*this, may_wrap);
  if (may_wrap) return everything;
  return {static_cast<int64_t>(range.min), static_cast<int64_t>(range.max)};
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

bool identical(const SymInt& a, const SymInt& b) { return std::is_eq(Algebra::compare(a, b)); }

bool rule_out_overflow(const SymInt& a, const SymInt& b, const SymInt& c) {
  const auto fits = [&](int bits) {
    return Algebra::reach(a, bits) * Algebra::reach(b, bits) + Algebra::reach(c, bits) <=
           largest_exact;
  };
  if (fits(std::numeric_limits<int64_t>::digits)) return true;
  if (!fits(least_headroom_bits)) return false;
  int bits = least_headroom_bits;
  for (int too_many = most_headroom_bits + 1; bits + 1 < too_many;) {
    const int middle = (bits + too_many) / 2;
    (fits(middle) ? bits : too_many) = middle;
  }
  std::vector<const Symbol*> symbols;
  for (const SymInt* part : {&a, &b, &c}) part->collect_symbols(symbols);
  for (const Symbol* symbol : symbols) symbol->bounds = with_headroom(*symbol, bits);
  return true;
}

namespace {

/// The range that holds the value once overflow is ruled out.
Range exact_range(const SymInt& value) {
  bool may_wrap = false;
  return Algebra::range(value, may_wrap);
}

/// Makes the value lie in its `exact_range`, if that can be done.
bool keep_exact(const SymInt& value) {
  bool may_wrap = false;
  Algebra::range(value, may_wrap);
  return !may_wrap || rule_out_overflow(value, 1, 0);
}

/// Whether `a + margin <= b` is proved, for a margin of 0 or 1.
bool provably_below(const SymInt& a, int64_t margin, const SymInt& b) {
  if (__int128{a.bounds().max} + margin <= b.bounds().min) return true;
  const Range low = exact_range(a);
  if (low.max + margin <= exact_range(b).min) return keep_exact(a) && keep_exact(b);

  const SymInt gap = b - a;
  if (exact_range(gap).min >= margin ||
      exact_range(Algebra::without_subtracted_floors(gap)).min >= margin) {
    return (margin == 0 && identical(gap, 0)) || rule_out_overflow(a, 1, b);
  }

  // A stride against a multiple of it, which intervals alone do not relate.
  if (low.min < margin) return false;
  const auto [quotient, rest] = b.split_multiples(a);
  return exact_range(quotient).min > margin && exact_range(rest).min >= 0 &&
         rule_out_overflow(quotient, a, rest);
}

void assume(Condition condition) {
  std::vector<const Symbol*> symbols;
  condition.left.collect_symbols(symbols);
  condition.right.collect_symbols(symbols);
  symbols.front()->table->assume(std::move(condition));
}

}  // namespace

SymInt floor_div(const SymInt& a, const SymInt& b) {
  if (a.is_constant() && b.is_constant()) return floor_div(a.hint(), b.hint());
  if (identical(b, 0)) return 0;
  if (identical(b, 1) || identical(b, -1)) return a * b;
  if (identical(a, b)) return 1;
  auto [quotient, rest] = a.split_multiples(b);
  if (!identical(quotient, 0) && !rule_out_overflow(quotient, b, rest)) {
    quotient = 0;
    rest = a;
  }
  if (rest.is_constant() && b.is_constant()) return quotient + floor_div(rest.hint(), b.hint());
  if (identical(rest, 0) || (provably_below(rest, 1, b) && provably_below(0, 0, rest)))
    return quotient;
  return quotient + Algebra::from_factor({nullptr, rest, b});
}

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
  return relate(relation, left.evaluate(symbol_values), right.evaluate(symbol_values));
}

Expr Condition::trace(FormulaBuilder& builder) const {
  return relate(relation, left.trace(builder), right.trace(builder));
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
  return symbols_.emplace_back(Symbol{this, static_cast<uint32_t>(size()), hint, bounds, bounds});
}

void SymbolTable::assume(Condition condition) {
  if (assumed_ == nullptr) throw std::logic_error("nothing would guard " + condition.str());
  const auto is_repeat = [&](const Condition& earlier) { return identical(earlier, condition); };
  if (std::ranges::none_of(*assumed_, is_repeat)) assumed_->push_back(std::move(condition));
}

}  // namespace relight
