#include "compiler/llvm/placement.h"

#include <algorithm>
#include <span>
#include <stdexcept>

namespace relight {
namespace {

/// How many of the loops, from the outermost, it takes to include all in which an access moves.
size_t moving_count(std::span<const Index> strides) {
  while (!strides.empty() && strides.back().is(0)) strides = strides.first(strides.size() - 1);
  return strides.size();
}

Placement innermost(const Placement& a, const Placement& b) {
  if (a.loop && b.loop && a.loop != b.loop) throw std::logic_error("a step belongs to two loops");
  return {std::max(a.depth, b.depth), a.loop ? a.loop : b.loop, std::max(a.level, b.level)};
}

}  // namespace

std::vector<Placement> place_steps(const Kernel& kernel) {
  std::vector<Placement> placements;
  for (const Step& step : kernel.body.steps) {
    const std::optional<uint32_t> reduction = reduction_of(kernel, step);
    Placement place;
    if (reduction) place.loop = kernel.reductions.at(*reduction).loop;
    if (const Access* input = access_of(kernel, step); input != nullptr) {
      place = {moving_count(input->strides), input->loop, moving_count(input->loop_strides)};
    }
    for (const uint32_t source : sources_of(kernel, step)) {
      if (source >= placements.size()) throw std::logic_error("a step needs a later one");
      place = innermost(place, placements[source]);
    }
    placements.push_back(reduction ? Placement{place.depth} : place);
  }
  return placements;
}

const Access* access_of(const Kernel& kernel, const Step& step) {
  const bool is_read = step.primitive == Primitive::input && step.immediate < kernel.inputs.size();
  return is_read ? &kernel.inputs[step.immediate] : nullptr;
}

std::optional<uint32_t> reduction_of(const Kernel& kernel, const Step& step) {
  if (step.primitive != Primitive::input || access_of(kernel, step) != nullptr) return std::nullopt;
  return step.immediate - kernel.inputs.size();
}

StepList terms_of(const Kernel& kernel, const Reduction& reduction) {
  StepList terms = {kernel.body.outputs.at(reduction.term)};
  if (reduction.factor) terms.push_back(kernel.body.outputs.at(*reduction.factor));
  return terms;
}

StepList sources_of(const Kernel& kernel, const Step& step) {
  if (const auto reduction = reduction_of(kernel, step)) {
    return terms_of(kernel, kernel.reductions.at(*reduction));
  }
  if (const Access* input = access_of(kernel, step); input != nullptr && input->lookup) {
    return {kernel.body.outputs.at(*input->lookup)};
  }
  return {step.operands.begin(), step.operands.begin() + info(step.primitive).arity};
}

}  // namespace relight
