#include "compiler/region/region_builder.h"

namespace relight {

uint32_t RegionBuilder::new_variable(Region::Variable variable) {
  region_.variables.push_back(variable);
  return region_.variables.size() - 1;
}

Expr RegionBuilder::read(uint32_t variable) {
  return formulas_.input(variable, region_.variables[variable].dtype);
}

void RegionBuilder::assign(std::initializer_list<std::pair<uint32_t, Expr>> assignments) {
  Region::Variables targets;
  std::vector<Expr> values;
  for (const auto& [variable, value] : assignments) {
    targets.push_back(variable);
    values.push_back(cast(value, region_.variables[variable].dtype));
  }
  add(Region::Assign{std::move(targets), formula_of(values)});
}

Expr RegionBuilder::load(DType dtype, Expr address) {
  const uint32_t element = new_local(dtype);
  add(Region::Load{element, formula_of({&address, 1})});
  return read(element);
}

void RegionBuilder::jump_if(Expr condition, uint32_t label) {
  add(Region::Jump{label, formula_of({&condition, 1})});
}

void RegionBuilder::when(Expr condition, const std::function<void()>& body) {
  const uint32_t after = new_label();
  jump_if(condition == 0, after);
  body();
  place(after);
}

void RegionBuilder::expect(Expr condition, std::function<void()> aside) {
  if (condition.constant_bits() == 1) return;
  const Expr fails = condition == 0;
  asides_.emplace_back(new_label(), std::move(aside));
  add(Region::Jump{asides_.back().first, formula_of({&fails, 1}), true});
}

Region RegionBuilder::finish() {
  while (!asides_.empty()) {
    for (const auto& [label, aside] : std::exchange(asides_, {})) {
      place(label);
      aside();
    }
  }
  return std::move(region_);
}

}  // namespace relight
