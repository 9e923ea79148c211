#include "compiler/kernel/plan.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "compiler/analysis/facts.h"
#include "compiler/kernel/index_map.h"
#include "runtime/operator/pointwise.h"

namespace relight {
namespace {

/// Fills one part of an output, or all of it, with a value of the same sizes.
struct Store {
  Var* value;
  uint32_t output;
  SymLayout place;
};

/// An `Access` whose strides are still expressions.
struct SymAccess {
  SlotSource::Kind kind;
  uint32_t index;
  DType dtype;
  AffineIndex position;
};

DType number_dtype(const Type& type) {
  if (type.is(Type::Kind::boolean)) return DType::boolean;
  return type.is(Type::Kind::integer) ? DType::int64 : DType::float64;
}

/// Builds the launch for all the stores that have one shape.
class NestBuilder {
 public:
  NestBuilder(const Block* members, std::vector<Var*>& inputs, SymSizes extents)
      : members_(members), inputs_(inputs), extents_(std::move(extents)) {}

  Launch build(const std::vector<Store>& stores) {
    const IndexMap point = identity_map(extents_);
    std::vector<Expr> results;
    for (const Store& store : stores) {
      results.push_back(cast(element(store.value, point), store.place.dtype));
      stores_.push_back({SlotSource::Kind::output_address, store.output, store.place.dtype,
                         storage_index(store.place, point, extents_.size())});
    }
    launch_.kernel.body = formula_.finish(results);
    drop_unread_loads();
    choose_axes();

    for (const SymInt& extent : extents_) launch_.kernel.axes.push_back(index_for(extent));
    for (const SymAccess& load : loads_) launch_.kernel.inputs.push_back(access_for(load));
    for (const SymAccess& store : stores_) launch_.kernel.outputs.push_back(access_for(store));
    launch_.kernel.slot_count = launch_.slots.size();
    launch_.outer_extent = extents_.front();
    launch_.inner_points = element_count(SymSizes(extents_.begin() + 1, extents_.end()));
    return std::move(launch_);
  }

 private:
  bool is_member(const Var* var) const { return var->node()->parent() == members_; }

  /// The element of a tensor that `at` picks.
  Expr element(Var* tensor, const IndexMap& at) {
    for (const auto& [earlier, expr] : elements_[tensor]) {
      if (identical(earlier, at)) return expr;
    }
    const Expr expr = compute_element(tensor, at);
    elements_[tensor].emplace_back(at, expr);
    return expr;
  }

  Expr compute_element(Var* tensor, const IndexMap& at) {
    const Node* node = tensor->node();
    if (!is_member(tensor)) return load(tensor, std::get<SymLayout>(local_fact(tensor)), at);
    if (node->is(NodeKind::view)) {
      Var* base = node->input();
      if (!is_member(base)) return load(base, *tensor->layout(), at);
      const IndexMap into_base = view_index_map(*base->layout(), *tensor->layout()).value();
      return element(base, compose(into_base, at, extents_.size()));
    }
    const Pointwise& pointwise = *node->op()->pointwise;
    std::vector<Expr> operands;
    for (size_t index = 0; index < node->inputs().size(); ++index) {
      if (!pointwise.is_operand(index)) continue;
      Var* operand = node->input(index);
      const SymLayout* layout = operand->layout();
      operands.push_back(layout != nullptr ? element(operand, broadcast_map(at, layout->sizes))
                                           : number(operand));
    }
    return pointwise.trace(local_facts(node), operands);
  }

  Expr load(Var* tensor, const SymLayout& layout, const IndexMap& at) {
    return read({SlotSource::Kind::input_address, input_number(tensor), layout.dtype,
                 storage_index(layout, at, extents_.size())});
  }

  Expr number(Var* var) {
    if (var->constant() != nullptr) return formula_.constant(*var->constant());
    return read({SlotSource::Kind::input_number,
                 input_number(var),
                 number_dtype(*var->type),
                 {0, SymSizes(extents_.size(), 0)}});
  }

  Expr read(SymAccess access) {
    const auto same = std::ranges::find_if(loads_, [&](const SymAccess& earlier) {
      return earlier.index == access.index && identical(earlier.position, access.position);
    });
    const Expr expr = formula_.input(same - loads_.begin(), access.dtype);
    if (same == loads_.end()) loads_.push_back(std::move(access));
    return expr;
  }

  uint32_t input_number(Var* var) {
    const size_t position = std::ranges::find(inputs_, var) - inputs_.begin();
    if (position == inputs_.size()) inputs_.push_back(var);
    return position;
  }

