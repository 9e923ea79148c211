// The derivatives of pointwise operators, with PyTorch's choices at kinks and ties.

#include "runtime/autograd/derivatives.h"

#include <fmt/core.h>

#include "runtime/ops/pointwise/families.h"

namespace relight {
namespace {

constexpr const char* flat = "torch.zeros_like(grad)";

void differentiate_arithmetic(Derivatives& all) {
  all.add({"aten::add"}, {{"self", "grad"}, {"other", "grad * alpha"}});
  all.add({"aten::sub", "aten::subtract"}, {{"self", "grad"}, {"other", "-grad * alpha"}});
  all.add({"aten::rsub"}, "-grad * alpha");
  all.add({"aten::neg", "aten::negative"}, "-grad");
  all.add({"aten::mul", "aten::multiply"}, {{"self", "grad * other"}, {"other", "grad * self"}});
  all.add({"aten::div", "aten::divide", "aten::true_divide"},
          {{"self", "grad / other"}, {"other", "-grad * (self / other / other)"}});
  all.add({"aten::reciprocal"}, "-grad * (result * result)");
  all.add({"aten::addcmul"}, {{"self", "grad"},
                              {"tensor1", "grad * (tensor2 * value)"},
                              {"tensor2", "grad * (tensor1 * value)"}});
  all.add({"aten::addcdiv"}, {{"self", "grad"},
                              {"tensor1", "grad * value / tensor2"},
                              {"tensor2", "-grad * (tensor1 * value / (tensor2 * tensor2))"}});
  all.add({"aten::lerp"}, {{"self", "grad * (1 - weight)"},
                           {"end", "grad * weight"},
                           {"weight", "grad * (end - self)"}});
  all.add({"aten::remainder"},
          {{"self", "grad"},
           {"other", "-grad * torch.floor_divide(ops.relight.as_operand(self, grad), other)"}});
  all.add({"aten::fmod"},
          {{"self", "grad"}, {"other", "-grad * ops.relight.truncating_divide(self, other)"}});
  all.add({"relight::convert", "relight::compact", "relight::with_channels_last"}, "grad");
  all.add({"relight::convert_like"}, {{"self", no_gradient}, {"source", "grad"}});
}

void differentiate_steps(Derivatives& all) {
  all.add({"aten::floor", "aten::ceil", "aten::trunc", "aten::fix", "aten::round", "aten::sign",
           "aten::floor_divide", "relight::truncating_divide", "relight::round_decimals"},
          {{"self", flat}, {"other", flat}});
  all.add({"aten::frac"}, "grad");
  all.add({"aten::abs", "aten::absolute"}, "grad * self.sgn().conj()");
  all.add({"aten::sgn"}, R"(
      gradient = torch.zeros_like(grad)
      if grad.is_complex():
          turn = grad - (result * result * grad).conj()
          gradient = torch.where(self == 0, 0., turn / (2 * self.abs()))
      gradient)");
  all.add({"aten::copysign"},
          {{"self", "grad * torch.where(self == 0, 0., result / self)"}, {"other", flat}});
  all.add({"aten::nextafter"}, {{"self", "grad"}, {"other", flat}});
  all.add({"relight::binary_exponent"}, no_gradient);
  all.add({"relight::mantissa"}, "grad / ops.relight.binary_exponent(self).exp2()");
}

void differentiate_powers(Derivatives& all) {
  all.add({"aten::sqrt"}, "grad / (2 * result)");
  all.add({"aten::rsqrt"}, "-0.5 * grad * result.pow(3)");
  all.add({"relight::pow_square"}, "grad * (2 * self)");
  all.add({"relight::pow_cube"}, "grad * (3 * self.square())");
  all.add({"relight::pow_reciprocal"}, "-grad * self.pow(-2)");
  all.add({"relight::pow_reciprocal_square"}, "-2 * grad * self.pow(-2) / self");
  all.add({"relight::pow_general"}, R"(
      power = float(exponent)
      torch.zeros_like(grad) if power == 0. else grad * (power * self.pow(power - 1)))");
  all.add({"aten::pow"},
          {{"self", "torch.where(exponent == 0, 0., grad * (exponent * self.pow(exponent - 1)))"},
           {"exponent", R"(
      base = ops.relight.as_operand(self, grad)
      grad * torch.where((base == 0) & (torch.real(exponent) >= 0), 0., result * base.log()))"}});
  all.add({"aten::hypot"},
          {{"self", "grad * (self / result)"}, {"other", "grad * (other / result)"}});
  all.add({"aten::ldexp"}, {{"self", "grad * ops.relight.as_operand(other, grad).exp2()"},
                            {"other", "grad * result * math.log(2)"}});
}

void differentiate_selections(Derivatives& all) {
  all.add({"aten::where", "relight::where"}, {{"self", "torch.where(condition, grad, 0.)"},
                                              {"other", "torch.where(condition, 0., grad)"}});
  all.add({"relight::masked_fill"},
          {{"self", "torch.where(mask, 0., grad)"}, {"value", "torch.where(mask, grad, 0.)"}});
  all.add({"relight::nan_to_num"}, "grad * self.isfinite()");
  const auto shared = [](std::string_view loses) {
    return fmt::format("torch.where({}, 0., torch.where(self == other, grad / 2, grad))", loses);
  };
  all.add({"aten::maximum", "aten::max.other"},
          {{"self", shared("self < other")}, {"other", shared("self > other")}});
  all.add({"aten::minimum", "aten::min.other"},
          {{"self", shared("self > other")}, {"other", shared("self < other")}});
  for (const auto& [name, wins] : {std::pair{"aten::fmax", ">="}, {"aten::fmin", "<="}}) {
    all.add(
        {name},
        {{"self", fmt::format("torch.where((self {} other) | other.isnan(), grad, 0.)", wins)},
         {"other", fmt::format("torch.where((self {} other) | other.isnan(), 0., grad)", wins)}});
  }
  all.add({"aten::clamp_min", "relight::clamp_min"},
          {{"self", "torch.where(self >= min, grad, 0.)"},
           {"min", "torch.where(self < min, grad, 0.)"}});
  all.add({"aten::clamp_max", "relight::clamp_max"},
          {{"self", "torch.where(self <= max, grad, 0.)"},
           {"max", "torch.where(self > max, grad, 0.)"}});
  all.add({"relight::clamp_between"},
          {{"self", "torch.where((self >= min) & (self <= max), grad, 0.)"},
           {"min", "torch.where((self < min) & (min < max), grad, 0.)"},
           {"max", "torch.where((self > max) | (max < min), grad, 0.)"}});
}

void differentiate_exponentials(Derivatives& all) {
  all.add({"aten::exp"}, "grad * result");
  all.add({"aten::exp2", "aten::special_exp2"}, "grad * result * math.log(2)");
  all.add({"aten::expm1", "aten::special_expm1"}, "grad * (result + 1)");
  all.add({"aten::log"}, "grad / self");
  all.add({"aten::log2"}, "grad / (self * math.log(2))");
  all.add({"aten::log10"}, "grad / (self * math.log(10))");
  all.add({"aten::log1p", "aten::special_log1p"}, "grad / (self + 1)");
  all.add({"aten::special_entr"}, "-grad * (1 + self.log())");
  all.add({"aten::logaddexp"}, {{"self", "grad / (1 + (other - self).exp())"},
                                {"other", "grad / (1 + (self - other).exp())"}});
  all.add({"aten::logaddexp2"}, {{"self", "grad / (1 + (other - self).exp2())"},
                                 {"other", "grad / (1 + (self - other).exp2())"}});
  const auto by_factor = [](std::string_view function, int pole) {
    return fmt::format(R"(
        y = ops.relight.as_operand(other, grad)
        torch.where((self == 0) & (y <= {}), 0., torch.{}(grad, y)))",
                       pole, function);
  };
  all.add({"aten::xlogy", "aten::special_xlogy"},
          {{"self", by_factor("xlogy", 0)}, {"other", "grad * self / other"}});
  all.add({"aten::special_xlog1py"},
          {{"self", by_factor("special_xlog1py", -1)}, {"other", "grad * self / (other + 1)"}});
  all.add({"relight::logit"}, R"(
      margin, outside = max(eps, 0.), float("nan") if eps < 0 else 0.
      torch.where((self < margin) | (self > 1 - margin), outside, grad / (self * (1 - self))))");
}

void differentiate_trigonometry(Derivatives& all) {
  all.add({"aten::sin"}, "grad * self.cos()");
  all.add({"aten::cos"}, "grad * -self.sin()");
  all.add({"aten::tan"}, "grad * (1 + result.square())");
  all.add({"aten::asin", "aten::arcsin"}, "grad * (1 - self * self).rsqrt()");
  all.add({"aten::acos", "aten::arccos"}, "-grad * (1 - self * self).rsqrt()");
  all.add({"aten::atan", "aten::arctan"}, "grad / (1 + self * self)");
  all.add({"aten::sinh"}, "grad * self.cosh()");
  all.add({"aten::cosh"}, "grad * self.sinh()");
  all.add({"aten::tanh"}, "torch.tanh_backward(grad, result)");
  all.add({"aten::asinh", "aten::arcsinh"}, "grad * (self * self + 1).rsqrt()");
  all.add({"aten::acosh", "aten::arccosh"}, "grad * (self * self - 1).rsqrt()");
  all.add({"aten::atanh", "aten::arctanh"}, "grad / (1 - self * self)");
  all.add({"aten::sinc", "aten::special_sinc"}, R"(
      angle = self * math.pi
      torch.where(self == 0, 0., grad * ((angle * angle.cos() - angle.sin()) / (angle * self))))");
  all.add({"aten::deg2rad"}, "grad.deg2rad()");
  all.add({"aten::rad2deg"}, "grad.rad2deg()");
  const auto over_radius = [](std::string_view numerator) {
    return fmt::format(R"(
        square = self * self + other * other
        grad * {} * torch.where(square == 0, 0., square.reciprocal()))",
                       numerator);
  };
  all.add({"aten::atan2", "aten::arctan2"},
          {{"self", over_radius("other")}, {"other", over_radius("-self")}});
}

void differentiate_activations(Derivatives& all) {
  all.add({"aten::relu"}, "torch.threshold_backward(grad, result, 0)");
  all.add({"aten::relu6"}, "torch.hardtanh_backward(grad, self, 0, 6)");
  all.add({"relight::hardtanh"}, "torch.hardtanh_backward(grad, self, min_val, max_val)");
  all.add({"relight::threshold"}, "torch.threshold_backward(grad, self, threshold)");
  all.add({"aten::leaky_relu"}, "torch.leaky_relu_backward(grad, self, negative_slope, False)");
  all.add({"aten::_prelu_kernel"}, {{"self", "torch.where(self > 0, grad, grad * weight)"},
                                    {"weight", "torch.where(self > 0, 0., grad * self)"}});
  all.add({"aten::elu"}, "torch.elu_backward(grad, alpha, scale, input_scale, False, self)");
  all.add({"aten::softplus"}, "torch.softplus_backward(grad, self, beta, threshold)");
  all.add({"aten::sigmoid", "aten::special_expit"}, "torch.sigmoid_backward(grad, result)");
  all.add({"aten::log_sigmoid"}, "torch.log_sigmoid_backward(grad, self, self)");
  all.add({"aten::silu"}, "torch.silu_backward(grad, self)");
  all.add({"aten::mish"}, "torch.mish_backward(grad, self)");
  all.add({"aten::hardsigmoid"}, "torch.hardsigmoid_backward(grad, self)");
  all.add({"aten::hardswish"}, "torch.hardswish_backward(grad, self)");
  all.add({"relight::gated"}, {{"self", "grad * gate.sigmoid()"},
                               {"gate", "torch.sigmoid_backward(grad * self, gate.sigmoid())"}});
  all.add({"relight::gelu_erf"}, "torch.gelu_backward(grad, self)");
  all.add({"relight::gelu_tanh"}, R"(torch.gelu_backward(grad, self, approximate="tanh"))");
  all.add({"aten::hardshrink", "relight::softshrink"},
          "torch.hardshrink_backward(grad, self, lambd)");
}

void differentiate_special_functions(Derivatives& all) {
  all.add({"aten::erf", "aten::special_erf"},
          "grad * (-self * self).exp() * (2 / math.sqrt(math.pi))");
  all.add({"aten::erfc", "aten::special_erfc"},
          "grad * (-self * self).exp() * (-2 / math.sqrt(math.pi))");
  all.add({"aten::erfinv", "aten::special_erfinv"},
          "grad * (result * result).exp() * (math.sqrt(math.pi) / 2)");
  all.add({"aten::special_erfcx"}, "grad * (2 * self * result - 2 / math.sqrt(math.pi))");
  all.add({"aten::special_ndtr"}, "grad * (self * self * -0.5).exp() / math.sqrt(2 * math.pi)");
  all.add({"aten::special_ndtri"}, "grad * (result * result / 2).exp() * math.sqrt(2 * math.pi)");
  all.add({"aten::special_log_ndtr"},
          "grad * (self * self * -0.5 - result).exp() / math.sqrt(2 * math.pi)");
  all.add({"aten::lgamma", "aten::special_gammaln"}, "grad * self.digamma()");
  all.add({"aten::digamma", "aten::special_digamma", "aten::special_psi"},
          "grad * torch.polygamma(1, self)");
  all.add({"relight::polygamma"}, {{"other", "grad * ops.relight.polygamma(self + 1, other)"}});
  all.add({"aten::special_zeta"},
          {{"other", "-grad * self * torch.special_zeta(self + 1, other)"}});
  constexpr std::string_view density = "((self - 1) * other.log() - other - self.lgamma()).exp()";
  all.add({"aten::igamma", "aten::special_gammainc"},
          {{"other", fmt::format("grad * {}", density)}});
  all.add({"aten::igammac", "aten::special_gammaincc"},
          {{"other", fmt::format("-grad * {}", density)}});
  all.add({"aten::i0", "aten::special_i0"}, "grad * torch.special_i1(self)");
  all.add({"aten::special_i0e"}, "grad * (torch.special_i1e(self) - self.sgn() * result)");
  all.add({"aten::special_i1"}, "grad * torch.where(self == 0, 0.5, self.i0() - result / self)");
  all.add({"aten::special_i1e"}, R"(
      slope = torch.special_i0e(self) - result * (self.sgn() + self.reciprocal())
      grad * torch.where(self == 0, 0.5, slope))");
}

}  // namespace

void differentiate_pointwise(Derivatives& all) {
  differentiate_arithmetic(all);
  differentiate_steps(all);
  differentiate_powers(all);
  differentiate_selections(all);
  differentiate_exponentials(all);
  differentiate_trigonometry(all);
  differentiate_activations(all);
  differentiate_special_functions(all);
}

}  // namespace relight
