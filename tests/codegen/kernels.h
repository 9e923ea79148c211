#pragma once

// Kernels for the tests of both back ends.

#include <cstdint>
#include <vector>

#include "compiler/kernel/kernel.h"

namespace relight {

/// One formula for each set of dtypes that `primitive` takes: its inputs, and then that one step.
std::vector<Formula> formulas_of(Primitive primitive);

/// All but the leaves.
std::vector<Primitive> all_primitives();

/// A loop nest in plain numbers, from which to make a kernel and the slots of its launch.
struct PlainNest {
  using Strides = std::vector<int64_t>;

  Formula body;
  std::vector<int64_t> extents;
  /// For each input and then each output. A number has none.
  std::vector<Strides> strides;
  bool extents_in_slots = false;
  bool strides_in_slots = false;

  /// One axis, along which everything is contiguous.
  static PlainNest dense(Formula body, int64_t extent);
};

struct PlainLaunch {
  explicit PlainLaunch(const PlainNest& nest);

  Kernel kernel;
  /// The accesses' slots come first, in order, and are left to fill.
  std::vector<Slot> slots;
};

}  // namespace relight
