#pragma once

// Sizes that the optimizer knows only as expressions over symbols.
//
// Shape functions are templates over `Size`, which is `int64_t` in the interpreter and `SymInt` in
// the optimizer. Comparing two `SymInt`s gives a plain `bool`: the proved answer if there is one,
// and otherwise the answer for the profiled values, which is noted as an assumption. The optimizer
// guards each assumption, so a shape function needs no second version that reasons about unknowns.
//
// Arithmetic wraps around at 64 bits, as a program's does. Sums and products obey the usual laws
// even so, but floors and comparisons only where nothing overflows. Before it relies on that, the
// algebra narrows the bounds of the symbols involved, far around their hints. The guards that bind
// them check those bounds anyway, so the proof costs nothing at run time.

#include <array>
#include <cstdint>
#include <deque>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace relight {

class Expr;
class FormulaBuilder;
class SymbolTable;

struct Interval {
  int64_t min = std::numeric_limits<int64_t>::min();
  int64_t max = std::numeric_limits<int64_t>::max();

  bool contains(int64_t value) const { return min <= value && value <= max; }
  bool operator==(const Interval&) const = default;
};

/// An integer that a guard reads at run time.
struct Symbol {
  SymbolTable* table;
  uint32_t index;
  int64_t hint;  ///< A value that the profile saw.
  /// What proofs may take for granted.
  Interval declared;
  /// The bounds that the guard which binds the symbol checks. They start as `declared`, and narrow
  /// to rule out overflows for as long as the graph is being compiled.
  mutable Interval bounds;
};

/// A polynomial over symbols and floor quotients, in a canonical form. Arithmetic wraps around.
class SymInt {
 public:
  SymInt(int64_t constant = 0) : constant_(constant) {}
  explicit SymInt(const Symbol& symbol);

  bool is_constant() const { return terms_ == nullptr; }
  /// The symbol, if the expression is nothing more.
  const Symbol* as_symbol() const;
  void collect_symbols(std::vector<const Symbol*>& symbols) const;

  /// The value where every symbol has its hint, and so the value of a constant.
  int64_t hint() const;
  int64_t evaluate(const int64_t* symbol_values) const {
    return is_constant() ? constant_ : evaluate_terms(symbol_values);
  }
  /// The expression as a formula, whose inputs are the symbols under their indices.
  Expr trace(FormulaBuilder& builder) const;
  /// The values that the expression may take, which are all integers if it may wrap around.
  Interval bounds() const;
  std::string str() const;

  /// Splits the terms into `{quotient, rest}`, so that `*this` is `quotient * divisor + rest`.
  std::pair<SymInt, SymInt> split_multiples(const SymInt& divisor) const;

  friend SymInt operator+(const SymInt& a, const SymInt& b);
  friend SymInt operator*(const SymInt& a, const SymInt& b);
  friend SymInt floor_div(const SymInt& a, const SymInt& b);
  friend bool identical(const SymInt& a, const SymInt& b);

 private:
  struct Factor;
  struct Term;
  friend struct SymIntAlgebra;

  int64_t evaluate_terms(const int64_t* symbol_values) const;

  int64_t constant_;
  std::shared_ptr<const std::vector<Term>> terms_;
};

inline SymInt operator-(const SymInt& a) { return a * -1; }
inline SymInt operator-(const SymInt& a, const SymInt& b) { return a + -b; }
inline SymInt& operator+=(SymInt& a, const SymInt& b) { return a = a + b; }
inline SymInt& operator-=(SymInt& a, const SymInt& b) { return a = a - b; }
inline SymInt& operator*=(SymInt& a, const SymInt& b) { return a = a * b; }
inline SymInt floor_mod(const SymInt& a, const SymInt& b) { return a - floor_div(a, b) * b; }

/// These assume what they cannot prove, and so need an `Assumptions` in scope.
bool operator==(const SymInt& a, const SymInt& b);
bool operator<(const SymInt& a, const SymInt& b);
inline bool operator>(const SymInt& a, const SymInt& b) { return b < a; }
inline bool operator<=(const SymInt& a, const SymInt& b) { return !(b < a); }
inline bool operator>=(const SymInt& a, const SymInt& b) { return !(a < b); }

/// These note no assumption: false means "not proved".
bool identical(const SymInt& a, const SymInt& b);
bool provably_at_most(const SymInt& a, const SymInt& b);

/// Narrows the symbols' bounds so that `a * b + c` stays within the number of elements that a
/// tensor may have, and no step of it overflows. Returns false if the hints leave too little room
/// for that.
bool rule_out_overflow(const SymInt& a, const SymInt& b, const SymInt& c);

// These overloads let a shape function treat plain integers as it does `SymInt`s. A divisor of 0
// gives 0: check it first.
constexpr int64_t floor_div(int64_t a, int64_t b) {
  if (b == 0) return 0;
  if (b == -1) return static_cast<int64_t>(-static_cast<uint64_t>(a));
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}
constexpr int64_t floor_mod(int64_t a, int64_t b) {
  if (b == 0 || b == -1) return b == 0 ? a : 0;
  return a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0);
}
constexpr bool identical(int64_t a, int64_t b) { return a == b; }
constexpr bool provably_at_most(int64_t a, int64_t b) { return a <= b; }

/// A hint is for messages and cost models, never for a decision that a result depends on.
constexpr int64_t hint(int64_t size) { return size; }
inline int64_t hint(const SymInt& size) { return size.hint(); }

struct Condition {
  enum class Relation : uint8_t { equal, unequal, less, at_most };
  static constexpr std::array relation_signs = {"==", "!=", "<", "<="};

  SymInt left;
  Relation relation;
  SymInt right;

  bool holds(const int64_t* symbol_values) const;
  Expr trace(FormulaBuilder& builder) const;
  std::string str() const;
};

/// Compares two integers, or two of a formula's elements.
template <class Integer>
auto relate(Condition::Relation relation, Integer a, Integer b) {
  switch (relation) {
    case Condition::Relation::equal:
      return a == b;
    case Condition::Relation::unequal:
      return a != b;
    case Condition::Relation::less:
      return a < b;
    case Condition::Relation::at_most:
      break;
  }
  return a <= b;
}

bool identical(const Condition& a, const Condition& b);

/// Owns the symbols of one graph.
class SymbolTable {
 public:
  SymbolTable() = default;
  SymbolTable(const SymbolTable&) = delete;
  SymbolTable& operator=(const SymbolTable&) = delete;

  const Symbol& add(int64_t hint, Interval bounds);
  const Symbol& operator[](size_t index) const { return symbols_[index]; }
  size_t size() const { return symbols_.size(); }

  /// Notes a condition with the `Assumptions` in scope.
  void assume(Condition condition);

 private:
  friend class Assumptions;

  std::deque<Symbol> symbols_;
  std::vector<Condition>* assumed_ = nullptr;
};

/// Collects what comparisons of a table's symbols assume while it lives.
class Assumptions {
 public:
  explicit Assumptions(SymbolTable& table) : table_(table) { table_.assumed_ = &conditions_; }
  Assumptions(const Assumptions&) = delete;
  Assumptions& operator=(const Assumptions&) = delete;
  ~Assumptions() { table_.assumed_ = nullptr; }

  const std::vector<Condition>& conditions() const { return conditions_; }

 private:
  SymbolTable& table_;
  std::vector<Condition> conditions_;
};

}  // namespace relight
