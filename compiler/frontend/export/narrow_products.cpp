#include "compiler/frontend/export/narrow_products.h"

#include <algorithm>
#include <array>

#include "compiler/frontend/export/weights.h"

namespace relight::exported {
namespace {

bool calls(const Json& node, std::string_view prefix) {
  constexpr std::string_view operators = "torch.ops.";
  const std::string_view target = node["target"].as_string();
  return target.starts_with(operators) && target.substr(operators.size()).starts_with(prefix);
}

bool calls_any(const Json& node, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes,
                             [&](std::string_view prefix) { return calls(node, prefix); });
}

const Json& operand(const Json& node, size_t index) { return node["inputs"].at(index)["arg"]; }

const Json* named_operand(const Json& node, std::string_view name) {
  for (const Json& input : node["inputs"].items()) {
    if (input["name"].as_string() == name) return &input["arg"];
  }
  return nullptr;
}

const std::string& tensor_name(const Json& tensor) {
  return tensor["as_tensor"]["name"].as_string();
}

/// Where a product has its operands.
struct ProductKind {
  std::string_view name;
  size_t input;
  /// The weights come right after the input. A linear layer has a row of them for each result.
  bool has_rows_of_weights;
  bool is_convolution = false;
};

constexpr std::array<ProductKind, 8> product_kinds = {{
    {"aten.linear.default", 0, true},
    {"aten.mm.default", 0, false},
    {"aten.matmul.default", 0, false},
    {"aten.addmm.default", 1, false},
    {"aten.conv1d.default", 0, true, true},
    {"aten.conv2d.default", 0, true, true},
    {"aten.conv3d.default", 0, true, true},
    {"aten.convolution.default", 0, true, true},
}};

const ProductKind* kind_of(const Json& node) {
  const auto* found = std::ranges::find_if(
      product_kinds, [&](const ProductKind& kind) { return calls(node, kind.name); });
  const Json* transposed = named_operand(node, "transposed");
  const bool is_plain = named_operand(node, "alpha") == nullptr &&
                        named_operand(node, "beta") == nullptr &&
                        (transposed == nullptr || !(*transposed)["as_bool"].as_bool());
  return found != product_kinds.end() && is_plain ? found : nullptr;
}

/// Its operand is a matrix.
bool transposes(const Json& node) {
  if (calls_any(node, {"aten.t.", "aten.numpy_T."})) return true;
  return calls(node, "aten.permute.") && Scope().code(operand(node, 1)) == "[1, 0]";
}

bool has_scale_for_rows(const Json& node) {
  return calls(node, "quantized_decomposed.dequantize_per_tensor.") ||
         (calls(node, "quantized_decomposed.dequantize_per_channel.") &&
          Scope().code(operand(node, 3)) == "0");
}

/// A scale or a zero point as a tensor, or `None`.
Code parameter_of(const Json* dequantization, size_t index, const Scope& scope) {
  if (dequantization == nullptr) return "None";
  const Json& given = operand(*dequantization, index);
  return is_number(given)
             ? fmt::format("torch.full([], {}, dtype=torch.float32)", scope.code(given))
             : scope.code(given);
}

}  // namespace

NarrowProducts::NarrowProducts(const Json& graph) : graph_(graph) {
  const std::span<const Json> nodes = graph["nodes"].items();
  for (const Json& node : nodes) {
    for (const Json& input : node["inputs"].items()) note_uses(input["arg"], &node);
    for (const Json& output : node["outputs"].items()) {
      if (output.find("as_tensor") != nullptr) makers_[tensor_name(output)] = &node;
    }
  }
  for (const Json& output : graph["outputs"].items()) note_uses(output, nullptr);
  for (const Json& node : nodes) match(node);
}

void NarrowProducts::note_uses(const Json& argument, const Json* user) {
  if (argument.find("as_tensor") != nullptr) {
    if (user != nullptr && calls(*user, "aten._assert_tensor_metadata.")) {
      assertions_.emplace(tensor_name(argument), user);
    } else {
      ++uses_[tensor_name(argument)];
    }
  } else if (const Json* tensors = argument.find("as_tensors")) {
    for (const Json& item : tensors->items()) ++uses_[item["name"].as_string()];
  } else if (const Json* optionals = argument.find("as_optional_tensors")) {
    for (const Json& item : optionals->items()) note_uses(item, user);
  }
}

const Json* NarrowProducts::sole_maker(const Json& tensor) const {
  if (tensor.find("as_tensor") == nullptr) return nullptr;
  const auto found = makers_.find(tensor_name(tensor));
  return found != makers_.end() && uses_.at(found->first) == 1 ? found->second : nullptr;
}

