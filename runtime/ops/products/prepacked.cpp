#include <fmt/core.h>

#include "runtime/operator/define.h"
#include "runtime/ops/products/families.h"

namespace relight {
namespace {

struct Layer {
  std::string_view name;
  /// What the packing takes before the bounds: with names and types, only types, and only names.
  std::string_view parameters;
  std::string_view types;
  std::string_view names;
  std::string_view result;
};

void define_layer(Registry& registry, const Layer& layer) {
  const std::string packed = fmt::format("({}, Scalar?, Scalar?)", layer.types);
  registry.add(composite(fmt::format("prepacked::{}_clamp_prepack({}, Scalar? output_min=None, "
                                     "Scalar? output_max=None) -> ({})",
                                     layer.name, layer.parameters, packed),
                         fmt::format("return {}, output_min, output_max", layer.names)));
  registry.add(composite(fmt::format("prepacked::{}_clamp_run(Tensor X, {} W_prepack) -> Tensor Y",
                                     layer.name, packed),
                         fmt::format(R"(
      {}, low, high = W_prepack
      Y = {}
      return Y if low is None and high is None else torch.clamp(Y, low, high)
  )",
                                     layer.names, layer.result)));
}

}  // namespace

void define_prepacked(Registry& registry) {
  define_layer(registry, {.name = "linear",
                          .parameters = "Tensor W, Tensor? B=None",
                          .types = "Tensor, Tensor?",
                          .names = "W, B",
                          .result = "torch.linear(X, W, B)"});
  define_layer(registry, {.name = "conv2d",
                          .parameters = "Tensor W, Tensor? B, int[2] stride, int[2] padding, "
                                        "int[2] dilation, int groups",
                          .types = "Tensor, Tensor?, int[], int[], int[], int",
                          .names = "W, B, stride, padding, dilation, groups",
                          .result = "torch.conv2d(X, W, B, stride, padding, dilation, groups)"});
  define_layer(registry,
               {.name = "conv2d_transpose",
                .parameters = "Tensor W, Tensor? B, int[2] stride, int[2] padding, "
                              "int[2] output_padding, int[2] dilation, int groups",
                .types = "Tensor, Tensor?, int[], int[], int[], int[], int",
                .names = "W, B, stride, padding, output_padding, dilation, groups",
                .result = "torch.conv_transpose2d(X, W, B, stride, padding, output_padding, "
                          "groups, dilation)"});
}

}  // namespace relight