  void drop_unread_loads() {
    std::vector<SymAccess> read;
    for (Step& step : launch_.kernel.body.steps) {
      if (step.primitive != Primitive::input) continue;
      read.push_back(loads_[std::exchange(step.immediate, read.size())]);
    }
    loads_ = std::move(read);
  }

  /// Orders the axes as the first output is laid out, and merges those that every access takes as
  /// one. Any order is right, so hints may decide it.
  void choose_axes() {
    std::vector<SymSizes*> all_steps;
    for (auto* accesses : {&stores_, &loads_}) {
      for (SymAccess& access : *accesses) all_steps.push_back(&access.position.steps);
    }
    DimOrder order(extents_.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
      return (*all_steps.front())[a].hint() > (*all_steps.front())[b].hint();
    });

    DimOrder kept;
    SymSizes extents;
    for (const int64_t axis : order) {
      if (identical(extents_[axis], 1)) continue;
      const auto continues = [&](const SymSizes* steps) {
        return identical((*steps)[kept.back()], (*steps)[axis] * extents_[axis]);
      };
      if (kept.empty() || !std::ranges::all_of(all_steps, continues)) {
        kept.push_back(axis);
        extents.push_back(extents_[axis]);
      } else {
        kept.back() = axis;
        extents.back() *= extents_[axis];
      }
    }

    for (SymSizes* steps : all_steps) {
      SymSizes merged;
      for (const int64_t axis : kept) merged.push_back((*steps)[axis]);
      *steps = kept.empty() ? SymSizes{1} : merged;
    }
    extents_ = kept.empty() ? SymSizes{1} : extents;
  }

  uint32_t add_slot(SlotSource source) {
    launch_.slots.push_back(std::move(source));
    return launch_.slots.size() - 1;
  }

  Index index_for(const SymInt& value) {
    if (value.is_constant()) return {value.hint()};
    const auto same = std::ranges::find_if(launch_.slots, [&](const SlotSource& slot) {
      return slot.kind == SlotSource::Kind::integer && identical(slot.value, value);
    });
    if (same != launch_.slots.end()) return {same - launch_.slots.begin(), true};
    return {add_slot({SlotSource::Kind::integer, 0, value}), true};
  }

  Access access_for(const SymAccess& access) {
    Access result{add_slot({access.kind, access.index, access.position.start}), access.dtype,
                  access.kind == SlotSource::Kind::input_number};
    for (const SymInt& step : access.position.steps) {
      result.strides.push_back(result.is_number ? Index() : index_for(step));
    }
    return result;
  }

  const Block* members_;
  std::vector<Var*>& inputs_;
  SymSizes extents_;
  FormulaBuilder formula_;
  std::unordered_map<const Var*, std::vector<std::pair<IndexMap, Expr>>> elements_;
  std::vector<SymAccess> loads_;
  std::vector<SymAccess> stores_;
  Launch launch_;
};

std::vector<Store> stores_for(Var* result, uint32_t output) {
  const Node* node = result->node();
  if (!node->has_form(Form::concatenation)) return {{result, output, *result->layout()}};

  const std::span<Var* const> parts = node->input()->node()->inputs();
  std::vector<Fact> facts = local_facts(node);
  facts.front() = list_fact(node->input(), parts);
  const Assumptions guarded_by_shape_inference(*node->graph().symbols());
  const PlacementOf<SymInt> placement = node->op()->place(facts);
  std::vector<Store> stores;
  for (size_t index = 0; index < parts.size(); ++index) {
    stores.push_back({parts[index], output, placement.parts[index]});
  }
  return stores;
}

}  // namespace

GroupPlan plan_group(const Node* group) {
  GroupPlan plan;
  std::vector<std::vector<Store>> nests;
  for (Var* result : group->block()->results()) {
    for (Store& store : stores_for(result, plan.outputs.size())) {
      if (identical(element_count(store.place.sizes), 0)) continue;
      const auto nest = std::ranges::find_if(nests, [&](const std::vector<Store>& others) {
        return identical(others.front().place.sizes, store.place.sizes);
      });
      (nest != nests.end() ? *nest : nests.emplace_back()).push_back(std::move(store));
    }
    plan.outputs.push_back(*result->layout());
  }
  for (const std::vector<Store>& stores : nests) {
    NestBuilder builder(group->block(), plan.inputs, stores.front().place.sizes);
    plan.launches.push_back(builder.build(stores));
  }
  return plan;
}

}  // namespace relight
