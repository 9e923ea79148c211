#include "tools/cli/explain/demand.h"

#include <algorithm>
#include <map>

#include "compiler/analysis/code_size.h"
#include "compiler/analysis/fusion_group.h"

namespace relight {
namespace {

SymInt points_of_contraction(const Node* contraction) {
  const SymSizes& left = sizes_of(contraction->input(0));
  const SymSizes& right = sizes_of(contraction->input(1));
  SymInt points = element_count(sizes_of(contraction->output()));
  for (int64_t back = contraction->input(2)->constant()->as_int(); back > 0; --back) {
    const bool has_left = back <= std::ssize(left) && !identical(left.end()[-back], 1);
    if (has_left || back <= std::ssize(right)) points *= (has_left ? left : right).end()[-back];
  }
  return points;
}

/// How often a member does its work.
SymInt points_of_member(const Node* member) {
  if (member->has_form(Form::contraction)) return points_of_contraction(member);
  if (is_ordered(member)) return element_count(sizes_of(points_of(member)));
  return element_count(
      sizes_of(member->has_form(Form::reduction) ? member->input() : member->output()));
}

}  // namespace

DemandFormula::DemandFormula(const Node* group) {
  // A gather may read little of its source, and a window reads its elements many times over.
  std::map<const Var*, SymInt> touched;
  const auto touch = [&](const Var* root, const SymInt& count) {
    const SymInt all = element_count(sizes_of(root));
    SymInt& most = touched[root];
    if (count.hint() > most.hint()) most = count.hint() < all.hint() ? count : all;
  };
  for (const Node* member : group->block()->nodes_recursively()) {
    if (!member->is(NodeKind::call)) continue;
    for (size_t index = 0; Var * operand : operands_of(member)) {
      const bool is_picked = member->has_form(Form::gather) && index++ == 0;
      if (operand->layout() == nullptr ||
          root_of(operand)->node()->ancestor_in(group->parent()) == group)
        continue;
      touch(root_of(operand), element_count(sizes_of(is_picked ? member->output() : operand)));
    }
    if (is_placing(member)) continue;
    const int64_t steps = member->has_form(Form::pointwise) ? code_size(member) : 1;
    const int64_t width = item_size(member->output()->layout()->dtype) == 8 ? 2 : 1;
    terms_.emplace_back(points_of_member(member),
                        Demand{.operations = static_cast<double>(steps * width)});
  }
  for (const Var* output : group->outputs()) touch(output, element_count(sizes_of(output)));
  for (const auto& [tensor, count] : touched)
    terms_.emplace_back(count,
                        Demand{.bytes = static_cast<double>(item_size(tensor->layout()->dtype))});
}

Demand DemandFormula::evaluate(const int64_t* symbols) const {
  Demand total;
  for (const auto& [count, each] : terms_) {
    const auto elements = static_cast<double>(count.evaluate(symbols));
    total.operations += elements * each.operations;
    total.bytes += elements * each.bytes;
  }
  return total;
}

}  // namespace relight
