// The expected results are those of PyTorch 2.13.

#include <string>

#include <gtest/gtest.h>

#include "tests/ops/expressions.h"

namespace relight {
namespace {

TEST(Fourier, TransformsOneDimension) {
  const std::string with_z = "z = torch.complex(f(3), a(3) + 0.5); ";
  expect_results({
      {"torch.fft.fft(f(4))", "complex64[4] 0 0 -0.75 0.75 -3.5 0 -0.75 -0.75"},
      {"torch.fft.ifft(a(1)).real", "float32[1] 0"},
      {R"(torch.fft.rfft(f(7), 3, -1, "ortho"))", "complex64[2] -0.7217 0 -0.7217 -0.5"},
      {with_z + "torch.fft.irfft(z)", "float32[4] -0.1875 -0.9375 -0.6875 0.5625"},
      {with_z + "torch.fft.hfft(z, 5)", "float32[5] -1.25 5.66 -5.36 0.6239 -5.924"},
      {with_z + R"(torch.fft.ifft(z, None, 0, "forward"))",
       "complex64[3] -1.25 4.5 -0.384 -0.634 -2.116 -2.366"},
  });
  expect_errors({
      {"torch.fft.fft(f(3), 0)", "number of data points"},
      {"torch.fft.irfft(f(1))", "number of data points"},
      {"torch.fft.fft(f(3), None, 0, \"up\")", "normalization mode"},
      {"torch.fft.rfft(torch.fft.fft(f(3)))", "expects a real tensor"},
  });
}

TEST(Fourier, TransformsSeveralDimensions) {
  expect_results({
      {"torch.fft.rfft2(f(3, 3))[1:]",
       "complex64[2, 2] -1.625 -0.6495 -2.75 0 -1.625 0.6495 -2.75 0"},
      {"torch.fft.irfftn(f(2, 3), [3, 2])", "float32[3, 2] 0.125 -0.125 -0.25 -0.375 -0.25 -0.375"},
      {"torch.fft.ihfft2(f(3, 3))[1, 0]", "complex64[] -0.1806 0.07217"},
      {"torch.fft.fftshift(a(5))", "int64[5] 3 4 0 1 2"},
      {"torch.fft.ifftshift(a(2, 3))", "int64[2, 3] 4 5 3 1 2 0"},
      {"torch.fft.fftfreq(4, 0.5)", "float32[4] 0 0.5 -1 -0.5"},
      {"torch.fft.rfftfreq(5)", "float32[3] 0 0.2 0.4"},
  });
}

TEST(Fourier, GivesTheEndsOfARealSpectrumAnExactPhase) {
  expect_results({
      {"torch.fft.rfft(f(6)).imag[::3]", "float32[2] 0 0"},
      {"torch.fft.rfft(f(74)).imag[::37]", "float32[2] 0 0"},
  });
}

TEST(Fourier, TakesLongPrimeLengths) {
  expect_results({
      {"torch.fft.rfft(f(37).double())[1:3]", "complex128[2] 0.03509 -0.4122 0.1889 -1.101"},
      {"torch.fft.fft(f(100003).double())[9091]", "complex128[] -4411 -1.502e+04"},
      {"x = f(1009).double(); "
       "bool((torch.fft.irfft(torch.fft.rfft(x), 1009) - x).abs().max() < 1e-13)",
       "True"},
  });
}

TEST(Fourier, TransformsFrames) {
  expect_results({
      {R"(torch.stft(f(9), 4, 3, 3, f(3), True, "reflect", True, None, True)[1].imag)",
       "float32[4] -0.125 0.125 0.1875 0.25"},
      {R"(s = torch.stft(f(8), 4, 1, 4, f(4), True, "constant", False, None, True); )"
       "torch.istft(s * 2, 4, 1, 4, f(4), True, False, None, 6)",
       "float32[6] -2.5 1 -1 2.5 0.5 -1.5"},
  });
  expect_errors({
      {"torch.istft(torch.fft.fft(f(3, 4)), 4, 2, 4, torch.zeros(4))", "add up to zero"},
  });
}

TEST(Fourier, MakesWindows) {
  expect_results({
      {"torch.hann_window(4)", "float32[4] 0 0.5 1 0.5"},
      {"torch.hamming_window(3, False)", "float32[3] 0.08 1 0.08"},
      {"torch.hamming_window(1)", "float32[1] 1"},
      {"torch.bartlett_window(4)", "float32[4] 0 0.5 1 0.5"},
      {"torch.blackman_window(5)[1:]", "float32[4] 0.2008 0.8492 0.8492 0.2008"},
      {"torch.kaiser_window(4, True, 3.0)", "float32[4] 0.2049 0.7269 1 0.7269"},
      {"torch.hann_window(0)", "float32[0]"},
  });
}

}  // namespace
}  // namespace relight
