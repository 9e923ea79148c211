#include "runtime/value_text.h"

#include <cmath>

#include <fmt/core.h>

#include "runtime/complex.h"
#include "runtime/containers.h"
#include "runtime/device.h"
#include "runtime/element.h"
#include "runtime/nested_values.h"
#include "runtime/tensor_text.h"

namespace relight {
namespace {

template <class Items, class Show>
std::string joined(const Items& items, Show show) {
  std::string text;
  for (const char* separator = ""; const auto& item : items) {
    text += std::exchange(separator, ", ") + show(item);
  }
  return text;
}

/// What both notations have in common. `show` is for the items of containers.
std::string structure_text(const Value& value, std::string (*show)(const Value&)) {
  const Descent descent;
  switch (value.tag()) {
    case Value::Tag::boolean:
      return value.as_bool() ? "True" : "False";
    case Value::Tag::integer:
      return std::to_string(value.as_int());
    case Value::Tag::device:
      return device_name(value.as_device());
    case Value::Tag::tensor: {
      const Tensor& tensor = value.as_tensor();
      return fmt::format("[{}]\n[ CPU{}Type{{{}}} ]", joined(tensor_elements(tensor), show),
                         scalar_type_name(tensor.dtype()),
                         joined(tensor.sizes(), [](int64_t n) { return std::to_string(n); }));
    }
    case Value::Tag::tuple:
      return "(" + joined(value.as_tuple(), show) + (value.as_tuple().size() == 1 ? ",)" : ")");
    case Value::Tag::list:
      return "[" + joined(value.as_list().items, show) + "]";
    case Value::Tag::dict: {
      const auto show_entry = [&](const Dict::Entry& entry) {
        return show(entry.first) + ": " + show(entry.second);
      };
      return "{" + joined(value.as_dict().entries(), show_entry) + "}";
    }
    case Value::Tag::object:
      return "<" + value.as_object().type()->name() + " object>";
    default:
      return "None";
  }
}

/// TorchScript's own way, which is not Python's: `2.`, and `0.10000000000000001`.
std::string float_text(double value) {
  const bool is_whole = std::abs(value) < 0x1p63 && value == std::trunc(value);
  return is_whole ? fmt::format("{:.0f}.", value) : fmt::format("{:.17g}", value);
}

}  // namespace

std::string to_text(const Value& value) {
  if (value.is(Value::Tag::string)) return value.as_string();
  if (value.is(Value::Tag::floating)) return float_text(value.as_float());
  return structure_text(value, to_text);
}

std::string printed_text(const Value& value) {
  if (value.is_tensor()) return tensor_text(value.as_tensor());
  return value.tag() < Value::Tag::tuple ? to_text(value) : structure_text(value, printed_text);
}

std::string float_literal(double value) {
  const std::string text = std::isnan(value) ? "nan" : fmt::format("{}", value);
  return text.find_first_of(".en") == std::string::npos ? text + "." : text;
}

std::string string_literal(std::string_view text) {
  std::string literal = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') {
      literal += {'\\', letter};
    } else if (letter == '\n') {
      literal += "\\n";
    } else if (const auto byte = static_cast<unsigned char>(letter); byte < ' ') {
      literal += fmt::format("\\{:03o}", byte);
    } else {
      literal += letter;
    }
  }
  return literal + '"';
}

std::string to_literal(const Value& value) {
  if (value.is(Value::Tag::string)) return string_literal(value.as_string());
  if (value.is(Value::Tag::floating)) return float_literal(value.as_float());
  if (value.is(Value::Tag::device)) return string_literal(to_text(value));
  return structure_text(value, to_literal);
}

std::vector<Value> tensor_elements(const Tensor& tensor) {
  if (tensor.stream() != nullptr) return tensor_elements(to_host(tensor));
  if (is_complex(tensor.dtype())) return tensor_elements(as_pairs(tensor));
  std::vector<Value> elements;
  visit_real_dtype(tensor.dtype(), [&]<class T>() {
    using Number = std::conditional_t<std::is_integral_v<T>, int64_t, double>;
    for (int64_t flat = 0, count = tensor.numel(); flat < count; ++flat) {
      int64_t offset = 0;
      for (int64_t dim = tensor.rank() - 1, rest = flat; dim >= 0; rest /= tensor.sizes()[dim--]) {
        offset += rest % tensor.sizes()[dim] * tensor.strides()[dim];
      }
      elements.emplace_back(static_cast<Number>(tensor.data<T>()[offset]));
    }
  });
  return elements;
}

}  // namespace relight
