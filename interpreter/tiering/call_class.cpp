#include "interpreter/tiering/call_class.h"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "runtime/autograd/tape.h"
#include "runtime/containers.h"

namespace relight {
namespace {

/// The later items of a long list are mostly like its first ones, and guards check them anyway.
constexpr size_t most_items = 8;
constexpr int deepest_nesting = 4;

/// A summary of the strides that is 0 for a contiguous tensor. It tells the order of the
/// dimensions, and for each whether it is stretched or leaves gaps.
uint64_t stride_pattern(const Layout& layout) {
  if (is_contiguous(layout)) return 0;
  DimOrder dims;
  for (int64_t dim = 0; dim < layout.rank(); ++dim) {
    if (layout.sizes[dim] > 1) dims.push_back(dim);
  }
  std::sort(dims.begin(), dims.end(), [&](int64_t a, int64_t b) {
    return std::pair(layout.strides[a], a) < std::pair(layout.strides[b], b);
  });
  uint64_t pattern = 0;
  for (int64_t dense_stride = 1; const int64_t dim : dims) {
    const int64_t stride = layout.strides[dim];
    pattern =
        with_feature(pattern, 4 * dim + (stride == 0 ? 2 : 0) + (stride == dense_stride ? 1 : 0));
    if (stride != 0) dense_stride = stride * layout.sizes[dim];
  }
  return pattern;
}

/// Calls `visit` for the items that count for the class, and returns how many there are in all.
template <class Visit>
size_t visit_items(const Value& container, Distinctions distinctions, const Visit& visit) {
  if (container.is(Value::Tag::tuple)) {
    std::ranges::for_each(container.as_tuple(), visit);
    return container.as_tuple().size();
  }
  if (container.is(Value::Tag::dict)) {
    const std::vector<Dict::Entry>& entries = container.as_dict().entries();
    const size_t count = std::min(entries.size(), distinctions.details ? most_items : 1);
    for (size_t index = 0; index < count; ++index) visit(entries[index].second);
    return entries.size();
  }
  const std::vector<Value>& items = container.as_list().items;
  const size_t count = std::min(items.size(), distinctions.details ? most_items : 1);
  std::for_each_n(items.begin(), count, visit);
  return items.size();
}

bool is_opened(const Value& value, Distinctions distinctions, int depth) {
  const bool is_mutable = value.is(Value::Tag::list) || value.is(Value::Tag::dict);
  return depth < deepest_nesting &&
         (value.is(Value::Tag::tuple) || (is_mutable && distinctions.containers));
}

ClassKey with_value(ClassKey key, const Value& value, Distinctions distinctions, int depth) {
  if (value.is_tensor()) {
    const Layout& layout = value.as_tensor().layout();
    uint64_t shape = 2 * layout.rank() + (value.as_tensor().stream() != nullptr ? 1 : 0);
    if (value.as_tensor().history() != nullptr && Tape::current() != nullptr &&
        role_of(value.as_tensor()) != GradientRole::none)
      key = with_feature(key, static_cast<uint64_t>(role_of(value.as_tensor())));
    if (distinctions.details) {
      for (const int64_t size : layout.sizes) shape = shape * 3 + std::min<int64_t>(size, 2);
    }
    return with_feature(
        key, (shape << 16 | static_cast<uint64_t>(layout.dtype) << 8) ^ stride_pattern(layout));
  }
  uint64_t detail = value.is(Value::Tag::boolean) && value.as_bool() ? 1 : 0;
  if (is_opened(value, distinctions, depth)) {
    detail = visit_items(value, distinctions, [&](const Value& item) {
      key = with_value(key, item, distinctions, depth + 1);
    });
  }
  return with_feature(
      key, (distinctions.details ? detail << 8 : 0) | (static_cast<uint64_t>(value.tag()) + 1));
}

std::string tensor_text(const Layout& layout, Distinctions distinctions) {
  std::vector<std::string> sizes;
  for (const int64_t size : layout.sizes)
    sizes.push_back(!distinctions.details ? "?" : size > 1 ? "*" : std::to_string(size));
  std::string text = fmt::format("{}[{}]", dtype_name(layout.dtype), fmt::join(sizes, ","));
  if (is_contiguous(layout)) return text;
  return fmt::format("{} with strides like [{}]", text, fmt::join(layout.strides, ","));
}

/// Gives an empty string for a value that the class says nothing of.
std::string value_text(const Value& value, Distinctions distinctions, int depth) {
  if (value.is_tensor()) return tensor_text(value.as_tensor().layout(), distinctions);
  if (value.is_none()) return "None";
  if (value.is(Value::Tag::boolean) && distinctions.details)
    return value.as_bool() ? "True" : "False";
  if (!is_opened(value, distinctions, depth)) return "";

  std::vector<std::string> kinds;
  const size_t count = visit_items(value, distinctions, [&](const Value& item) {
    std::string text = value_text(item, distinctions, depth + 1);
    if (!text.empty() && std::ranges::count(kinds, text) == 0) kinds.push_back(std::move(text));
  });
  const std::string length = distinctions.details ? std::to_string(count) : "?";
  if (kinds.empty()) return length + (length == "1" ? " item" : " items");
  return fmt::format("{} of {}", length, fmt::join(kinds, " or "));
}

}  // namespace

ClassKey classify(std::span<const Value> arguments, Distinctions distinctions) {
  ClassKey key = distinctions.details ? 1 : 2;
  for (size_t index = 0; index < arguments.size(); ++index) {
    if (distinctions.counts(index)) key = with_value(key, arguments[index], distinctions, 0);
  }
  return key;
}

std::string describe_class(const Graph& graph, std::span<const Value> arguments,
                           Distinctions distinctions) {
  std::vector<std::string> parts;
  for (size_t index = 0; index < arguments.size(); ++index) {
    const std::string text = value_text(arguments[index], distinctions, 0);
    if (!text.empty() && distinctions.counts(index))
      parts.push_back(parameter_name(graph, index) + ": " + text);
  }
  return parts.empty() ? "any call" : fmt::to_string(fmt::join(parts, ", "));
}

std::string parameter_name(const Graph& graph, size_t index) {
  const std::string& name = graph.body()->parameters()[index]->name;
  return name.empty() ? fmt::format("argument {}", index) : name;
}

}  // namespace relight
