#pragma once

// `x.index({0, Slice(1, None), mask})`, which means what `x[0, 1:, mask]` does in Python.

#include <algorithm>
#include <variant>
#include <vector>

#include <relight/torch/tensor.h>

namespace at {
inline namespace on_relight {
namespace indexing {

inline constexpr std::nullopt_t None = std::nullopt;
struct EllipsisIndexType {};
inline constexpr EllipsisIndexType Ellipsis;

struct Slice {
  Slice(std::optional<int64_t> first = {}, std::optional<int64_t> last = {},
        std::optional<int64_t> each = {})
      : start(first), stop(last), step(each.value_or(1)) {}

  std::optional<int64_t> start;
  std::optional<int64_t> stop;
  int64_t step;
};

struct TensorIndex {
  TensorIndex(std::nullopt_t none) : item(none) {}
  TensorIndex(EllipsisIndexType dots) : item(dots) {}
  TensorIndex(const char* dots) : item(Ellipsis) {
    TORCH_CHECK(std::string_view(dots) == "...", "Expected \"...\" as an index, but got \"", dots,
                "\"");
  }
  TensorIndex(Slice slice) : item(slice) {}
  TensorIndex(const Tensor& tensor) : item(tensor) {
    // A single integer gives a view, in whatever form it comes.
    if (tensor.dim() == 0 && !is_mask() && !tensor.is_floating_point())
      item = tensor.item<int64_t>();
  }
  template <class Integer, class = std::enable_if_t<std::is_integral_v<Integer>>>
  TensorIndex(Integer index) : item(static_cast<int64_t>(index)) {
    if (std::is_same_v<Integer, bool>) item = full({}, index, kBool);
  }

  bool is_mask() const {
    const Tensor* tensor = std::get_if<Tensor>(&item);
    return tensor != nullptr && (tensor->scalar_type() == kBool || tensor->scalar_type() == kByte);
  }
  /// How many of the indexed tensor's dimensions it stands for. An ellipsis takes what is left.
  int64_t dims() const {
    if (is_mask()) return std::get<Tensor>(item).dim();
    return std::holds_alternative<std::nullopt_t>(item) ||
                   std::holds_alternative<EllipsisIndexType>(item)
               ? 0
               : 1;
  }

  std::variant<std::nullopt_t, EllipsisIndexType, int64_t, Slice, Tensor> item;
};

}  // namespace indexing
}  // namespace on_relight
}  // namespace at

namespace relight::libtorch {

/// The view that the plain indices give, and the tensors that are left to index it.
class Subscript {
 public:
  Subscript(const at::Tensor& whole, c10::ArrayRef<at::indexing::TensorIndex> indices)
      : view(whole) {
    TORCH_CHECK(!indices.empty(),
                "Passing an empty index list to Tensor::index() is not valid syntax");
    spare_dims_ = whole.dim();
    for (const auto& index : indices) spare_dims_ -= index.dims();
    TORCH_CHECK(spare_dims_ >= 0, "too many indices for tensor of dimension ", whole.dim());
    for (const auto& index : indices)
      std::visit([&](const auto& item) { apply(item, index); }, index.item);
    while (!tensors.empty() && !tensors.back().defined()) tensors.pop_back();
    if (view.is_same(whole)) view = whole.alias();
  }

  at::Tensor view;
  /// A dimension that is taken whole has an undefined one.
  std::vector<at::Tensor> tensors;

 private:
  using Index = at::indexing::TensorIndex;

  void apply(int64_t position, const Index&) { view = view.select(dim_, position); }
  void apply(at::indexing::EllipsisIndexType, const Index&) { pass(std::exchange(spare_dims_, 0)); }
  void apply(std::nullopt_t, const Index&) {
    view = view.unsqueeze(dim_);
    pass(1);
  }
  void apply(const at::indexing::Slice& slice, const Index&) {
    view = view.slice(dim_, slice.start, slice.stop, slice.step);
    pass(1);
  }
  void apply(const at::Tensor& tensor, const Index& index) {
    // A single bool adds a dimension, of which it takes all or nothing.
    if (index.dims() == 0) view = view.unsqueeze(dim_);
    tensors.push_back(index.dims() == 0 ? tensor.reshape(1) : tensor);
    dim_ += std::max<int64_t>(index.dims(), 1);
  }
  void pass(int64_t dims) {
    dim_ += dims;
    tensors.resize(tensors.size() + static_cast<size_t>(dims));
  }

  int64_t dim_ = 0;
  int64_t spare_dims_;
};

}  // namespace relight::libtorch

namespace at {
inline namespace on_relight {

inline Tensor Tensor::index(ArrayRef<indexing::TensorIndex> indices) const {
  const relight::libtorch::Subscript subscript(*this, indices);
  if (subscript.tensors.empty()) return subscript.view;
  return call_for_tensor("aten::index.Tensor", {subscript.view, TensorList(subscript.tensors)});
}

inline Tensor& Tensor::index_put_(TensorList indices, const Tensor& values, bool accumulate) const {
  return call_in_place("aten::index_put_.", {*this, indices, values, accumulate});
}

inline Tensor& Tensor::index_put_(ArrayRef<indexing::TensorIndex> indices, const Tensor& values) {
  const relight::libtorch::Subscript subscript(*this, indices);
  // As in NumPy, the values may have further leading dimensions of size 1.
  Tensor source = values;
  while (source.dim() > 0 && source.size(0) == 1) source = source.squeeze(0);
  if (subscript.tensors.empty()) {
    subscript.view.copy_(source);
  } else {
    subscript.view.index_put_(subscript.tensors, source, false);
  }
  return *this;
}

inline Tensor& Tensor::index_put_(ArrayRef<indexing::TensorIndex> indices, const Scalar& number) {
  return index_put_(indices, scalar_tensor(number, options()));
}

}  // namespace on_relight
}  // namespace at
