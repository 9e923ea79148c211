#pragma once

#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "runtime/tensor.h"

namespace relight {

/// Rearranges weights of the shape `[batches..., columns, terms...]` as
/// `[batches..., panels, terms..., width]`. Zeros fill up the last panel.
Tensor pack_panels(const Tensor& weights, int64_t column_dim, int64_t width);

/// Lets all versions of a module's code share one packed copy of each of its weights.
class PanelCache {
 public:
  Tensor pack(const Tensor& weights, int64_t column_dim, int64_t width);

 private:
  /// The weights keep their address from being used again.
  struct Entry {
    Tensor weights;
    Tensor panels;
  };

  std::map<std::tuple<const std::byte*, DType, Sizes, Sizes, int64_t, int64_t>, Entry> entries_;
};

}  // namespace relight
