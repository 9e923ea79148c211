#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <llvm/ADT/STLExtras.h>

#include "compiler/llvm/emitter.h"
#include "compiler/llvm/lanes.h"

namespace relight {

/// The inputs, and then the outputs.
inline auto accesses_of(const Kernel& kernel) {
  return llvm::concat<const Access>(kernel.inputs, kernel.outputs);
}

/// Where emitted code stands in a kernel's axes and loops, and the values that it has there. The
/// body of a loop works on a copy, so that what it computes stays inside.
class Cursor {
 public:
  /// Starts outside all axes. The emitter must have its slots.
  Cursor(Emitter& emitter, const Kernel& kernel);

  /// These give the cursor at `position` along an axis or an extent. Only the innermost may have
  /// `points`, of which `position` is then the first.
  Cursor along_axis(size_t axis, llvm::Value* position, std::optional<Lanes> points = {}) const;
  Cursor along_loop(uint32_t loop, size_t level, llvm::Value* position,
                    std::optional<Lanes> points = {}) const;

  const std::optional<Lanes>& points() const { return points_; }
  /// The step's value: a vector if it varies from lane to lane, and otherwise a scalar.
  llvm::Value* value(uint32_t step) const { return values_[step]; }
  /// The address of an access, without its `offset`. Outputs are numbered after the inputs.
  llvm::Value* address(size_t access) const { return addresses_[access]; }
  void set_total(uint32_t reduction, llvm::Value* total) { totals_[reduction] = total; }

  /// Takes a step's value from elsewhere, in place of computing it.
  void set_value(uint32_t step, llvm::Value* value) { values_[step] = value; }
  /// Takes the values that `outside` has computed since this cursor was made from it.
  void catch_up_with(const Cursor& outside);

  /// Must be called before each pass through a loop.
  void start_scans(uint32_t loop);

  void compute(uint32_t step);
  /// Also computes whatever the step needs and has no value yet. A reduction must have its total.
  llvm::Value* demand(uint32_t step);
  void store(uint32_t output);
  /// Where an output goes at a single point. Its lookup must have a value.
  llvm::Value* target(uint32_t output) const;

  /// A buffer has room for the step's value at each point of its loop, whose extents are constant.
  void save(uint32_t step, llvm::Value* buffer);
  void restore(uint32_t step, llvm::Value* buffer, bool varies_along_last_axis);

 private:
  template <class StrideOf>
  void advance(llvm::Value* position, const StrideOf& stride_of);
  Index stride_along_lanes(const Access& access) const;
  llvm::Value* read(uint32_t input);
  llvm::Value* read_number(llvm::Value* first, const Access& access) const;
  /// Adds the access's offset to `address`, and its lookup too if that is the same for all lanes.
  /// Gives the lookup otherwise, and else null.
  llvm::Value* locate(llvm::Value*& address, const Access& access) const;
  llvm::Value* load(llvm::Value* address, const Access& access, llvm::Value* offsets) const;
  LaneAccess buffer_access(DType dtype, llvm::Value* buffer, const Lanes& points) const;

  Emitter* emitter_;
  const Kernel* kernel_;
  /// The address of each input, and then of each output.
  std::vector<llvm::Value*> addresses_;
  std::vector<llvm::Value*> values_;
  std::vector<llvm::Value*> totals_;
  /// The variable with the total so far of each output that is a scan's.
  std::vector<llvm::AllocaInst*> running_totals_;
  /// How many points of the current loop come before this one.
  llvm::Value* point_;
  std::optional<Lanes> points_;
  /// The axis that the cursor moved along last.
  size_t last_axis_ = 0;
  bool are_lanes_along_loop_ = false;
};

}  // namespace relight
