// The short-time Fourier transform and its inverse.

#include <algorithm>

#include "runtime/operator/define.h"
#include "runtime/ops/fourier/families.h"
#include "runtime/shape/dims.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

/// Adds up the rows of each matrix, with each starting `hop` elements after the one before.
Tensor overlap_add(const Tensor& frames, int64_t hop) {
  check(frames.rank() >= 2 && hop > 0, "overlap_add() needs matrices and a positive hop");
  Sizes sizes = without_dim(frames.layout(), frames.rank() - 1).sizes;
  const int64_t count = sizes.back();
  const int64_t width = frames.sizes().back();
  check(count > 0 && width > 0, "overlap_add() needs at least one frame");
  const int64_t length = sizes.back() = checked_add(checked_mul(count - 1, hop), width);

  const Tensor sums = Tensor::empty(DType::float64, sizes);
  std::fill_n(sums.data<double>(), sums.numel(), 0);
  const Tensor terms = contiguous(converted(frames, DType::float64));
  for (int64_t frame = 0; frame < terms.numel() / width; ++frame) {
    const double* from = terms.data<double>() + frame * width;
    double* to = sums.data<double>() + frame / count * length + frame % count * hop;
    std::transform(from, from + width, to, to, std::plus());
  }
  return converted(sums, frames.dtype());
}

void define_forward(Registry& registry) {
  registry.add(
      composite("aten::stft(Tensor self, int n_fft, int? hop_length=None, int? win_length=None, "
                "Tensor? window=None, bool normalized=False, bool? onesided=None, "
                "bool? return_complex=None, bool? align_to_window=None) -> Tensor",
                R"(
      if self.dim() < 1 or self.dim() > 2 or not (self.is_floating_point() or self.is_complex()):
          raise RuntimeError("stft(): expected a 1D or 2D tensor of floating or complex values")
      if align_to_window is not None and align_to_window:
          ops.relight.unsupported("relight has no stft with align_to_window")
      hop = n_fft // 4 if hop_length is None else hop_length
      if hop <= 0 or n_fft <= 0 or n_fft > self.size(-1):
          raise RuntimeError("stft(): expected hop_length > 0 and 0 < n_fft <= the signal's length")
      frames = self.unfold(-1, n_fft, hop) * ops.relight.frame_window(self, n_fft, win_length, window)
      if return_complex is None and not frames.is_complex():
          raise RuntimeError("stft requires the return_complex parameter be given for real inputs")

      norm = "ortho" if normalized else "backward"
      if (not frames.is_complex() if onesided is None else onesided):
          spectra = torch.fft_rfft(frames, None, -1, norm).transpose(-1, -2)
      else:
          spectra = torch.fft_fft(frames, None, -1, norm).transpose(-1, -2)
      return spectra if return_complex is None or return_complex else torch.view_as_real(spectra)
  )"));
  registry.add(composite(
      "aten::stft.center(Tensor self, int n_fft, int? hop_length=None, int? win_length=None, "
      "Tensor? window=None, bool center=True, str pad_mode=\"reflect\", bool normalized=False, "
      "bool? onesided=None, bool? return_complex=None, bool? align_to_window=None) -> Tensor",
      R"(
      signal = self
      if center:
          signal = torch.pad(self.unsqueeze(0), [n_fft // 2, n_fft // 2], pad_mode).squeeze(0)
      return torch.stft(signal, n_fft, hop_length, win_length, window, normalized=normalized,
                        onesided=onesided, return_complex=return_complex,
                        align_to_window=align_to_window)
  )"));
}

void define_inverse(Registry& registry) {
  registry.add(opaque("relight::overlap_add(Tensor self, int hop) -> Tensor",
                      [](const Tensor& self, int64_t hop) { return overlap_add(self, hop); }));
  registry.add(composite(
      "aten::istft(Tensor self, int n_fft, int? hop_length=None, int? win_length=None, "
      "Tensor? window=None, bool center=True, bool normalized=False, bool? onesided=None, "
      "int? length=None, bool return_complex=False) -> Tensor",
      R"(
      if self.dim() < 2 or self.dim() > 3 or not self.is_complex() or self.numel() == 0:
          raise RuntimeError("istft(): expected a complex 2D or 3D tensor that is not empty")
      is_half = self.size(-2) != n_fft if onesided is None else onesided
      if self.size(-2) != (n_fft // 2 + 1 if is_half else n_fft):
          raise RuntimeError("istft(): the number of frequencies does not suit n_fft")
      hop = n_fft // 4 if hop_length is None else hop_length
      if hop <= 0 or hop > (n_fft if win_length is None else win_length):
          raise RuntimeError("istft(): expected 0 < hop_length <= win_length")
      weights = ops.relight.frame_window(self, n_fft, win_length, window)
      if (is_half if return_complex else weights.is_complex()):
          raise RuntimeError("istft(): a complex result needs return_complex and both sides")

      norm = "ortho" if normalized else "backward"
      if return_complex:
          frames = torch.fft_ifft(self.transpose(-1, -2), None, -1, norm)
      else:
          frames = torch.fft_irfft(self.transpose(-1, -2), n_fft, -1, norm)
      sums = ops.relight.overlap_add(frames * weights, hop)
      envelope = ops.relight.overlap_add((weights * weights).expand([self.size(-1), n_fft]), hop)

      start = n_fft // 2 if center else 0
      end = sums.size(-1) - start if length is None else start + length
      envelope = envelope[start:end]
      if bool(envelope.abs().min() < 1e-11):
          raise RuntimeError("istft(): the overlapping windows add up to zero somewhere")
      signal = sums[..., start:end] / envelope
      return torch.constant_pad_nd(signal, [0, end - start - signal.size(-1)])
  )"));
}

}  // namespace

void define_short_time_transforms(Registry& registry) {
  registry.add(composite(
      "relight::frame_window(Tensor signal, int n_fft, int? win_length, Tensor? window) -> Tensor",
      R"(
      width = n_fft if win_length is None else win_length
      if width <= 0 or width > n_fft:
          raise RuntimeError("expected 0 < win_length <= n_fft")
      weights = torch.real(signal).new_ones([width]) if window is None else window
      if weights.dim() != 1 or weights.size(0) != width:
          raise RuntimeError("expected a 1D window of size win_length")
      return torch.constant_pad_nd(weights, [(n_fft - width) // 2, (n_fft - width + 1) // 2])
  )"));
  define_forward(registry);
  define_inverse(registry);
}

}  // namespace relight
