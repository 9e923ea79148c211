#include "compiler/frontend/archive/pickled.h"

#include <algorithm>
#include <array>

#include "runtime/autograd/history.h"
#include "runtime/containers.h"
#include "runtime/device.h"
#include "runtime/operator/registry.h"
#include "runtime/ops/quantized/stored.h"
#include "runtime/support/error.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

using Inputs = std::span<const Pickled>;

Sizes to_sizes(const Pickled& tuple) {
  Sizes sizes;
  for (const Value& size : tuple.value().as_tuple()) sizes.push_back(size.as_int());
  return sizes;
}

void mark_as_saved(const Tensor& tensor, const Pickled& requires_grad) {
  if (is_differentiable(tensor.dtype()))
    set_requires_grad(tensor, requires_grad.plain_parts().is_same(true));
}

/// Takes a storage, an offset, sizes, strides, `requires_grad`, hooks and perhaps lazy flags.
Value build_tensor(Inputs arguments) {
  const auto& [storage, dtype, bits] = arguments[0].elements();
  Layout layout = {dtype, to_sizes(arguments[2]), to_sizes(arguments[3]),
                   arguments[1].value().as_int()};
  check(arguments.size() < 7 || arguments[6].value().as_dict().entries().empty(),
        "a tensor is a lazily negated or conjugated view; save the result of its resolve_neg() or "
        "resolve_conj()");
  Tensor tensor(storage, std::move(layout));
  if (arguments.size() > 4) mark_as_saved(tensor, arguments[4]);
  return tensor;
}

/// Takes a storage of bytes, a tensor's next five arguments, and its dtype.
Value build_tensor_from_bytes(Inputs arguments) {
  const Value* code = std::get_if<Value>(&arguments[6].content);
  check(code != nullptr,
        "relight lacks the dtype of a tensor, such as an 8-bit float; convert it before saving");
  const DType dtype = dtype_from_code(code->as_int());
  // Bytes that are taken for bools would have to be checked.
  check(is_wide_unsigned(dtype), "a tensor of {} is saved as bytes", dtype_name(dtype));
  return Tensor(
      arguments[0].elements().storage,
      {dtype, to_sizes(arguments[2]), to_sizes(arguments[3]), arguments[1].value().as_int()});
}

/// A file counts levels of 4 bits one by one, although each byte has two.
Tensor build_levels(Inputs arguments) {
  const auto& [storage, dtype, bits] = arguments[0].elements();
  if (bits == 8) return build_tensor(arguments.first(4)).as_tensor();
  Sizes sizes = to_sizes(arguments[2]);
  check(sizes.size() == 2 && sizes[1] % 2 == 0,
        "a tensor of 4 bits must be a matrix of an even width");
  sizes[1] /= 2;
  return {storage, contiguous_layout(dtype, std::move(sizes))};
}

/// Takes a tensor's first four arguments, and then `(scheme, scale, zero point)`, where the last
/// two may be vectors along the dimension that follows.
///
/// What may be the weight of a layer keeps its integers. Any other meets activations, and so
/// becomes the numbers that it stands for, as they are.
Value build_quantized(Inputs arguments) {
  const Tensor levels = build_levels(arguments);
  check(has_distinct_elements(levels.layout()), "a quantized tensor's elements overlap");
  // PyTorch's first quantized files have a scale and a zero point in the place of that tuple.
  const bool is_bare = arguments[4].plain_parts().is_number() && arguments.size() > 5;
  const std::vector<Pickled> scheme =
      is_bare ? std::vector<Pickled>{{}, arguments[4], arguments[5]} : arguments[4].tuple_items();
  check(scheme.size() == 3 || scheme.size() == 4, "a quantized tensor has an unknown scheme");
  const bool has_channels = scheme.size() == 4;
  check(!has_channels || levels.rank() > 0, "a quantized tensor has no channels");
  const int64_t dim = has_channels ? wrap_dim(scheme[3].value().as_int(), levels.rank()) : 0;
  const auto vector = [&](const Value& value) {
    const Tensor given = has_channels ? value.as_tensor() : number_tensor(value);
    check(!has_channels ||
              (given.numel() == levels.sizes()[dim] && has_distinct_elements(given.layout())),
          "a quantized tensor needs one scale and one zero point for each channel");
    return contiguous(converted(given, DType::float32))
        .relative_view(contiguous_layout(DType::float32, Sizes{given.numel()}));
  };
  const Tensor tensor = with_quantization(
      levels,
      {vector(scheme[1].value()), vector(scheme[2].value()), dim, arguments[0].elements().bits});
  const bool may_be_weight = levels.rank() >= 2 && (levels.dtype() == DType::int8 || has_channels);
  return may_be_weight ? tensor : real_numbers(tensor);
}

