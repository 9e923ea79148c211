// Evenly spaced numbers, and the window functions that are sampled at them.

#include <cmath>

#include "runtime/operator/define.h"
#include "runtime/ops/creation/factories.h"
#include "runtime/ops/creation/families.h"
#include "runtime/support/error.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

template <class Size>
LayoutOf<Size> progression_layout(const Size& steps, std::optional<DType> dtype) {
  check(steps >= 0, "number of steps must be non-negative");
  return contiguous_layout<Size>(dtype.value_or(DType::float32), {steps});
}

/// Each half counts from its own end, so that both ends are exact.
template <class Map>
void fill_evenly(const Tensor& result, double start, double end, const Map& map) {
  if (category(result.dtype()) < Category::floating) {
    start = std::trunc(start);
    end = std::trunc(end);
  }
  const int64_t last = result.numel() - 1;
  const double step = (end - start) / static_cast<double>(last);
  const Tensor wide = Tensor::empty(DType::float64, result.sizes());
  for (int64_t index = 0; index <= last; ++index) {
    const double point = index == 0         ? start
                         : 2 * index < last ? start + step * static_cast<double>(index)
                                            : end - step * static_cast<double>(last - index);
    wide.data<double>()[index] = map(point);
  }
  copy_elements(result, wide);
}

/// The overloads that take either end as a tensor. `more` declares the arguments that `passed`
/// names.
void define_tensor_ends(Registry& registry, std::string_view name, std::string_view more,
                        std::string_view passed) {
  for (const auto& [start, end] :
       {std::pair{"Tensor", "Tensor"}, {"Tensor", "Scalar"}, {"Scalar", "Tensor"}}) {
    registry.add(
        composite(factory_schema(fmt::format("aten::{0}.{1}_{2}({1} start, {2} end, int steps{3}",
                                             name, start, end, more)),
                  fmt::format("return torch.{}(float(start), float(end), steps{}, dtype=dtype)",
                              name, passed)));
  }
}

void define_spaces(Registry& registry) {
  registry.add(opaque_into(
      factory_schema("aten::linspace(Scalar start, Scalar end, int steps"),
      []<class Size>(Ignored, Ignored, const Size& steps, std::optional<DType> dtype) {
        return progression_layout(steps, dtype);
      },
      [](const Tensor& result, double start, double end) {
        fill_evenly(result, start, end, [](double point) { return point; });
      }));
  registry.add(opaque_into(
      factory_schema("aten::logspace(Scalar start, Scalar end, int steps, float base=10."),
      []<class Size>(Ignored, Ignored, const Size& steps, Ignored, std::optional<DType> dtype) {
        return progression_layout(steps, dtype);
      },
      [](const Tensor& result, double start, double end, Ignored, double base) {
        fill_evenly(result, start, end, [base](double point) { return std::pow(base, point); });
      }));
  define_tensor_ends(registry, "linspace", "", "");
  define_tensor_ends(registry, "logspace", ", float base=10.", ", base");

  registry.add(composite(factory_schema("aten::range.step(Scalar start, Scalar end, Scalar step=1"),
                         R"(
      if float(step) == 0. or (float(end) - float(start)) * float(step) < 0.:
          raise RuntimeError("upper bound and lower bound inconsistent with step sign")
      count = int((float(end) - float(start)) / float(step)) + 1
      points = torch.arange(count, dtype=torch.float64) * step + start
      return points.to(torch.float32 if dtype is None else dtype)
  )"));
  registry.add(composite("aten::_dim_arange(Tensor like, int dim) -> Tensor",
                         "return torch.arange(like.size(dim))"));
}

struct WindowOption {
  std::string_view overload;
  std::string_view declaration;
  /// Stands in for the argument in the overloads that lack it.
  std::string_view fallback;
};

/// `formula` is over `x`, which runs from -1 to 1. Each option adds an overload that takes it too.
void define_window(Registry& registry, std::string_view name, std::string_view formula,
                   std::vector<WindowOption> options = {}) {
  options.insert(options.begin(),
                 {{"", "int window_length"}, {".periodic", ", bool periodic", "periodic = True"}});
  std::string arguments;
  for (size_t last = 0; last < options.size(); ++last) {
    arguments += options[last].declaration;
    std::string body;
    for (const WindowOption& absent : std::span(options).subspan(last + 1)) {
      body += fmt::format("      {}\n", absent.fallback);
    }
    body += fmt::format(R"(
      target = torch.float32 if dtype is None else dtype
      if window_length < 0 or not torch.can_cast(torch.float32, target):
          raise RuntimeError("a window needs a non-negative length and a floating-point dtype")
      if window_length == 1:
          return torch.ones([1], dtype=target)
      x = torch.linspace(-1, 1, window_length + int(periodic), dtype=torch.float64)[:window_length]
      return ({}).to(target)
    )",
                        formula);
    const std::string head =
        fmt::format("aten::{}_window{}({}", name, options[last].overload, arguments);
    registry.add(composite(factory_schema(head), body));
  }
}

}  // namespace

void define_progressions(Registry& registry) {
  define_spaces(registry);
  define_window(registry, "bartlett", "1 - x.abs()");
  define_window(registry, "hann", "0.5 + 0.5 * torch.cos(math.pi * x)");
  define_window(registry, "blackman",
                "0.42 + 0.5 * torch.cos(math.pi * x) + 0.08 * torch.cos(2 * math.pi * x)");
  define_window(registry, "hamming", "alpha + beta * torch.cos(math.pi * x)",
                {{".periodic_alpha", ", float alpha", "alpha = 0.54"},
                 {".periodic_alpha_beta", ", float beta", "beta = 0.46"}});
  define_window(registry, "kaiser",
                "torch.i0(beta * (1 - x * x).sqrt()) / x.new_full([], beta).i0()",
                {{".beta", ", float beta", "beta = 12."}});
}

}  // namespace relight
