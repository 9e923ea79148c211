// The expected results are those of PyTorch 2.13.

#include <gtest/gtest.h>

#include "tests/ops/expressions.h"

namespace relight {
namespace {

TEST(Complex, ViewsShareTheStorage) {
  expect_results({
      {"z = torch.complex(f(3), a(3) + 0.5); z.imag.mul_(2); torch.view_as_real(z)[0].fill_(7); z, "
       "z.real, z[1:].imag",
       "(complex64[3] 7 7 0.5 3 -0.5 5, float32[3] 7 0.5 -0.5, float32[2] 3 5)"},
      {"x = f(2, 2); torch.view_as_complex(x).mul_(2); x", "float32[2, 2] -2.5 1 -1 2.5"},
  });
  expect_errors({
      {"torch.view_as_complex(f(2, 3))", "size 2 and stride 1"},
      {"torch.view_as_complex(f(5)[1:3])", "offset must be even"},
      {"f(2).imag", "expected a complex tensor"},
  });
}

TEST(Complex, ConvertsAndPromotes) {
  expect_results({
      {"z = torch.complex(f(3), a(3) + 0.5); z.to(torch.complex128), z.float(), (z - z[0]).bool(), "
       "a(2).to(torch.complex64)",
       "(complex128[3] -1.25 0.5 0.5 1.5 -0.5 2.5, float32[3] -1.25 0.5 -0.5, bool[3] 0 1 1, "
       "complex64[2] 0 0 1 0)"},
      {"z = torch.complex(f(3), a(3) + 0.5); z[0] * f(2).double(), z[0].to(torch.complex128) * "
       "f(2), z + a(3), 1 - z",
       "(complex128[2] 1.562 -0.625 -0.625 0.25, complex64[2] 1.562 -0.625 -0.625 0.25, "
       "complex64[3] -1.25 0.5 1.5 1.5 1.5 2.5, complex64[3] 2.25 -0.5 0.5 -1.5 1.5 -2.5)"},
      {"z = torch.complex(f(3), a(3) + 0.5); torch.zeros_like(z), z.new_full([1], 2), "
       "torch.cat([z[:1], f(1)])",
       "(complex64[3] 0 0 0 0 0 0, complex64[1] 2 0, complex64[2] -1.25 0.5 -1.25 0)"},
  });
  expect_errors({
      {"z = torch.complex(f(3), a(3) + 0.5); f(3).add_(z)", "can't be cast"},
  });
}

TEST(Complex, Computes) {
  expect_results({
      {"z = torch.complex(f(3), a(3) + 0.5); z * z.flip(0), z / z.conj(), z.abs(), z.angle()",
       "(complex64[3] -0.625 -3.375 -2 1.5 -0.625 -3.375, complex64[3] 0.7241 -0.6897 -0.8 0.6 "
       "-0.9231 -0.3846, float32[3] 1.346 1.581 2.55, float32[3] 2.761 1.249 1.768)"},
      {"z = torch.complex(f(3), a(3) + 0.5); z.exp(), z.sqrt(), z ** 2, z == z[1]",
       "(complex64[3] 0.2514 0.1374 0.1166 1.645 -0.4859 0.363, complex64[3] 0.2194 1.139 1.02 "
       "0.7352 1.012 1.235, complex64[3] 1.312 -1.25 -2 1.5 -6 -2.5, bool[3] 0 1 0)"},
      {"z = torch.complex(f(3), a(3) + 0.5); z.sum(), z.mean(0), z @ z, torch.where(f(3) > 0, z, "
       "2.0), z[a(2)]",
       "(complex64[] -1.25 4.5, complex64[] -0.4167 1.5, complex64[] -6.688 -2.25, complex64[3] 2 "
       "0 0.5 1.5 2 0, complex64[2] -1.25 0.5 0.5 1.5)"},
      {"torch.polar(a(2) + 1.0, f(2)), f(3).angle()",
       "(complex64[2] 0.3153 -0.949 1.755 0.9589, float32[3] 3.142 0 3.142)"},
  });
}

TEST(Complex, IsRefusedByOtherOperators) {
  expect_errors({
      {"z = torch.complex(f(3), a(3) + 0.5); z.relu()", "no aten::relu for complex tensors"},
      {"z = torch.complex(f(3), a(3) + 0.5); z < z", "for complex tensors"},
      {"z = torch.complex(f(3), a(3) + 0.5); z.sort()", "for complex tensors"},
      {"z = torch.complex(f(3), a(3) + 0.5); z[0].item()", "for complex tensors"},
      {"torch.arange(3, dtype=torch.complex64)", "complex"},
      {"z = torch.complex(f(3), a(3) + 0.5); torch.linalg.inv(z.expand(3, 3))",
       "not for complex64"},
  });
}

TEST(Complex, NumbersCompute) {
  expect_results({
      {"c = 2 - 1j; c * c, c / 2j, 1 + c, c + c, -c, abs(c), c.real, c.imag, c == complex(2, -1), "
       "c != 2",
       "((3, -4), (-0.5, -1), (3, -1), (4, -2), (-2, 1), 2.236, 2, -1, True, True)"},
  });
  expect_errors({
      {"1j < 2j", "no overload"},
      {"torch.full([1], 1j)", "no overload"},
  });
}

TEST(Complex, NumbersTakeOnThePrecisionOfTensors) {
  expect_results({
      {"torch.exp(1j * f(2)), f(2).double() + 0.1j, a(2) * 1j, f(1)[0] - 2j, 1j / f(2).abs()",
       "(complex64[2] 0.3153 -0.949 0.8776 0.4794, complex128[2] -1.25 0.1 0.5 0.1, complex64[2] 0 "
       "0 0 1, complex64[] -1.25 -2, complex64[2] 0 0.8 0 2)"},
      {"z = f(3) * 1j; z *= 2 + 1j; z[1] = 3j; z, torch.tensor(1 - 1j), torch.where(f(2) > 0, "
       "f(2), 1j)",
       "(complex64[3] 1.25 -2.5 0 3 0.5 -1, complex64[] 1 -1, complex64[2] 0 1 0.5 0)"},
  });
}

TEST(Errors, NameNoInternalOperator) {
  expect_errors({
      {"a(2).softmax(0)", "this operator is not implemented for 'Long'"},
      {"(f(2) * 1j).softmax(0)", "no such operator for complex"},
  });
}

}  // namespace
}  // namespace relight
