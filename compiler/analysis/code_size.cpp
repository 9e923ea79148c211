#include "compiler/analysis/code_size.h"

#include "compiler/analysis/facts.h"
#include "compiler/analysis/fusion_group.h"
#include "runtime/formula/math_library.h"
#include "runtime/operator/pointwise.h"

namespace relight {
namespace {

constexpr int64_t polynomial_size = 24;
constexpr int64_t library_call_size = 6;
/// The size of a reduction, with its loop and the combining of its lanes.
constexpr int64_t reduction_size = 8;

int64_t code_size(const Step& step) {
  const PrimitiveKind kind = info(step.primitive).kind;
  if (kind == PrimitiveKind::leaf) return 0;
  if (kind < PrimitiveKind::elementary) return 1;
  return library_function(step.primitive, step.dtype) ? library_call_size : polynomial_size;
}

Formula formula_of(const Node* node) {
  const Pointwise& pointwise = *node->op()->pointwise;
  FormulaBuilder builder;
  std::vector<Expr> operands;
  for (size_t index = 0; pointwise.is_operand(index); ++index) {
    const Var* var = node->input(index);
    const bool is_known = var->layout() == nullptr && var->constant() != nullptr;
    operands.push_back(is_known ? builder.constant(*var->constant())
                                : builder.input(index, dtype_in_kernel(var)));
  }
  const Expr result = pointwise.trace(local_facts(node), operands);
  return builder.finish({&result, 1});
}

}  // namespace

int64_t code_size(const Formula& formula) {
  int64_t size = 0;
  for (const Step& step : formula.steps) size += code_size(step);
  return size;
}

int64_t code_size(const Node* member) {
  if (member->has_form(Form::pointwise)) return code_size(formula_of(member));
  if (member->has_form(Form::reduction)) return reduction_size;
  return member->is(NodeKind::call) ? 1 : 0;
}

}  // namespace relight
