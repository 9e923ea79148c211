#pragma once

// A kernel whose sizes are still expressions, and whose axes have no order yet.

#include <optional>
#include <vector>

#include "compiler/analysis/fusion_group.h"
#include "compiler/analysis/index_map.h"
#include "compiler/kernel/plan.h"

namespace relight {

/// Axes by their numbers, outermost first.
using Axes = SmallVector<size_t>;

/// An `Access` before scheduling.
struct SymAccess {
  SlotSource::Kind kind;
  uint32_t index;
  DType dtype;
  /// The position in memory, in elements. For a number of the kind `integer`, it is the value.
  AffineIndex position;
  std::optional<uint32_t> loop;
  std::optional<uint32_t> lookup;
  /// Whether it reads one of the model's constants, which a guard has found unchanged.
  bool is_frozen = false;
  std::optional<Accrual> accrual;

  bool is_strided_along(size_t axis) const {
    return !is_number() && position.varies_along(axis) && !identical(position.step(axis), 1);
  }
  bool is_number() const {
    return kind == SlotSource::Kind::input_number || kind == SlotSource::Kind::integer ||
           kind == SlotSource::Kind::fault_site;
  }
};

struct SymKernel {
  /// The extent of each axis, parallel or in a loop.
  SymSizes extents;
  Axes parallel;
  std::vector<Axes> loops;
  std::vector<SymAccess> loads;
  std::vector<SymAccess> stores;
  /// The reductions and the body mean what they do in a `Kernel`.
  std::vector<Reduction> reductions;
  Formula body;
  bool has_contraction = false;
  /// The parallel axis that vectors lie along, if the contractions are to be tiled.
  std::optional<size_t> columns;
  /// As in `Tiles`. Only the epilogue then has its vectors along the columns.
  bool runs_along_terms = false;
  /// Whether its kernel should serve any sizes, as it runs too briefly to repay one of its own.
  bool is_generic = false;

  size_t add_axis(SymInt extent) {
    extents.push_back(std::move(extent));
    return extents.size() - 1;
  }
  SymSizes extents_of(const Axes& axes) const {
    SymSizes result;
    for (const size_t axis : axes) result.push_back(extents[axis]);
    return result;
  }
  int64_t typical_points(const Axes& axes) const { return element_count(extents_of(axes)).hint(); }

  /// The stores, and then the loads.
  std::vector<SymAccess*> accesses();
  /// The axes along which an access moves: the parallel ones, and then those of its loop.
  Axes axes_of(const SymAccess& access) const;
  /// The constant that a load reads, if it can be copied once and for all.
  const Tensor* packable_constant(const SymAccess& load, std::span<Var* const> inputs) const;
  /// The view of `constant` that the load reads, with one dimension for each of `axes`.
  Tensor view_along(const Axes& axes, const SymAccess& load, const Tensor& constant) const;
  /// Makes a load read a buffer that runs along `axes`. With a `pitch`, the last axis takes that
  /// many elements.
  void redirect(SymAccess& load, SlotSource::Kind kind, size_t index, const Axes& axes,
                const std::optional<SymInt>& pitch = {}) const;
  /// Makes a load read new scratch, laid out as by `redirect`, and returns the kernel that fills
  /// it.
  SymKernel copy_first(SymAccess& load, const Axes& axes, std::vector<SymLayout>& scratch,
                       const std::optional<SymInt>& pitch = {}) const;
};

/// Sets all of `place`, in the given output or buffer, to a number.
SymKernel fill_kernel(SlotSource::Kind kind, uint32_t index, const SymLayout& place,
                      const Value& number);

/// A box of a tensor's elements to compute, and where they go.
struct Piece {
  /// A member's result, a tensor from outside, or the result of a write.
  Var* value;
  SymSizes starts;
  SymSizes extents;
  /// The dimensions that the parallel axes run along, in order. An inner loop runs along the rest.
  Dims parallel;

  SlotSource::Kind kind;
  uint32_t index;
  /// The layout of all of `value` in the memory that it goes to.
  SymLayout place;
  /// Behind a block map, a piece has one element of each block, and its extents count blocks.
  int64_t block = 1;

  int64_t step(size_t dim) const { return dim + 2 >= extents.size() ? block : 1; }
  SymSizes extents_of(Dims dims) const;
};

/// The position of a value among a plan's inputs, which it joins if need be.
uint32_t input_number(std::vector<Var*>& inputs, Var* var);

}  // namespace relight
