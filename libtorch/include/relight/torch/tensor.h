#pragma once

// `at::Tensor`. Its methods for operators are generated from relight's schemas, and those here are
// the ones that no schema describes.

#include <cstring>
#include <utility>

#include <relight/torch/accessor.h>
#include <relight/torch/operator_calls.h>

namespace at {
inline namespace on_relight {

namespace indexing {
struct TensorIndex;
}
class GradReference;

class Tensor {
 public:
  Tensor() = default;
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  ~Tensor() = default;

  /// These two lead to and from relight's own interface.
  explicit Tensor(relight::Value value) : value_(std::move(value)) {}
  const relight::Value& value() const { return value_; }

  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & noexcept = default;
  /// An assignment to a temporary, as in `x[0] = y`, writes its elements.
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): a tensor may be copied over itself.
  Tensor& operator=(const Tensor& source) && { return copy_(source); }
  Tensor& operator=(const Scalar& number) && { return fill_(number); }

  bool defined() const { return value_.handle() != nullptr; }
  void reset() { value_ = {}; }
  /// Each tensor has its sizes at an address of its own.
  bool is_same(const Tensor& other) const {
    return defined() && other.defined() ? memory().sizes == other.memory().sizes
                                        : defined() == other.defined();
  }

  // Layout

  IntArrayRef sizes() const {
    static constexpr int64_t nothing = 0;
    if (!defined()) return nothing;
    const relight_tensor found = memory();
    return {found.sizes, static_cast<size_t>(found.rank)};
  }
  IntArrayRef strides() const { return {memory().strides, sizes().size()}; }
  int64_t dim() const { return static_cast<int64_t>(sizes().size()); }
  int64_t ndimension() const { return dim(); }
  int64_t size(int64_t dim) const { return along(sizes(), dim); }
  int64_t stride(int64_t dim) const { return along(strides(), dim); }
  int64_t numel() const {
    int64_t count = 1;
    for (const int64_t extent : sizes()) count *= extent;
    return count;
  }
  Layout layout() const { return kStrided; }
  Tensor contiguous(MemoryFormat format = MemoryFormat::Contiguous) const {
    return call_for_tensor("aten::contiguous.", {*this, format});
  }

  // Dtype and device

  ScalarType scalar_type() const { return static_cast<ScalarType>(memory().dtype); }
  caffe2::TypeMeta dtype() const { return caffe2::TypeMeta(scalar_type()); }
  int64_t element_size() const { return static_cast<int64_t>(itemsize()); }
  size_t itemsize() const { return dtype().itemsize(); }
  size_t nbytes() const { return static_cast<size_t>(numel()) * itemsize(); }
  bool is_cuda() const { return defined() && memory().device == RELIGHT_CUDA; }
  bool is_cpu() const { return defined() && !is_cuda(); }
  Device device() const {
    if (memory().device == RELIGHT_CPU) return kCPU;
    return {kCUDA, static_cast<DeviceIndex>(get_device())};
  }
  TensorOptions options() const { return TensorOptions(device()).dtype(scalar_type()); }

  Tensor to(TensorOptions options = {}, bool /*non_blocking*/ = false, bool copy = false,
            std::optional<MemoryFormat> format = {}) const {
    TORCH_CHECK(!options.requires_grad(), "to(options) cannot set requires_grad");
    if (!format) format = options.memory_format_opt();
    const Device place = OptionalDeviceGuard::resolved(options.device_opt().value_or(device()));
    const ScalarType type = options.scalar_type_opt().value_or(scalar_type());
    Tensor moved = place == device() ? *this
                   : place.is_cpu()  ? call_for_tensor("aten::cpu.", {*this})
                                     : call_for_tensor("aten::to.prim_Device", {to(kCPU), place});
    if (type == scalar_type() && !copy && !format) return moved;
    return call_for_tensor("aten::to.dtype", {moved, type, false, copy, format});
  }
  Tensor to(Device device, ScalarType dtype, bool non_blocking = false, bool copy = false,
            std::optional<MemoryFormat> format = {}) const {
    return to(TensorOptions(device).dtype(dtype), non_blocking, copy, format);
  }
  Tensor to(Device device, caffe2::TypeMeta dtype, bool non_blocking = false,
            bool copy = false) const {
    return to(device, dtype.toScalarType(), non_blocking, copy);
  }
  Tensor to(const Tensor& other, bool non_blocking = false, bool copy = false,
            std::optional<MemoryFormat> format = {}) const {
    return to(other.options(), non_blocking, copy, format);
  }
  Tensor toType(ScalarType dtype) const { return to(dtype); }
  Tensor cpu() const { return to(kCPU); }
  Tensor cuda() const { return to(kCUDA); }

  // Elements

  const void* const_data_ptr() const { return memory().data; }
  void* data_ptr() const {
    // Compiled code may have a packed copy of a weight, which a write through this would miss.
    if (is_weight()) relight::libtorch::call("relight::expose.", {detach()});
    return memory().data;
  }
  void* mutable_data_ptr() const { return data_ptr(); }
  template <class T>
  const T* const_data_ptr() const {
    check_element<T>();
    return static_cast<const T*>(const_data_ptr());
  }
  template <class T>
  T* data_ptr() const {
    check_element<T>();
    return static_cast<T*>(data_ptr());
  }
  template <class T>
  T* mutable_data_ptr() const {
    return data_ptr<T>();
  }
  template <class T>
  T* data() const {
    return data_ptr<T>();
  }

  template <class T, size_t rank>
  TensorAccessor<T, rank> accessor() const& {
    TORCH_CHECK(dim() == rank, "TensorAccessor expected ", rank, " dims but tensor has ", dim());
    return {data_ptr<T>(), sizes().data(), strides().data()};
  }
  /// The accessor would outlive the tensor.
  template <class T, size_t rank>
  TensorAccessor<T, rank> accessor() && = delete;

  Scalar item() const { return relight::libtorch::call_for<Scalar>("aten::item.", {*this}); }
  template <class T>
  T item() const {
    return item().to<T>();
  }

  // Indexing, which indexing.h completes

  Tensor operator[](int64_t index) const { return select(0, index); }
  Tensor operator[](const Scalar& index) const {
    TORCH_CHECK(index.isIntegral(false), "Can only index tensors with integral scalars");
    return select(0, index.toLong());
  }
  Tensor operator[](const Tensor& index) const {
    TORCH_CHECK(index.dim() == 0, "Can only index with tensors that are scalars (zero-dim)");
    return (*this)[index.item()];
  }
  inline Tensor index(ArrayRef<indexing::TensorIndex> indices) const;
  inline Tensor& index_put_(ArrayRef<indexing::TensorIndex> indices, const Tensor& values);
  inline Tensor& index_put_(ArrayRef<indexing::TensorIndex> indices, const Scalar& number);
  inline Tensor& index_put_(TensorList indices, const Tensor& values, bool accumulate) const;

  // Gradients

  bool requires_grad() const {
    return defined() && relight::libtorch::call_for<bool>("prim::requires_grad.", {*this});
  }
  const Tensor& set_requires_grad(bool is_required) const {
    if (is_required == requires_grad()) return *this;
    TORCH_CHECK(!is_weight(), "relight takes no gradients by a module's weights");
    relight::libtorch::call("aten::requires_grad_.", {*this, is_required});
    return *this;
  }
  const Tensor& requires_grad_(bool is_required = true) const {
    return set_requires_grad(is_required);
  }
  Tensor grad() const {
    TORCH_CHECK(!is_weight(), "relight takes no gradients by a module's weights");
    return Tensor(relight::libtorch::ask_value(relight_get_grad, value_.handle()));
  }
  inline GradReference mutable_grad() const;
  void backward(const Tensor& gradient = {}, std::optional<bool> retain_graph = {},
                bool create_graph = false) const {
    relight::libtorch::call("aten::backward.", {*this, gradient, retain_graph, create_graph});
  }
  Tensor data() const { return detach(); }

  // `x.std(0)` would otherwise take its 0 for `unbiased`.
  Tensor std(int dim) const { return std(IntArrayRef(dim), true); }
  Tensor var(int dim) const { return var(IntArrayRef(dim), true); }

#include <relight/torch/generated/methods.inc>

  friend std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
    if (!tensor.defined()) return out << "[ Tensor (undefined) ]";
    return out << relight::libtorch::call("aten::str.", {tensor}).as_string();
  }

