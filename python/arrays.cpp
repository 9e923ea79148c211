#include "python/arrays.h"

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include <dlpack/dlpack.h>
#include <nanobind/ndarray.h>

namespace relight::python {
namespace {

using DTypePair = std::pair<DType, nb::dlpack::dtype>;

constexpr DTypePair pair(DType dtype, nb::dlpack::dtype_code code, uint8_t bits) {
  return {dtype, {static_cast<uint8_t>(code), bits, 1}};
}

using enum nb::dlpack::dtype_code;
constexpr std::array dtypes = {
    pair(DType::float32, Float, 32),     pair(DType::float64, Float, 64),
    pair(DType::float16, Float, 16),     pair(DType::bfloat16, Bfloat, 16),
    pair(DType::int64, Int, 64),         pair(DType::int32, Int, 32),
    pair(DType::int16, Int, 16),         pair(DType::int8, Int, 8),
    pair(DType::uint8, UInt, 8),         pair(DType::boolean, Bool, 8),
    pair(DType::complex64, Complex, 64), pair(DType::complex128, Complex, 128),
    pair(DType::uint16, UInt, 16),       pair(DType::uint32, UInt, 32),
    pair(DType::uint64, UInt, 64)};

constexpr const char* unused_capsule = "dltensor";

/// What is needed of torch. It lasts as long as the process.
struct Torch {
  nb::object tensor_type;
  nb::object to_dlpack;
  nb::object from_dlpack;
  nb::object cuda;
  nb::str resolve_conj{"resolve_conj"};
  nb::str resolve_neg{"resolve_neg"};
  nb::str requires_grad{"requires_grad"};
};

const Torch* imported_torch() {
  static const Torch* torch = nullptr;
  if (torch != nullptr) return torch;
  const nb::handle module = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
  // Another thread may be half way through importing it.
  if (!module.is_valid() || !nb::hasattr(module, "to_dlpack")) return nullptr;
  torch = new Torch{module.attr("Tensor"), module.attr("to_dlpack"), module.attr("from_dlpack"),
                    module.attr("cuda")};
  return torch;
}

bool is_numpy_array(nb::handle array) {
  return std::string_view(Py_TYPE(array.ptr())->tp_name) == "numpy.ndarray";
}

[[noreturn]] void refuse(nb::handle array) {
  const nb::str dtype(nb::getattr(array, "dtype", nb::none()));
  throw nb::type_error(("relight has no tensors of " + std::string(dtype.c_str())).c_str());
}

/// Gives nothing if the array's strides or its alignment rule out borrowing it.
template <class Array>
std::optional<Tensor> borrow(nb::handle object, Array array, void* cuda_stream, uint32_t flags) {
  const auto* dtype = std::ranges::find(dtypes, array.dtype(), &DTypePair::second);
  if (dtype == dtypes.end()) refuse(object);
  const bool is_on_gpu = array.device_type() == nb::device::cuda::value;
  if (!is_on_gpu && array.device_type() != nb::device::cpu::value) {
    throw nb::type_error("the array is neither on the CPU nor on a CUDA device");
  }
  const std::span strides(array.stride_ptr(), array.ndim());
  if (!is_on_gpu && (std::ranges::any_of(strides, [](int64_t stride) { return stride < 0; }) ||
                     reinterpret_cast<uintptr_t>(array.data()) % array.itemsize() != 0)) {
    return std::nullopt;
  }
  const relight_tensor memory = {.data = const_cast<void*>(array.data()),
                                 .dtype = static_cast<relight_dtype>(dtype->first),
                                 .rank = static_cast<int32_t>(array.ndim()),
                                 .sizes = array.shape_ptr(),
                                 .strides = array.stride_ptr(),
                                 .flags = flags,
                                 .device = is_on_gpu ? RELIGHT_CUDA : RELIGHT_CPU,
                                 .cuda_stream = cuda_stream};
  return Tensor::wrap(memory, std::make_shared<Array>(std::move(array)));
}

/// An array on a GPU becomes a capsule, and its maker has the stream wait for it.
nb::object ordered_for(nb::handle array, void* cuda_stream) {
  const nb::object locate = nb::getattr(array, "__dlpack_device__", nb::none());
  if (locate.is_none() ||
      !nb::int_(nb::object(locate()[0])).equal(nb::int_(nb::device::cuda::value)))
    return nb::borrow(array);
  constexpr uintptr_t default_stream = 1;
  const auto stream = std::max(reinterpret_cast<uintptr_t>(cuda_stream), default_stream);
  return array.attr("__dlpack__")(nb::arg("stream") = stream);
}

std::optional<Tensor> borrow(nb::handle object, void* cuda_stream, uint32_t flags) {
  const nb::object source =
      is_numpy_array(object) ? nb::borrow(object) : ordered_for(object, cuda_stream);
  if (nb::ndarray<> array; nb::try_cast(source, array, false)) {
    return borrow(object, std::move(array), cuda_stream, flags);
  }
  if (nb::ndarray<nb::ro> array; nb::try_cast(source, array, false)) {
    return borrow(object, std::move(array), cuda_stream, RELIGHT_READ_ONLY);
  }
  return std::nullopt;
}

/// An array that cannot say so may be immutable, as those of JAX and TensorFlow are.
bool tells_if_writable(nb::handle array) {
  if (is_numpy_array(array)) return true;
  try {
    const nb::object capsule =
        array.attr("__dlpack__")(nb::arg("max_version") = nb::make_tuple(1, 0));
    return PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned") != 0;
  } catch (const nb::python_error&) {
    return false;
  }
}

/// Asks the array's other protocols, since the first form of DLPack has no flag for read-only
/// memory.
bool is_declared_writable(nb::handle array) {
  for (const char* protocol : {"__array_interface__", "__cuda_array_interface__"}) {
    const nb::object interface = nb::getattr(array, protocol, nb::none());
    if (interface.is_none()) continue;
    const nb::object data = interface.attr("get")("data");
    if (nb::isinstance<nb::tuple>(data)) return !nb::bool_(nb::object(data[1]));
  }
  Py_buffer buffer;
  if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_STRIDED) != 0) {
    PyErr_Clear();
    return false;
  }
  PyBuffer_Release(&buffer);
  return true;
}

