// Operators that copy, pick or add up elements serve complex tensors part by part, and products do
// so four times.

#include <algorithm>
#include <array>
#include <vector>

#include "runtime/complex.h"
#include "runtime/operator/dtype_gate.h"
#include "runtime/ops/complex/families.h"
#include "runtime/shape/dims.h"
#include "runtime/support/error.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

enum class Part : uint8_t { real, imaginary };

/// The names that schemas give to the numbers that an operator maps, as opposed to its settings.
constexpr auto operand_names = std::to_array<std::string_view>(
    {"self", "input", "other", "src", "source", "value", "values", "mat2", "vec", "tensor"});

bool is_operand(const Parameter& parameter) {
  return std::ranges::count(operand_names, parameter.name) > 0;
}

Tensor zeros_like(const Tensor& tensor) {
  const Tensor zero = converted(number_tensor(false), tensor.dtype());
  return zero.view(broadcast_layout(zero.layout(), tensor.sizes()));
}

/// A real operand's imaginary part is a zero of its own type, so that both parts promote alike.
Value part_of(const Value& operand, Part part) {
  if (operand.is_tensor() && holds_complex(operand)) {
    return (part == Part::real ? real_part : imaginary_part)(operand.as_tensor());
  }
  if (part == Part::real) return operand;
  if (operand.is_tensor()) return zeros_like(operand.as_tensor());
  return operand.is_number() ? item(zeros_like(number_tensor(operand))) : operand;
}

/// Calls `op` on one part of its first operand, and on one part of the others.
Value call_on_parts(const Operator& op, Arguments arguments, Part first, Part others) {
  std::vector<Value> parts;
  for (size_t index = 0; const Parameter& parameter : op.schema.arguments) {
    const Part part = index == 0 ? first : others;
    const Value& argument = arguments[index++];
    if (is_operand(parameter)) {
      parts.push_back(part_of(argument, part));
    } else if (parameter.name == "dtype" && !argument.is_none()) {
      const DType dtype = dtype_from_code(argument.as_int());
      check(is_complex(dtype), "relight has no {} from complex to real", op.schema.name);
      parts.emplace_back(real_dtype(dtype));
    } else {
      check(!holds_complex(argument), "{}: {} cannot be complex", op.schema.name, parameter.name);
      parts.push_back(argument);
    }
  }
  return op.call(parts);
}

/// The result keeps the stride order of the real part.
Tensor joined(const Value& real, const Value& imaginary) {
  const Layout* layout = &real.as_tensor().layout();
  Tensor result =
      Tensor::empty(pointwise_layout<int64_t>(complex_dtype(layout->dtype), {&layout, 1}));
  copy_elements(real_part(result), real.as_tensor());
  copy_elements(imaginary_part(result), imaginary.as_tensor());
  return result;
}

Value map_linearly(const Operator& op, Arguments arguments) {
  check(!op.writes() || holds_complex(arguments[0]),
        "{}: complex values cannot be written to a real tensor", op.schema.name);
  const Value real = call_on_parts(op, arguments, Part::real, Part::real);
  const Value imaginary = call_on_parts(op, arguments, Part::imaginary, Part::imaginary);
  return op.writes() ? arguments[0] : joined(real, imaginary);
}

Value multiply(const Operator& op, Arguments arguments) {
  using enum Part;
  check_same_dtype(arguments[0].as_tensor().layout(), arguments[1].as_tensor().layout());
  const Operator& add = Registry::builtin().get("aten::add.Tensor");
  const auto term = [&](Part a, Part b) { return call_on_parts(op, arguments, a, b); };
  return joined(add.call(std::array<Value, 3>{term(real, real), term(imaginary, imaginary), -1}),
                add.call(std::array<Value, 3>{term(real, imaginary), term(imaginary, real), 1}));
}

void extend_all(Registry& registry, std::initializer_list<std::string_view> names,
                Value (*kernel)(const Operator&, Arguments)) {
  for (const std::string_view name : names) {
    for (const Operator* op : registry.overloads(name)) {
      const std::vector<Parameter>& results = op->schema.results;
      if (results.size() != 1 || !results[0].type->is(Type::Kind::tensor)) continue;
      registry.extend_to_complex(op->schema.qualified_name(),
                                 [op, kernel](Arguments all) { return kernel(*op, all); });
    }
  }
}

/// A copy of `source` with the broadcast sizes and the stride order of `model`.
Value copy_like(const Tensor& model, const Tensor& source, const Value& dtype) {
  const std::array layouts = {&model.layout(), &source.layout()};
  Tensor copy = Tensor::empty(pointwise_layout<int64_t>(dtype_from_code(dtype.as_int()), layouts));
  copy_elements(copy, source);
  return copy;
}

void extend_copies(Registry& registry) {
  registry.extend_to_complex("relight::convert", [](Arguments all) {
    return copy_like(all[0].as_tensor(), all[0].as_tensor(), all[1]);
  });
  registry.extend_to_complex("relight::convert_like", [](Arguments all) {
    return copy_like(all[0].as_tensor(), all[1].as_tensor(), all[2]);
  });
  registry.extend_to_complex("relight::compact", [](Arguments all) {
    const Tensor& self = all[0].as_tensor();
    Tensor copy = Tensor::empty(self.dtype(), self.sizes());
    copy_elements(copy, self);
    return Value(std::move(copy));
  });
}

}  // namespace

void extend_linear_maps_to_complex(Registry& registry) {
  extend_copies(registry);
  extend_all(registry,
             {"aten::add",
              "aten::sub",
              "aten::subtract",
              "aten::rsub",
              "aten::neg",
              "aten::negative",
              "aten::sum",
              "aten::mean",
              "aten::cumsum",
              "aten::where",
              "relight::where",
              "relight::masked_fill",
              "aten::flip",
              "relight::roll",
              "aten::tril",
              "aten::triu",
              "aten::index",
              "aten::index_select",
              "aten::gather",
              "aten::index_put_",
              "aten::scatter_",
              "aten::scatter_add_",
              "aten::masked_scatter_",
              "relight::circular_pad",
              "relight::reflection_pad",
              "relight::replication_pad",
              "relight::scalar_tensor",
              "relight::overlap_add"},
             map_linearly);
  extend_all(registry, {"aten::matmul", "aten::mm", "aten::bmm", "aten::mv", "aten::dot"},
             multiply);
}

}  // namespace relight
