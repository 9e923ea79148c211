#include "tools/cli/stress/comparison.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>
#include <unordered_map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "runtime/complex.h"
#include "runtime/device.h"
#include "runtime/nested_values.h"
#include "runtime/tensor_copy.h"
#include "runtime/value_text.h"
#include "tools/cli/short_dtype.h"

namespace relight::stress {
namespace {

constexpr double least_scale = 0.1;
constexpr double least_mask = 9000;
constexpr double least_gap_below_mask = 500;
constexpr double float16_tolerance = 4 * 0x1p-10;
constexpr double bfloat16_tolerance = 4 * 0x1p-7;

using Finding = std::optional<std::string>;

std::string indented(std::string_view text) {
  std::string result;
  for (const char letter : text)
    result += letter == '\n' ? "\n               " : std::string{letter};
  return result;
}

std::string contrast(std::string_view what, std::string_view expected, std::string_view seen) {
  return fmt::format("{}\n  interpreter  {}\n  under stress {}", what, indented(expected),
                     indented(seen));
}

std::string layout_text(const Layout& layout) {
  return fmt::format("{}[{}] with strides [{}]", short_dtype_name(layout.dtype),
                     fmt::join(layout.sizes, ","), fmt::join(layout.strides, ","));
}

std::string brief_text(const Value& value) {
  if (value.is_tensor()) return layout_text(value.as_tensor().layout());
  return value.is_reference() && !value.is(Value::Tag::string) ? value.type()->str()
                                                               : to_literal(value);
}

std::string index_text(const Sizes& sizes, int64_t flat) {
  Sizes index = sizes;
  for (size_t dim = sizes.size(); dim-- > 0; flat /= sizes[dim]) index[dim] = flat % sizes[dim];
  return fmt::format("[{}]", fmt::join(index, ","));
}

bool have_same_layout(const Layout& a, const Layout& b) {
  if (a.dtype != b.dtype || a.sizes != b.sizes) return false;
  if (element_count(a.sizes) == 0) return true;
  for (int64_t dim = 0; dim < a.rank(); ++dim) {
    if (a.sizes[dim] > 1 && a.strides[dim] != b.strides[dim]) return false;
  }
  return true;
}

/// The difference in units of `scale`, or of the expected value if that is more. A NaN or an
/// infinity is only close to its like.
double deviation(double expected, double seen, double scale) {
  if (expected == seen || (std::isnan(expected) && std::isnan(seen))) return 0;
  return std::isfinite(expected) && std::isfinite(seen)
             ? std::abs(expected - seen) / std::max(scale, std::abs(expected))
             : INFINITY;
}

double largest_below(double bound, std::span<const double> elements) {
  double largest = least_scale;
  for (const double element : elements) {
    if (std::abs(element) < bound) largest = std::max(largest, std::abs(element));
  }
  return largest;
}

/// The largest magnitude but for a mask's, such as -1e9, which would excuse anything beside it.
double scale_of(std::span<const double> elements) {
  double scale = largest_below(INFINITY, elements);
  while (scale >= least_mask) {
    const double next = largest_below(scale / 2, elements);
    if (next * least_gap_below_mask > scale) break;
    scale = next;
  }
  return scale;
}

/// The text without its numbers that have a point, and those numbers.
std::pair<std::string, std::vector<double>> split_off_floats(std::string_view text) {
  std::string words;
  std::vector<double> floats;
  while (!text.empty()) {
    double number = 0;
    const char* end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
    const std::string_view piece = text.substr(0, std::max<int64_t>(end - text.data(), 1));
    const bool is_float = piece.size() > 1 && piece.find('.') != std::string_view::npos;
    if (is_float) floats.push_back(number);
    words += is_float ? "#" : piece;
    text.remove_prefix(piece.size());
  }
  return {words, floats};
}

template <class T, class Differs>
Finding compare_each(const std::string& path, const Tensor& expected, const Tensor& seen,
                     const Differs& differs) {
  const T* a = expected.data<T>();
  const T* b = seen.data<T>();
  int64_t count = 0;
  int64_t first = 0;
  for (int64_t index = expected.numel(); index-- > 0;) {
    if (!differs(a[index], b[index])) continue;
    ++count;
    first = index;
  }
  if (count == 0) return std::nullopt;
  return contrast(fmt::format("{} differs in {} of {} elements, first at {}", path, count,
                              expected.numel(), index_text(expected.sizes(), first)),
                  fmt::format("{}", a[first]), fmt::format("{}", b[first]));
}

}  // namespace

class Comparison::Walk {
 public:
  explicit Walk(Comparison& comparison) : comparison_(comparison) {}

