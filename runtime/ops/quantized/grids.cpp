// The way onto a grid and off it again.

#include "runtime/device.h"
#include "runtime/operator/define.h"
#include "runtime/operator/pointwise.h"
#include "runtime/ops/quantized/families.h"
#include "runtime/ops/quantized/stored.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

void define_rounding(Registry& registry) {
  // These three never run, since `connect_grids` removes them.
  registry.add(opaque(
      "relight::with_grid(Tensor(a) self, (float, int, int)? grid) -> Tensor(a)",
      [](const Tensor& self) { return self; }, portable));
  registry.add(opaque(
      "relight::grid_of(Tensor self) -> ((float, int, int)?)", [] { return Value(); }, portable));

  // Where a tensor's own grid is lost, this gives the latest, which most likely has its dtype.
  registry.add(opaque(
      "relight::grid_near(Tensor self) -> ((float, int, int)?)", [] { return Value(); }, portable));

  // The grid that spans the results of `tanh`, or else of `sigmoid`.
  registry.add(composite(
      "relight::grid_for_range((float, int, int)? grid, bool is_tanh) -> ((float, int, int)?)", R"(
      if grid is None:
          return None
      least = -128 if grid[2] == 12 else 0
      return (1. / 128, least + 128, grid[2]) if is_tanh else (1. / 256, least, grid[2])
  )"));
  // The numbers are those of torch.qint8, torch.quint8 and torch.qint32.
  registry.add(composite("relight::level_range(int dtype) -> (int, int)", R"(
      if dtype < 12 or dtype > 14:
          raise RuntimeError("relight quantizes only to qint8, quint8 and qint32")
      return (-128, 127) if dtype == 12 else (0, 255) if dtype == 13 else (-2147483648, 2147483647)
  )"));
  registry.add(pointwise(
      "relight::steps_within(Tensor self, float inverse_scale, float least, float most) -> Tensor",
      {.domain = Domain::floating, .parameters = {"inverse_scale", "least", "most"}},
      [](Expr x, Expr inverse_scale, Expr least, Expr most) {
        return clamp(round(x * inverse_scale), least, most);
      }));
  // Counts from the zero point to the nearest level, in float32.
  registry.add(composite("relight::steps_on(Tensor self, (float, int, int) grid) -> Tensor", R"(
      scale, zero, dtype = grid
      least, most = ops.relight.level_range(dtype)
      return ops.relight.steps_within(self, 1. / scale, float(least - zero), float(most - zero))
  )"));
  // Adding 0 turns -0 into 0, which is all that a level can stand for.
  registry.add(composite(
      "relight::rounded_to(Tensor self, (float, int, int) grid) -> Tensor",
      "return ops.relight.with_grid(ops.relight.steps_on(self, grid) * grid[0] + 0., grid)"));
  registry.add(opaque(
      "relight::stored_grid(Tensor self) -> ((float, int, int)?)",
      [](const Tensor& self) {
        const Quantization* known = quantization_of(self);
        if (known == nullptr || known->scales.numel() != 1) return Value();
        const int64_t dtype = self.dtype() == DType::int8    ? 12
                              : self.dtype() == DType::uint8 ? 13
                                                             : 14;
        return Value::tuple(
            {item(known->scales), static_cast<int64_t>(item(known->zeros).as_float()), dtype});
      },
      portable));
  registry.add(composite("relight::required_grid(Tensor self) -> ((float, int, int))", R"(
      grid = ops.relight.grid_of(self)
      if grid is None:
          grid = ops.relight.stored_grid(self)
      if grid is None:
          raise RuntimeError("relight knows the scale only of a tensor that this call has quantized, "
                             "and that no attribute, dict or growing list has held since")
      return grid
  )"));
  // Gives the result of an operator on `input`, whose dtype it keeps.
  registry.add(composite(
      "relight::requantize(Tensor self, Tensor input, float scale, int zero) -> Tensor", R"(
      grid = ops.relight.grid_near(input)
      return ops.relight.rounded_to(self, (scale, zero, 13 if grid is None else grid[2]))
  )"));
}

void define_conversions(Registry& registry) {
  registry.add(
      composite("aten::quantize_per_tensor(Tensor self, float scale, int zero_point, ScalarType "
                "dtype) -> Tensor",
                R"(
      if self.dtype != torch.float32:
          raise RuntimeError("quantize_per_tensor() takes only float32")
      return ops.relight.rounded_to(self, (scale, zero_point, dtype))
  )"));
  registry.add(composite(
      "aten::quantize_per_tensor.tensor_qparams(Tensor self, Tensor scale, Tensor zero_point, "
      "ScalarType dtype) -> Tensor",
      "return torch.quantize_per_tensor(self, float(scale), int(zero_point), dtype)"));
  registry.add(composite(
      "aten::_make_per_tensor_quantized_tensor(Tensor self, float scale, int zero_point) -> Tensor",
      R"(
      dtype = 12 if self.dtype == torch.int8 else 13 if self.dtype == torch.uint8 else 14
      return ops.relight.with_grid((self.float() - zero_point) * scale, (scale, zero_point, dtype))
  )"));
  registry.add(
      composite("aten::quantize_per_tensor_dynamic(Tensor self, ScalarType dtype, bool "
                "reduce_range) -> Tensor",
                R"(
      low, high, count = self.min(), self.max(), 127. if reduce_range else 255.
      first = ops.relight.level_range(dtype)[0] // (2 if reduce_range else 1)
      zero = int(ops.relight.zero_for_range(low, high, count)) + first
      return torch.quantize_per_tensor(self, float(ops.relight.step_for_range(low, high, count)), zero, dtype)
  )"));
  // No operator asks for a grid with several scales.
  registry.add(composite(
      "aten::quantize_per_channel(Tensor self, Tensor scales, Tensor zero_points, int axis, "
      "ScalarType dtype) -> Tensor",
      R"(
      least, most = ops.relight.level_range(dtype)
      step = ops.relight.place_dims(scales.float(), [axis], self.dim())
      zero = ops.relight.place_dims(zero_points.float(), [axis], self.dim())
      return (torch.round(self * step.reciprocal() + zero).clamp(least, most) - zero) * step
  )"));

  registry.add(opaque(
      "relight::dequantize_stored(Tensor self) -> Tensor",
      [](const Tensor& self) {
        const Tensor numbers = clone(real_numbers(self));
        return self.stream() != nullptr && numbers.stream() == nullptr
                   ? to_gpu(numbers, *self.stream())
                   : numbers;
      },
      portable));
  // PyTorch would have rounded the result of an average, say, to the grid of its operand.
  registry.add(composite("aten::dequantize.self(Tensor self) -> Tensor", R"(
      grid = ops.relight.grid_of(self)
      if grid is not None:
          numbers = ops.relight.rounded_to(self, grid)
      elif self.is_floating_point():
          numbers = self.to(torch.float32, copy=True)
      else:
          numbers = ops.relight.dequantize_stored(self)
      return ops.relight.with_grid(numbers, None)
  )"));
  registry.add(composite("aten::dequantize.tensors(Tensor[] tensors) -> Tensor[]",
                         "return [torch.dequantize(tensor) for tensor in tensors]"));
}

void define_queries(Registry& registry) {
  registry.add(composite("prim::is_quantized(Tensor a) -> bool",
                         "return ops.relight.grid_of(a) is not None and a.is_floating_point()"));
  registry.add(composite("aten::q_scale(Tensor self) -> float",
                         "return ops.relight.required_grid(self)[0]"));
  registry.add(composite("aten::q_zero_point(Tensor self) -> int",
                         "return ops.relight.required_grid(self)[1]"));
  registry.add(composite("aten::int_repr(Tensor self) -> Tensor", R"(
      if not self.is_floating_point():
          return self.clone()
      grid = ops.relight.required_grid(self)
      dtype = torch.int8 if grid[2] == 12 else torch.uint8 if grid[2] == 13 else torch.int32
      return ops.relight.with_grid((ops.relight.steps_on(self, grid) + grid[1]).to(dtype), None)
  )"));
}

}  // namespace

void define_grids(Registry& registry) {
  define_rounding(registry);
  define_conversions(registry);
  define_queries(registry);
}

}  // namespace relight
