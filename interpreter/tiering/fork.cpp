#include "interpreter/tiering/fork.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "compiler/ir/annotation_parser.h"
#include "interpreter/bytecode/interpreter.h"

namespace relight {
namespace {

ClassKey with_text(ClassKey key, const std::string& text) {
  return with_feature(key, std::hash<std::string>()(text));
}

ClassKey with_bounds(ClassKey key, std::span<const Fork::Bound> bounds) {
  for (const auto& [probe, values] : bounds) {
    key = with_text(with_feature(key, probe.parameter), probe.str(""));
    key = with_feature(with_feature(key, values.min), values.max);
  }
  return key;
}

}  // namespace

Fork Fork::split(ClassKey parent, const Graph& optimized, const Condition& condition) {
  Fork fork;
  fork.broken_ = condition;
  fork.symbols_ = symbols_in(condition);
  fork.table_ = optimized.symbols();
  for (const Symbol* symbol : fork.symbols_)
    fork.bounds_.push_back({*optimized.speculation().origins.at(symbol).probe, symbol->declared});
  fork.key_ = with_text(with_bounds(parent, fork.bounds_), condition.str());
  return fork;
}

Fork Fork::niche(ClassKey parent, std::vector<Bound> bounds, int64_t settings_id) {
  Fork fork;
  fork.key_ = with_feature(with_bounds(parent, bounds), settings_id);
  fork.bounds_ = std::move(bounds);
  fork.settings_id_ = settings_id;
  return fork;
}

Fork Fork::restore(ClassKey key, const SavedSplit& saved) {
  Fork fork;
  fork.key_ = key;
  const auto table = std::make_shared<SymbolTable>();
  for (const auto& [bound, symbol, hint] : saved.operands) {
    // The symbols that the condition does not mention only keep the numbering.
    while (table->size() < symbol) table->add(0, {});
    fork.symbols_.push_back(&table->add(hint, bound.values));
    fork.bounds_.push_back(bound);
  }
  Scanner scanner(saved.condition, "pack");
  fork.broken_ = AnnotationParser(scanner, *table).condition();
  fork.table_ = table;
  return fork;
}

SavedSplit Fork::save() const {
  SavedSplit saved = {broken_.value().str()};
  for (size_t index = 0; const Symbol* symbol : symbols_)
    saved.operands.push_back({bounds_[index++], symbol->index, symbol->hint});
  return saved;
}

bool Fork::takes(std::span<const Value> arguments, const AttributeSettings* settings) const {
  if (settings_id_ != 0 && (settings == nullptr || !settings->includes(settings_id_))) return false;
  SymbolValues symbols(broken_ ? symbols_.back()->index + 1 : 0);
  for (size_t index = 0; const auto& [probe, values] : bounds_) {
    const std::optional<int64_t> value = probe.read(arguments);
    if (!value || !values.contains(*value)) return false;
    if (broken_) symbols[symbols_[index++]->index] = *value;
  }
  return !broken_ || !broken_->holds(symbols.data());
}

std::string Fork::describe(const Graph& unit) const {
  std::vector<std::string> parts;
  if (broken_) parts.push_back("not " + broken_->str());
  for (size_t index = 0; const auto& [probe, values] : bounds_) {
    const std::string name = probe.str(parameter_name(unit, probe.parameter));
    if (broken_) {
      parts.push_back(fmt::format("{} = {}", SymInt(*symbols_[index++]).str(), name));
    } else if (values.min == values.max) {
      parts.push_back(fmt::format("{} == {}", name, values.min));
    } else {
      parts.push_back(fmt::format("{} <= {} <= {}", values.min, name, values.max));
    }
  }
  if (settings_id_ != 0) parts.emplace_back("the attributes are as they were set");
  return fmt::to_string(fmt::join(parts, ", "));
}

}  // namespace relight
