#include "runtime/autograd/derivatives.h"

#include <algorithm>
#include <cctype>
#include <stdexcept>

#include "runtime/operator/define.h"
#include "runtime/operator/registry.h"

namespace relight {
namespace {

bool is_in_a_name(char letter) { return std::isalnum(letter) != 0 || letter == '_'; }

/// The name of a method does not count.
bool mentions(std::string_view text, std::string_view name) {
  for (size_t at = text.find(name); at != std::string_view::npos; at = text.find(name, at + 1)) {
    const char before = at > 0 ? text[at - 1] : ' ';
    const char after = at + name.size() < text.size() ? text[at + name.size()] : ' ';
    if (!is_in_a_name(before) && before != '.' && !is_in_a_name(after)) return true;
  }
  return false;
}

std::string returning_last_line(std::string statements) {
  return statements.insert(statements.rfind('\n', statements.size() - 2) + 1, "return ");
}

Derivative derive(const Operator& op, uint32_t argument, const DerivativeRule& rule) {
  using Source = Derivative::Source;
  Derivative derivative = {argument, rule.result};
  if (rule.text.empty()) return derivative;
  Operator& script = derivative.script =
      composite("relight::derivative() -> Tensor", rule.text).parse();
  script.schema.overload = op.schema.name;
  script.body = returning_last_line(script.body);
  const auto offer = [&](std::string name, TypePtr type, Source source, uint32_t index = 0) {
    if (!mentions(script.body, name) || script.schema.find_argument(name)) return;
    script.schema.arguments.push_back({std::move(name), std::move(type)});
    derivative.inputs.push_back({source, index});
  };
  offer("grad", Type::tensor(), Source::grad);
  offer("operand", Type::tensor(), Source::operand);
  offer("item", Type::integer(), Source::item);
  offer("operands", op.schema.arguments[argument].type, Source::operands, argument);
  for (uint32_t index = 0; const Parameter& parameter : op.schema.arguments)
    offer(parameter.name, parameter.type, Source::argument, index++);
  for (uint32_t index = 0; index < op.schema.results.size(); ++index) {
    offer(op.schema.results.size() == 1 ? "result" : fmt::format("result{}", index), Type::tensor(),
          Source::result, index);
  }
  return derivative;
}

bool is_named(const Operator& op, std::string_view name) {
  const size_t dot = name.find('.');
  return op.form != Form::composite && gives_tensors(op) &&
         (dot == std::string_view::npos || name.substr(dot + 1) == op.schema.overload);
}

}  // namespace

bool writes_tensors(const Operator& op) {
  return std::ranges::any_of(op.schema.arguments, [](const Parameter& parameter) {
    return parameter.is_written &&
           (parameter.type->is(Type::Kind::tensor) || parameter.writes_items());
  });
}

bool gives_tensors(const Operator& op) {
  return std::ranges::any_of(op.schema.results, [](const Parameter& result) {
    return result.type->mentions(Type::Kind::tensor);
  });
}

void Derivatives::add(std::initializer_list<std::string_view> names,
                      std::initializer_list<DerivativeRule> rules) {
  for (const std::string_view name : names) {
    bool is_known = false;
    for (const Operator* op : Registry::builtin().overloads(name.substr(0, name.find('.')))) {
      if (!is_named(*op, name)) continue;
      is_known = true;
      for (const DerivativeRule& rule : rules) {
        const std::optional<size_t> argument = op->schema.find_argument(rule.argument);
        if (argument && !op->schema.arguments[*argument].type->is_subtype_of(*Type::number()))
          by_operator_[op].push_back(derive(*op, *argument, rule));
      }
    }
    if (!is_known) throw std::logic_error(fmt::format("{} is no operator to differentiate", name));
  }
}

void Derivatives::add(std::initializer_list<std::string_view> names, std::string text) {
  add(names, {{"self", std::move(text)}});
}

const std::deque<Derivative>& Derivatives::of(const Operator& op) const {
  static const std::deque<Derivative> none;
  const auto found = by_operator_.find(&op);
  return found != by_operator_.end() ? found->second : none;
}

bool has_no_gradient(const Operator& op, uint32_t argument) {
  return std::ranges::any_of(Derivatives::builtin().of(op), [&](const Derivative& derivative) {
    return derivative.argument == argument && derivative.inputs.empty();
  });
}

}  // namespace relight
