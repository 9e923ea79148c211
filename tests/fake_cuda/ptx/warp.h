#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <vector>

#include "tests/fake_cuda/error.h"
#include "tests/fake_cuda/memory.h"
#include "tests/fake_cuda/ptx/kernel.h"
#include "tests/fake_cuda/ptx/launch.h"

namespace fake_cuda {

/// What the warps of a running block share.
struct Block {
  const Kernel& kernel;
  const Launch& launch;
  DeviceMemory& memory;
  FakeCudaTraffic* traffic;
  Dimensions index;
  std::vector<std::byte> shared;
};

/// Runs 32 threads an instruction at a time. Lanes that part ways take turns, the hindmost first,
/// and so meet again where their paths join.
class Warp {
 public:
  explicit Warp(Block& block);

  /// Becomes this warp of the block, and runs until each lane has exited or is at a barrier.
  void start(unsigned index);
  /// Runs on in the same way.
  void pass_barrier();
  bool is_at_barrier() const { return !waiting_.empty(); }
  /// Faults if a lane waits at a barrier other than that of `first`.
  void check_same_barrier(const Warp& first) const;

  Lanes& operator[](Register index) { return registers_[index]; }
  Block& block() { return block_; }
  std::byte* local_memory(unsigned lane) { return local_.data() + lane * block_.kernel.local.size; }

  /// Ends the launch, blaming the instruction that is running.
  [[noreturn]] void fault(Status status, unsigned lane, std::string_view reason) const;

 private:
  /// Lanes, and the instruction that is next for them.
  struct Path {
    uint32_t position;
    Mask lanes;
  };
  /// One for each position, the hindmost last.
  using Paths = std::vector<Path>;

  static void join(Paths& paths, Path path);

  void set_vector(Register first, Dimensions value);
  void run();
  void follow(Path path);
  Mask enabled(const Instruction& instruction, Mask lanes) const;
  void execute(uint32_t position, Mask lanes);
  /// Runs the exchanges whose teams are complete, and returns whether there were any.
  bool release_teams();
  Mask complete_teams(Path path);
  [[noreturn]] void fault_at(Path path, Status status, std::string_view reason) const;

  Block& block_;
  std::vector<Lanes> registers_;
  std::vector<std::byte> local_;
  unsigned index_ = 0;
  uint32_t position_ = 0;
  Mask alive_ = 0;
  Paths runnable_;
  Paths waiting_;
};

}  // namespace fake_cuda
