#pragma once

// A loop of optimized bytecode as machine code, and how a frame hands its state over and takes it
// back.
//
// The machine code keeps numbers to itself, and the small tensors that its kernels make as well:
// these are *unboxed*, which means bare bytes without a `Tensor`. All other values stay in the
// frame. It has the interpreter run the instructions that it has no code for, as *errands*.

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "compiler/region/region.h"
#include "interpreter/bytecode/frame_state.h"

namespace relight {

struct Bytecode;

/// What machine code needs of the interpreter.
class Stepper {
 public:
  /// Runs one instruction, and returns whether the one behind it is next.
  virtual bool step(const Instruction& instruction) = 0;
  /// Throws `Interrupted` if it is time to.
  virtual void poll_in(const Instruction& loop_next) = 0;

 protected:
  ~Stepper() = default;
};

struct NativeLoop {
  /// What a register's `state` says, unless it is above 0. It is then 1 more than the position of
  /// an unboxed tensor's layout in `layouts`.
  enum State : int8_t {
    empty = 0,
    in_frame = -1,
    /// The tensor has been written, so all is done that must come before a write.
    writable = -2,
  };

  /// The variables that stand for one register or constant.
  struct Mirror {
    Operand operand;
    /// The dtype of a register for numbers, whose variable is local and which has no others.
    std::optional<DType> dtype;
    /// Holds what `bits_of` gives for the value, if it is a number or a tensor.
    uint32_t bits;
    uint32_t state = 0;
    /// Holds the address of room for an unboxed tensor, if the register can have one. Registers
    /// trade their rooms when such a tensor moves.
    std::optional<uint32_t> room;

    /// For a register for numbers, these convert between its value and its bits.
    Slot bits_for(const Value& number) const;
    Value number_for(Slot number_bits) const;
  };
  using Mirrors = std::vector<Mirror>;

  /// The variables for a buffer of the arena.
  struct BufferMirror {
    uint32_t buffer;
    uint32_t address;
    uint32_t size;
  };

  struct Errand {
    enum class Kind : uint8_t {
      run,    ///< Runs the instruction.
      copy,   ///< Gives the one output its input.
      move,   ///< Does the same, and clears the input.
      clear,  ///< Clears the one register of `cleared`.
      poll,   ///< Looks for an interruption.
    };

    Kind kind;
    uint32_t instruction;
    /// What the frame must be given beforehand, and what it may have changed afterwards.
    Mirrors inputs;
    Mirrors outputs;
    Mirrors cleared;
    Mirrors written;
    std::vector<BufferMirror> buffers;
  };

  /// What an errand answers.
  enum Answer : uint8_t { went_on, jumped, failed };

  struct Exit {
    /// Where the interpreter goes on.
    uint32_t instruction;
    /// The registers for numbers that it will read.
    Mirrors live;
  };

  /// Runs iterations, of which one is due, and returns the instruction at which the interpreter
  /// goes on. That is the one behind the loop, or one inside that the machine code cannot get past.
  uint32_t run(const Bytecode& code, FrameState& frame, Stepper& stepper, int64_t& launches) const;

  std::shared_ptr<const RegionFunction> function;
  /// What the cells hold at first. The symbols take the first ones.
  std::vector<Slot> cells;
  /// Those that start with the address of something that outlives the loop.
  std::vector<uint32_t> address_cells;
  /// The registers for numbers that an iteration starts from, and all the other operands.
  Mirrors live_numbers;
  Mirrors references;
  std::vector<BufferMirror> buffers;
  /// The variable that counts the kernels.
  uint32_t launch_count = 0;

  std::vector<Layout> layouts;
  /// The arena's buffer for the rooms, their number, and the size of each.
  uint32_t room_buffer = 0;
  size_t room_count = 0;
  size_t room_bytes = 0;

  std::vector<Errand> errands;
  std::vector<Exit> exits;
};

}  // namespace relight
