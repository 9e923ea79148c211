#pragma once

#include <concepts>
#include <cstdint>
#include <span>

#include "runtime/formula/formula.h"

namespace relight {

class FormulaBuilder;
class Value;

/// One element in a formula. Its dtype is known while the formula is recorded, so plain C++ may
/// branch on it.
class Expr {
 public:
  Expr(FormulaBuilder& builder, uint32_t step) : builder_(&builder), step_(step) {}

  DType dtype() const;
  FormulaBuilder& builder() const { return *builder_; }
  uint32_t step() const { return step_; }

 private:
  FormulaBuilder* builder_;
  uint32_t step_;
};

/// Records steps, each distinct one once.
class FormulaBuilder {
 public:
  Expr input(uint32_t number, DType dtype);
  /// A bool, an int or a float, with the dtype bool, int64 or float64.
  Expr constant(const Value& number);
  /// Keeps only the steps that the outputs need. Inputs keep their numbers.
  Formula finish(std::span<const Expr> outputs) const;
};

Expr cast(Expr x, DType dtype);

}  // namespace relight