 private:
  using Arguments = std::initializer_list<relight::libtorch::Argument>;

  static Tensor call_for_tensor(const char* name, Arguments arguments) {
    return Tensor(relight::libtorch::call(name, arguments));
  }
  Tensor& call_in_place(const char* name, Arguments arguments) const {
    relight::libtorch::call(name, arguments);
    return const_cast<Tensor&>(*this);
  }

  relight_tensor memory() const {
    TORCH_CHECK(defined(), "the tensor is undefined");
    return relight::libtorch::ask<relight_tensor>(relight_get_tensor, value_.handle());
  }
  bool is_weight() const { return (memory().flags & RELIGHT_READ_ONLY) != 0; }

  static int64_t along(IntArrayRef items, int64_t dim) {
    const auto rank = static_cast<int64_t>(items.size());
    TORCH_CHECK(dim >= -rank && dim < rank, "Dimension out of range (expected to be in range of [",
                -rank, ", ", rank - 1, "], but got ", dim, ")");
    return items[dim < 0 ? dim + rank : dim];
  }

  template <class T>
  void check_element() const {
    constexpr ScalarType expected = CppTypeToScalarType<std::remove_const_t<T>>::value;
    TORCH_CHECK(scalar_type() == expected, "expected scalar type ", expected, " but found ",
                scalar_type());
  }

