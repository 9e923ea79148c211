// Built-ins that belong to no one type: identity, text, errors, devices and modes.

#include <cstdio>
#include <mutex>
#include <unordered_set>

#include "runtime/device.h"
#include "runtime/nested_values.h"
#include "runtime/operator/define.h"
#include "runtime/ops/script/families.h"
#include "runtime/ops/script/numbers.h"
#include "runtime/ops/script/sequences.h"
#include "runtime/support/fork_safety.h"
#include "runtime/value_text.h"

namespace relight {
namespace {

bool may_be_none(const Fact& fact) {
  if (const auto* unknown = std::get_if<Unknown>(&fact)) {
    return unknown->type->is(Type::Kind::variable) || Type::none()->is_subtype_of(*unknown->type);
  }
  return binding::is_none(fact);
}

/// Settles the tests against `None`, for which static types are often enough.
bool are_same(const Fact& a, const Fact& b) {
  if (binding::is_none(a) && binding::is_none(b)) return true;
  if ((binding::is_none(a) && !may_be_none(b)) || (binding::is_none(b) && !may_be_none(a)))
    return false;
  throw NotInferable{};
}

Operator identity_test(std::string_view schema, bool if_same) {
  Operator result = declare(schema, Form::query, never_fails);
  result.run = [if_same](Arguments arguments) {
    return Value(arguments[0].is_same(arguments[1]) == if_same);
  };
  result.infer = [if_same](std::span<const Fact> facts) {
    return binding::to_facts(are_same(facts[0], facts[1]) == if_same);
  };
  return result;
}

/// Tensors and objects hash by their identity.
size_t hash_of(const Value& value) {
  const Descent descent;
  using enum Value::Tag;
  check(!value.is(list) && !value.is(dict), "unhashable type: '{}'",
        value.is(list) ? "list" : "dict");
  if (value.is(floating)) return std::hash<double>()(value.as_float());
  if (value.is_number()) return to_int(value);
  if (value.is(string)) return std::hash<std::string>()(value.as_string());
  if (value.is(device)) return static_cast<size_t>(value.as_device());
  if (value.is(tensor)) return std::hash<const void*>()(&value.as_tensor().layout());
  if (value.is(object)) return std::hash<const void*>()(&value.as_object());
  size_t mixed = 0;
  if (!value.is(tuple)) return mixed;
  for (const Value& item : value.as_tuple()) {
    mixed ^= hash_of(item) + 0x9E3779B9 + (mixed << 6) + (mixed >> 2);
  }
  return mixed;
}

void define_hashes(Registry& registry) {
  registry.add(opaque("aten::hash.generic(t(*) value) -> int",
                      [](const Value& value) { return static_cast<int64_t>(hash_of(value)); }));
  registry.add(opaque("prim::id(Any(*) x) -> int", [](const Value& value) {
    return value.is_none() ? 0 : reinterpret_cast<int64_t>(&value.as_object());
  }));
}

void define_identity(Registry& registry) {
  registry.add(identity_test("aten::__is__(t1(*) self, t2(*) obj) -> bool", true));
  registry.add(identity_test("aten::__isnot__(t1(*) self, t2(*) obj) -> bool", false));
  registry.add(opaque("aten::_unwrap_optional(t(a)? optional) -> t(a)", [](const Value& optional) {
    check(!optional.is_none(), "Unwrapping null optional");
    return optional;
  }));
  registry.add(
      opaque("prim::TupleIndex(Any tup, int i) -> Any", [](const Value& tuple, int64_t index) {
        return tuple.as_tuple()[position_in("tuple", index, std::ssize(tuple.as_tuple()))];
      }));
}

/// `str.format`, with `{}` as its only kind of field.
std::string format_braces(Arguments arguments) {
  std::string_view rest = arguments[0].as_string();
  std::string text;
  for (size_t next = 1, at = 0; (at = rest.find("{}")) != std::string_view::npos; ++next) {
    check(next < arguments.size(), "too few arguments for the format string");
    text.append(rest.substr(0, at)).append(printed_text(arguments[next]));
    rest.remove_prefix(at + 2);
  }
  return text.append(rest);
}

std::string format_field(char specifier, const Value& value) {
  switch (specifier) {
    case 's':
      return printed_text(value);
    case 'd':
    case 'i':
      return std::to_string(to_int(value));
    case 'e':
      return fmt::format("{:e}", value.to_double());
    case 'E':
      return fmt::format("{:E}", value.to_double());
    case 'f':
    case 'F':
      return fmt::format("{:f}", value.to_double());
    case 'c':
      return value.is_number() ? std::string(1, static_cast<char>(value.as_int()))
                               : value.as_string();
    default:
      fail("the specifier %{} is not supported in format strings", specifier);
  }
}

/// What follows the format string. Saved programs pass it as one tuple.
std::vector<Value> format_operands(Arguments arguments) {
  if (arguments.size() == 2 && arguments[1].is(Value::Tag::tuple)) return arguments[1].as_tuple();
  std::vector<Value> operands;
  for (size_t index = 1; index < arguments.size(); ++index) operands.push_back(arguments[index]);
  return operands;
}

/// The `%` operator.
std::string format_percents(Arguments arguments) {
  const std::vector<Value> operands = format_operands(arguments);
  std::string_view rest = arguments[0].as_string();
  std::string text;
  size_t next = 0;
  for (size_t at = rest.find('%'); at != std::string_view::npos; at = rest.find('%')) {
    check(at + 1 < rest.size(), "incomplete format specifier");
    const char specifier = rest[at + 1];
    check(specifier == '%' || next < operands.size(), "too few arguments for the format string");
    text.append(rest.substr(0, at));
    text.append(specifier == '%' ? "%" : format_field(specifier, operands[next++]));
    rest.remove_prefix(at + 2);
  }
  check(next == operands.size(), "too many arguments for the format string");
  return text.append(rest);
}

void write_line(std::FILE* stream, const std::string& text) {
  const std::string line = text + '\n';
  std::fwrite(line.data(), 1, line.size(), stream);
}

void print(Arguments arguments) {
  std::string text;
  for (size_t index = 0; index < arguments.size(); ++index)
    text.append(index == 0 ? "" : " ").append(printed_text(arguments[index]));
  write_line(stdout, text);
}

/// Says each thing once, since a model's method runs again and again.
void warn(const std::string& message) {
  constexpr size_t most_warnings = 256;
  const ForkDelay delay;
  static std::mutex mutex;
  static std::unordered_set<std::string> said;
  const std::scoped_lock lock(mutex);
  if (said.size() < most_warnings && said.insert(message).second)
    write_line(stderr, "warning: " + message);
}

void define_text(Registry& registry) {
  constexpr Traits prints = {.has_side_effects = true};
  registry.add(
      opaque("aten::str(t elem) -> str", [](const Value& value) { return printed_text(value); }));
  registry.add(opaque("aten::format(str self, ...) -> str", format_braces));
  registry.add(opaque("aten::percentFormat(str self, ...) -> str", format_percents));
  registry.add(opaque("prim::Print(...) -> ()", print, prints));
  registry.add(composite("aten::_print(str s) -> ()", "print(s)"));
  registry.add(opaque(
      "aten::warn(str message, int stacklevel=2) -> ()",
      [](const std::string& message) { warn(message); }, prints));
}

void define_errors(Registry& registry) {
  constexpr Traits raises = {.has_side_effects = true, .raises = true};
  registry.add(opaque(
      "relight::unsupported(str message) -> ()",
      [](const std::string& message) { throw Error(message); }, raises));
  registry.add(opaque(
      "prim::RaiseException(str msg, str? cls=None) -> ()",
      [](const std::string& message, const std::optional<std::string>& type) {
        if (!type) throw Error(message);
        fail("{}: {}", type->substr(type->rfind('.') + 1), message);
      },
      raises));
}

void define_devices(Registry& registry) {
  constexpr auto named = [](const std::string& name) { return device_named(name); };
  registry.add(opaque("aten::device(str a) -> Device", named));
  registry.add(opaque("aten::device.with_index(str type, int index) -> Device",
                      [](const std::string& type, int64_t index) {
                        return with_index(device_named(type), index);
                      }));
  registry.add(opaque(
      "prim::type(Device self) -> str",
      [](Device device) { return std::string(device_type_name(device)); }, never_fails));
  registry.add(opaque(
      "prim::index(Device self) -> int?",
      [](Device device) {
        const std::optional<int64_t> index = device_index(device);
        return index ? Value(*index) : Value();
      },
      never_fails));
  registry.add(opaque(
      "aten::eq.device(Device a, Device b) -> bool", [](Device a, Device b) { return a == b; },
      never_fails));
  registry.add(opaque(
      "aten::ne.device(Device a, Device b) -> bool", [](Device a, Device b) { return a != b; },
      never_fails));
}

void define_modes(Registry& registry) {
  registry.add(composite("aten::is_scripting() -> bool", "return True"));
  registry.add(opaque("aten::has_torch_function(...) -> bool", [] { return false; }, never_fails));
}

}  // namespace

void define_builtins(Registry& registry) {
  define_identity(registry);
  define_hashes(registry);
  define_text(registry);
  define_errors(registry);
  define_devices(registry);
  define_modes(registry);
}

}  // namespace relight
