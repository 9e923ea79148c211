// Each derivative against central differences.

#include "runtime/autograd/derivatives.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "compiler/frontend/composites.h"
#include "interpreter/module/module.h"
#include "runtime/operator/registry.h"

namespace relight {
namespace {

/// Gives the errors of the first and the second derivative along one direction. The expression may
/// use `x` and `y`, which are both variables, and lie between 0.2 and 0.9 without ties.
constexpr std::string_view checker = R"(
def waves(sizes: List[int], phase: float):
    like = torch.zeros(sizes)
    return 0.55 + 0.35 * (torch.arange(like.numel()).double().square() * 1.7 + phase).sin().view(sizes)

def value(both: Tensor):
    x, y = both[0], both[1]
    index, image = torch.tensor([2, 0, 2]), both.view(1, 2, 3, 4)
    square = x[:, :3] + 2 * torch.eye(3)
    result = {}
    if result.is_complex():
        result = torch.view_as_real(result)
    return (result * waves(result.size(), 2.)).sum().sin()

def slope(point: Tensor, direction: Tensor):
    found = torch.autograd.grad([value(point)], [point], create_graph=True)[0]
    assert found is not None
    return (found * direction).sum()

def forward():
    point, direction, step = waves([2, 3, 4], 0.).requires_grad_(), waves([2, 3, 4], 1.), 1e-6
    first = slope(point, direction)
    second = torch.autograd.grad([first], [point])[0]
    assert second is not None
    ahead, behind = point + step * direction, point - step * direction
    by_values = (value(ahead) - value(behind)) / (2 * step)
    by_slopes = (slope(ahead, direction) - slope(behind, direction)) / (2 * step)
    return (float((first - by_values) / (1 + first.abs())),
            float(((second * direction).sum() - by_slopes) / (1 + by_slopes.abs())), float(first))
)";

void expect_right_derivatives(std::initializer_list<std::string_view> expressions) {
  for (const std::string_view expression : expressions) {
    SCOPED_TRACE(expression);
    Module module(Source{"test.py", fmt::format(checker, expression)}, {.jit = JitMode::off});
    const std::vector<Value> found = module.call("forward", {}).as_tuple();
    EXPECT_NEAR(found[0].as_float(), 0, 1e-6);
    EXPECT_NEAR(found[1].as_float(), 0, 1e-5);
    EXPECT_NE(found[2].as_float(), 0);
  }
}

TEST(Derivatives, AllCompile) {
  for (const Operator& op : Registry::builtin().operators()) {
    for (const Derivative& derivative : Derivatives::builtin().of(op)) {
      if (!derivative.inputs.empty())
        EXPECT_NO_THROW(frontend::compiled_composite(derivative.script)) << op.schema.str();
    }
  }
}

TEST(Derivatives, OfArithmetic) {
  expect_right_derivatives(
      {"torch.add(x, y[0], alpha=2) - y[:, :1]", "1 - x * y / (1 + y)", "x.reciprocal() * -y",
       "x.addcmul(y, x, value=2).addcdiv(x, y, value=3)", "x.lerp(y, x * y)", "(x * 9) % y",
       "(x * 9).fmod(y)", "(x - y).abs() + (x * 3).frac() + x.copysign(-y) + x.floor()",
       "x ** y + 2 ** x + x ** 2 + x ** 3 + x ** -1 + x ** -2 + x ** 1.7", "x.sqrt() * y.rsqrt()",
       "x.hypot(y) + x.ldexp(y)", "torch.where(x > y, x, y * y).masked_fill(y > 0.5, 1.)",
       "x.maximum(y) * x.minimum(y) + x.fmax(y) * 2 + x.fmin(y)",
       "x.clamp(0.3, 0.7) + x.clamp(y, y + 0.1)", "x.float().double() * 0 + y.nan_to_num()"});
}

TEST(Derivatives, OfElementaryAndSpecialFunctions) {
  expect_right_derivatives(
      {"x.exp() + y.exp2() * x.expm1()", "x.log() + y.log2() * x.log10() + y.log1p()",
       "x.logaddexp(y) * x.logaddexp2(y)", "x.xlogy(y) + torch.special_xlog1py(x, y) + x.logit()",
       "x.sin() * y.cos() + x.tan()", "x.asin() * y.acos() + x.atan() + x.atan2(y)",
       "x.sinh() * y.cosh() + x.tanh()", "x.asinh() * (y + 1).acosh() + x.atanh()",
       "x.sinc() + y.deg2rad() + x.rad2deg() / 50", "x.erf() * y.erfc() + x.erfinv()",
       "torch.special_erfcx(x) * torch.special_ndtr(y) + torch.special_ndtri(x)",
       "torch.special_log_ndtr(x) + torch.special_entr(y)", "x.lgamma() + y.digamma() / 9",
       "x.i0() + torch.special_i0e(y) * torch.special_i1(x) + torch.special_i1e(y)",
       "torch.igamma(torch.ones_like(x) * 2, x) + torch.igammac(torch.ones_like(x) * 3, y)"});
}

TEST(Derivatives, OfActivations) {
  expect_right_derivatives(
      {"(x - y).relu() + torch.leaky_relu(y - x, 0.3) + torch.prelu(x - y, y[0])",
       "torch.relu6(x * 9) + torch.hardtanh(x * 2) + torch.threshold(x, 0.5, 2)",
       "torch.elu(x - y, 2, 3, 0.5) + torch.softplus(x - y, 2) + torch.celu(y - x)",
       "x.sigmoid() + torch.log_sigmoid(y) + torch.silu(x - y) + torch.mish(y - x)",
       "torch.hardswish(x * 9 - 4) + torch.softshrink(x - y, 0.1)", "torch.glu(x)",
       R"(torch.gelu(x - y) + torch.gelu(y - x, approximate="tanh"))"});
}

TEST(Derivatives, OfReductions) {
  expect_right_derivatives(
      {"x.sum([0]) * y.mean([1], True) + x.sum() * y.mean() / 9", "x.prod(0) + y.prod()",
       "x.nansum([1]) * y.nanmean([1])", "x.amax([0]) * y.min() + x.max(0)[0]",
       "x.var(0) + y.std()", "x.softmax(0) * y.log_softmax(1) + x.logsumexp([0])",
       "torch.layer_norm(x, [4], y[0], y[1])",
       R"(x.norm(2, [0]) + x.norm(1, [0]) * y.norm(3, [0]) + y.norm(float("inf"), [0]))",
       "x.cumsum(0) * y.cumprod(1) + x.logcumsumexp(1)", "torch.cdist(x, y + 1, 3.)",
       "x.sort()[0] * y.cummax(0)[0]"});
}

TEST(Derivatives, OfViewsAndCopies) {
  expect_right_derivatives(
      {"x.t().reshape(2, 6)[:, 1::2] * y[-1, :3]",
       "both.permute(2, 0, 1).movedim(0, 1).narrow(1, -3, 2)",
       "x.diagonal(1) * y.unfold(1, 2, 1).sum([1, 2])",
       "x.unsqueeze(1).expand(3, 2, 4).repeat(2, 1, 1)",
       "torch.cat([x, y[:1]]) @ torch.stack([x[0], y[0]], 1)", "x.flip([1]) * y.roll(1, 0)",
       R"(torch.pad(both, [2, -1]) * torch.pad(both, [1, 0], "reflect"))",
       R"(torch.pad(both, [2, 1], "circular") * torch.pad(both, [1, 2], "replicate"))",
       "x.as_strided([2, 3], [1, 2], 1)", "x.clone().unsqueeze_(0).transpose_(0, 2)"});
}

TEST(Derivatives, OfIndexing) {
  expect_right_derivatives(
      {"x[index] * y.index_select(0, index) + torch.embedding(x, index)", "x[x > y]",
       "x.gather(0, index.view(1, 3)) * y[index, index]", "x.index_add(0, index, y)",
       "x.scatter(1, index.view(3, 1), y)", "x.index_put([index[:2]], y[0])",
       "x.index_fill(0, index, y[0, 1]) + x.index_fill(1, index, 2)",
       "x.index_put([index], y, True)", R"(x.index_reduce(0, index, y, "prod"))",
       R"(x.index_reduce(0, index, y, "amax", include_self=False))",
       "torch.embedding_bag(x, index, torch.tensor([0, 1]), per_sample_weights=y[:, 0])[0]"});
}

TEST(Derivatives, OfProductsAndLayers) {
  expect_right_derivatives(
      {"(x @ y.t()) @ x[:, 0] + x @ y[0] + (y[0] @ both.mT)[0]", "both @ x.t()",
       "both.bmm(both.mT)", "torch.linear(both, y, x[:, 0])",
       "x[:, :3].addmm(x, y.t(), beta=2, alpha=3)", "x.mv(y[0]) * x[0].dot(y[1])",
       R"(torch.einsum("ii,ij,kj->k", [square, x, y]))",
       "torch.conv2d(image, both.view(4, 1, 3, 2), x[0], [1, 2], 1, 1, 2)",
       "torch.conv_transpose2d(image, both.view(2, 2, 3, 2), x[0, :2], 2, 1, 1)",
       "torch.max_pool2d(image, 2, 1) * torch.avg_pool2d(image, 2, 1)",
       "torch.adaptive_avg_pool2d(image, [2, 3]) * torch.adaptive_max_pool2d(image, [2, 3])[0]",
       "torch.upsample_bilinear2d(image, [4, 7], False) * torch.upsample_nearest2d(image, [4, 7])",
       "torch.batch_norm(image, x[0, :2], y[0, :2], None, None, True, 0.1, 0.01, False)",
       "torch.grid_sampler(image, both.view(1, 3, 4, 2) * 3 - 1.5, 0, 2, False)",
       "torch.grid_sampler(image, both.view(1, 3, 4, 2) * 3 - 1.5, 2, 0, True)",
       "torch.scaled_dot_product_attention(image, image.flip([1]), image, None, 0., True)"});
}

TEST(Derivatives, OfLinearAlgebraAndComplexNumbers) {
  expect_right_derivatives(
      {"square.inverse() * square.det()", "torch.linalg_solve(square, y)",
       "torch.linalg_cholesky(square @ square.t())",
       "square.matrix_power(0) + square.matrix_power(-2)",
       "torch.linalg_solve_triangular(square, y, upper=True)",
       "torch.linalg_qr(x.t())[0] @ torch.linalg_qr(y)[1]", "torch.linalg_svdvals(x)",
       "torch.linalg_pinv(x)", "torch.linalg_eigh(square + square.t())[1].square()",
       "torch.linalg_eigvalsh(square + square.t())",
       "(torch.complex(x, y) * torch.polar(y, x)).exp() / torch.complex(y, x)",
       "torch.complex(x, y).abs()", "torch.fft_rfft(x, 5) * torch.fft_fft2(y)[:, :3]",
       "torch.fft_irfft(torch.complex(x, y), 5)"});
}

}  // namespace
}  // namespace relight
