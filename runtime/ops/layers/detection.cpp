// torchvision's suppression of boxes, and its deformable convolution.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "runtime/operator/define.h"
#include "runtime/ops/layers/families.h"
#include "runtime/ops/layers/filters.h"
#include "runtime/ops/layers/window.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

template <class T>
struct Corners {
  explicit Corners(const T* numbers)
      : left(numbers[0]), top(numbers[1]), right(numbers[2]), bottom(numbers[3]) {}

  T area() const { return (right - left) * (bottom - top); }

  /// The intersection over the union.
  T overlap(const Corners& other) const {
    const T width = std::max<T>(0, std::min(right, other.right) - std::max(left, other.left));
    const T height = std::max<T>(0, std::min(bottom, other.bottom) - std::max(top, other.top));
    return width * height / (area() + other.area() - width * height);
  }

  T left;
  T top;
  T right;
  T bottom;
};

/// The boxes that overlap no better one that was kept, from the best score down.
template <class T>
std::vector<int64_t> unsuppressed(const Tensor& boxes, const Tensor& scores, double threshold) {
  std::vector<int64_t> order(scores.numel());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [score = scores.data<T>()](int64_t a, int64_t b) {
    return score[a] > score[b] || (std::isnan(score[a]) && !std::isnan(score[b]));
  });
  std::vector<int64_t> kept;
  std::vector<Corners<T>> kept_boxes;
  for (const int64_t index : order) {
    const Corners<T> box(boxes.data<T>() + 4 * index);
    const auto hides = [&](const Corners<T>& better) { return better.overlap(box) > threshold; };
    if (std::ranges::any_of(kept_boxes, hides)) continue;
    kept.push_back(index);
    kept_boxes.push_back(box);
  }
  return kept;
}

constexpr auto suppress_non_maxima = [](const Tensor& boxes, const Tensor& scores,
                                        double threshold) {
  if (scores.rank() != 1 || boxes.sizes() != Sizes{scores.numel(), 4}) {
    fail("nms(): expected N boxes of 4 numbers and N scores, but got sizes {} and {}",
         sizes_text(boxes.sizes()), sizes_text(scores.sizes()));
  }
  check_same_dtype(boxes.layout(), scores.layout());
  check(is_floating(boxes.dtype()), "nms(): expected floats");
  const DType dtype = widened(boxes.dtype());
  std::vector<int64_t> kept;
  visit_widened(dtype, [&]<class T>() {
    kept = unsuppressed<T>(contiguous(converted(boxes, dtype)),
                           contiguous(converted(scores, dtype)), threshold);
  });
  Tensor result = Tensor::empty(DType::int64, {std::ssize(kept)});
  std::ranges::copy(kept, result.data<int64_t>());
  return result;
};

}  // namespace

void define_detection(Registry& registry) {
  registry.add(opaque("torchvision::nms(Tensor dets, Tensor scores, float iou_threshold) -> Tensor",
                      suppress_non_maxima));
  // Each tap samples the image where its offset says, and what is left is a pointwise convolution.
  registry.add(
      composite("torchvision::deform_conv2d(Tensor input, Tensor weight, Tensor offset, Tensor "
                "mask, Tensor bias, SymInt stride_h, "
                "SymInt stride_w, SymInt pad_h, SymInt pad_w, SymInt dilation_h, SymInt "
                "dilation_w, SymInt groups, SymInt offset_groups, bool use_mask) -> Tensor",
                R"(
      batch, channels, height, width = input.size()
      filters, _, taps_h, taps_w = weight.size()
      rows = (height + 2 * pad_h - dilation_h * (taps_h - 1) - 1) // stride_h + 1
      columns = (width + 2 * pad_w - dilation_w * (taps_w - 1) - 1) // stride_w + 1
      images, taps = batch * offset_groups, taps_h * taps_w
      if offset.size() != [batch, offset_groups * 2 * taps, rows, columns]:
          raise RuntimeError("deform_conv2d(): expected offsets of size {}".format([batch, offset_groups * 2 * taps, rows, columns]))
      dtype = torch.float64 if input.dtype == torch.float64 else torch.float32
      shifts = offset.to(dtype).reshape(images, taps_h, taps_w, 2, rows, columns)
      y = shifts.select(3, 0) + (torch.arange(taps_h).view(-1, 1, 1, 1) * dilation_h + torch.arange(rows).view(-1, 1) * stride_h - pad_h)
      x = shifts.select(3, 1) + (torch.arange(taps_w).view(-1, 1, 1) * dilation_w + torch.arange(columns) * stride_w - pad_w)
      grid = torch.stack([(2 * x + 1) / width - 1, (2 * y + 1) / height - 1], -1).view(images, taps * rows, columns, 2)
      samples = torch.grid_sampler(input.to(dtype).reshape(images, channels // offset_groups, height, width), grid, 0, 0, False)
      if use_mask:
          samples = samples * mask.reshape(images, 1, taps * rows, columns)
      windows = samples.to(input.dtype).reshape(batch, channels * taps, rows, columns)
      return torch.conv2d(windows, weight.reshape(filters, -1, 1, 1), bias, [1, 1], [0, 0], [1, 1], groups)
  )"));
}

}  // namespace relight
