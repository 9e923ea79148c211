#include "compiler/frontend/hooks.h"

#include "compiler/frontend/lowering.h"
#include "compiler/frontend/parser.h"

namespace relight::frontend {
namespace {

constexpr std::string_view pre_hooks = "__forward_pre_hooks__";
constexpr std::string_view post_hooks = "__forward_hooks__";

// Types decide each of these conditions.
constexpr std::string_view call_pre_hook = R"(
changed = self.{}(inputs)
if changed is not None:
  inputs = changed if isinstance(changed, tuple) else (changed,))";
constexpr std::string_view call_post_hook = R"(
changed = self.{}(inputs, output)
if changed is not None:
  output = changed)";

Expressions hooks(const Class& module, std::string_view list) {
  const auto found = module.constants.find(list);
  return found == module.constants.end() ? Expressions() : found->second.expression->operands;
}

}  // namespace

bool has_hooks(const Class& module) {
  return module.methods.contains("forward") &&
         !(hooks(module, pre_hooks).empty() && hooks(module, post_hooks).empty());
}

bool is_hook(const Class& module, std::string_view method) {
  const auto names_it = [&](const Expression& hook) {
    return hook.is_string() && hook.value.as_string() == method;
  };
  return std::ranges::any_of(hooks(module, pre_hooks), names_it) ||
         std::ranges::any_of(hooks(module, post_hooks), names_it);
}

Compiled forward_with_hooks(Definitions& definitions, Class& module) {
  Schema signature = definitions.compile(*module.find_method("forward")).signature;
  signature.name = "__call__";
  // The body below says `self`, whatever the model's author has called it.
  signature.arguments.front().name = "self";
  std::string body = "inputs = (";
  for (size_t i = 1; i < signature.arguments.size(); ++i) body += signature.arguments[i].name + ",";
  body += ")";
  for (const Expression& hook : hooks(module, pre_hooks))
    body += fmt::format(call_pre_hook, hook.value.as_string());
  body += "\noutput = self.forward(*inputs)";
  for (const Expression& hook : hooks(module, post_hooks))
    body += fmt::format(call_post_hook, hook.value.as_string());
  body += "\nreturn output";

  const File file{std::make_shared<const Source>("hooks", std::move(body))};
  return Lowering(definitions, file, 0)
      .function(std::move(signature), nullptr, parse_function_body(file.source));
}

}  // namespace relight::frontend
