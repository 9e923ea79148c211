#pragma once

#include "compiler/kernel/sym_kernel.h"

namespace relight {

/// Turns a scheduled `SymKernel` into a `Kernel` and the sources of its slots.
class LaunchBuilder {
 public:
  /// With `shares_slots`, addresses that differ by a constant come from one slot.
  LaunchBuilder(const SymKernel& source, bool shares_slots);

  /// A constant, or a slot that the launch fills with `value`.
  Index index_for(const SymInt& value);

  Launch launch;

 private:
  uint32_t add_slot(SlotSource source);
  std::vector<Index> indices(const SymSizes& values);
  std::vector<Index> strides(const SymAccess& access, const Axes& axes);
  Access access_for(const SymAccess& access, const std::vector<SymAccess>& opposites);
  void locate(const SymAccess& source, Access& access);

  const SymKernel& source_;
  bool shares_slots_;
};

}  // namespace relight
