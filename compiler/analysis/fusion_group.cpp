#include "compiler/analysis/fusion_group.h"

#include "compiler/analysis/facts.h"
#include "compiler/analysis/index_map.h"

namespace relight {

std::optional<DType> number_dtype(const Type& type) {
  if (type.is(Type::Kind::boolean)) return DType::boolean;
  if (type.is(Type::Kind::integer)) return DType::int64;
  if (type.is(Type::Kind::floating)) return DType::float64;
  return std::nullopt;
}

DType dtype_in_kernel(const Var* operand) {
  if (const SymLayout* layout = operand->layout()) return layout->dtype;
  return number_dtype(*operand->type).value_or(DType::float64);
}

std::unique_ptr<TracedReduction> traced_reduction(const Node* node) {
  if (!node->has_form(Form::reduction) || node->outputs().size() != 1 ||
      !node->output()->has_fact()) {
    return nullptr;
  }
  return node->op()->trace_reduction(local_facts(node));
}

SymInt reduced_count(const Node* node, const TracedReduction& reduction) {
  SymInt count = 1;
  for (size_t dim = 0; const SymInt& size : sizes_of(node->input())) {
    if (reduction.is_reduced[dim++]) count *= size;
  }
  return count;
}

std::span<Var* const> parts_of(const Node* concatenation) {
  return concatenation->input()->node()->inputs();
}

std::optional<size_t> joined_dim(const Node* concatenation) {
  const SymSizes& whole = sizes_of(concatenation->output());
  std::optional<size_t> joined;
  for (const Var* part : parts_of(concatenation)) {
    const SymSizes& sizes = sizes_of(part);
    if (sizes.size() != whole.size()) return std::nullopt;
    for (size_t dim = 0; dim < whole.size(); ++dim) {
      if (identical(sizes[dim], whole[dim])) continue;
      if (joined.value_or(dim) != dim || !sizes[dim].is_constant() || !whole[dim].is_constant()) {
        return std::nullopt;
      }
      joined = dim;
    }
  }
  return joined;
}

std::set<int64_t> part_ends(const Node* concatenation) {
  const size_t dim = joined_dim(concatenation).value();
  std::set<int64_t> ends;
  for (int64_t end = 0; const Var* part : parts_of(concatenation))
    ends.insert(end += sizes_of(part)[dim].hint());
  return ends;
}

std::optional<std::vector<SymLayout>> places_in(const SymLayout& whole, const Node* placing) {
  std::vector<Fact> facts = local_facts(placing);
  if (placing->has_form(Form::concatenation))
    facts.front() = list_fact(placing->input(), parts_of(placing));
  const Assumptions guarded_by_shape_inference(*placing->graph().symbols());
  PlacementOf<SymInt> placement;
  try {
    placement = placing->op()->place(facts);
  } catch (const NotInferable&) {
    return std::nullopt;
  }
  if (same_shape_and_strides(whole, placement.whole)) return std::move(placement.parts);
  for (SymLayout& part : placement.parts) {
    const std::optional<SymLayout> moved = rebased(part, placement.whole, whole);
    if (!moved) return std::nullopt;
    part = *moved;
  }
  return std::move(placement.parts);
}

bool has_frozen_weights(const Node* node) {
  if (!node->has_form(Form::contraction)) return false;
  const Value* is_frozen = node->inputs().back()->constant();
  return is_frozen != nullptr && is_frozen->as_bool() && node->input(1)->constant() != nullptr;
}

std::vector<const Node*> stages_of(const Node* group) {
  if (!group->block()->head()->next()->is(NodeKind::fusion_group)) return {group};
  const std::vector<Node*> stages = group->block()->nodes();
  return {stages.begin(), stages.end()};
}

bool is_outermost_group(const Node* node) {
  const Node* owner = node->owner();
  return node->is(NodeKind::fusion_group) &&
         (owner == nullptr || !owner->is(NodeKind::fusion_group));
}

std::span<Var* const> operands_of(const Node* node) {
  return node->has_form(Form::concatenation) ? parts_of(node) : node->inputs();
}

std::span<Var* const> indices_of(const Node* gather) {
  const std::span<Var* const> given = gather->inputs().subspan(1);
  return {given.begin(), std::ranges::find(given, nullptr, &Var::layout)};
}

std::optional<size_t> ordered_dim(const Node* node) {
  const Value* dim = node->input(1)->constant();
  if (dim == nullptr) return std::nullopt;
  return wrap_dim(dim->as_int(), node->input()->layout()->rank());
}

Var* root_of(Var* tensor) {
  return tensor->node()->is(NodeKind::view) ? tensor->node()->input() : tensor;
}

SymLayout layout_in_root(const Var* tensor) {
  return tensor->node()->is(NodeKind::view) ? *tensor->layout()
                                            : std::get<SymLayout>(local_fact(tensor));
}

bool are_same_elements(Var* a, Var* b) {
  const SymLayout first = layout_in_root(a);
  const SymLayout second = layout_in_root(b);
  return root_of(a) == root_of(b) && same_shape_and_strides(first, second) &&
         identical(first.offset, second.offset);
}

Dims varying_dims(const SymSizes& sizes) {
  Dims dims = 0;
  for (size_t dim = 0; dim < sizes.size(); ++dim) dims |= Dims{!identical(sizes[dim], 1)} << dim;
  return dims;
}

std::optional<Dims> RowFinder::rows(const Var* tensor) {
  if (tensor->layout() == nullptr || !is_computed_(tensor)) return std::nullopt;
  if (const auto known = found_.find(tensor); known != found_.end()) return known->second;
  const std::optional<Dims> dims = find(tensor);
  return found_[tensor] = dims;
}

std::optional<Dims> RowFinder::rows(const Var* operand, const Var* result) {
  const std::optional<Dims> dims = rows(operand);
  return dims ? std::optional(*dims << (result->layout()->rank() - operand->layout()->rank()))
              : dims;
}

std::optional<Dims> RowFinder::find(const Var* tensor) {
  const Node* node = tensor->node();
  if (node->is(NodeKind::view)) return rows_of_view(node);
  if (node->has_form(Form::reduction)) return rows_of_reduction(node);
  if (node->has_form(Form::contraction)) return varying_dims(sizes_of(tensor));
  std::optional<Dims> all;
  for (const Var* operand : operands_of(node)) {
    if (const std::optional<Dims> dims = rows(operand, tensor)) all = all.value_or(0) | *dims;
  }
  return all;
}

std::optional<Dims> RowFinder::rows_of_view(const Node* view) {
  const std::optional<Dims> in_base = rows(view->input());
  if (!in_base) return std::nullopt;
  const IndexMap map = view_index_map(*view->input()->layout(), *view->output()->layout()).value();
  Dims dims = 0;
  for (size_t base_dim = 0; base_dim < map.size(); ++base_dim) {
    for (int64_t dim = 0; dim < view->output()->layout()->rank(); ++dim) {
      dims |= Dims{contains(*in_base, base_dim) && map[base_dim].varies_along(dim)} << dim;
    }
  }
  return dims;
}

std::optional<Dims> RowFinder::rows_of_reduction(const Node* node) {
  const std::unique_ptr<TracedReduction> reduction = traced_reduction(node);
  if (!is_tiny(reduced_count(node, *reduction))) return varying_dims(sizes_of(node->output()));
  const std::optional<Dims> in_input = rows(node->input());
  if (!in_input) return std::nullopt;
  Dims dims = 0;
  for (size_t input_dim = 0, dim = 0; input_dim < reduction->is_reduced.size(); ++input_dim) {
    const bool is_reduced = reduction->is_reduced[input_dim];
    dims |= Dims{!is_reduced && contains(*in_input, input_dim)} << dim;
    if (!is_reduced || reduction->keeps_dims) ++dim;
  }
  return dims;
}

}  // namespace relight
