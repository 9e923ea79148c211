#include "compiler/frontend/export/conditions.h"

#include <algorithm>
#include <array>
#include <map>

#include "compiler/frontend/export/python_expression.h"
#include "runtime/support/error.h"

namespace relight::exported {
namespace {

using frontend::Expression;
using Kind = Expression::Kind;

/// Python's functions on numbers for which TorchScript has another name.
constexpr auto renamed_functions = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"cast_symbool_to_symint_guardless", "int"},
    {"torch._sym_sqrt", "math.sqrt"},
    {"torch.sym_float", "float"},
    {"torch.sym_int", "int"},
    {"torch.sym_max", "max"},
    {"torch.sym_min", "min"},
    {"torch.sym_sqrt", "math.sqrt"},
});

/// Whether it is a name, or a member or an item of one at any depth.
bool is_path(const Expression& expression) {
  if (expression.is(Kind::name)) return true;
  const bool is_step = expression.is(Kind::attribute) ||
                       (expression.is(Kind::subscript) && expression[1].is(Kind::literal));
  return is_step && is_path(expression[0]);
}

class Translator {
 public:
  /// A condition says `L['batch']['mask']`. Where `forward` takes `*args` or `**kwargs`, it may say
  /// `L['args'][0]` or `L['kwargs']['batch']['mask']`, and after a second export
  /// `L['flat_args'][3]`.
  explicit Translator(std::span<const UserInput> inputs) {
    for (size_t position = 0; const UserInput& input : inputs) {
      const std::string name = input.path.substr(0, input.path.find_first_of("[."));
      const std::string rest = input.path.substr(name.size());
      inputs_[fmt::format("L['{}']{}", name, rest)] = &input;
      inputs_.emplace(fmt::format("L['kwargs']['{}']{}", name, rest), &input);
      inputs_.emplace(fmt::format("L['flat_args'][{}]", position++), &input);
      if (const size_t cut = name.rfind('_'); cut != std::string::npos) {
        inputs_.emplace(
            fmt::format("L['{}'][{}]{}", name.substr(0, cut), name.substr(cut + 1), rest), &input);
      }
    }
  }

  /// The condition as text, with the inputs as the caller would name them.
  std::string description(const Expression& condition) const {
    return print(condition, [this](const Expression& part) -> std::optional<Code> {
      const UserInput* input = find_input(part);
      return input != nullptr ? std::optional(input->path) : std::nullopt;
    });
  }

  Code code(const Expression& condition) const {
    return print(condition, [&](const Expression& part) -> std::optional<Code> {
      if (const UserInput* input = find_input(part)) return input->variable;
      if (part.is(Kind::name) && part.text == "L")
        fail("the condition {} is about no input", description(condition));
      if (!is_path(part)) return std::nullopt;
      const Code path = print(part);
      for (const auto& [python, script] : renamed_functions) {
        if (path == python) return Code(script);
      }
      return std::nullopt;
    });
  }

 private:
  const UserInput* find_input(const Expression& part) const {
    if (!is_path(part)) return nullptr;
    const auto found = inputs_.find(print(part));
    return found == inputs_.end() ? nullptr : found->second;
  }

  /// The inputs, under each name that a condition may use for them.
  std::map<std::string, const UserInput*> inputs_;
};

}  // namespace

void require_conditions(Script& script, std::span<const Json> conditions,
                        std::span<const UserInput> inputs) {
  const Translator translator(inputs);
  for (const Json& text : conditions) {
    const PythonExpression condition(text.as_string());
    script.require(translator.code(condition.tree()),
                   string_code("the program was exported only for " +
                               translator.description(condition.tree())));
  }
}

}  // namespace relight::exported
