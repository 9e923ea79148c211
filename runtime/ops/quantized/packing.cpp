#include "runtime/ops/quantized/packing.h"

#include <algorithm>

#include "runtime/containers.h"
#include "runtime/device.h"
#include "runtime/ops/quantized/stored.h"
#include "runtime/shape/dims.h"
#include "runtime/tensor_copy.h"
#include "runtime/value_text.h"

namespace relight {
namespace {

const Value& at(const std::vector<Value>& values, size_t index) {
  check(index < values.size(), "the state of a packed layer is too short");
  return values[index];
}

std::span<const float> numbers_in(const Tensor& vector) {
  return {vector.data<float>(), static_cast<size_t>(vector.numel())};
}

Tensor repeated(const Tensor& vector, int64_t count) {
  Tensor all = Tensor::empty(DType::float32, {count});
  copy_elements(all, vector);
  return all;
}

/// Several terms at a time gain nothing for a depthwise filter, and other zero points are rare.
bool suits_integer_products(const Tensor& weight, const Quantization& quantization) {
  return weight.dtype() == DType::int8 && weight.sizes()[1] > 1 &&
         std::ranges::all_of(numbers_in(quantization.zeros), std::logical_not());
}

Tensor on_device_of(const Tensor& weight, const Tensor& tensor) {
  return tensor.stream() == weight.stream() ? tensor : copy_with_strides(tensor, weight.stream());
}

Value pack(const Tensor& weight, const Value& bias, bool is_transposed) {
  check(weight.rank() >= 2, "the weight of a packed layer needs two dimensions or more");
  check(bias.is_none() || bias.is_tensor(), "the bias of a packed layer is no tensor");
  const Value addend = bias.is_none() ? bias : Value(real_numbers(bias.as_tensor()));
  const Quantization* quantization = quantization_of(weight);
  const Tensor one = repeated(number_tensor(1), 1);
  if (is_transposed || quantization == nullptr ||
      (quantization->dim != 0 && quantization->scales.numel() != 1))
    return Value::tuple({real_numbers(weight), addend, on_device_of(weight, one)});
  const Tensor levels = plain_levels(weight);
  const Tensor steps = suits_integer_products(weight, *quantization)
                           ? levels
                           : real_numbers(with_quantization(
                                 levels, {one, quantization->zeros, 0, quantization->bits}));
  return Value::tuple({steps, addend, on_device_of(weight, quantization->scales)});
}

Value list_of(const Sizes& numbers) { return Value::list({numbers.begin(), numbers.end()}); }

Sizes integers_in(const std::vector<Value>& values) {
  Sizes integers;
  for (const Value& value : values)
    integers.push_back((value.is_tensor() ? item(value.as_tensor()) : value).as_int());
  return integers;
}

/// The numbers are the rank, four settings for each dimension, the groups and some flags.
ConvolutionSettings settings_from(const Sizes& numbers) {
  const int64_t rank = (std::ssize(numbers) - 3) / 4;
  check(rank >= 1 && numbers.front() == rank, "a packed convolution has malformed settings");
  const auto setting = [&](int64_t index) {
    return Sizes(numbers.begin() + 1 + index * rank, numbers.begin() + 1 + (index + 1) * rank);
  };
  return {setting(0),
          setting(1),
          setting(2),
          setting(3),
          numbers[1 + 4 * rank],
          (numbers[2 + 4 * rank] & 1) != 0};
}

}  // namespace

Value pack_weights(const Tensor& weight, const Value& bias) { return pack(weight, bias, false); }

Value restore_linear(const Value& state) {
  const Tensor& weight = at(state.as_tuple(), 0).as_tensor();
  return pack_weights(is_floating(weight.dtype()) ? converted(weight, DType::float16) : weight,
                      at(state.as_tuple(), 1));
}

Value pack_convolution(const Tensor& weight, const Value& bias,
                       const ConvolutionSettings& settings) {
  const auto& [stride, padding, dilation, output_padding, groups, is_transposed] = settings;
  return Value::tuple({pack(weight, bias, is_transposed), list_of(stride), list_of(padding),
                       list_of(dilation), list_of(output_padding), groups, is_transposed});
}

/// PyTorch has had three forms of this state, which their first items tell apart.
Value restore_convolution(const Value& state) {
  const std::vector<Value>& parts = state.as_tuple();
  const auto list = [&](size_t index) -> const std::vector<Value>& {
    return at(parts, index).as_list().items;
  };
  if (at(parts, 0).is_tensor()) {
    const Sizes stride = integers_in(list(2));
    return pack_convolution(
        parts[0].as_tensor(), parts[1],
        {stride, integers_in(list(3)), integers_in(list(4)), Sizes(stride.size(), 0),
         item(at(parts, 5).as_tensor()).as_int(), false});
  }
  if (parts[0].is(Value::Tag::string)) {
    const Tensor& settings = at(list(1), 0).as_tensor();
    check(has_distinct_elements(settings.layout()), "a packed convolution has malformed settings");
    return pack_convolution(at(list(1), 1).as_tensor(), at(list(2), 0),
                            settings_from(integers_in(tensor_elements(settings))));
  }
  return pack_convolution(at(list(2), 1).as_tensor(), at(list(2), 2),
                          settings_from(integers_in(list(1))));
}

Value restore_cell(const Value& state) {
  const std::vector<Value>& parts = state.as_tuple();
  const std::string& kind = at(parts, 0).as_string();
  check(kind == "quantized_dynamic" || kind == "quantized_fp16",
        "relight lacks recurrent weights of the kind '{}'; quantize the model with "
        "quantize_dynamic()",
        kind);
  const std::vector<Value>& flags = at(parts, 3).as_list().items;
  const std::vector<Value>& layers = at(parts, 4).as_list().items;
  const bool has_reduced_range = !flags.empty() && flags.front().as_int() != 0;
  const int64_t steps = kind == "quantized_fp16" ? 0 : has_reduced_range ? 127 : 255;
  return Value::tuple({at(layers, 0), at(layers, 1), steps});
}

Value pack_table(const Tensor& weight) {
  const Quantization* quantization = quantization_of(weight);
  check(quantization != nullptr && weight.rank() == 2 && weight.dtype() == DType::uint8 &&
            quantization->dim == 0,
        "a packed embedding needs a matrix that was saved with a scale for each row");
  const Tensor scales = repeated(quantization->scales, weight.sizes()[0]);
  const Tensor offsets = repeated(quantization->zeros, weight.sizes()[0]);
  std::ranges::transform(numbers_in(offsets), numbers_in(scales), offsets.data<float>(),
                         [](float zero, float scale) { return -zero * scale; });
  return Value::tuple({plain_levels(weight), scales, offsets, quantization->bits});
}

Value restore_table(const Value& state) {
  return pack_table(at(at(state.as_tuple(), 1).as_list().items, 0).as_tensor());
}

}  // namespace relight
