#include "runtime/ops/quantized/stored.h"

#include "runtime/operator/registry.h"
#include "runtime/support/error.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

struct QuantizedStorage final : Storage {
  QuantizedStorage(Ref<Storage> original, Quantization meaning)
      : Storage(Buffer::borrow({original->data(), original->size()}, original->stream())),
        levels(std::move(original)),
        quantization(std::move(meaning)) {}

  Ref<Storage> levels;
  Quantization quantization;
};

const QuantizedStorage* storage_of(const Tensor& tensor) {
  return dynamic_cast<const QuantizedStorage*>(tensor.storage().get());
}

}  // namespace

Tensor with_quantization(const Tensor& levels, Quantization quantization) {
  return {make_ref<QuantizedStorage>(levels.storage(), std::move(quantization)), levels.layout()};
}

const Quantization* quantization_of(const Tensor& tensor) {
  const QuantizedStorage* storage = storage_of(tensor);
  return storage != nullptr ? &storage->quantization : nullptr;
}

Tensor plain_levels(const Tensor& tensor) { return {storage_of(tensor)->levels, tensor.layout()}; }

Tensor real_numbers(const Tensor& tensor) {
  if (is_floating(tensor.dtype())) return tensor;
  const Quantization* quantization = quantization_of(tensor);
  check(quantization != nullptr, "a tensor of {} has no scale, and so is not quantized",
        dtype_name(tensor.dtype()));
  check(quantization->bits == 8, "only an embedding can have levels of 4 bits");
  const auto along_dim = [&](const Tensor& vector) {
    Layout layout = contiguous_layout(DType::float32, Sizes(tensor.rank(), 1));
    if (vector.numel() == 1) return vector.relative_view(layout);
    check(quantization->dim < tensor.rank() && tensor.sizes()[quantization->dim] == vector.numel(),
          "a view of a quantized tensor has lost its channels");
    layout.sizes[quantization->dim] = vector.numel();
    return vector.relative_view(layout);
  };
  const auto apply = [](std::string_view name, const std::vector<Value>& operands) {
    return Registry::builtin().get(name).call(operands);
  };
  const Value steps =
      apply("aten::sub.Tensor", {plain_levels(tensor), along_dim(quantization->zeros), 1});
  return apply("aten::mul.Tensor", {steps, along_dim(quantization->scales)}).as_tensor();
}

}  // namespace relight