Value build_device(Inputs arguments) { return device_named(arguments[0].value().as_string()); }

Value build_complex(Inputs arguments) {
  return Value::tuple({arguments[0].value().as_float(), arguments[1].value().as_float()});
}

Value build_size(Inputs arguments) { return Value::list(arguments[0].value().as_tuple()); }

Value build_dict(Inputs arguments) {
  check(arguments.empty(), "an OrderedDict is given its items in a way that PyTorch never uses");
  return make_ref<Dict>();
}

/// Stands in for the builders that only add a type.
Pickled unwrap(Inputs arguments) {
  return arguments[0].plain_parts().is_none() ? Pickled{arguments[0].value()} : arguments[0];
}

/// Takes a tensor and `requires_grad`.
Pickled build_parameter(Inputs arguments) {
  Pickled parameter = unwrap(arguments);
  const Value* tensor = std::get_if<Value>(&parameter.content);
  if (tensor != nullptr && tensor->is_tensor() && arguments.size() > 1)
    mark_as_saved(tensor->as_tensor(), arguments[1]);
  return parameter;
}

/// Takes a builder, a class, the builder's arguments, and Python attributes, which no script can
/// see.
Pickled build_with_attributes(Inputs arguments) {
  const std::string& type = arguments[1].global_name();
  if (type == "torch.Tensor" || type == "torch.nn.parameter.Parameter")
    return call_builder(arguments[0].global_name(), arguments[2].tuple_items());
  const bool is_wrapper = arguments[0].global_name() == "torch._utils._rebuild_wrapper_subclass";
  return {Pickled::Foreign{
      fmt::format("it holds a tensor of the subclass {}; save its as_subclass(torch.Tensor)", type),
      is_wrapper && arguments.size() > 3 ? arguments[3].plain_parts() : Value()}};
}

template <Value (*build)(Inputs)>
Pickled plain(Inputs arguments) {
  return {build(arguments)};
}

struct NamedBuilder {
  std::string_view name;
  size_t least_arguments;
  Pickled (*build)(Inputs);
};

constexpr std::array<NamedBuilder, 16> builders = {{
    {"__builtin__.complex", 2, plain<build_complex>},
    {"builtins.complex", 2, plain<build_complex>},
    {"collections.OrderedDict", 0, plain<build_dict>},
    {"torch.Size", 1, plain<build_size>},
    {"torch.device", 1, plain<build_device>},
    {"torch._tensor._rebuild_from_type_v2", 3, build_with_attributes},
    {"torch._utils._rebuild_parameter", 1, build_parameter},
    {"torch._utils._rebuild_parameter_with_state", 1, build_parameter},
    {"torch._utils._rebuild_qtensor", 5, plain<build_quantized>},
    {"torch._utils._rebuild_tensor_v2", 4, plain<build_tensor>},
    {"torch._utils._rebuild_tensor_v3", 7, plain<build_tensor_from_bytes>},
    {"torch.jit._pickle.build_boollist", 1, unwrap},
    {"torch.jit._pickle.build_doublelist", 1, unwrap},
    {"torch.jit._pickle.build_intlist", 1, unwrap},
    {"torch.jit._pickle.build_tensorlist", 1, unwrap},
    {"torch.jit._pickle.restore_type_tag", 1, unwrap},
}};

std::string complaint_about(std::string_view global) {
  if (global == "torch._utils._rebuild_sparse_tensor") return "relight has no sparse tensors";
  return fmt::format(
      "it refers to {}, but relight builds only tensors, containers and a model's own classes",
      global);
}

template <class Kind>
const Kind& expect(const Pickled& pickled, std::string_view description) {
  const Kind* content = std::get_if<Kind>(&pickled.content);
  check(content != nullptr, "expected {}", description);
  return *content;
}

}  // namespace

