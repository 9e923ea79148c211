#include "tests/fake_cuda/ptx/warp.h"

#include <algorithm>
#include <bit>
#include <limits>

namespace fake_cuda {
namespace {

using Flow = Instruction::Flow;

Lanes in_every_lane(Bits value) {
  Lanes lanes;
  lanes.fill(value);
  return lanes;
}

}  // namespace

Warp::Warp(Block& block)
    : block_(block), registers_(block.kernel.register_count, in_every_lane(undefined)) {
  for (const auto& [value, index] : block.kernel.constants) registers_[index].fill(value);
  set_vector(special::block_size, block.launch.block);
  set_vector(special::grid_size, block.launch.grid);
  for (unsigned lane = 0; lane < warp_size; ++lane) registers_[special::lane_index][lane] = lane;
}

void Warp::set_vector(Register first, Dimensions value) {
  registers_[first].fill(value.x);
  registers_[first + 1].fill(value.y);
  registers_[first + 2].fill(value.z);
}

void Warp::start(unsigned index) {
  index_ = index;
  set_vector(special::block_index, block_.index);
  local_.assign(block_.kernel.local.size * warp_size, poison);

  const Dimensions size = block_.launch.block;
  Dimensions thread = size.point(uint64_t{index} * warp_size);
  alive_ = 0;
  for (unsigned lane = 0; lane < warp_size && thread.z < size.z; ++lane) {
    alive_ |= lane_bit(lane);
    registers_[special::thread_index][lane] = thread.x;
    registers_[special::thread_index + 1][lane] = thread.y;
    registers_[special::thread_index + 2][lane] = thread.z;
    if (++thread.x < size.x) continue;
    thread = thread.y + 1 < size.y ? Dimensions{0, thread.y + 1, thread.z}
                                   : Dimensions{0, 0, thread.z + 1};
  }
  join(runnable_, {0, alive_});
  run();
}

void Warp::pass_barrier() {
  for (const Path& path : waiting_) join(runnable_, {path.position + 1, path.lanes});
  waiting_.clear();
  run();
}

void Warp::check_same_barrier(const Warp& first) const {
  const uint32_t barrier = first.waiting_.front().position;
  for (const Path& path : waiting_) {
    if (path.position == barrier) continue;
    fault_at(
        path, Status::launch_failed,
        message("other threads wait at the barrier on line {}", block_.kernel.code[barrier].line));
  }
}

void Warp::join(Paths& paths, Path path) {
  if (path.lanes == 0) return;
  const auto place =
      std::ranges::find_if(paths, [&](Path other) { return other.position <= path.position; });
  if (place != paths.end() && place->position == path.position) {
    place->lanes |= path.lanes;
  } else {
    paths.insert(place, path);
  }
}

void Warp::run() {
  do {
    while (!runnable_.empty()) {
      const Path path = runnable_.back();
      runnable_.pop_back();
      follow(path);
    }
  } while (release_teams());

  for (const Path& path : waiting_) {
    if (block_.kernel.code[path.position].flow != Flow::exchange) continue;
    fault_at(path, Status::launch_failed,
             message("only the lanes {:#010x} arrive, and other members wait elsewhere or give "
                     "another mask",
                     path.lanes));
  }
}

void Warp::follow(Path path) {
  const uint32_t next_path =
      runnable_.empty() ? std::numeric_limits<uint32_t>::max() : runnable_.back().position;
  for (; path.position < next_path; ++path.position) {
    const Instruction& instruction = block_.kernel.code[path.position];
    const Mask lanes = enabled(instruction, path.lanes);
    if (lanes == 0) continue;
    switch (instruction.flow) {
      case Flow::next:
        execute(path.position, lanes);
        continue;
      case Flow::branch:
        join(runnable_, {instruction.target, lanes});
        break;
      case Flow::exit:
        alive_ &= ~lanes;
        break;
      case Flow::barrier:
      case Flow::exchange:
        join(waiting_, {path.position, lanes});
        break;
    }
    return join(runnable_, {path.position + 1, path.lanes & ~lanes});
  }
  join(runnable_, path);
}

Mask Warp::enabled(const Instruction& instruction, Mask lanes) const {
  if (!instruction.guard) return lanes;
  const Lanes& guard = registers_[*instruction.guard];
  Bits holds = 0;
  for (Bits lane = 0; lane < warp_size; ++lane) holds |= (guard[lane] & 1) << lane;
  return lanes & (instruction.guard_is_negated ? ~holds : holds);
}

void Warp::execute(uint32_t position, Mask lanes) {
  position_ = position;
  for (const Step& step : block_.kernel.code[position].steps) step(*this, lanes);
}

bool Warp::release_teams() {
  for (Path& path : waiting_) {
    if (block_.kernel.code[path.position].flow != Flow::exchange) continue;
    const Mask released = complete_teams(path);
    path.lanes &= ~released;
    join(runnable_, {path.position + 1, released});
  }
  std::erase_if(waiting_, [](Path path) { return path.lanes == 0; });
  return !runnable_.empty();
}

Mask Warp::complete_teams(Path path) {
  const Lanes& members = registers_[block_.kernel.code[path.position].members];
  Mask released = 0;
  for (Mask rest = path.lanes; rest != 0;) {
    const Mask named = members[std::countr_zero(rest)];
    Mask team = 0;
    for_each_lane(rest, [&](unsigned lane) {
      if (static_cast<Mask>(members[lane]) == named) team |= lane_bit(lane);
    });
    if (const Mask outsiders = team & ~named; outsiders != 0) {
      fault_at({path.position, outsiders}, Status::launch_failed,
               message("the lane is not in its own member mask {:#010x}", named));
    }
    if (team == (named & alive_)) {
      execute(path.position, team);
      released |= team;
    }
    rest &= ~team;
  }
  return released;
}

void Warp::fault(Status status, unsigned lane, std::string_view reason) const {
  fault_at({position_, lane_bit(lane)}, status, reason);
}

void Warp::fault_at(Path path, Status status, std::string_view reason) const {
  const Instruction& instruction = block_.kernel.code[path.position];
  const Dimensions block = block_.index;
  const Dimensions thread =
      block_.launch.block.point(index_ * warp_size + std::countr_zero(path.lanes));
  fail(status, "kernel {}, PTX line {}, {}, block ({}, {}, {}), thread ({}, {}, {}): {}",
       block_.kernel.name, instruction.line, instruction.opcode, block.x, block.y, block.z,
       thread.x, thread.y, thread.z, reason);
}

}  // namespace fake_cuda
