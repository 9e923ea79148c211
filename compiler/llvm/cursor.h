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
  /// Outside all axes. The emitter has its slots.
  Cursor(Emitter& emitter, const Kernel& kernel);

  /// With a vector, which only the innermost axis or extent has, `position` is its first point.
  Cursor along_axis(size_t axis, llvm::Value* position, std::optional<Lanes> points = {}) const;
  Cursor along_loop(uint32_t loop, size_t level, llvm::Value* position,
                    std::optional<Lanes> points = {}) const;

  const std::optional<Lanes>& points() const { return points_; }
  /// A vector if the step varies along the vector, and otherwise a scalar.
  llvm::Value* value(uint32_t step) const { return values_[step]; }
  /// Of an input or, counting on, an output, without its `offset`.
  llvm::Value* address(size_t access) const { return addresses_[access]; }
  void set_total(uint32_t reduction, llvm::Value* total) { totals_[reduction] = total; }

  void compute(uint32_t step);
  void store(uint32_t output);

  /// A buffer has room for the step's value at each point of its loop, whose extents are constant.
  void save(uint32_t step, llvm::Value* buffer);
  void restore(uint32_t step, llvm::Value* buffer, bool varies_along_last_axis);

 private:
  template <class StrideOf>
  void advance(llvm::Value* position, const StrideOf& stride_of);
  llvm::Value* with_offset(llvm::Value* address, const Access& access) const;
  Index stride_along_lanes(const Access& access) const;
  llvm::Value* read(uint32_t input);
  LaneAccess buffer_access(DType dtype, llvm::Value* buffer, const Lanes& points) const;

  Emitter* emitter_;
  const Kernel* kernel_;
  /// Of each input and then each output.
  std::vector<llvm::Value*> addresses_;
  std::vector<llvm::Value*> values_;
  std::vector<llvm::Value*> totals_;
  /// How many points of the current loop come before this one.
  llvm::Value* point_;
  std::optional<Lanes> points_;
  /// The one that it moved along last.
  size_t last_axis_ = 0;
  bool are_lanes_along_loop_ = false;
};

}  // namespace relight
