#include "tools/cli/display.h"

#include <algorithm>
#include <cmath>

#include "runtime/complex.h"
#include "runtime/containers.h"
#include "runtime/element.h"
#include "runtime/value_text.h"
#include "tools/cli/json.h"
#include "tools/cli/short_dtype.h"

namespace relight {
namespace {

constexpr int64_t longest_whole_dimension = 8;
constexpr int64_t shown_at_each_end = 3;
constexpr size_t line_width = 100;

using Texts = std::vector<std::string>;

std::string join(const Texts& texts, std::string_view separator) {
  std::string joined;
  for (const std::string& text : texts) {
    if (&text != &texts.front()) joined += separator;
    joined += text;
  }
  return joined;
}

/// Moves every line but the first to the right.
std::string hang(std::string_view text, size_t columns) {
  std::string moved;
  for (char character : text) {
    moved += character;
    if (character == '\n') moved.append(columns, ' ');
  }
  return moved;
}

std::string element_text(const Tensor& tensor, int64_t position) {
  if (is_complex(tensor.dtype())) {
    const Tensor parts = as_pairs(tensor);
    const std::string imaginary = element_text(parts, 2 * position + 1);
    return fmt::format("{}{}{}j", element_text(parts, 2 * position),
                       imaginary.starts_with('-') ? "" : "+", imaginary);
  }
  return visit_real_dtype(tensor.dtype(), [&]<class Element>() {
    const Element element = tensor.data<Element>()[position];
    if constexpr (std::is_same_v<Element, bool>) {
      return to_text(element);
    } else if constexpr (std::is_integral_v<Element>) {
      return std::to_string(element);
    } else {
      return fmt::format("{:.6g}", static_cast<double>(element));
    }
  });
}

std::string elements_text(const Tensor& tensor, int64_t dim, int64_t position) {
  if (dim == tensor.rank()) return element_text(tensor, position);
  const int64_t size = tensor.sizes()[dim];
  Texts parts;
  for (int64_t index = 0; index < size; ++index) {
    if (size > longest_whole_dimension && index == shown_at_each_end) {
      parts.emplace_back("...");
      index = size - shown_at_each_end;
    }
    parts.push_back(elements_text(tensor, dim + 1, position + index * tensor.strides()[dim]));
  }
  return fmt::format("[{}]", hang(join(parts, dim + 1 == tensor.rank() ? ", " : ",\n"), 1));
}

std::string tensor_text(const Tensor& tensor) {
  Texts sizes;
  for (int64_t size : tensor.sizes()) sizes.push_back(std::to_string(size));
  std::string shape = fmt::format("{}[{}]", short_dtype_name(tensor.dtype()), join(sizes, ","));
  if (tensor.numel() == 0) return shape;
  return fmt::format("{} {}", shape, hang(elements_text(tensor, 0, 0), shape.size() + 1));
}

/// Puts the items on one line if they fit, and otherwise one under the other.
std::string enclose(std::string_view opener, const Texts& items, std::string_view closer) {
  std::string inside = join(items, ", ");
  if (inside.size() > line_width || inside.find('\n') != std::string::npos) {
    inside = hang(join(items, ",\n"), opener.size());
  }
  return fmt::format("{}{}{}", opener, inside, closer);
}

Texts display_each(const std::vector<Value>& items) {
  Texts texts(items.size());
  std::ranges::transform(items, texts.begin(), display);
  return texts;
}

Texts display_entries(const Dict& dict) {
  Texts texts;
  for (const auto& [key, item] : dict.entries()) {
    const std::string label = display(key) + ": ";
    texts.push_back(label + hang(display(item), label.size()));
  }
  return texts;
}

}  // namespace

std::string display(const Value& value) {
  switch (value.tag()) {
    case Value::Tag::tensor:
      return tensor_text(value.as_tensor());
    case Value::Tag::floating:
      // TorchScript would print 0.1 with seventeen digits.
      return std::isfinite(value.as_float()) ? to_json(value) : to_text(value);
    case Value::Tag::string:
      return to_json(value);
    case Value::Tag::tuple:
      return enclose("(", display_each(value.as_tuple()),
                     value.as_tuple().size() == 1 ? ",)" : ")");
    case Value::Tag::list:
      return enclose("[", display_each(value.as_list().items), "]");
    case Value::Tag::dict:
      return enclose("{", display_entries(value.as_dict()), "}");
    default:
      return to_text(value);
  }
}

}  // namespace relight
