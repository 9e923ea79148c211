// Layers on images give their results with the channels last if they get them so.

#include "runtime/ops/layers/image_format.h"

#include "runtime/operator/define.h"
#include "runtime/ops/layers/families.h"

namespace relight {

void define_image_format(Registry& registry) {
  registry.add(query(
      "relight::has_channels_last(Tensor self, Tensor? other=None) -> bool",
      []<class Size>(const LayoutOf<Size>& self, const std::optional<LayoutOf<Size>>& other) {
        return has_channels_last(self) || (other && has_channels_last(*other));
      },
      never_fails));
  registry.add(composite(
      "relight::in_format_of(Tensor(a) result, Tensor input, Tensor? weight=None) -> Tensor(a)", R"(
      if ops.relight.has_channels_last(input, weight):
          return ops.relight.with_channels_last(result)
      else:
          return result
  )"));
}

}  // namespace relight
