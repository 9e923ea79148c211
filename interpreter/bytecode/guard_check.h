#pragma once

// The checks of guards, prepared at assembly.

#include <cstdint>
#include <variant>
#include <vector>

#include "compiler/ir/graph.h"
#include "interpreter/bytecode/size_formula.h"

namespace relight {

/// An integer that must equal an expression, or else gives a symbol its value.
class SizeCheck {
 public:
  /// Binds the first of `unbound`, and takes it off, if `expected` is just that symbol.
  SizeCheck(const SymInt& expected, std::span<const Symbol* const>& unbound);

  bool holds(int64_t actual, int64_t* symbols) const {
    if (binds_ == nullptr) return expected_.evaluate(symbols) == actual;
    symbols[binds_->index] = actual;
    return binds_->bounds.contains(actual);
  }

  /// Passes a stride that no element depends on.
  void skip(int64_t* symbols) const {
    if (binds_ != nullptr) symbols[binds_->index] = binds_->hint;
  }

 private:
  const Symbol* binds_ = nullptr;
  SizeFormula expected_;
};

class GuardCheck {
 public:
  /// Prepares a `prim::Guard` or a `prim::BailOut`, whose symbols and constants must outlive it.
  explicit GuardCheck(const Node* guard);

  /// `operand` is the guard's first, or any value if it has none. `symbols` is not empty.
  bool holds(const Value& operand, int64_t* symbols) const;

  /// Whether it asks that constants are unchanged, and so needs no operand.
  bool is_about_constants() const { return std::holds_alternative<Flags>(check_); }
  /// The flags of those constants.
  std::span<const Constancy* const> flags() const { return std::get<Flags>(check_); }
  /// Whether the optimizer has proved it, so that its failure is a fault of relight's own.
  bool is_assertion() const { return is_assertion_; }
  /// The resume point at which a run goes on if it fails.
  uint32_t resume_index() const { return resume_index_; }

 private:
  struct LayoutCheck {
    DType dtype;
    bool is_on_gpu;
    std::vector<SizeCheck> sizes;
    std::vector<SizeCheck> strides;

    bool holds(const Layout& actual, int64_t* symbols) const;
  };
  struct ConditionCheck {
    SizeFormula left;
    Condition::Relation relation;
    SizeFormula right;

    bool holds(const int64_t* symbols) const;
  };
  using Flags = std::vector<const Constancy*>;
  using Prepared = std::variant<LayoutCheck, SizeCheck, Value, ConditionCheck, Flags>;

  static Prepared prepare(const Node* guard);
  static Prepared prepare(const Matches& check, const Fact& fact);

  Prepared check_;
  bool is_assertion_;
  uint32_t resume_index_;
};

/// Throws the `std::logic_error` that tells of an assertion that does not hold.
[[noreturn]] void fail_assertion(const Node* assertion, const Value& operand,
                                 const int64_t* symbols);

}  // namespace relight
