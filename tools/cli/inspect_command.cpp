#include "tools/cli/inspect_command.h"

#include <algorithm>

#include <fmt/format.h>

#include "interpreter/bytecode/interpreter.h"
#include "runtime/support/error.h"
#include "runtime/value_text.h"
#include "tools/cli/inventory.h"
#include "tools/cli/json.h"
#include "tools/cli/short_dtype.h"

namespace relight {
namespace {

using ExtraFile = std::pair<const std::string, std::string>;

std::string shape_text(const Tensor& tensor) {
  return fmt::format("{}[{}]", short_dtype_name(tensor.dtype()), fmt::join(tensor.sizes(), ","));
}

std::string value_text(const Value& value) {
  return value.is_tensor() ? shape_text(value.as_tensor()) : to_literal(value);
}

std::string shortened(std::string text) {
  constexpr size_t longest = 80;
  return text.size() <= longest ? text : valid_utf8(text.erase(longest)) + "...";
}

std::string signature_text(const std::string& name, const Schema& signature) {
  std::vector<std::string> parts;
  bool after_star = false;
  for (const Parameter& parameter : signature.arguments) {
    if (parameter.is_keyword_only && !std::exchange(after_star, true)) parts.emplace_back("*");
    parts.push_back(fmt::format("{}: {}", parameter.name, parameter.type->str()));
    if (parameter.default_value)
      parts.back() += " = " + shortened(value_text(*parameter.default_value));
  }
  return fmt::format("{}({}) -> {}", name, fmt::join(parts, ", "),
                     signature.results.at(0).type->str());
}

std::string as_text(const Inventory::Entry& method) {
  if (method.signature) return signature_text(method.name, *method.signature);
  return fmt::format("{} does not compile: {}", method.name, method.error);
}

std::string as_text(const Inventory::Weight& weight) {
  return fmt::format("{}: {}", weight.name, shape_text(weight.tensor));
}

std::string as_text(const Inventory::Attribute& attribute) {
  return fmt::format("{}: {} = {}", attribute.name, attribute.type->str(),
                     shortened(value_text(attribute.value)));
}

std::string as_text(const ExtraFile& file) {
  return fmt::format("{}: {} bytes", file.first, file.second.size());
}

std::string as_text(const Inventory::Missing& missing) {
  return fmt::format("{}{}\n    at {}", missing.name, missing.arguments,
                     fmt::join(missing.positions, "\n    at "));
}

void print_section(std::string_view title, const auto& items) {
  if (items.empty()) return;
  fmt::print("\n{}:\n", title);
  for (const auto& item : items) fmt::print("  {}\n", as_text(item));
}

void print_text(const Accessories& accessories, const Inventory& inventory) {
  fmt::print("{}\n", accessories.format);
  print_section("Methods", inventory.methods);
  print_section("Attributes", inventory.attributes);
  print_section(fmt::format("Weights, {} bytes", inventory.weight_bytes), inventory.weights);
  print_section("Extra files", accessories.extra_files);
  print_section("Missing from relight, which matters only if a call gets there", inventory.missing);
  if (inventory.missing.empty()) fmt::print("\nNo operator is missing.\n");
}

Value as_json(const auto& items)
  requires std::ranges::range<decltype(items)>;

Value as_json(const Parameter& parameter) {
  return record({{"name", parameter.name},
                 {"type", parameter.type->str()},
                 {"default", parameter.default_value ? Value(value_text(*parameter.default_value))
                                                     : Value()}});
}

Value as_json(const Inventory::Entry& method) {
  if (!method.signature) return record({{"name", method.name}, {"error", method.error}});
  return record({{"name", method.name},
                 {"arguments", as_json(method.signature->arguments)},
                 {"result", method.signature->results.at(0).type->str()}});
}

Value as_json(const Inventory::Weight& weight) {
  const Sizes& sizes = weight.tensor.sizes();
  return record({{"name", weight.name},
                 {"dtype", std::string(dtype_name(weight.tensor.dtype()))},
                 {"sizes", Value::list({sizes.begin(), sizes.end()})}});
}

Value as_json(const Inventory::Attribute& attribute) {
  return record({{"name", attribute.name},
                 {"type", attribute.type->str()},
                 {"value", value_text(attribute.value)}});
}

Value as_json(const ExtraFile& file) {
  return record({{"name", file.first}, {"bytes", int64_t{std::ssize(file.second)}}});
}

Value as_json(const Inventory::Missing& missing) {
  return record({{"name", missing.name},
                 {"arguments", missing.arguments.empty() ? Value() : Value(missing.arguments)},
                 {"positions", Value::list({missing.positions.begin(), missing.positions.end()})}});
}

Value as_json(const auto& items)
  requires std::ranges::range<decltype(items)>
{
  std::vector<Value> records(items.size());
  std::ranges::transform(items, records.begin(), [](const auto& item) { return as_json(item); });
  return Value::list(std::move(records));
}

void print_json(const Accessories& accessories, const Inventory& inventory) {
  fmt::print("{}\n", to_json(record({{"format", accessories.format},
                                     {"methods", as_json(inventory.methods)},
                                     {"attributes", as_json(inventory.attributes)},
                                     {"weights", as_json(inventory.weights)},
                                     {"weight_bytes", inventory.weight_bytes},
                                     {"extra_files", as_json(accessories.extra_files)},
                                     {"missing", as_json(inventory.missing)}})));
}

void print_extra_file(const Accessories& accessories, const std::string& name) {
  const auto found = accessories.extra_files.find(name);
  check(found != accessories.extra_files.end(), "the model has no extra file '{}'", name);
  std::fwrite(found->second.data(), 1, found->second.size(), stdout);
}

}  // namespace

ExitStatus inspect_command(const InspectOptions& options) {
  const std::unique_ptr<Program> program = load_program(options.model, evaluate_graph);
  const Accessories accessories = program->accessories();
  if (options.extra_file) {
    print_extra_file(accessories, *options.extra_file);
  } else if (options.json) {
    print_json(accessories, take_inventory(*program));
  } else {
    print_text(accessories, take_inventory(*program));
  }
  return ExitStatus::success;
}

}  // namespace relight
