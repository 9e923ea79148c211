// The expected results are those of PyTorch 2.13.

#include <string>

#include <gtest/gtest.h>

#include "tests/ops/expressions.h"

namespace relight {
namespace {

TEST(Complex, ViewsShareTheStorage) {
  expect_results({
      {"z = torch.complex(f(3), a(3) + 0.5); z.imag.mul_(2); torch.view_as_real(z)[0].fill_(7); "
       "z, z.real, z[1:].imag",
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
  const std::string with_z = "z = torch.complex(f(3), a(3) + 0.5); ";
  expect_results({
      {with_z + "z.to(torch.complex128)", "complex128[3] -1.25 0.5 0.5 1.5 -0.5 2.5"},
      {with_z + "z.float()", "float32[3] -1.25 0.5 -0.5"},
      {with_z + "(z - z[0]).bool()", "bool[3] 0 1 1"},
      {"a(2).to(torch.complex64)", "complex64[2] 0 0 1 0"},
      {with_z + "z[0] * f(2).double()", "complex128[2] 1.562 -0.625 -0.625 0.25"},
      {with_z + "z[0].to(torch.complex128) * f(2)", "complex64[2] 1.562 -0.625 -0.625 0.25"},
      {with_z + "z + a(3)", "complex64[3] -1.25 0.5 1.5 1.5 1.5 2.5"},
      {with_z + "1 - z", "complex64[3] 2.25 -0.5 0.5 -1.5 1.5 -2.5"},
      {with_z + "torch.zeros_like(z)", "complex64[3] 0 0 0 0 0 0"},
      {with_z + "z.new_full([1], 2)", "complex64[1] 2 0"},
      {with_z + "torch.cat([z[:1], f(1)])", "complex64[2] -1.25 0.5 -1.25 0"},
  });
  expect_errors({
      {"z = torch.complex(f(3), a(3) + 0.5); f(3).add_(z)", "can't be cast"},
  });
}

TEST(Complex, Computes) {
  const std::string with_z = "z = torch.complex(f(3), a(3) + 0.5); ";
  expect_results({
      {with_z + "z * z.flip(0)", "complex64[3] -0.625 -3.375 -2 1.5 -0.625 -3.375"},
      {with_z + "z / z.conj()", "complex64[3] 0.7241 -0.6897 -0.8 0.6 -0.9231 -0.3846"},
      {with_z + "z.abs()", "float32[3] 1.346 1.581 2.55"},
      {with_z + "z.angle()", "float32[3] 2.761 1.249 1.768"},
      {with_z + "z.exp()", "complex64[3] 0.2514 0.1374 0.1166 1.645 -0.4859 0.363"},
      {with_z + "z.sqrt()", "complex64[3] 0.2194 1.139 1.02 0.7352 1.012 1.235"},
      {with_z + "z ** 2", "complex64[3] 1.312 -1.25 -2 1.5 -6 -2.5"},
      {with_z + "z == z[1]", "bool[3] 0 1 0"},
      {with_z + "z.sum()", "complex64[] -1.25 4.5"},
      {with_z + "z.mean(0)", "complex64[] -0.4167 1.5"},
      {with_z + "z @ z", "complex64[] -6.688 -2.25"},
      {with_z + "torch.where(f(3) > 0, z, 2.0)", "complex64[3] 2 0 0.5 1.5 2 0"},
      {with_z + "z[a(2)]", "complex64[2] -1.25 0.5 0.5 1.5"},
      {"torch.polar(a(2) + 1.0, f(2))", "complex64[2] 0.3153 -0.949 1.755 0.9589"},
      {"f(3).angle()", "float32[3] 3.142 0 3.142"},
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
      {"c = 2 - 1j; c * c", "(3, -4)"},
      {"c = 2 - 1j; c / 2j", "(-0.5, -1)"},
      {"c = 2 - 1j; 1 + c", "(3, -1)"},
      {"c = 2 - 1j; c + c", "(4, -2)"},
      {"c = 2 - 1j; -c", "(-2, 1)"},
      {"c = 2 - 1j; abs(c)", "2.236"},
      {"c = 2 - 1j; c.real", "2"},
      {"c = 2 - 1j; c.imag", "-1"},
      {"c = 2 - 1j; c == complex(2, -1)", "True"},
      {"c = 2 - 1j; c != 2", "True"},
  });
  expect_errors({
      {"1j < 2j", "no overload"},
      {"torch.full([1], 1j)", "no overload"},
  });
}

TEST(Complex, NumbersTakeOnThePrecisionOfTensors) {
  expect_results({
      {"torch.exp(1j * f(2))", "complex64[2] 0.3153 -0.949 0.8776 0.4794"},
      {"f(2).double() + 0.1j", "complex128[2] -1.25 0.1 0.5 0.1"},
      {"a(2) * 1j", "complex64[2] 0 0 0 1"},
      {"f(1)[0] - 2j", "complex64[] -1.25 -2"},
      {"1j / f(2).abs()", "complex64[2] 0 0.8 0 2"},
      {"z = f(3) * 1j; z *= 2 + 1j; z[1] = 3j; z", "complex64[3] 1.25 -2.5 0 3 0.5 -1"},
      {"torch.tensor(1 - 1j)", "complex64[] 1 -1"},
      {"torch.where(f(2) > 0, f(2), 1j)", "complex64[2] 0 1 0.5 0"},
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