  Finding compare(const std::string& path, const Value& expected, const Value& seen) {
    const Descent descent;
    if (expected.tag() != seen.tag()) return mismatch(path, expected, seen);
    switch (expected.tag()) {
      case Value::Tag::tensor:
        return compare_tensors(path, expected.as_tensor(), seen.as_tensor());
      case Value::Tag::tuple:
        return compare_items(path, expected.as_tuple(), seen.as_tuple());
      case Value::Tag::list:
        if (!is_new(&expected.as_list(), &seen.as_list())) return std::nullopt;
        return compare_items(path, expected.as_list().items, seen.as_list().items);
      case Value::Tag::dict:
        return compare_dicts(path, expected.as_dict(), seen.as_dict());
      case Value::Tag::object:
        return compare_objects(path, expected.as_object(), seen.as_object());
      default:
        return is_alike(expected, seen) ? Finding() : mismatch(path, expected, seen);
    }
  }

  Finding compare_items(const std::string& path, const std::vector<Value>& expected,
                        const std::vector<Value>& seen) {
    Finding found = compare_lengths(path, expected.size(), seen.size());
    for (size_t index = 0; !found && index < expected.size(); ++index)
      found = compare(fmt::format("{}[{}]", path, index), expected[index], seen[index]);
    return found;
  }

  /// Floats in text have the tolerance too, as if they were one tensor.
  bool reads_alike(std::string_view expected, std::string_view seen) {
    const auto [words, floats] = split_off_floats(expected);
    const auto [seen_words, seen_floats] = split_off_floats(seen);
    const double scale = scale_of(floats);
    return words == seen_words && std::ranges::equal(floats, seen_floats, [&](double a, double b) {
             return is_tolerated(deviation(a, b, scale), DType::float64);
           });
  }

 private:
  static Finding mismatch(const std::string& path, const Value& expected, const Value& seen) {
    return contrast(path + " differs", brief_text(expected), brief_text(seen));
  }

  static Finding compare_lengths(const std::string& path, size_t expected, size_t seen) {
    if (expected == seen) return std::nullopt;
    return contrast(path + " differs in length", std::to_string(expected), std::to_string(seen));
  }

  /// Containers may hold themselves.
  bool is_new(const void* expected, const void* seen) {
    return visited_.emplace(expected, seen).second;
  }

  bool is_alike(const Value& expected, const Value& seen) {
    if (expected.is(Value::Tag::string)) return reads_alike(expected.as_string(), seen.as_string());
    if (!expected.is(Value::Tag::floating)) return expected.is_same(seen);
    return is_tolerated(deviation(expected.as_float(), seen.as_float(), least_scale),
                        DType::float64);
  }

  bool is_tolerated(double amount, DType dtype) {
    const double tolerance = comparison_.tolerance_;
    if (tolerance > 0 && widened(dtype) != dtype) {
      return amount <=
             std::max(tolerance, dtype == DType::float16 ? float16_tolerance : bfloat16_tolerance);
    }
    if (amount > tolerance) return false;
    comparison_.largest_deviation_ = std::max(comparison_.largest_deviation_, amount);
    return true;
  }

  Finding compare_dicts(const std::string& path, const Dict& expected, const Dict& seen) {
    if (!is_new(&expected, &seen)) return std::nullopt;
    Finding found = compare_lengths(path, expected.entries().size(), seen.entries().size());
    for (size_t index = 0; !found && index < expected.entries().size(); ++index) {
      const auto& [key, item] = expected.entries()[index];
      const auto& [seen_key, seen_item] = seen.entries()[index];
      found = compare(fmt::format("key {} of {}", index, path), key, seen_key);
      if (!found) found = compare(fmt::format("{}[{}]", path, brief_text(key)), item, seen_item);
    }
    return found;
  }

