#include "interpreter/bytecode/guard_check.h"

#include <algorithm>
#include <stdexcept>

#include <fmt/core.h>

#include "compiler/passes/assertions.h"
#include "runtime/containers.h"
#include "runtime/support/overloaded.h"
#include "runtime/value_text.h"

namespace relight {
namespace {

const Constancy* flag_of(const Value& constant, const std::string& attribute) {
  if (constant.is_tensor()) return &constant.as_tensor().storage()->constancy();
  if (constant.is(Value::Tag::list)) return &constant.as_list().constancy();
  const Object& object = constant.as_object();
  return &object.constancy(object.type()->find_field(attribute).value());
}

std::string layout_text(const Layout& layout) {
  return fmt::format("{} {} with strides {}", dtype_name(layout.dtype), sizes_text(layout.sizes),
                     sizes_text(layout.strides));
}

std::string claim_text(const Node* guard, const int64_t* symbols) {
  if (const auto* condition = guard->check<Condition>()) return condition->str();
  if (const auto* equals = guard->check<Equals>()) return "the value " + to_text(equals->value);
  if (guard->check<Unchanged>() != nullptr) return "that a constant was never written";
  if (guard->check<Unreached>() != nullptr) return "that no call gets here";
  if (const SymLayout* layout = guard->output()->layout())
    return layout_text(LayoutFormula(*layout).evaluate(symbols));
  return std::to_string(std::get<SymInt>(guard->output()->fact()).evaluate(symbols));
}

}  // namespace

void fail_assertion(const Node* assertion, const Value& operand, const int64_t* symbols) {
  std::string seen = "which is false";
  if (operand.is_tensor()) seen = "but found " + layout_text(operand.as_tensor().layout());
  if (operand.is_number()) seen = "but found " + to_text(operand);
  throw std::logic_error(fmt::format("the optimizer proved {}, {}{}",
                                     claim_text(assertion, symbols), seen,
                                     traceback_suffix(assertion->location)));
}

SizeCheck::SizeCheck(const SymInt& expected, std::span<const Symbol* const>& unbound)
    : expected_(expected) {
  if (unbound.empty() || expected.as_symbol() != unbound.front()) return;
  binds_ = unbound.front();
  unbound = unbound.subspan(1);
}

GuardCheck::GuardCheck(const Node* guard)
    : check_(prepare(guard)),
      is_assertion_(relight::is_assertion(guard)),
      resume_index_(guard->is(NodeKind::bail_out) ? guard->get<Exit>().resume.index : 0) {}

GuardCheck::Prepared GuardCheck::prepare(const Node* guard) {
  if (const auto* matches = guard->check<Matches>())
    return prepare(*matches, guard->output()->fact());
  if (const auto* equals = guard->check<Equals>()) return equals->value;
  if (guard->check<Unreached>() != nullptr)
    return ConditionCheck{SizeFormula(0), Condition::Relation::unequal, SizeFormula(0)};
  if (const auto* condition = guard->check<Condition>()) {
    return ConditionCheck{SizeFormula(condition->left), condition->relation,
                          SizeFormula(condition->right)};
  }
  Flags flags;
  for (const std::string& attribute : guard->check<Unchanged>()->attributes) {
    flags.push_back(flag_of(*guard->input(flags.size())->constant(), attribute));
  }
  return flags;
}

GuardCheck::Prepared GuardCheck::prepare(const Matches& check, const Fact& fact) {
  std::span<const Symbol* const> unbound = check.binds;
  const auto* layout = std::get_if<SymLayout>(&fact);
  if (layout == nullptr) return SizeCheck(std::get<SymInt>(fact), unbound);
  LayoutCheck prepared{layout->dtype, DeviceScope::is_gpu() && !layout->is_on_host};
  for (const SymInt& size : layout->sizes) prepared.sizes.emplace_back(size, unbound);
  for (const SymInt& stride : layout->strides) prepared.strides.emplace_back(stride, unbound);
  return prepared;
}

inline bool GuardCheck::LayoutCheck::holds(const Layout& actual, int64_t* symbols) const {
  if (actual.dtype != dtype || actual.sizes.size() != sizes.size()) return false;
  bool is_empty = false;
  for (size_t dim = 0; const SizeCheck& size : sizes) {
    if (!size.holds(actual.sizes[dim], symbols)) return false;
    is_empty = actual.sizes[dim++] == 0 || is_empty;
  }
  for (size_t dim = 0; const SizeCheck& stride : strides) {
    if (is_empty || actual.sizes[dim] == 1) {
      stride.skip(symbols);
    } else if (!stride.holds(actual.strides[dim], symbols)) {
      return false;
    }
    ++dim;
  }
  return true;
}

inline bool GuardCheck::ConditionCheck::holds(const int64_t* symbols) const {
  return relate(relation, left.evaluate(symbols), right.evaluate(symbols));
}

bool GuardCheck::holds(const Value& operand, int64_t* symbols) const {
  return std::visit(
      Overloaded{
          [&](const LayoutCheck& layout) {
            return operand.is_tensor() &&
                   (operand.as_tensor().stream() != nullptr) == layout.is_on_gpu &&
                   layout.holds(operand.as_tensor().layout(), symbols);
          },
          [&](const SizeCheck& size) {
            return operand.is(Value::Tag::integer) && size.holds(operand.as_int(), symbols);
          },
          [&](const Value& expected) { return operand.is_same(expected); },
          [&](const ConditionCheck& condition) { return condition.holds(symbols); },
          [](const Flags& flags) { return std::ranges::all_of(flags, &Constancy::holds); },
      },
      check_);
}

}  // namespace relight
