#include "tools/cli/stress/variations.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <map>
#include <numeric>

#include <fmt/core.h>

#include "runtime/containers.h"
#include "runtime/device.h"
#include "runtime/element.h"
#include "runtime/tensor_copy.h"
#include "runtime/value_text.h"

namespace relight::stress {
namespace {

constexpr size_t most_varied_sizes = 5;
/// A model's work may grow much faster than a size.
constexpr int64_t largest_doubled_size = 64;
/// Only this many tensors are varied one by one, or in pairs.
constexpr size_t most_single_tensors = 4;

/// A change is given each tensor with its number, counted from 0 through all arguments.
using Change = std::function<Tensor(const Tensor&, size_t)>;

class Changer {
 public:
  explicit Changer(Change change) : change_(std::move(change)) {}

  std::vector<Value> apply(std::vector<Value> items) {
    for (Value& item : items) item = apply(item);
    return items;
  }

 private:
  Value apply(const Value& value) {
    if (value.is_tensor()) return change_(value.as_tensor(), count_++);
    if (value.is(Value::Tag::tuple)) return Value::tuple(apply(value.as_tuple()));
    if (value.is(Value::Tag::list)) return Value::list(apply(value.as_list().items));
    if (!value.is(Value::Tag::dict)) return value;
    const Ref<Dict> changed = make_ref<Dict>();
    for (const auto& [key, item] : value.as_dict().entries()) changed->set(key, apply(item));
    return changed;
  }

