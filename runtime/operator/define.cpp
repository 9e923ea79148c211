#include "runtime/operator/define.h"

#include <algorithm>
#include <cstring>

#include "runtime/cuda/portion.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

/// The number of parts from the first on that are evenly spaced, in one storage and in their
/// places.
size_t run_length(std::span<const Layout> places, std::span<const Value> parts) {
  const Tensor& first = parts[0].as_tensor();
  const auto is_at = [](const Layout& layout, Layout start, const Layout& second, size_t steps) {
    const int64_t step = second.offset - start.offset;
    start.offset += static_cast<int64_t>(steps) * step;
    return step >= 0 && layout == start;
  };
  size_t length = 1;
  while (length < parts.size() && parts[length].as_tensor().storage() == first.storage() &&
         is_at(parts[length].as_tensor().layout(), first.layout(), parts[1].as_tensor().layout(),
               length) &&
         is_at(places[length], places[0], places[1], length)) {
    ++length;
  }
  return length;
}

/// On a GPU each copy is a launch. What a loop there has appended to a list is one run.
void copy_in_runs(const Tensor& whole, std::span<const Layout> places,
                  std::span<const Value> parts) {
  while (!parts.empty()) {
    const size_t length = run_length(places, parts);
    const Tensor& first = parts.front().as_tensor();
    Layout to = places.front();
    Layout from = first.layout();
    if (length > 1 && element_count(to.sizes) > 0) {
      from = broadcast_layout(from, to.sizes);
      for (const auto& [layout, second] :
           {std::pair{&to, places[1].offset}, {&from, parts[1].as_tensor().layout().offset}}) {
        layout->sizes.insert(layout->sizes.begin(), static_cast<int64_t>(length));
        layout->strides.insert(layout->strides.begin(), second - layout->offset);
      }
    }
    copy_elements(whole.view(std::move(to)), first.view(std::move(from)));
    places = places.subspan(length);
    parts = parts.subspan(length);
  }
}

}  // namespace

Operator declare(std::string_view schema, Form form, Traits traits) {
  return {.schema = Schema::parse(schema), .form = form, .traits = traits};
}

Tensor binding::concatenate(PlacementOf<int64_t> placement, const List& tensors) {
  // Threads share a larger copy.
  constexpr int64_t largest_plain_copy = 64 << 10;
  Tensor whole =
      Tensor::empty(std::move(placement.whole), tensors.items.front().as_tensor().stream());
  if (whole.stream() != nullptr) {
    std::vector<Value> parts = tensors.items;
    for (Value& part : parts) part = cuda::Portion::within_whole(part.as_tensor());
    copy_in_runs(whole, placement.parts, parts);
    return whole;
  }
  for (size_t index = 0; index < placement.parts.size(); ++index) {
    Layout& place = placement.parts[index];
    const Tensor& part = tensors.items[index].as_tensor();
    // The results of a loop are many and small, and making a view of each would be most of the
    // cost.
    if (part.stream() == nullptr && part.dtype() == place.dtype && is_contiguous(place) &&
        is_contiguous(part.layout())) {
      const int64_t item = item_size(place.dtype);
      if (const int64_t count = part.numel(); count > 0 && count * item <= largest_plain_copy) {
        std::memcpy(whole.bytes() + place.offset * item, part.bytes(), count * item);
        continue;
      }
    }
    copy_elements(whole.view(std::move(place)), part);
  }
  return whole;
}

}  // namespace relight
