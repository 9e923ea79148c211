#include "interpreter/native/native_loop.h"

#include <algorithm>
#include <cstring>
#include <exception>
#include <utility>

#include "interpreter/bytecode/bytecode.h"
#include "runtime/ops/script/numbers.h"

namespace relight {
namespace {

using Mirror = NativeLoop::Mirror;
using Errand = NativeLoop::Errand;

/// One run of a loop's machine code, during which the frame's symbols are in the cells.
class Visit {
 public:
  Visit(const NativeLoop& loop, const Bytecode& code, FrameState& frame, Stepper& stepper)
      : loop_(loop),
        code_(code),
        frame_(frame),
        stepper_(stepper),
        cells_(loop.cells.begin(), loop.cells.end()),
        own_symbols_(frame.symbols) {
    std::memcpy(cells_.data(), own_symbols_.data(), own_symbols_.size_bytes());
    frame.symbols = {&cells_.front().integer, own_symbols_.size()};
  }
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;
  ~Visit() {
    std::memcpy(own_symbols_.data(), cells_.data(), own_symbols_.size_bytes());
    frame_.symbols = own_symbols_;
  }

  uint32_t run(int64_t& launches) {
    give_out_rooms();
    for (const Mirror& number : loop_.live_numbers) take(number);
    for (const Mirror& reference : loop_.references) take(reference);
    look_at(loop_.buffers);

    const int64_t exit = (*loop_.function)(this, cells_.data(), run_errand);
    launches += cells_[loop_.launch_count].integer;
    if (failure_) std::rethrow_exception(failure_);
    for (const Mirror& number : loop_.exits[exit].live) give(number);
    for (const Mirror& reference : loop_.references) give(reference);
    return loop_.exits[exit].instruction;
  }

 private:
  /// No exception can pass through the machine code, so it waits until that has left.
  static int64_t run_errand(void* visit, Slot* /*cells*/, int64_t number) noexcept {
    Visit& self = *static_cast<Visit*>(visit);
    try {
      return self.run(self.loop_.errands[number]);
    } catch (...) {
      self.failure_ = std::current_exception();
      return NativeLoop::failed;
    }
  }

  NativeLoop::Answer run(const Errand& errand) {
    const Instruction& instruction = code_.instructions[errand.instruction];
    for (const Mirror& input : errand.inputs) give(input);
    bool goes_on = true;
    switch (errand.kind) {
      case Errand::Kind::run:
        goes_on = stepper_.step(instruction);
        if (instruction.op != nullptr && instruction.op->traits.reshapes) find_moved_tensors();
        look_at(errand.buffers);
        break;
      case Errand::Kind::copy:
        register_of(errand.outputs.front()) = frame_.read(errand.inputs.front().operand);
        break;
      case Errand::Kind::move:
        register_of(errand.outputs.front()) = std::move(register_of(errand.inputs.front()));
        break;
      case Errand::Kind::clear:
        register_of(errand.cleared.front()) = {};
        break;
      case Errand::Kind::poll:
        stepper_.poll_in(instruction);
        break;
    }
    // A launch goes to its target, which may be the next instruction, only if its kernels have run.
    const bool have_kernels_run = !goes_on || instruction.target == errand.instruction + 1;
    if (have_kernels_run) {
      for (const Mirror& tensor : errand.written) state_of(tensor) = NativeLoop::writable;
    }
    for (const Mirror& output : errand.outputs) take(output);
    for (const Mirror& cleared : errand.cleared) state_of(cleared) = NativeLoop::empty;
    return goes_on ? NativeLoop::went_on : NativeLoop::jumped;
  }

  /// Copies from the frame to the cells.
  void take(const Mirror& mirror) {
    const Value& value = frame_.read(mirror.operand);
    Slot& bits = cells_[mirror.bits];
    if (!mirror.dtype) {
      state_of(mirror) = value.is_none() ? NativeLoop::empty : NativeLoop::in_frame;
      if (value.is_tensor() || value.is_number()) bits.integer = bits_of(value);
    } else {
      bits = mirror.bits_for(value);
    }
  }

  /// Copies from the cells to the frame.
  void give(const Mirror& mirror) {
    const Slot bits = cells_[mirror.bits];
    if (mirror.dtype) {
      register_of(mirror) = mirror.number_for(bits);
    } else if (state_of(mirror) > 0) {
      const Tensor boxed = Tensor::empty(loop_.layouts[state_of(mirror) - 1]);
      std::memcpy(boxed.bytes(), bits.pointer, boxed.storage()->size());
      register_of(mirror) = boxed;
      take(mirror);
    }
  }

  void give_out_rooms() {
    if (loop_.room_count == 0) return;
    Buffer& rooms = frame_.arena[loop_.room_buffer];
    if (rooms.data() == nullptr) rooms = Buffer(loop_.room_count * loop_.room_bytes);
    for (std::byte* next = rooms.data(); const Mirror& reference : loop_.references) {
      if (reference.room)
        cells_[*reference.room].pointer = std::exchange(next, next + loop_.room_bytes);
    }
  }

  void look_at(std::span<const NativeLoop::BufferMirror> buffers) {
    for (const auto& [buffer, address, size] : buffers) {
      cells_[address].pointer = frame_.arena[buffer].data();
      cells_[size].integer = static_cast<int64_t>(frame_.arena[buffer].size());
    }
  }

  /// Resizing one tensor may move any other that shares its storage.
  void find_moved_tensors() {
    for (const Mirror& reference : loop_.references) {
      if (state_of(reference) < 0) take(reference);
    }
  }

  Value& register_of(const Mirror& mirror) { return frame_.registers[mirror.operand]; }
  int64_t& state_of(const Mirror& mirror) { return cells_[mirror.state].integer; }

  const NativeLoop& loop_;
  const Bytecode& code_;
  FrameState& frame_;
  Stepper& stepper_;
  LocalVector<Slot, 256> cells_;
  const std::span<int64_t> own_symbols_;
  std::exception_ptr failure_;
};

}  // namespace

Slot NativeLoop::Mirror::bits_for(const Value& number) const {
  // A number that no path reads is `None`.
  if (number.is_none()) return {.integer = 0};
  return dtype == DType::float64 ? Slot{.floating = number.to_double()}
                                 : Slot{.integer = to_int(number)};
}

Value NativeLoop::Mirror::number_for(Slot number_bits) const {
  if (dtype == DType::float64) return number_bits.floating;
  return dtype == DType::boolean ? Value(number_bits.integer != 0) : Value(number_bits.integer);
}

uint32_t NativeLoop::run(const Bytecode& code, FrameState& frame, Stepper& stepper,
                         int64_t& launches) const {
  return Visit(*this, code, frame, stepper).run(launches);
}

}  // namespace relight