const Json& NarrowProducts::meta(const Json& tensor) const {
  return graph_["tensor_values"][tensor_name(tensor)];
}

bool NarrowProducts::has_dtype(const Json& tensor, DType dtype) const {
  return dtype_code(meta(tensor)["dtype"]) == static_cast<int64_t>(dtype);
}

// Each tensor on the way has one use, and the first is no view, so nothing can write it meanwhile.
void NarrowProducts::match(const Json& node) {
  const ProductKind* kind = kind_of(node);
  if (kind == nullptr || node["inputs"].items().size() < kind->input + 2) return;
  Product product = {&operand(node, kind->input + 1), nullptr, nullptr};
  bool has_rows = kind->has_rows_of_weights;
  std::vector<const Json*> steps;
  constexpr size_t most_steps = 4;
  for (const Json* maker = nullptr;
       steps.size() < most_steps && (maker = sole_maker(*product.levels)) != nullptr;) {
    if (transposes(*maker) && product.dequantized_weights == nullptr) {
      has_rows = !has_rows;
    } else if (has_scale_for_rows(*maker) && product.dequantized_weights == nullptr) {
      product.dequantized_weights = maker;
    } else if (!calls_any(*maker, {"aten.to.dtype", "aten._to_copy."}) ||
               !has_dtype(operand(*maker, 0), DType::int8)) {
      break;
    }
    steps.push_back(maker);
    product.levels = &operand(*maker, 0);
  }
  if (steps.empty() || !has_rows || !has_dtype(*product.levels, DType::int8) ||
      uses_.at(tensor_name(*product.levels)) > 1) {
    return;
  }
  const Json* source = sole_maker(*product.levels);
  if (source != nullptr &&
      !calls_any(*source, {"export.access_subclass_inner_tensor.", "quantized_decomposed."}))
    return;
  const Json& input = operand(node, kind->input);
  product.dequantized_input = dequantized_input(input);
  const bool suits = kind->is_convolution ? product.dequantized_input != nullptr &&
                                                rank_of(input) == rank_of(*product.levels)
                                          : rank_of(*product.levels) == 2;
  const bool has_result_dtype =
      meta(input)["dtype"].as_int() == meta(node["outputs"].at(0))["dtype"].as_int();
  const bool are_floats = has_dtype(input, DType::float32) || has_dtype(input, DType::bfloat16) ||
                          has_dtype(input, DType::float16);
  if (!suits || !are_floats || !has_result_dtype) return;

  products_.emplace(&node, product);
  for (const Json* step : steps) {
    absorbed_.insert(step);
    const auto [first, last] = assertions_.equal_range(tensor_name((*step)["outputs"].at(0)));
    for (auto assertion = first; assertion != last; ++assertion)
      absorbed_.insert(assertion->second);
  }
}

const Json* NarrowProducts::dequantized_input(const Json& input) const {
  const Json* maker = sole_maker(input);
  if (maker != nullptr && calls_any(*maker, {"aten.view.default", "aten.reshape."}))
    maker = sole_maker(operand(*maker, 0));
  const bool has_bytes =
      maker != nullptr && calls(*maker, "quantized_decomposed.dequantize_per_tensor.") &&
      (has_dtype(operand(*maker, 0), DType::int8) || has_dtype(operand(*maker, 0), DType::uint8));
  return has_bytes && has_dtype(input, DType::float32) ? maker : nullptr;
}

std::optional<Code> NarrowProducts::code_for(const Json& node, const Scope& scope) const {
  const auto found = products_.find(&node);
  if (found == products_.end()) return std::nullopt;
  const auto& [levels, weights, input] = found->second;
  const ProductKind& kind = *kind_of(node);
  const auto option = [&](std::string_view name, const Code& otherwise) {
    const Json* given = named_operand(node, name);
    return given != nullptr ? scope.code(*given) : otherwise;
  };
  const Code operands = fmt::format(
      "{}, {}, {}, {}, {}, {}, {}, {}", scope.code(operand(node, kind.input)),
      parameter_of(input, 1, scope), parameter_of(input, 2, scope),
      input != nullptr && has_dtype(operand(*input, 0), DType::int8) ? INT8_MIN : 0,
      scope.code(*levels), parameter_of(weights, 1, scope), parameter_of(weights, 2, scope),
      kind.input > 0 ? scope.code(operand(node, 0)) : option("bias", "None"));
  if (!kind.is_convolution) return fmt::format("ops.relight.linear_on_levels({})", operands);
  return fmt::format("ops.relight.convolution_on_levels({}, {}, {}, {}, {})", operands,
                     option("stride", "[1]"), option("padding", "[0]"), option("dilation", "[1]"),
                     option("groups", "1"));
}

}  // namespace relight::exported