  relight::Value value_;
};

/// A tensor's `.grad`, which a host may write to or drop.
class GradReference : public Tensor {
 public:
  explicit GradReference(const Tensor& owner) : Tensor(owner.grad()), owner_(owner) {}

  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): these reach the owner too.
  void reset() {
    relight::libtorch::check(relight_clear_grad(owner_.value().handle()));
    Tensor::reset();
  }
  GradReference& operator=(const Tensor& gradient) {
    TORCH_CHECK(!gradient.defined(),
                "relight can only assign an undefined tensor to mutable_grad()");
    reset();
    return *this;
  }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

 private:
  Tensor owner_;
};

inline GradReference Tensor::mutable_grad() const { return GradReference(*this); }

#include <relight/torch/generated/functions.inc>

inline int64_t size(const Tensor& self, int64_t dim) { return self.size(dim); }
inline int64_t numel(const Tensor& self) { return self.numel(); }
inline Tensor std(const Tensor& self, int dim) { return self.std(dim); }
inline Tensor var(const Tensor& self, int dim) { return self.var(dim); }
inline std::tuple<Tensor, Tensor> std_mean(const Tensor& self, int dim) {
  return std_mean(self, IntArrayRef(dim), true);
}
inline std::tuple<Tensor, Tensor> var_mean(const Tensor& self, int dim) {
  return var_mean(self, IntArrayRef(dim), true);
}

}  // namespace on_relight
}  // namespace at

namespace relight::libtorch {

inline Argument::Argument(const at::Tensor& tensor) : Value(tensor.value()) {}

inline at::Tensor create(const c10::TensorOptions& options, const char* name,
                         std::initializer_list<Argument> arguments) {
  at::Tensor made(call(name, arguments));
  if (options.requires_grad()) made.set_requires_grad(true);
  return made;
}

}  // namespace relight::libtorch
