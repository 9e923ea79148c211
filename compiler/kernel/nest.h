#pragma once

// A kernel whose sizes are still expressions, and whose axes have no order yet.

#include <optional>
#include <vector>

#include "compiler/kernel/index_map.h"
#include "compiler/kernel/members.h"
#include "compiler/kernel/plan.h"

namespace relight {

/// Axes by their numbers, outermost first.
using Axes = SmallVector<size_t>;

/// An `Access` before scheduling.
struct NestAccess {
  SlotSource::Kind kind;
  uint32_t index;
  DType dtype;
  /// In elements. For a number of the kind `integer`, `start` is its value.
  AffineIndex position;
  std::optional<uint32_t> loop;
  std::optional<uint32_t> lookup;

  bool is_number() const {
    return kind == SlotSource::Kind::input_number || kind == SlotSource::Kind::integer;
  }
};

struct Nest {
  /// For each axis, parallel or in a loop.
  SymSizes extents;
  Axes parallel;
  std::vector<Axes> loops;
  std::vector<NestAccess> loads;
  std::vector<NestAccess> stores;
  /// As in a `Kernel`.
  std::vector<Reduction> reductions;
  Formula body;

  size_t add_axis(SymInt extent) {
    extents.push_back(std::move(extent));
    return extents.size() - 1;
  }
  SymSizes extents_of(const Axes& axes) const {
    SymSizes result;
    for (const size_t axis : axes) result.push_back(extents[axis]);
    return result;
  }
};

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
  /// Of all of `value`.
  SymLayout place;

  SymSizes extents_of(Dims dims) const;
};

/// Records how the members compute the pieces, which have the same parallel extents. Adds what they
/// read to `inputs`.
Nest trace_nest(const Block* members, std::span<const Piece> pieces, std::vector<Var*>& inputs);

/// The position of a value among a plan's inputs, which it joins if need be.
uint32_t input_number(std::vector<Var*>& inputs, Var* var);

}  // namespace relight
