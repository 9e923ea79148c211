#include <bit>

#include "tests/fake_cuda/ptx/instructions/families.h"
#include "tests/fake_cuda/ptx/warp.h"

namespace fake_cuda {
namespace {

using Flow = Instruction::Flow;

/// Reads the last operand, the member mask. The steps then run for one whole team at a time.
void take_members(Statement& statement) {
  statement.take_one({"sync"});
  statement.instruction().flow = Flow::exchange;
  statement.instruction().members = statement.source();
}

/// The lane to read from, or -1 if that is outside the reader's segment. `limits` holds the mask
/// of the bits that select a segment above the lane at which to clamp.
Operation shuffle_source(std::string_view mode) {
  return [letter = mode[0]](int lane, int operand, int limits) {
    operand &= 31;
    const int segment_mask = limits >> 8 & 31;
    const int segment = lane & segment_mask;
    const int bound = segment | (limits & 31 & ~segment_mask);
    if (letter == 'u') return lane - operand >= bound ? lane - operand : -1;
    int source = segment | (operand & ~segment_mask);
    if (letter == 'd') source = lane + operand;
    if (letter == 'b') source = lane ^ operand;
    return source <= bound ? source : -1;
  };
}

void decode_shuffle(Statement& statement) {
  statement.take_one({"b32"});
  const Register result = statement.destination();
  const std::optional<Register> in_range = statement.second_destination();
  const Register value = statement.source();
  const Register source =
      statement.derive(shuffle_source(statement.take_one({"up", "down", "bfly", "idx"})),
                       {special::lane_index, statement.source(), statement.source()});
  take_members(statement);
  statement.add([=](Warp& warp, Mask team) {
    const Lanes offered = warp[value];
    for_each_lane(team, [&](unsigned lane) {
      const int named = from_bits<int>(warp[source][lane]);
      const unsigned from = named < 0 ? lane : named;
      warp[result][lane] = (team & lane_bit(from)) != 0 ? offered[from] : undefined;
    });
  });
  if (in_range) statement.assign(*in_range, [](int named) { return named >= 0; }, {source});
}

void decode_barrier(Statement& statement) {
  if (statement.take("warp")) return take_members(statement);
  statement.take("cta");
  statement.take("aligned");
  statement.take_one({"sync"});
  if (statement.literal() > 15) statement.refuse("a block has 16 barriers");
  statement.instruction().flow = Flow::barrier;
}

}  // namespace

bool decode_cooperation(Statement& statement) {
  const std::string_view name = statement.name();
  if (name == "shfl") {
    decode_shuffle(statement);
  } else if (name == "bar" || name == "barrier") {
    decode_barrier(statement);
  } else if (name == "exit") {
    statement.instruction().flow = Flow::exit;
  } else if (name == "trap") {
    statement.add([](Warp& warp, Mask lanes) {
      warp.fault(Status::launch_failed, std::countr_zero(lanes), "the kernel trapped");
    });
  } else {
    return false;
  }
  return true;
}

}  // namespace fake_cuda
