#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "interpreter/bytecode/backend.h"
#include "interpreter/bytecode/frame_state.h"
#include "interpreter/bytecode/memory_plan.h"
#include "interpreter/bytecode/size_formula.h"

namespace relight {

/// The steps of a formula, over all points, that repay handing them to another thread.
inline constexpr int64_t steps_per_task = int64_t{1} << 17;
/// A launch with fewer steps than this stays on its thread.
inline constexpr int64_t fewest_shared_steps = 2 * steps_per_task;

/// What a kernel's slot holds for a tensor or a number: the address or the bits.
int64_t bits_of(const Value& value);

/// Runs a fusion group's kernels. The operands of its instruction are those of the group's inputs
/// and outputs that are not in the arena.
class CompiledGroup {
 public:
  /// Two registers: one with an output's donor, and one that keeps it until the next iteration.
  struct Swap {
    Operand donor;
    Operand spare;
  };

  /// `swaps` has an entry for each output.
  CompiledGroup(const PlannedGroup& group, std::span<const std::optional<Swap>> swaps,
                const Backend& backend);

  int64_t launch_count() const { return std::ssize(launches_) + (strips_ ? 1 : 0); }
  /// Whether it writes a tensor that it did not make.
  bool writes() const { return !written_.empty(); }
  /// The packed weights that its kernels read.
  std::span<const Tensor> constants() const { return constants_; }

  /// What an index check on a GPU says of a bad index, if it is one.
  const std::optional<std::string>& complaint() const { return complaint_; }
  /// A GPU's kernels are loaded together, once all groups are there.
  cuda::GpuKernel& gpu_kernel(size_t launch) { return launches_[launch].gpu_kernel; }
  /// The machine code of one of the plan's launches on a CPU, which is not in strips.
  KernelFunction function(size_t launch) const;

  /// Does nothing, and returns false, if elements overlap that the kernels take to be disjoint.
  bool run(const Instruction& instruction, FrameState& frame) const;

 private:
  struct Output {
    LayoutFormula layout;
    std::optional<Swap> swap;

    Value make(FrameState& frame, cuda::Stream* stream) const;
    void keep_donor(FrameState& frame) const;
  };
  struct ArenaBuffer {
    uint32_t buffer;
    /// The layout that the buffer must hold, if the group fills it.
    std::optional<LayoutFormula> layout;

    size_t size(const FrameState& frame) const;
    std::byte* address(FrameState& frame) const;
  };
  /// A slot is the sum of an offset and a *base*. The bases are 0, and then the address or the bits
  /// of each input operand, of each output operand, of each of `buffers_`, of each of `constants_`,
  /// and of a strip's buffers or a check's `fault_slots`.
  struct SlotFormula {
    uint32_t base;
    SizeFormula offset;
  };
  struct CompiledLaunch {
    CompiledKernel kernel;
    std::vector<SlotFormula> slots;
    SizeFormula extent;
    SizeFormula work;
    int64_t alignment;
    cuda::GpuKernel gpu_kernel;

    void run(const int64_t* bases, const int64_t* symbols, cuda::Queue* queue) const;
  };
  /// A plan's `Strips`.
  struct StripLoop {
    std::vector<SizeFormula> extents;
    SizeFormula rows;
    SizeFormula most_rows;
    uint32_t first_symbol;
    std::vector<SizeFormula> row_bytes;
    std::vector<CompiledLaunch> launches;

    /// `bases` has room for the buffers at its end.
    void run(std::span<const int64_t> bases, const int64_t* symbols) const;
  };
  struct ByteRange {
    uint32_t operand;
    LayoutFormula layout;

    std::span<const std::byte> find(const Instruction& instruction, const FrameState& frame) const;
  };
  class Preparation;

  bool has_overlap(const Instruction& instruction, const FrameState& frame) const;

  /// `base` points behind those of the operands.
  void submit(const Instruction& instruction, FrameState& frame, const int64_t* bases,
              int64_t* base) const;

  /// The stream is null on the CPU.
  cuda::Stream* stream_;
  std::vector<Output> outputs_;
  std::vector<ArenaBuffer> buffers_;
  std::vector<CompiledLaunch> launches_;
  std::optional<StripLoop> strips_;
  /// Positions among the input operands.
  std::vector<uint32_t> written_;
  std::vector<std::pair<ByteRange, ByteRange>> disjoint_;
  std::vector<LayoutFormula> distinct_;
  std::vector<Tensor> constants_;
  std::optional<std::string> complaint_;
  size_t base_count_ = 0;
};

}  // namespace relight
