#include "compiler/frontend/packed_classes.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "runtime/operator/registry.h"
#include "runtime/ops/quantized/packing.h"

namespace relight {
namespace {

struct PackedClass {
  std::string_view name;
  /// The operator that makes an instance.
  std::string_view maker;
  /// Makes the tuple from the saved state, unless that is the tuple already.
  Value (*restore)(const Value& state) = nullptr;
};

constexpr auto packed_classes = std::to_array<PackedClass>({
    {"quantized.Conv2dPackedParamsBase", "quantized::conv2d_prepack", restore_convolution},
    {"quantized.Conv3dPackedParamsBase", "quantized::conv3d_prepack", restore_convolution},
    {"quantized.EmbeddingPackedParamsBase", "quantized::embedding_bag_prepack", restore_table},
    {"quantized.LinearPackedParamsBase", "quantized::linear_prepack", restore_linear},
    {"rnn.CellParamsBase", "quantized::make_quantized_cell_params_fp16", restore_cell},
    {"xnnpack.Conv2dOpContext", "prepacked::conv2d_clamp_prepack"},
    {"xnnpack.LinearOpContext", "prepacked::linear_clamp_prepack"},
    {"xnnpack.TransposeConv2dOpContext", "prepacked::conv2d_transpose_clamp_prepack"},
});

const PackedClass* find_packed_class(std::string_view class_name) {
  constexpr std::string_view built_in = "__torch__.torch.classes.";
  if (!class_name.starts_with(built_in)) return nullptr;
  const auto* found =
      std::ranges::find(packed_classes, class_name.substr(built_in.size()), &PackedClass::name);
  return found != packed_classes.end() ? found : nullptr;
}

}  // namespace

TypePtr packed_state_type(std::string_view class_name) {
  const PackedClass* found = find_packed_class(class_name);
  return found != nullptr ? Registry::builtin().get(found->maker).schema.results.front().type
                          : nullptr;
}

TypePtr type_packed_in(std::string_view source) {
  for (const std::string_view maker :
       {"conv_prepack", "conv2d_prepack", "conv3d_prepack", "linear_prepack"}) {
    if (source.find(fmt::format("ops.quantized.{}", maker)) != std::string_view::npos)
      return Registry::builtin()
          .get(fmt::format("quantized::{}", maker))
          .schema.results.front()
          .type;
  }
  return nullptr;
}

Value restore_packed(std::string_view class_name, const Value& state) {
  const auto restore = find_packed_class(class_name)->restore;
  return restore != nullptr ? restore(state) : state;
}

}  // namespace relight
