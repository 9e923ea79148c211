#include "runtime/tensor_copy.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "runtime/complex.h"
#include "runtime/cuda/scope.h"
#include "runtime/device.h"
#include "runtime/support/error.h"
#include "runtime/tensor_walk.h"

namespace relight {
namespace {

template <class T>
constexpr bool is_narrow_float = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

/// NaN and values out of range give the least integer.
template <class Integer, class Float>
Integer truncated(Float value) {
  constexpr Integer least = std::numeric_limits<Integer>::min();
  const bool fits = value >= static_cast<Float>(least) && value < -static_cast<Float>(least);
  return fits ? static_cast<Integer>(value) : least;
}

/// Agrees with the `cast` of formulas, so that a copy gives the same bits when it is fused.
template <class To, class From>
To convert_element(From value) {
  if constexpr (is_narrow_float<From>) {
    return convert_element<To>(static_cast<float>(value));
  } else if constexpr (is_narrow_float<To>) {
    return To(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    if (std::is_same_v<To, uint64_t> && value >= 0x1p63 && value < 0x1p64)
      return static_cast<To>(value);
    constexpr bool is_wide = std::is_same_v<To, int64_t> || std::is_unsigned_v<To>;
    return static_cast<To>(truncated<std::conditional_t<is_wide, int64_t, int32_t>>(value));
  } else {
    return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): int8 is a number.
  }
}

using RowCopier = void (*)(std::byte* to, const std::byte* from, const Run<2>& run);

template <class To, class From>
void copy_row(std::byte* to_bytes, const std::byte* from_bytes, const Run<2>& run) {
  auto* to = reinterpret_cast<To*>(to_bytes);
  const auto* from = reinterpret_cast<const From*>(from_bytes);
  const auto [to_stride, from_stride] = run.strides;
  const int64_t size = run.size;
  if constexpr (std::is_same_v<To, From>) {
    if (to_stride == 1 && from_stride == 1) {
      std::copy_n(from, size, to);
      return;
    }
    if (to_stride == 1 && from_stride == 0) {
      std::fill_n(to, size, From(*from));
      return;
    }
  }
  for (int64_t index = 0; index < size; ++index) {
    to[index * to_stride] = convert_element<To>(from[index * from_stride]);
  }
}

RowCopier row_copier(DType to, DType from) {
  RowCopier copier = nullptr;
  if (to == from) {
    visit_item_size(to, [&]<class T>() { copier = copy_row<T, T>; });
    return copier;
  }
  visit_real_dtype(to, [&]<class To>() {
    visit_real_dtype(from, [&]<class From>() { copier = copy_row<To, From>; });
  });
  return copier;
}

/// The address just past the last element of a tensor that has any.
const std::byte* end_of(const Tensor& tensor) {
  int64_t last = 0;
  for (int64_t dim = 0; dim < tensor.rank(); ++dim) {
    last += (tensor.sizes()[dim] - 1) * tensor.strides()[dim];
  }
  return tensor.bytes() + (last + 1) * item_size(tensor.dtype());
}

bool may_overlap(const Tensor& a, const Tensor& b) {
  return a.bytes() < end_of(b) && b.bytes() < end_of(a);
}

/// Reorders the dimensions of both, so that `to` is written from its first byte to its last.
void sort_by_falling_stride(Layout& to, Layout& from) {
  for (int64_t next = 1; next < to.rank(); ++next) {
    for (int64_t dim = next; dim > 0 && to.strides[dim - 1] < to.strides[dim]; --dim) {
      std::swap(to.sizes[dim - 1], to.sizes[dim]);
      std::swap(to.strides[dim - 1], to.strides[dim]);
      std::swap(from.strides[dim - 1], from.strides[dim]);
    }
  }
}

/// Whether `to` gets the bytes of `from` over and over, as a product's rows get its bias.
bool is_tiling(const Layout& to, const Layout& from) {
  return to.dtype == from.dtype && from.rank() > 0 && from.rank() <= to.rank() &&
         std::equal(from.sizes.rbegin(), from.sizes.rend(), to.sizes.rbegin()) &&
         is_contiguous(to) && is_contiguous(from);
}

void copy_tiles(const Tensor& to, const Tensor& from) {
  const int64_t item = item_size(to.dtype());
  const int64_t tile = from.numel() * item;
  const int64_t total = to.numel() * item;
  for (int64_t at = 0; at < total; at += tile) std::memcpy(to.bytes() + at, from.bytes(), tile);
}

Tensor copy_with_layout(const Tensor& tensor, Layout layout) {
  Tensor copy = Tensor::empty(std::move(layout), tensor.stream());
  copy_elements(copy, tensor);
  return copy;
}

/// At least one of the two tensors is complex. A real `to` gets the real parts, as in PyTorch.
void copy_complex(const Tensor& to, const Tensor& from) {
  if (!is_complex(from.dtype())) {
    copy_elements(real_part(to), from);
    fill_with_number(imaginary_part(to), 0);
  } else if (is_complex(to.dtype())) {
    copy_elements(as_pairs(to), as_pairs(from));
  } else if (to.dtype() == DType::boolean) {
    const Tensor flags = converted(as_pairs(from), DType::boolean);
    // The two flags of an element lie side by side, and are not both zero if their int16 is not.
    copy_elements(to, flags.view(contiguous_layout(DType::int16, from.sizes())));
  } else {
    copy_elements(to, real_part(from));
  }
}

}  // namespace

void copy_elements(const Tensor& to, const Tensor& from) {
  if (is_complex(to.dtype()) || is_complex(from.dtype())) return copy_complex(to, from);
  if (to.stream() != nullptr && (is_wide_unsigned(to.dtype()) || is_wide_unsigned(from.dtype()))) {
    const Tensor on_host = to_host(to);
    copy_elements(on_host, to_host(from));
    return write_back(to, on_host);
  }
  if (to.stream() != nullptr) {
    GpuScope::call("aten::copy_", {to, from, false});
    return;
  }
  if (from.stream() != nullptr) return copy_elements(to, to_host(from));
  if (!to.storage()->overlaps(*from.storage()) && is_tiling(to.layout(), from.layout())) {
    return copy_tiles(to, from);
  }
  Layout source = broadcast_layout(from.layout(), to.sizes());
  if (to.numel() == 0) return;
  if (may_overlap(to, from)) return copy_elements(to, clone(from));

  Layout target = to.layout();
  sort_by_falling_stride(target, source);
  const RowCopier copier = row_copier(to.dtype(), from.dtype());
  std::byte* to_bytes = to.bytes();
  const std::byte* from_bytes = from.bytes();
  const int64_t to_item = item_size(to.dtype());
  const int64_t from_item = item_size(from.dtype());
  for_each_row<2>(target.sizes, {&target.strides, &source.strides},
                  [&](const Offsets<2>& at, const Run<2>& run) {
                    copier(to_bytes + at[0] * to_item, from_bytes + at[1] * from_item, run);
                  });
}

Tensor contiguous(const Tensor& tensor) {
  if (is_contiguous(tensor.layout())) return tensor;
  return copy_with_layout(tensor, contiguous_layout(tensor.dtype(), tensor.sizes()));
}

Tensor clone(const Tensor& tensor) { return copy_with_layout(tensor, dense_like(tensor.layout())); }

Tensor converted(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  return copy_with_layout(tensor, contiguous_layout(dtype, tensor.sizes()));
}

Value item(const Tensor& tensor) {
  check(tensor.numel() == 1, "a Tensor with {} elements cannot be converted to Scalar",
        tensor.numel());
  return visit_real_dtype(tensor.dtype(), [&]<class T>() -> Value {
    const T element = tensor.stream() == nullptr ? *tensor.data<T>() : *to_host(tensor).data<T>();
    if constexpr (std::is_same_v<T, bool>) {
      return element;
    } else {
      return convert_element<std::conditional_t<std::is_integral_v<T>, int64_t, double>>(element);
    }
  });
}

Tensor number_tensor(const Value& number) {
  Tensor tensor = Tensor::empty(number.number_dtype(), {});
  if (number.is(Value::Tag::boolean)) {
    *tensor.data<bool>() = number.as_bool();
  } else if (number.is(Value::Tag::integer)) {
    *tensor.data<int64_t>() = number.as_int();
  } else {
    *tensor.data<double>() = number.as_float();
  }
  return tensor;
}

void fill_with_number(const Tensor& tensor, const Value& number) {
  if (is_complex(tensor.dtype())) {
    fill_with_number(real_part(tensor), number);
    return fill_with_number(imaginary_part(tensor), 0);
  }
  copy_elements(
      tensor, tensor.stream() == nullptr
                  ? converted(number_tensor(number), tensor.dtype())
                  : GpuScope::call("relight::scalar_tensor", {number, tensor.dtype()}).as_tensor());
}

}  // namespace relight
