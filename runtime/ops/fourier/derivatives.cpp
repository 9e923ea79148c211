// The derivatives of Fourier transforms. The matrix of each is its own transpose.

#include "runtime/autograd/derivatives.h"

#include <fmt/core.h>

#include "runtime/ops/fourier/families.h"

namespace relight {

void differentiate_fourier(Derivatives& all) {
  constexpr std::string_view axes = R"(
      count = operand.dim() if s is None else len(s)
      dims = ops.relight.dim_range(operand.dim() - count, operand.dim()) if dim is None else dim
      )";
  const auto add = [&](std::string_view name, std::string_view statements) {
    all.add(
        {fmt::format("aten::fft_{}n", name)},
        fmt::format("{}{}\n      ops.relight.resized(spectrum, operand.size())", axes, statements));
  };
  for (const std::string_view name : {"fft", "ifft"})
    add(name, fmt::format("spectrum = torch.fft_{}n(grad, None, dims, norm)", name));

  // The half of a spectrum that a real signal does not need has no gradient.
  for (const auto& [name, complex] : {std::pair{"rfft", "fft"}, {"ihfft", "ifft"}}) {
    add(name, fmt::format(R"(length = operand.size(dims[-1]) if s is None or s[-1] == -1 else s[-1]
      spectrum = torch.fft_{}n(grad, [-1] * (len(dims) - 1) + [length], dims, norm))",
                          complex));
  }

  // Each frequency that stands for its mirror image too counts twice.
  for (const auto& [name, complex] : {std::pair{"irfft", "ifft"}, {"hfft", "fft"}}) {
    add(name, fmt::format(R"(length = grad.size(dims[-1])
      frequencies = torch.arange(length // 2 + 1)
      counts = ops.relight.place_dims(1 + ((frequencies > 0) & (2 * frequencies < length)), [dims[-1]], grad.dim())
      spectrum = torch.fft_{}n(grad, None, dims, norm).narrow(dims[-1], 0, length // 2 + 1) * counts)",
                          complex));
  }
  all.add({"relight::overlap_add"}, "grad.unfold(-1, operand.size(-1), hop)");
}

}  // namespace relight
