// Layers on images give their results with the channels last if they get them so.

#include "runtime/operator/define.h"
#include "runtime/ops/layers/families.h"

namespace relight {
namespace {

/// Whether the strides of a batch of images or volumes rise from the channels through the spatial
/// dimensions to the batch. With one channel or one position, that is no different from contiguous.
template <class Size>
bool has_channels_last(const LayoutOf<Size>& self) {
  if ((self.rank() != 4 && self.rank() != 5) || self.sizes[1] == 1) return false;
  Size covered = self.strides[1] * self.sizes[1];
  bool has_positions = false;
  for (int64_t dim = self.rank() - 1; dim >= 0; --dim) {
    if (dim == 1 || self.sizes[dim] == 1) continue;
    if (self.strides[dim] < covered) return false;
    covered = self.strides[dim] * self.sizes[dim];
    has_positions = has_positions || dim > 1;
  }
  return has_positions && covered != 0;
}

}  // namespace

void define_image_format(Registry& registry) {
  registry.add(query(
      "relight::has_channels_last(Tensor self, Tensor? other) -> bool",
      []<class Size>(const LayoutOf<Size>& self, const std::optional<LayoutOf<Size>>& other) {
        return has_channels_last(self) || (other && has_channels_last(*other));
      },
      never_fails));
  registry.add(composite(
      "relight::in_format_of(Tensor(a) result, Tensor input, Tensor? weight=None) -> Tensor(a)", R"(
      if ops.relight.has_channels_last(input, weight):
          return ops.relight.pad_images(result, [0])
      else:
          return result
  )"));
}

}  // namespace relight