Pickled Pickled::global(std::string name) {
  // TorchScript holds a dtype as its number.
  for (DType dtype : storable_dtypes) {
    if (name.starts_with("torch.") && name.substr(6) == dtype_name(dtype)) return {Value(dtype)};
  }
  return {Global{std::move(name)}};
}

Pickled Pickled::tuple(std::vector<Pickled> items) {
  std::vector<Value> values;
  for (const Pickled& item : items) {
    if (!std::holds_alternative<Value>(item.content))
      return {std::make_shared<const std::vector<Pickled>>(std::move(items))};
    values.push_back(item.value());
  }
  return {Value::tuple(std::move(values))};
}

const Value& Pickled::value() const {
  if (const std::optional<Foreign> foreign = as_foreign())
    throw Error(foreign->complaint.as_string());
  return std::get<Value>(content);
}

std::optional<Pickled::Foreign> Pickled::as_foreign() const {
  if (std::holds_alternative<Value>(content)) return std::nullopt;
  if (const auto* foreign = std::get_if<Foreign>(&content)) return *foreign;
  if (std::holds_alternative<Global>(content)) return Foreign{complaint_about(global_name())};
  if (const auto* ingredients = std::get_if<Ingredients>(&content)) {
    for (const Pickled& item : **ingredients) {
      if (std::optional<Foreign> foreign = item.as_foreign()) return foreign;
    }
  }
  return Foreign{"expected a value"};
}

Value Pickled::plain_parts() const {
  if (const auto* foreign = std::get_if<Foreign>(&content)) return foreign->parts;
  return std::holds_alternative<Value>(content) ? std::get<Value>(content) : Value();
}

const std::string& Pickled::global_name() const {
  return expect<Global>(*this, "a function or a class").name.as_string();
}

const Pickled::Elements& Pickled::elements() const { return expect<Elements>(*this, "a storage"); }

std::vector<Pickled> Pickled::tuple_items() const {
  if (const auto* ingredients = std::get_if<Ingredients>(&content)) return **ingredients;
  std::vector<Pickled> items;
  for (const Value& item : value().as_tuple()) items.push_back({item});
  return items;
}

std::optional<QuantizedKind> quantized_kind(std::string_view storage_class) {
  if (storage_class == "torch.QInt8Storage") return QuantizedKind{DType::int8};
  if (storage_class == "torch.QUInt8Storage") return QuantizedKind{DType::uint8};
  if (storage_class == "torch.QInt32Storage") return QuantizedKind{DType::int32};
  if (storage_class == "torch.QUInt4x2Storage") return QuantizedKind{DType::uint8, 4};
  return std::nullopt;
}

DType storage_dtype(std::string_view storage_class) {
  for (DType dtype : storable_dtypes) {
    if (storage_class == fmt::format("torch.{}Storage", scalar_type_name(dtype))) return dtype;
  }
  if (storage_class == untyped_storage) return DType::uint8;
  check(!storage_class.starts_with("torch.Q"),
        "relight has no quantized tensors outside a model; dequantize() it before saving");
  fail("relight lacks the dtype of a tensor that is kept in a {}", storage_class);
}

void normalize_elements(Storage& storage, DType dtype, std::endian byte_order) {
  const std::span bytes(storage.data(), storage.size());
  if (dtype == DType::boolean) {
    for (std::byte& byte : bytes) byte = std::min(byte, std::byte{1});
  }
  if (byte_order == std::endian::native) return;
  const auto width = static_cast<size_t>(item_size(real_dtype(dtype)));
  for (size_t start = 0; start + width <= bytes.size(); start += width) {
    std::ranges::reverse(bytes.subspan(start, width));
  }
}

bool is_builder(std::string_view name) {
  return std::ranges::find(builders, name, &NamedBuilder::name) != builders.end();
}

Pickled call_builder(std::string_view name, Inputs arguments) {
  const auto* builder = std::ranges::find(builders, name, &NamedBuilder::name);
  if (builder == builders.end()) throw Error(complaint_about(name));
  check(arguments.size() >= builder->least_arguments, "{} is given too few arguments", name);
  return builder->build(arguments);
}

}  // namespace relight
