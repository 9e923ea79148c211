#pragma once

// The values and tensors of relight's C++ interface. Include <relight/relight.hpp>.

#include <complex>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <relight/relight.h>

namespace relight {
inline namespace v1 {

/// The message ends with the script's call stack, where there is one.
class Error : public std::runtime_error {
 public:
  Error(relight_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}

  relight_status status() const noexcept { return status_; }

 private:
  relight_status status_;
};

/// Items in a row that something else holds: a braced list, a vector, an array or a `std::span`.
template <class T>
class Span {
 public:
  Span() = default;
  Span(const T* data, size_t size) : data_(data), size_(size) {}
  Span(const std::initializer_list<T>& items) : Span(std::data(items), items.size()) {}
  template <class Row, class = std::enable_if_t<std::is_convertible_v<
                           decltype(std::data(std::declval<const Row&>())), const T*>>>
  Span(const Row& items) : Span(std::data(items), std::size(items)) {
    static_assert(sizeof(*std::data(items)) == sizeof(T));
  }

  const T* data() const { return data_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  const T& operator[](size_t index) const { return data_[index]; }

 private:
  const T* data_ = nullptr;
  size_t size_ = 0;
};

enum class Kind : relight_kind {
  none = RELIGHT_KIND_NONE,
  boolean = RELIGHT_KIND_BOOL,
  integer = RELIGHT_KIND_INT,
  floating = RELIGHT_KIND_FLOAT,
  string = RELIGHT_KIND_STRING,
  tensor = RELIGHT_KIND_TENSOR,
  tuple = RELIGHT_KIND_TUPLE,
  list = RELIGHT_KIND_LIST,
  dict = RELIGHT_KIND_DICT,
  object = RELIGHT_KIND_OBJECT,
};

enum class DType : relight_dtype {
  uint8 = RELIGHT_UINT8,
  int8 = RELIGHT_INT8,
  int16 = RELIGHT_INT16,
  int32 = RELIGHT_INT32,
  int64 = RELIGHT_INT64,
  float16 = RELIGHT_FLOAT16,
  float32 = RELIGHT_FLOAT32,
  float64 = RELIGHT_FLOAT64,
  complex64 = RELIGHT_COMPLEX64,
  complex128 = RELIGHT_COMPLEX128,
  boolean = RELIGHT_BOOL,
  bfloat16 = RELIGHT_BFLOAT16,
  uint16 = RELIGHT_UINT16,
  uint32 = RELIGHT_UINT32,
  uint64 = RELIGHT_UINT64,
};

enum class Device : relight_device { cpu = RELIGHT_CPU, cuda = RELIGHT_CUDA };

class Tensor;
class Value;

namespace detail {

inline void check(relight_status status) {
  if (status != RELIGHT_OK) throw Error(status, relight_last_error());
}

/// What a C function leaves in its last argument.
template <class Result, class Function, class... Arguments>
Result result_of(Function function, Arguments... arguments) {
  Result result{};
  check(function(arguments..., &result));
  return result;
}

/// A `Value` is nothing but its handle.
inline relight_value* const* handles(Span<Value> values) {
  return reinterpret_cast<relight_value* const*>(values.data());
}

constexpr DType dtype_of(const uint8_t*) { return DType::uint8; }
constexpr DType dtype_of(const uint16_t*) { return DType::uint16; }
constexpr DType dtype_of(const uint32_t*) { return DType::uint32; }
constexpr DType dtype_of(const uint64_t*) { return DType::uint64; }
constexpr DType dtype_of(const int8_t*) { return DType::int8; }
constexpr DType dtype_of(const int16_t*) { return DType::int16; }
constexpr DType dtype_of(const int32_t*) { return DType::int32; }
constexpr DType dtype_of(const int64_t*) { return DType::int64; }
constexpr DType dtype_of(const float*) { return DType::float32; }
constexpr DType dtype_of(const double*) { return DType::float64; }
constexpr DType dtype_of(const std::complex<float>*) { return DType::complex64; }
constexpr DType dtype_of(const std::complex<double>*) { return DType::complex128; }
constexpr DType dtype_of(const bool*) { return DType::boolean; }

}  // namespace detail

/// Anything that a script takes or returns, and by default `None`. Copies are the same value, as
/// two Python names are. An accessor for another kind throws.
class Value {
 public:
  Value() = default;
  Value(std::nullptr_t) {}
  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  Value(Number number) : Value(from_number(number)) {}
  Value(std::string_view text) : Value(make(relight_make_string, text.data(), text.size())) {}
  Value(const std::string& text) : Value(std::string_view(text)) {}
  Value(const char* text) : Value(std::string_view(text)) {}

  static Value tuple(Span<Value> items) {
    return make(relight_make_tuple, detail::handles(items), items.size());
  }
  static Value list(Span<Value> items) {
    return make(relight_make_list, detail::handles(items), items.size());
  }
  static Value dict(Span<std::pair<Value, Value>> entries) {
    std::vector<relight_value*> keys;
    std::vector<relight_value*> items;
    for (const auto& [key, item] : entries) {
      keys.push_back(key.handle_);
      items.push_back(item.handle_);
    }
    return make(relight_make_dict, keys.data(), items.data(), entries.size());
  }

  Value(const Value& other) noexcept : handle_(relight_retain(other.handle_)) {}
  Value(Value&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  Value& operator=(Value other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Value() { relight_release(handle_); }

  Kind kind() const { return static_cast<Kind>(relight_kind_of(handle_)); }

  bool as_bool() const { return detail::result_of<bool>(relight_get_bool, handle_); }
  int64_t as_int() const { return detail::result_of<int64_t>(relight_get_int, handle_); }
  double as_float() const { return detail::result_of<double>(relight_get_float, handle_); }
  std::string as_string() const {
    const char* text = nullptr;
    const auto length = detail::result_of<size_t>(relight_get_string, handle_, &text);
    return {text, length};
  }
  Tensor as_tensor() const;

  /// The number of items in a tuple, a list or a dict.
  size_t size() const { return detail::result_of<size_t>(relight_get_size, handle_); }
  Value operator[](size_t index) const { return make(relight_get_item, handle_, index); }
  /// The key of a dict's entry at this position.
  Value key(size_t index) const { return make(relight_get_key, handle_, index); }
  Value operator[](std::string_view name) const {
    for (size_t index = 0; index < size(); ++index) {
      if (key(index).as_string() == name) return (*this)[index];
    }
    throw Error(RELIGHT_FAILED, "the dict has no key '" + std::string(name) + "'");
  }

  /// These convert to and from a handle of the C interface.
  relight_value* handle() const { return handle_; }
  static Value adopt(relight_value* handle) {
    Value value;
    value.handle_ = handle;
    return value;
  }

 protected:
  template <class Function, class... Arguments>
  static Value make(Function function, Arguments... arguments) {
    return adopt(detail::result_of<relight_value*>(function, arguments...));
  }

 private:
  template <class Number>
  static Value from_number(Number number) {
    if constexpr (std::is_same_v<Number, bool>) {
      return make(relight_make_bool, number);
    } else if constexpr (std::is_integral_v<Number>) {
      return make(relight_make_int, static_cast<int64_t>(number));
    } else {
      return make(relight_make_float, static_cast<double>(number));
    }
  }

  relight_value* handle_ = nullptr;
};

class Tensor : public Value {
 public:
  /// Makes a row-major tensor on the CPU, with undefined elements.
  static Tensor empty(DType dtype, Span<int64_t> sizes) {
    return Tensor(make(relight_make_tensor, static_cast<relight_dtype>(dtype),
                       static_cast<int32_t>(sizes.size()), sizes.data()));
  }

  /// The host's row-major memory, without a copy, and read-only if `T` is const. It must outlive
  /// the tensor and all its views, those in a result or in a module's state too.
  template <class T>
  static Tensor wrap(T* data, Span<int64_t> sizes) {
    relight_tensor memory{};
    memory.data = const_cast<std::remove_const_t<T>*>(data);
    memory.dtype = static_cast<relight_dtype>(detail::dtype_of(data));
    memory.rank = static_cast<int32_t>(sizes.size());
    memory.sizes = sizes.data();
    if (std::is_const_v<T>) memory.flags = RELIGHT_READ_ONLY;
    return wrap(memory);
  }

  /// Any memory, on either device. The tensor and its views keep `owner` alive.
  static Tensor wrap(const relight_tensor& memory, std::shared_ptr<const void> owner = nullptr) {
    using Owner = std::shared_ptr<const void>;
    auto held = owner ? std::make_unique<Owner>(std::move(owner)) : nullptr;
    const auto release = [](void* context) { delete static_cast<Owner*>(context); };
    Tensor tensor(make(relight_wrap, &memory, +release, held.get()));
    std::ignore = held.release();
    return tensor;
  }

  /// Takes `managed` over, unless it throws.
  static Tensor from_dlpack(DLManagedTensor* managed, void* cuda_stream = nullptr) {
    return Tensor(make(relight_from_dlpack, managed, cuda_stream));
  }
  /// The caller must run the result's deleter. A read-only tensor is copied.
  DLManagedTensor* to_dlpack() const {
    return detail::result_of<DLManagedTensor*>(relight_to_dlpack, handle());
  }
  /// These two use DLPack 1, which keeps a tensor read-only and copies nothing.
  static Tensor from_dlpack_versioned(DLManagedTensorVersioned* managed,
                                      void* cuda_stream = nullptr) {
    return Tensor(make(relight_from_dlpack_versioned, managed, cuda_stream));
  }
  DLManagedTensorVersioned* to_dlpack_versioned() const {
    return detail::result_of<DLManagedTensorVersioned*>(relight_to_dlpack_versioned, handle());
  }

  /// Marks it as one whose gradient may be taken, and returns it.
  const Tensor& requires_grad(bool is_required = true) const {
    detail::check(relight_set_requires_grad(handle(), is_required ? 1 : 0));
    return *this;
  }

  /// The copy is writable and row-major.
  Tensor copy_to_cpu() const { return Tensor(make(relight_copy_to_cpu, handle())); }

  relight_tensor memory() const {
    return detail::result_of<relight_tensor>(relight_get_tensor, handle());
  }
  DType dtype() const { return static_cast<DType>(memory().dtype); }
  Device device() const { return static_cast<Device>(memory().device); }
  Span<int64_t> sizes() const { return {memory().sizes, static_cast<size_t>(memory().rank)}; }
  Span<int64_t> strides() const { return {memory().strides, static_cast<size_t>(memory().rank)}; }
  int64_t numel() const {
    int64_t count = 1;
    for (const int64_t extent : sizes()) count *= extent;
    return count;
  }

  /// The first element, from which the others lie by `strides`. Throws unless the tensor is on the
  /// CPU and has this dtype, or if it is read-only and `T` is not const.
  template <class T>
  T* data() const {
    const relight_tensor found = memory();
    T* first = static_cast<T*>(found.data);
    if (found.device != RELIGHT_CPU) throw Error(RELIGHT_FAILED, "the tensor is on the GPU");
    if (static_cast<DType>(found.dtype) != detail::dtype_of(first)) {
      throw Error(RELIGHT_FAILED, "the tensor has another dtype");
    }
    if (!std::is_const_v<T> && (found.flags & RELIGHT_READ_ONLY) != 0) {
      throw Error(RELIGHT_FAILED, "the tensor is read-only; ask for const elements");
    }
    return first;
  }

 private:
  friend class Value;

  explicit Tensor(Value value) : Value(std::move(value)) {}

  // These would mislead on a tensor.
  using Value::size;
  using Value::operator[];
};

inline Tensor Value::as_tensor() const {
  Tensor tensor(*this);
  tensor.memory();
  return tensor;
}

}  // namespace v1
}  // namespace relight
