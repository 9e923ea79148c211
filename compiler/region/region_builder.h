#pragma once

#include <functional>
#include <initializer_list>
#include <span>
#include <utility>
#include <vector>

#include "compiler/region/region.h"
#include "runtime/formula/expr.h"

namespace relight {

/// Writes a region, one statement after another. An expression reads its variables when the
/// statement that it is given to runs.
class RegionBuilder {
 public:
  uint32_t new_cell(DType dtype = DType::int64) { return new_variable({dtype, false}); }
  uint32_t new_local(DType dtype) { return new_variable({dtype, true}); }
  uint32_t new_label() { return label_count_++; }

  FormulaBuilder& formulas() { return formulas_; }
  Expr read(uint32_t variable);
  Formula formula_of(std::span<const Expr> values) const { return formulas_.finish(values); }

  void add(Region::Statement statement) { region_.statements.push_back(std::move(statement)); }
  /// Computes all the values before it sets any variable.
  void assign(std::initializer_list<std::pair<uint32_t, Expr>> assignments);
  void assign(uint32_t variable, Expr value) { assign({{variable, value}}); }
  /// The element that is at `address` now.
  Expr load(DType dtype, Expr address);

  void place(uint32_t label) { add(Region::Label{label}); }
  void jump(uint32_t label) { add(Region::Jump{label}); }
  void jump_if(Expr condition, uint32_t label);
  /// `if (condition) body()`.
  void when(Expr condition, const std::function<void()>& body);
  /// Goes on if the condition holds, as it nearly always does. Otherwise it goes to the statements
  /// that `aside` adds at the end of the region, which must end in a jump or leave it.
  void expect(Expr condition, std::function<void()> aside);

  Region finish();

 private:
  uint32_t new_variable(Region::Variable variable);

  Region region_;
  FormulaBuilder formulas_;
  uint32_t label_count_ = 0;
  std::vector<std::pair<uint32_t, std::function<void()>>> asides_;
};

}  // namespace relight
