// Random tensors and dropout. The distributions are PyTorch's, but the streams are not.

#include "runtime/random.h"

#include <cmath>
#include <random>

#include "runtime/error.h"
#include "runtime/operator/define.h"
#include "runtime/ops/factories.h"
#include "runtime/ops/families.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

constexpr auto random_layout = []<class Size>(const SizesOf<Size>& sizes,
                                              std::optional<DType> dtype) {
  const DType chosen = dtype.value_or(DType::float32);
  check(is_floating(chosen), "cannot draw random numbers of dtype {}", dtype_name(chosen));
  return contiguous_layout(chosen, sizes);
};

template <class Draw>
void fill_with_draws(const Tensor& result, Draw draw) {
  const Tensor draws = Tensor::empty(DType::float64, result.sizes());
  for (double& element : std::span(draws.data<double>(), draws.numel()))
    element = draw(random_generator());
  copy_elements(result, draws);
}

int significand_bits(DType dtype) {
  switch (dtype) {
    case DType::bfloat16:
      return 8;
    case DType::float16:
      return 11;
    case DType::float32:
      return 24;
    default:
      return 53;
  }
}

constexpr auto fill_uniform = [](const Tensor& result) {
  // No more bits than the dtype holds, so that nothing rounds up to 1.
  const int bits = significand_bits(result.dtype());
  fill_with_draws(result, [bits](std::mt19937_64& engine) {
    return std::ldexp(static_cast<double>(engine() >> (64 - bits)), -bits);
  });
};

constexpr auto fill_normal = [](const Tensor& result) {
  fill_with_draws(result, std::normal_distribution<double>());
};

}  // namespace

void define_random(Registry& registry) {
  constexpr Traits draws = {.has_side_effects = true};
  registry.add(
      opaque_into(factory_schema("aten::rand(SymInt[] size"), random_layout, fill_uniform, draws));
  registry.add(
      opaque_into(factory_schema("aten::randn(SymInt[] size"), random_layout, fill_normal, draws));
  for (const std::string_view name : {"rand", "randn"}) {
    registry.add(composite(formatted_factory_schema(fmt::format("aten::{}_like(Tensor self", name)),
                           fmt::format(R"(
        target = self.dtype if dtype is None else dtype
        drawn = ops.relight.convert_like(self, torch.{}(self.size(), dtype=target), target)
        return ops.relight.to(drawn, None, False, memory_format)
    )",
                                       name)));
  }

  registry.add(composite("aten::dropout(Tensor(a) input, float p, bool train) -> Tensor(a)", R"(
      if p < 0. or p > 1.:
          raise RuntimeError("dropout probability has to be between 0 and 1")
      if train and p > 0.:
          return input * (torch.rand(input.size()) >= p) * (1. / (1. - p) if p < 1. else 0.)
      else:
          return input
  )"));
  registry.add(composite("aten::dropout_(Tensor(a!) self, float p, bool train) -> Tensor(a!)", R"(
      dropped = torch.dropout(self, p, train)
      if train and p > 0.:
          self.copy_(dropped)
      return self
  )"));
}

}  // namespace relight