  Finding compare_objects(const std::string& path, const Object& expected, const Object& seen) {
    const Type& type = *expected.type();
    if (type.name() != seen.type()->name())
      return contrast(path + " differs in class", type.name(), seen.type()->name());
    // The slots of a model's objects may be a clone's own, and are among the attributes.
    if (expected.was_ever_constant() || !is_new(&expected, &seen)) return std::nullopt;
    Finding found;
    for (size_t slot = 0; !found && slot < type.fields().size(); ++slot)
      found = compare(path + "." + type.fields()[slot], expected.get(slot), seen.get(slot));
    return found;
  }

  Finding compare_tensors(const std::string& path, const Tensor& expected, const Tensor& seen) {
    if (!have_same_layout(expected.layout(), seen.layout())) return mismatch(path, expected, seen);
    if (expected.numel() == 0) return std::nullopt;
    if (Finding found = compare_sharing(path, expected, seen)) return found;
    if (expected.storage()->constancy().holds() && seen.storage()->constancy().holds() &&
        expected.layout().offset == seen.layout().offset && path.starts_with("self.")) {
      return std::nullopt;
    }
    if (!is_complex(expected.dtype())) return compare_elements(path, expected, seen);
    return compare_elements(path, as_pairs(expected), as_pairs(seen));
  }

  Finding compare_sharing(const std::string& path, const Tensor& expected, const Tensor& seen) {
    const std::string& a =
        expected_names_.try_emplace(expected.storage().get(), path).first->second;
    const std::string& b = seen_names_.try_emplace(seen.storage().get(), path).first->second;
    if (a == b) return std::nullopt;
    const auto text = [&](const std::string& name) {
      return name == path ? "memory of its own" : "the memory of " + name;
    };
    return contrast(path + " differs in what it shares", text(a), text(b));
  }

  Finding compare_elements(const std::string& path, const Tensor& expected, const Tensor& seen) {
    const DType dtype = expected.dtype();
    const DType wide = is_floating(dtype) ? DType::float64 : DType::int64;
    const Tensor a = contiguous(converted(to_host(expected), wide));
    const Tensor b = contiguous(converted(to_host(seen), wide));
    if (!is_floating(dtype)) return compare_each<int64_t>(path, a, b, std::not_equal_to());

    const double scale = scale_of(std::span(a.data<double>(), a.numel()));
    return compare_each<double>(path, a, b, [&](double first, double second) {
      return first != second && !is_tolerated(deviation(first, second, scale), dtype);
    });
  }

  Comparison& comparison_;
  std::set<std::pair<const void*, const void*>> visited_;
  /// Where each storage was first met.
  std::unordered_map<const Storage*, std::string> expected_names_;
  std::unordered_map<const Storage*, std::string> seen_names_;
};

Finding Comparison::find_difference(const Outcome& expected, const Outcome& seen) {
  Walk walk(*this);
  if (expected.error.has_value() != seen.error.has_value() ||
      (expected.error && !walk.reads_alike(*expected.error, *seen.error))) {
    return contrast("the error differs", expected.error.value_or("none"),
                    seen.error.value_or("none"));
  }
  if (!walk.reads_alike(expected.printed, seen.printed))
    return contrast("the printed text differs", expected.printed, seen.printed);

  Finding found = walk.compare_items("arguments", expected.arguments, seen.arguments);
  for (size_t index = 0; !found && index < expected.attributes.size(); ++index) {
    const auto& [name, value] = expected.attributes[index];
    if (index == seen.attributes.size() || seen.attributes[index].first != name)
      return fmt::format("self.{} is missing", name);
    found = walk.compare("self." + name, value, seen.attributes[index].second);
  }
  return found ? found : walk.compare("result", expected.result, seen.result);
}

}  // namespace relight::stress
