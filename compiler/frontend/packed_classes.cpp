#include "compiler/frontend/packed_classes.h"

#include <algorithm>
#include <array>

#include "runtime/operator/registry.h"

namespace relight {
namespace {

struct PackedClass {
  std::string_view name;
  /// The operator that makes an instance.
  std::string_view maker;
};

constexpr auto packed_classes = std::to_array<PackedClass>({
    {"quantized.LinearPackedParamsBase", "quantized::linear_prepack"},
    {"xnnpack.Conv2dOpContext", "prepacked::conv2d_clamp_prepack"},
    {"xnnpack.LinearOpContext", "prepacked::linear_clamp_prepack"},
    {"xnnpack.TransposeConv2dOpContext", "prepacked::conv2d_transpose_clamp_prepack"},
});

}  // namespace

TypePtr packed_state_type(std::string_view class_name) {
  constexpr std::string_view built_in = "__torch__.torch.classes.";
  if (!class_name.starts_with(built_in)) return nullptr;
  const auto* found =
      std::ranges::find(packed_classes, class_name.substr(built_in.size()), &PackedClass::name);
  if (found == packed_classes.end()) return nullptr;
  return Registry::builtin().get(found->maker).schema.results.front().type;
}

}  // namespace relight
