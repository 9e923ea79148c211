#include "compiler/kernel/index_check.h"

#include <ranges>

#include "compiler/analysis/devices.h"
#include "compiler/kernel/schedule.h"
#include "compiler/kernel/sym_kernel.h"

namespace relight {
namespace {

using Kind = SlotSource::Kind;

Formula combining(Expr (*combine)(FormulaBuilder& builder, Expr total, Expr term)) {
  FormulaBuilder builder;
  const Expr total = builder.input(0, DType::int64);
  const Expr combined = combine(builder, total, builder.input(1, DType::int64));
  return builder.finish({&combined, 1});
}

Expr keep_earlier_fault(FormulaBuilder& builder, Expr earlier, Expr later) {
  return where(earlier == builder.constant(blank_fault_word), later, earlier);
}

class CheckWriter {
 public:
  CheckWriter(const Node* check, GroupPlan& plan) : check_(check), plan_(plan) {}

  /// One reduction finds the position of the first bad index, and another fetches it.
  SymKernel write() && {
    const auto [index, position] = walk_indices();
    const Expr size = bound(2);
    const Expr is_bad = (index < bound(1)) | (index >= size);
    const Expr site = load({Kind::fault_site, 0, DType::int64});

    const Expr nowhere = formula_.constant(std::numeric_limits<int64_t>::max());
    const Expr candidate = where(is_bad, position, nowhere);
    const Expr first = formula_.input(kernel_.loads.size(), DType::int64);
    const Expr share = where(position == first, index, formula_.constant(int64_t{0}));
    const Expr found = formula_.input(kernel_.loads.size() + 1, DType::int64);

    std::vector<Expr> results;
    for (const Expr word : {site, found, size}) {
      kernel_.stores.push_back({.kind = Kind::fault_address,
                                .dtype = DType::int64,
                                .position = {std::ssize(results)},
                                .accrual = Accrual{combining(keep_earlier_fault)}});
      results.push_back(where(first == nowhere, formula_.constant(blank_fault_word), word));
    }
    const auto terms = static_cast<uint32_t>(results.size());
    results.insert(results.end(), {candidate, share});
    kernel_.reductions = {
        {0, DType::int64, nowhere.constant_bits().value(),
         combining([](FormulaBuilder&, Expr a, Expr b) { return minimum(a, b); }), terms},
        {0, DType::int64, 0, combining([](FormulaBuilder&, Expr a, Expr b) { return a + b; }),
         terms + 1}};
    kernel_.body = formula_.finish(results);
    return std::move(kernel_);
  }

 private:
  /// Gives each index, and how many come before it. A dimension that only repeats is left out.
  std::pair<Expr, Expr> walk_indices() {
    const SymLayout& layout = *check_->input()->layout();
    Axes& loop = kernel_.loops.emplace_back();
    AffineIndex place;
    for (int64_t dim = 0; dim < layout.rank(); ++dim) {
      const SymInt& size = layout.sizes[dim];
      if (identical(size, 1) || (identical(layout.strides[dim], 0) && provably_at_most(1, size)))
        continue;
      loop.push_back(kernel_.add_axis(size));
      place.set_step(loop.back(), layout.strides[dim]);
    }
    if (loop.empty()) loop.push_back(kernel_.add_axis(1));
    AffineIndex count;
    for (SymInt step = 1; const size_t axis : loop | std::views::reverse) {
      count.set_step(axis, step);
      step *= kernel_.extents[axis];
    }
    const uint32_t input = input_number(plan_.inputs, check_->input());
    const Expr index = load({Kind::input_address, input, layout.dtype, place, 0});
    return {cast(index, DType::int64), load({Kind::integer, 0, DType::int64, count, 0})};
  }

  Expr bound(size_t operand) {
    Var* var = check_->input(operand);
    if (var->constant() != nullptr) return formula_.constant(*var->constant());
    return load({Kind::input_number, input_number(plan_.inputs, var), DType::int64});
  }

  Expr load(SymAccess access) {
    const Expr value = formula_.input(kernel_.loads.size(), access.dtype);
    kernel_.loads.push_back(std::move(access));
    return value;
  }

  const Node* check_;
  GroupPlan& plan_;
  FormulaBuilder formula_;
  SymKernel kernel_;
};

}  // namespace

bool is_plannable_check(const Node* node, const Target& target) {
  return !target.is_cpu() && node->op() != nullptr && node->op()->traits.checks_indices &&
         node->input()->layout() != nullptr && !is_on_host(node->input()) &&
         node->inputs().back()->constant() != nullptr;
}

GroupPlan plan_index_check(const Node* check, const Target& target) {
  const Value& complaint = *check->inputs().back()->constant();
  GroupPlan plan = {.complaint = complaint.is_none() ? "" : complaint.as_string()};
  SymKernel kernel = CheckWriter(check, plan).write();
  order_axes(kernel);
  schedule(std::move(kernel), target, plan);
  return plan;
}

}  // namespace relight
