#include "interpreter/module/outputs.h"

#include <algorithm>
#include <utility>

#include "runtime/containers.h"
#include "runtime/device.h"
#include "runtime/element.h"
#include "runtime/nested_values.h"
#include "runtime/support/error.h"
#include "runtime/support/local_vector.h"
#include "runtime/tensor_copy.h"
#include "runtime/value_text.h"

namespace relight {
namespace {

using Parts = LocalVector<Value, 8>;

void flatten(const Value& value, Parts& parts) {
  const Descent descent;
  if (value.is(Value::Tag::tuple)) {
    for (const Value& item : value.as_tuple()) flatten(item, parts);
  } else if (value.is(Value::Tag::list)) {
    for (const Value& item : value.as_list().items) flatten(item, parts);
  } else if (value.is(Value::Tag::dict)) {
    for (const auto& [key, item] : value.as_dict().entries()) flatten(item, parts);
  } else if (value.is_tensor() || value.is_number() || value.is_none()) {
    parts.push_back(value);
  }
}

bool can_hold(DType dtype, const Value& number) {
  if (!can_cast(number.number_dtype(), dtype)) return false;
  if (!number.is(Value::Tag::integer) || is_floating(dtype) || is_complex(dtype)) return true;
  return visit_real_dtype(dtype, [&]<class T>() {
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>)
      return std::in_range<T>(number.as_int());
    return true;
  });
}

bool fits(const Value& part, const Tensor& output) {
  if (part.is_number()) return output.numel() == 1 && can_hold(output.dtype(), part);
  return part.as_tensor().dtype() == output.dtype() && part.as_tensor().sizes() == output.sizes();
}

std::string description(const Value& part) {
  if (part.is_number()) return fmt::format("{} {}", part.type()->str(), to_literal(part));
  return fmt::format("{}{}", dtype_name(part.as_tensor().dtype()),
                     sizes_text(part.as_tensor().sizes()));
}

bool overlaps_any(const Tensor& tensor, std::span<const Value> outputs) {
  return std::ranges::any_of(outputs, [&](const Value& output) {
    return output.is_tensor() && output.as_tensor().storage()->overlaps(*tensor.storage());
  });
}

}  // namespace

void check_outputs(std::span<const Value> outputs, const cuda::Stream* stream) {
  for (size_t index = 0; index < outputs.size(); ++index) {
    if (outputs[index].is_none()) continue;
    check(outputs[index].is_tensor(), "output {} is no tensor", index);
    const Storage& storage = *outputs[index].as_tensor().storage();
    check(storage.stream() == nullptr || storage.stream() == stream,
          "output {} is neither on the CPU nor on the module's stream", index);
    check(!storage.constancy().holds() && !storage.constancy().is_read_only(),
          "output {} is read-only", index);
  }
}

void write_outputs(const Value& result, std::span<const Value> outputs) {
  if (result.is_none() && outputs.empty()) return;
  Parts parts;
  flatten(result, parts);
  check(parts.size() == outputs.size(), "the result needs {} outputs, but was given {}",
        parts.size(), outputs.size());
  for (size_t index = 0; index < parts.size(); ++index) {
    if (outputs[index].is_none() || parts[index].is_none()) continue;
    Value& part = parts[index];
    const Tensor& output = outputs[index].as_tensor();
    if (!fits(part, output)) {
      fail("result {} is {}, but its output is {}", index, description(part), description(output));
    }
    if (output.stream() == nullptr) part = to_host(part);
    // It may be a view of an argument that is also an earlier output.
    if (part.is_tensor() && overlaps_any(part.as_tensor(), outputs.first(index))) {
      part = clone(part.as_tensor());
    }
  }
  for (size_t index = 0; index < parts.size(); ++index) {
    if (outputs[index].is_none()) continue;
    if (parts[index].is_number()) {
      fill_with_number(outputs[index].as_tensor(), parts[index]);
    } else if (parts[index].is_tensor()) {
      copy_elements(outputs[index].as_tensor(), parts[index].as_tensor());
    }
  }
}

Parts outputs_for(const Value& result) {
  Parts parts;
  flatten(result, parts);
  Parts outputs;
  for (const Value& part : parts) {
    outputs.emplace_back(part.is_tensor()
                             ? Tensor::empty(part.as_tensor().dtype(), part.as_tensor().sizes())
                             : Tensor::empty(DType::float32, {}));
  }
  return outputs;
}

}  // namespace relight
