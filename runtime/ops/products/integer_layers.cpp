// The exact int32 sums of a quantized layer. Its input counts whole *steps* from its zero point,
// and its weight is int8.
//
// Each operator promises that `steps + offset` lies between 0 and `span`. The optimizer may then
// multiply bytes, where the interpreter multiplies int16.

#include "runtime/operator/define.h"
#include "runtime/ops/layers/window.h"
#include "runtime/ops/products/families.h"
#include "runtime/ops/products/narrow_products.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

template <class Size>
void check_operands(const LayoutOf<Size>& weight, const Size& channels, int64_t groups,
                    int64_t span) {
  check(span <= INT16_MAX, "a quantized layer takes an input of 8 bits");
  check(weight.dtype == DType::int8 && weight.rank() >= 2 && groups > 0 &&
            floor_mod(weight.sizes[0], Size(groups)) == 0,
        "a quantized layer needs filters of int8, equally many in each group");
  const Size wanted = checked_mul<Size>(weight.sizes[1], groups);
  check(channels == wanted, "a quantized layer takes {} channels, but was given {}", hint(wanted),
        hint(channels));
}

constexpr auto linear_layout = []<class Size>(const LayoutOf<Size>& steps,
                                              const LayoutOf<Size>& weight,
                                              const LayoutOf<Size>& offset, int64_t span) {
  check(steps.rank() >= 1 && weight.rank() == 2 && offset.rank() == 0,
        "a quantized linear layer multiplies rows by a matrix");
  check_operands(weight, steps.sizes.back(), 1, span);
  SizesOf<Size> sizes = steps.sizes;
  sizes.back() = weight.sizes[0];
  return contiguous_layout(DType::int32, std::move(sizes));
};

constexpr auto linear = [](const Tensor& result, const Tensor& steps, const Tensor& weight) {
  const Tensor rows = converted(steps, DType::int16);
  contract_narrow(result, rows.view(with_unit_dim(rows.layout(), rows.rank() - 1)), weight);
};

constexpr auto convolution_layout =
    []<class Size>(const LayoutOf<Size>& steps, const LayoutOf<Size>& weight, Ignored, int64_t span,
                   const Sizes& stride, const Sizes& padding, const Sizes& dilation,
                   int64_t groups) {
      check(weight.rank() > leading_dims && steps.rank() == weight.rank(),
            "cannot convolve an input of rank {} with a weight of rank {}", steps.rank(),
            weight.rank());
      check_operands(weight, steps.sizes[1], groups, span);
      const Window window(stride, padding, dilation, steps.rank() - leading_dims);
      SizesOf<Size> sizes = {steps.sizes[0], weight.sizes[0]};
      for (int64_t dim = leading_dims; dim < steps.rank(); ++dim)
        sizes.push_back(window.positions(dim - leading_dims, steps.sizes[dim], weight.sizes[dim]));
      return contiguous_layout(DType::int32, std::move(sizes));
    };

constexpr auto convolve = [](const Tensor& result, const Tensor& steps, const Tensor& weight,
                             Ignored, Ignored, const Value& stride, const Value& padding,
                             const Value& dilation, int64_t groups) {
  const auto call = [](std::string_view name, const std::vector<Value>& arguments) {
    return Registry::builtin().get(name).call(arguments).as_tensor();
  };
  const Tensor image =
      call("relight::pad_images", {converted(steps, DType::int16), padding, 0, 1, 1});
  Sizes sizes = result.sizes();
  sizes[1] /= groups;
  sizes.insert(sizes.begin() + 1, groups);
  contract_narrow(result.view(contiguous_layout(DType::int32, std::move(sizes))),
                  call("relight::windows", {image, weight, stride, dilation, groups}),
                  call("relight::filters", {weight, groups}));
};

}  // namespace

void define_integer_layers(Registry& registry) {
  registry.add(opaque_into(
      "relight::integer_linear(Tensor steps, Tensor weight, Tensor offset, int span) -> Tensor",
      linear_layout, linear, {.is_product = true}));
  registry.add(
      opaque_into("relight::integer_convolution(Tensor steps, Tensor weight, int offset, int span, "
                  "int[] stride, int[] padding, int[] dilation, int groups) -> Tensor",
                  convolution_layout, convolve, {.is_product = true}));
}

}  // namespace relight
