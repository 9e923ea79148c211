// What makes a convolution a contraction: a padded image with its channels last, and the views of
// it and of the weights that line up their elements.

#include "runtime/operator/define.h"
#include "runtime/ops/layers/window.h"
#include "runtime/ops/products/families.h"
#include "runtime/ops/shapes/frame.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

/// The far ends get more padding, until windows of size `window` that lie `step` apart end there.
constexpr auto place_images = []<class Size>(const LayoutOf<Size>& self, const Sizes& padding,
                                             Ignored, int64_t window, int64_t step) {
  check(self.rank() > leading_dims, "expected a batch of images");
  check(0 < step && step <= window, "windows must touch");
  const Window margins({1}, padding, {1}, self.rank() - leading_dims);
  SizesOf<Size> sizes = self.sizes;
  SizesOf<Size> starts(self.rank(), 0);
  for (int64_t dim = leading_dims; dim < self.rank(); ++dim) {
    starts[dim] = margins.padding[dim - leading_dims];
    const Size beyond_first = margins.padded(dim - leading_dims, sizes[dim]) - window;
    sizes[dim] = checked_add<Size>(ceil_div<Size>(beyond_first, step) * step, window);
  }
  return frame(dense_layout(self.dtype, std::move(sizes), channels_last(self.rank())), starts,
               self.sizes);
};

Operator pad_images() {
  Operator result = opaque(
      "relight::pad_images(Tensor self, int[] padding, Scalar value=0, int window=1, int step=1) "
      "-> Tensor",
      [](Arguments arguments) {
        const auto [whole, parts] = binding::call_for<int64_t>(place_images, arguments);
        const Tensor& self = arguments[0].as_tensor();
        Tensor padded = Tensor::empty(whole, self.stream());
        copy_elements(padded.view(parts.front()), self);
        for (const Layout& border : std::span(parts).subspan(1))
          fill_with_number(padded.view(border), arguments[2]);
        return padded;
      },
      portable);
  result.form = Form::padding;
  result.place = [](std::span<const Fact> facts) {
    return binding::call_for<SymInt>(place_images, facts);
  };
  result.infer = [place = result.place](std::span<const Fact> facts) {
    return binding::to_facts(place(facts).whole);
  };
  return result;
}

template <class Size>
void add_dim(LayoutOf<Size>& layout, const Size& size, const Size& stride) {
  layout.sizes.push_back(size);
  layout.strides.push_back(stride);
}

/// The windows of an image, viewed as `[batch, groups, 1, positions..., taps..., channels of a
/// group]`.
constexpr auto windows = []<class Size>(const LayoutOf<Size>& self, const LayoutOf<Size>& weight,
                                        const Sizes& stride, const Sizes& dilation,
                                        int64_t groups) {
  check(self.rank() > leading_dims && self.rank() == weight.rank(), "the ranks do not agree");
  const Size& channels = weight.sizes[1];
  check(groups > 0 && self.sizes[1] == checked_mul<Size>(channels, groups),
        "the weight does not suit the input's channels");
  const int64_t rank = self.rank() - leading_dims;
  const Window window(stride, {0}, dilation, rank);
  LayoutOf<Size> view = {.dtype = self.dtype, .offset = self.offset};
  add_dim(view, self.sizes[0], self.strides[0]);
  add_dim<Size>(view, groups, channels * self.strides[1]);
  add_dim<Size>(view, 1, 0);
  for (int64_t dim = 0; dim < rank; ++dim) {
    const int64_t own = leading_dims + dim;
    add_dim(view, window.positions(dim, self.sizes[own], weight.sizes[own]),
            wrapping_mul(self.strides[own], Size(window.stride[dim])));
  }
  for (int64_t dim = 0; dim < rank; ++dim) {
    const int64_t own = leading_dims + dim;
    add_dim(view, weight.sizes[own], wrapping_mul(self.strides[own], Size(window.dilation[dim])));
  }
  add_dim(view, channels, self.strides[1]);
  return view;
};

/// A convolution's weight, viewed as `[groups, filters of a group, 1..., taps..., channels of a
/// group]`.
constexpr auto filters = []<class Size>(const LayoutOf<Size>& self, int64_t groups) {
  check(self.rank() > leading_dims && groups > 0 && floor_mod(self.sizes[0], Size(groups)) == 0,
        "expected the weight of a convolution in {} groups", groups);
  const Size count = floor_div(self.sizes[0], Size(groups));
  LayoutOf<Size> view = {.dtype = self.dtype, .offset = self.offset};
  add_dim<Size>(view, groups, count * self.strides[0]);
  add_dim(view, count, self.strides[0]);
  for (int64_t dim = leading_dims; dim < self.rank(); ++dim) add_dim<Size>(view, 1, 0);
  for (int64_t dim = leading_dims; dim < self.rank(); ++dim)
    add_dim(view, self.sizes[dim], self.strides[dim]);
  add_dim(view, self.sizes[1], self.strides[1]);
  return view;
};

}  // namespace

void define_convolution_operands(Registry& registry) {
  registry.add(pad_images());
  registry.add(
      view("relight::windows(Tensor(a) self, Tensor weight, int[] stride, int[] dilation, int "
           "groups) -> Tensor(a)",
           windows));
  registry.add(view("relight::filters(Tensor(a) self, int groups) -> Tensor(a)", filters));
}

}  // namespace relight
