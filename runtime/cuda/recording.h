// Commands that have run once, and can run again on other memory.
//
// Each address in them becomes an offset from a *base*. The caller names the bases that outlast the
// commands: their inputs and their results. Any other block that was allocated meanwhile is a
// temporary, and gets a fixed place in one *arena*. The remaining addresses are those of constants.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "runtime/cuda/launch_graph.h"
#include "runtime/cuda/queue.h"

namespace relight::cuda {

struct Extent {
  Address start;
  size_t size;

  bool contains(Address address) const { return static_cast<size_t>(address - start) < size; }
  bool overlaps(const Extent& other) const {
    return (contains(other.start) && other.size > 0) || (other.contains(start) && size > 0);
  }
};

/// Takes notes of what a queue does.
class Recorder {
 public:
  void add(const Command& command);
  void add_block(Address start, size_t size);
  /// Tells it of something that it cannot repeat.
  void spoil() { is_spoiled_ = true; }
  bool is_spoiled() const { return is_spoiled_; }
  /// Whether the latest block at this address was allocated during the recording.
  bool has_block_at(Address start) const { return latest_.contains(start); }

 private:
  friend class Recording;

  struct Block {
    Extent extent;
    /// The first and the last command that use it.
    std::optional<size_t> first_use;
    size_t last_use = 0;
  };

  std::vector<Command> commands_;
  std::vector<Block> blocks_;
  /// For each address of each command in turn, the block that was there at the time.
  std::vector<std::optional<size_t>> targets_;
  /// The blocks that no later one has overlapped, by their starts.
  std::map<Address, size_t> latest_;
  bool is_spoiled_ = false;
};

class Recording {
 public:
  /// The bases are the `inputs`, which were there before and do not overlap, and then the
  /// `results`, which are the starts of blocks.
  Recording(Recorder recorder, std::span<const Extent> inputs, std::span<const Address> results);

  /// Gives the driver the commands, on these bases. Many threads may call it.
  void replay(Queue& queue, std::span<const Address> bases);

 private:
  /// A place in a command that holds an address.
  struct Patch {
    size_t command;
    Address* address;
    int64_t offset;
  };
  struct Base {
    std::vector<Patch> patches;
    /// What the commands hold now.
    std::optional<Address> start;
  };
  /// Neighbouring commands, which are one graph or are submitted one by one.
  struct Run {
    size_t begin;
    size_t end;
    std::unique_ptr<LaunchGraph> graph;
  };

  void move(Base& base, Address start);
  void cut_into_runs(const Gpu& gpu);

  std::mutex mutex_;
  std::vector<Command> commands_;
  /// The arena comes last.
  std::vector<Base> bases_;
  size_t arena_size_ = 0;
  std::vector<Run> runs_;
  /// The commands that have changed since a graph took them.
  std::vector<bool> is_stale_;
};

}  // namespace relight::cuda
