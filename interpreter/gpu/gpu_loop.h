// A loop of optimized bytecode as one kernel for one block, and how a frame hands its state over
// and takes it back.
//
// Each tensor that the kernel makes goes into a *room*, which is a storage that the host has
// allocated beforehand. A list that the loop appends to has a *log*, with a place for each item.
// When the kernel has left, its variables tell which rooms and places have become which tensors.
//
// Where the loop reads no element, the host need not wait to learn that. It runs the same region
// without the kernels, as the loop's *shadow*.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "interpreter/bytecode/bytecode.h"
#include "runtime/cuda/code.h"

namespace relight {

class GpuCall;

struct GpuLoop {
  /// The further variables of a register that the loop sets. Its `state` is 1 more than the
  /// position of its tensor's layout in `layouts`, and `in_frame` for any other value.
  struct Identity {
    /// Tells whose memory the value has:
    /// - `own_room`: the register's room;
    /// - `n + 1`: the tensor that reference `n` held at first, or a view of it;
    /// - `-n - 1`: an item of log `n`.
    uint32_t owner;
    /// Is the same for all names of one tensor that the loop has made, and 0 for any other value.
    uint32_t serial;
  };
  static constexpr int64_t own_room = 0;

  struct Log {
    /// The positions of the list among the references, and of its items' layout.
    size_t list;
    size_t layout;
    /// A log of numbers has their dtype in place of a layout, and is part of the kernel's report.
    std::optional<DType> number_dtype;
    /// Variables for the log's address, the bytes from one item to the next, and the items that it
    /// has and has room for.
    uint32_t address;
    uint32_t spacing;
    uint32_t count;
    uint32_t capacity;
  };

  /// Runs iterations, of which one is due, and returns the instruction at which the interpreter
  /// goes on. Does and gives nothing where the frame does not suit the kernel.
  std::optional<uint32_t> run(const Bytecode& code, FrameState& frame, GpuCall& gpu,
                              int64_t& kernels) const;

  /// Its function is the shadow, or null.
  NativeLoop mirrors;
  std::shared_ptr<const cuda::Code> code;
  const cuda::Function* function = nullptr;
  /// The operands of the loop's counter and of its limit, unless it has inner loops.
  std::optional<std::pair<Operand, Operand>> trips;
  Region::Variables parameters;
  Region::Variables reported;

  std::map<Operand, Identity> identities;
  /// The layouts do not change during the loop. Each has a variable for the 8-byte words that it
  /// takes.
  std::vector<LayoutFormula> layouts;
  std::vector<uint32_t> layout_words;
  /// Those that a room must be able to hold.
  std::vector<size_t> room_layouts;
  std::vector<Log> logs;

  /// The steps of each launch, which must suit one block.
  std::vector<SizeFormula> steps;
  /// The constants that its guards want unchanged.
  std::vector<const Constancy*> flags;
  /// The operands whose first values it may write.
  std::vector<Operand> written;
  bool has_writes = false;
  bool has_seen_writes = false;

  /// The position of each instruction that checks indices, with the variable for its site.
  std::vector<std::pair<uint32_t, uint32_t>> checks;
  uint32_t fault_address = 0;
  /// The groups whose constants its kernels read.
  std::vector<uint32_t> groups;
};

}  // namespace relight