  Change change_;
  size_t count_ = 0;
};

Call changed(const Call& call, Change change) { return Changer(std::move(change)).apply(call); }

std::vector<Tensor> tensors_of(const Call& call) {
  std::vector<Tensor> tensors;
  changed(call, [&](const Tensor& tensor, size_t) { return tensors.emplace_back(tensor); });
  return tensors;
}

Ref<Storage> zeros(size_t bytes) {
  Ref<Storage> storage = make_ref<Storage>(bytes);
  std::fill_n(storage->data(), bytes, std::byte());
  return storage;
}

/// Repeats `source` along each dimension in which `target` is larger.
Tensor filled(Tensor target, const Tensor& source) {
  if (source.numel() == 0) return target;
  const int64_t item = item_size(target.dtype());
  for (int64_t flat = target.numel(); flat-- > 0;) {
    int64_t from = 0;
    int64_t to = 0;
    for (int64_t dim = target.rank() - 1, rest = flat; dim >= 0; rest /= target.sizes()[dim--]) {
      const int64_t index = rest % target.sizes()[dim];
      from += index % source.sizes()[dim] * source.strides()[dim];
      to += index * target.strides()[dim];
    }
    std::memcpy(target.bytes() + to * item, source.bytes() + from * item, item);
  }
  return target;
}

Tensor laid_out(const Tensor& source, const Layout& layout) {
  return filled(Tensor(zeros(storage_size(layout)), layout), source);
}

DimOrder natural_order(int64_t rank) {
  DimOrder order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Tensor resized(const Tensor& tensor, const Sizes& sizes) {
  if (sizes == tensor.sizes()) return tensor;
  const DimOrder order = dense_order(tensor.layout()).value_or(natural_order(tensor.rank()));
  return laid_out(tensor, dense_layout(tensor.dtype(), sizes, order));
}

std::vector<int64_t> distinct_sizes(const Call& call) {
  std::vector<int64_t> sizes;
  for (const Tensor& tensor : tensors_of(call)) {
    for (const int64_t size : tensor.sizes()) {
      if (sizes.size() < most_varied_sizes && std::ranges::count(sizes, size) == 0)
        sizes.push_back(size);
    }
  }
  return sizes;
}

/// Optimized code takes sizes that have been equal for one, and these part them.
std::vector<Variation> vary_single_sizes(const Call& call) {
  const std::vector<Tensor> tensors = tensors_of(call);
  std::map<int64_t, int> occurrences;
  for (const Tensor& tensor : tensors) {
    for (const int64_t size : tensor.sizes()) ++occurrences[size];
  }
  std::vector<Variation> variations;
  for (size_t one = 0; one < std::min(tensors.size(), most_single_tensors); ++one) {
    const auto add = [&](int64_t dim, int64_t size) {
      Sizes sizes = tensors[one].sizes();
      sizes[dim] = size;
      variations.push_back({fmt::format("size {} of tensor {} made {}", dim, one + 1, size),
                            changed(call, [&](const Tensor& tensor, size_t number) {
                              return number == one ? resized(tensor, sizes) : tensor;
                            })});
    };
    for (int64_t dim = 0; const int64_t size : tensors[one].sizes()) {
      if (occurrences[size] > 1) add(dim, size + 1);
      if (dim++ == 0 && size > 1 && tensors.size() > 1) add(0, 1);
    }
  }
  return variations;
}

/// A change to a contiguous layout of rank 1 or more.
struct Restriding {
  std::string_view name;
  void (*apply)(Layout&);
};

/// The first two are also made to single tensors.
constexpr std::array<Restriding, 6> restridings = {{
    {"in column-major order",
     [](Layout& layout) {
       DimOrder order = natural_order(layout.rank());
       std::ranges::reverse(order);
       layout = dense_layout(layout.dtype, layout.sizes, order);
     }},
    {"with gaps between elements",
     [](Layout& layout) {
       for (int64_t& stride : layout.strides) stride *= 2;
     }},
    {"with channels last",
     [](Layout& layout) {
       DimOrder order = natural_order(layout.rank());
       if (order.size() > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
       layout = dense_layout(layout.dtype, layout.sizes, order);
     }},
    {"with gaps between rows", [](Layout& layout) { layout.strides[0] += 3; }},
    {"at an odd address", [](Layout& layout) { layout.offset = 1; }},
    {"with a stride of 0", [](Layout& layout) { layout.strides[0] = 0; }},
}};

bool have_same_layouts(const Call& a, const Call& b) {
  return std::ranges::equal(tensors_of(a), tensors_of(b), [](const Tensor& x, const Tensor& y) {
    return x.strides() == y.strides() && x.layout().offset == y.layout().offset;
  });
}

/// Copies both tensors into one storage, with `behind` one element further on.
std::pair<Tensor, Tensor> staggered(const Tensor& ahead, const Tensor& behind) {
  const Layout first = contiguous_layout(ahead.dtype(), ahead.sizes());
  Layout second = contiguous_layout(behind.dtype(), behind.sizes());
  second.offset = 1;
  const Ref<Storage> storage = zeros(std::max(storage_size(first), storage_size(second)));
  return {filled({storage, first}, ahead), filled({storage, second}, behind)};
}

std::vector<Value> neighbours_of(const Value& argument) {
  if (argument.is(Value::Tag::boolean)) return {!argument.as_bool()};
  if (argument.is(Value::Tag::floating)) return {argument.as_float() / 2, 0.0};
  if (!argument.is(Value::Tag::integer)) return {};
  const int64_t number = std::clamp(argument.as_int(), INT64_MIN + 1, INT64_MAX - 1);
  if (std::abs(number) <= 1) return {number + 1, number - 1};
  return {number + 1, number - 1, 0};
}

}  // namespace

std::vector<Variation> vary_sizes(const Call& call) {
  std::vector<Variation> variations;
  if (tensors_of(call).empty()) return variations;
  const std::vector<int64_t> sizes = distinct_sizes(call);
  const auto add_for_each_size = [&](const auto& new_size) {
    for (const int64_t from : sizes) {
      const int64_t to = new_size(from);
      if (to == from) continue;
      variations.push_back({fmt::format("each size {} made {}", from, to),
                            changed(call, [&](const Tensor& tensor, size_t) {
                              Sizes others = tensor.sizes();
                              std::ranges::replace(others, from, to);
                              return resized(tensor, others);
                            })});
    }
  };
  add_for_each_size([](int64_t size) { return size + 1; });
  add_for_each_size([](int64_t size) { return size > 2 ? size - 1 : size; });
  add_for_each_size([](int64_t size) { return size > largest_doubled_size ? size : 2 * size + 3; });
  add_for_each_size([](int64_t) { return 1; });
  std::ranges::move(vary_single_sizes(call), std::back_inserter(variations));
  variations.push_back(
      {"a dimension in front of each tensor's", changed(call, [](const Tensor& tensor, size_t) {
         Layout layout = tensor.layout();
         layout.sizes.insert(layout.sizes.begin(), 1);
         layout.strides.insert(layout.strides.begin(), tensor.numel());
         return tensor.view(layout);
       })});
  add_for_each_size([](int64_t) { return 0; });
  return variations;
}

std::vector<Variation> vary_strides(const Call& call) {
  std::vector<Variation> variations;
  const auto add = [&](const Restriding& restriding, std::optional<size_t> only) {
    Call arguments = changed(call, [&](const Tensor& tensor, size_t number) {
      if (tensor.rank() == 0 || tensor.numel() == 0 || only.value_or(number) != number)
        return tensor;
      Layout layout = contiguous_layout(tensor.dtype(), tensor.sizes());
      restriding.apply(layout);
      return laid_out(tensor, layout);
    });
    const auto is_repeat = [&](const Variation& earlier) {
      return have_same_layouts(earlier.arguments, arguments);
    };
    if (have_same_layouts(call, arguments) || std::ranges::any_of(variations, is_repeat)) return;
    const std::string which = only ? fmt::format("tensor {}", *only + 1) : "each tensor";
    variations.push_back({fmt::format("{} {}", which, restriding.name), std::move(arguments)});
  };
  // A change to all at once would only ever reach the guard of the first.
  const size_t count = std::min(tensors_of(call).size(), most_single_tensors);
  for (size_t one = 0; one < count; ++one) add(restridings[one % 2], one);
  for (const Restriding& restriding : restridings) add(restriding, std::nullopt);
  return variations;
}

std::vector<Variation> vary_overlap(const Call& call) {
  std::vector<Variation> variations;
  const std::vector<Tensor> tensors = tensors_of(call);
  const auto add = [&](size_t i, std::string_view how, size_t j, std::pair<Tensor, Tensor> pair) {
    variations.push_back({fmt::format("tensor {} {} tensor {}", j + 1, how, i + 1),
                          changed(call, [&](const Tensor& tensor, size_t number) {
                            return number == i ? pair.first : number == j ? pair.second : tensor;
                          })});
  };
  const size_t count = std::min(tensors.size(), most_single_tensors);
  for (size_t j = 1; j < count; ++j) {
    for (size_t i = 0; i < j; ++i) {
      const Tensor& a = tensors[i];
      const Tensor& b = tensors[j];
      if (a.dtype() != b.dtype() || a.numel() == 0 || b.numel() == 0) continue;
      if (a.sizes() == b.sizes()) add(i, "the same as", j, {a, a});
      add(i, "one element behind", j, staggered(a, b));
      add(j, "one element behind", i, staggered(b, a));

      Layout transposed = a.layout();
      std::ranges::reverse(transposed.sizes);
      std::ranges::reverse(transposed.strides);
      if (a.rank() > 1 && transposed.sizes == b.sizes())
        add(i, "the transpose of", j, {a, a.view(transposed)});
    }
  }
  return variations;
}

std::vector<Variation> vary_numbers(const Call& call) {
  std::vector<Variation> variations;
  for (size_t index = 0; index < call.size(); ++index) {
    for (const Value& number : neighbours_of(call[index])) {
      variations.push_back(
          {fmt::format("argument {} made {}", index + 1, to_literal(number)), call});
      variations.back().arguments[index] = number;
    }
  }
  return variations;
}

Tensor halved(const Tensor& weight) {
  Tensor copy = clone(to_host(weight));
  visit_dtype(copy.dtype(), [&]<class T>() {
    for (T& element : std::span(copy.data<T>(), copy.numel())) element = T(element / 2);
  });
  return copy;
}

std::string kind_of(const Call& call) {
  std::string kind;
  for (const Tensor& tensor : tensors_of(call))
    kind += fmt::format("{} {},", dtype_name(tensor.dtype()), tensor.rank());
  return kind;
}

}  // namespace relight::stress