template <class... Traits>
nb::object numpy_view(const Tensor& tensor, const relight_tensor& memory) {
  const nb::capsule owner(relight_retain(tensor.handle()), [](void* handle) noexcept {
    relight_release(static_cast<relight_value*>(handle));
  });
  const auto* dtype =
      std::ranges::find(dtypes, static_cast<DType>(memory.dtype), &DTypePair::first);
  return nb::ndarray<nb::numpy, Traits...>(memory.data, memory.rank,
                                           reinterpret_cast<const size_t*>(memory.sizes), owner,
                                           memory.strides, dtype->second)
      .cast();
}

/// Widens a row-major tensor of bfloat16, which NumPy lacks. Each element is the upper half of a
/// float32.
Tensor as_float32(const Tensor& tensor) {
  Tensor wide = Tensor::empty(DType::float32, tensor.sizes());
  const std::span halves(static_cast<const uint16_t*>(tensor.memory().data), tensor.numel());
  std::ranges::transform(halves, wide.data<float>(),
                         [](uint32_t half) { return std::bit_cast<float>(half << 16); });
  return wide;
}

}  // namespace

bool is_torch_tensor(nb::handle object) {
  const Torch* torch = imported_torch();
  return torch != nullptr && PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(
                                                                  torch->tensor_type.ptr())) != 0;
}

void* current_torch_stream(int device) {
  const nb::object& cuda = imported_torch()->cuda;
  // Asking would otherwise open the device, or fail in a build without CUDA.
  if (!nb::cast<bool>(cuda.attr("is_initialized")())) return nullptr;
  return PyLong_AsVoidPtr(cuda.attr("current_stream")(device).attr("cuda_stream").ptr());
}

// `__dlpack__` is written in Python, and takes longer than a small model does.
Tensor from_torch(nb::handle tensor, void* cuda_stream) {
  const Torch& torch = *imported_torch();
  const nb::object capsule =
      torch.to_dlpack(tensor.attr(torch.resolve_conj)().attr(torch.resolve_neg)());
  auto* managed =
      static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule.ptr(), unused_capsule));
  if (managed == nullptr) throw nb::python_error();
  Tensor borrowed = Tensor::from_dlpack(managed, cuda_stream);
  PyCapsule_SetName(capsule.ptr(), "used_dltensor");
  if (nb::object(tensor.attr(torch.requires_grad)).ptr() == Py_True) borrowed.requires_grad();
  return borrowed;
}

Tensor from_array(nb::handle array, void* cuda_stream) {
  const uint32_t flags =
      tells_if_writable(array) || is_declared_writable(array) ? 0 : RELIGHT_READ_ONLY;
  if (std::optional<Tensor> tensor = borrow(array, cuda_stream, flags)) return std::move(*tensor);
  const nb::module_ numpy = nb::module_::import_("numpy");
  const nb::object plain =
      numpy.attr(nb::hasattr(array, "__array__") ? "asarray" : "from_dlpack")(array);
  const nb::object dtype = plain.attr("dtype");
  // It is ml_dtypes' own, so NumPy exports it only as bits.
  if (nb::str(dtype).equal(nb::str("bfloat16"))) {
    auto bits = std::make_shared<Tensor>(from_array(plain.attr("view")("int16"), cuda_stream));
    relight_tensor memory = bits->memory();
    memory.dtype = RELIGHT_BFLOAT16;
    return Tensor::wrap(memory, std::move(bits));
  }
  // The caller would never see a write to this copy.
  const nb::object copy =
      numpy.attr("array")(plain, dtype.attr("newbyteorder")("="), nb::arg("order") = "C");
  if (std::optional<Tensor> tensor = borrow(copy, cuda_stream, RELIGHT_READ_ONLY)) {
    return std::move(*tensor);
  }
  refuse(array);
}

nb::object to_torch(const Tensor& tensor) {
  const auto delete_if_unused = [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, unused_capsule) == 0) return;
    auto* managed = static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule, unused_capsule));
    managed->deleter(managed);
  };
  const nb::object capsule =
      nb::steal(PyCapsule_New(tensor.to_dlpack(), unused_capsule, delete_if_unused));
  if (!capsule.is_valid()) throw nb::python_error();
  return imported_torch()->from_dlpack(capsule);
}

nb::object to_numpy(const Tensor& tensor) {
  const relight_tensor memory = tensor.memory();
  if (memory.dtype == RELIGHT_BFLOAT16) return to_numpy(as_float32(tensor.copy_to_cpu()));
  if (memory.device != RELIGHT_CPU) return to_numpy(tensor.copy_to_cpu());
  return (memory.flags & RELIGHT_READ_ONLY) != 0 ? numpy_view<nb::ro>(tensor, memory)
                                                 : numpy_view<>(tensor, memory);
}

}  // namespace relight::python
