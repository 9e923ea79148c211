#include <bit>

#include "tests/fake_cuda/ptx/instructions/families.h"
#include "tests/fake_cuda/ptx/warp.h"
#include "tests/fake_cuda/small_float.h"

namespace fake_cuda {
namespace {

constexpr unsigned depth = 16;
/// Four neighbouring lanes hold one row of the left operand, and one column of the right.
constexpr unsigned lanes_in_a_group = 4;

/// An element of that row or column. `near` has the first half of the depth, and `far` the rest.
double element(const SmallFloat& format, const Lanes& near, const Lanes& far, unsigned group,
               unsigned along) {
  const Bits pair = (along < depth / 2 ? near : far)[group * lanes_in_a_group + along % 8 / 2];
  return format.widen(pair >> 16 * (along % 2));
}

}  // namespace

bool decode_matrix_product(Statement& statement) {
  if (statement.name() != "mma") return false;
  for (const std::string_view modifier : {"sync", "aligned", "m16n8k16", "row", "col"})
    statement.take_one({modifier});
  const std::array types = {statement.take_type(), statement.take_type(), statement.take_type(),
                            statement.take_type()};
  const Registers results = statement.vector_destination();
  const Registers left = statement.vector_source();
  const Registers right = statement.vector_source();
  const Registers addends = statement.vector_source();
  if (types[0].width != 32 || !types[1].is_small_float() || results.size() != 4 ||
      left.size() != 4 || right.size() != 2 || addends.size() != 4) {
    statement.refuse("the stand-in multiplies only 16-bit floats, into float32");
  }
  const SmallFloat format = types[1].kind == Type::Kind::brain_float ? bfloat16 : float16;
  statement.instruction().flow = Instruction::Flow::exchange;
  statement.instruction().members = statement.constant(all_lanes);
  statement.add([=](Warp& warp, Mask team) {
    if (team != all_lanes)
      warp.fault(Status::launch_failed, std::countr_zero(team), "a product needs the whole warp");
    std::array<Lanes, 4> sums;
    for (unsigned place = 0; place < sums.size(); ++place) {
      const unsigned half = place / 2;
      for (unsigned lane = 0; lane < warp_size; ++lane) {
        const unsigned column = lane % lanes_in_a_group * 2 + place % 2;
        double total = from_bits<float>(warp[addends[place]][lane]);
        for (unsigned along = 0; along < depth; ++along) {
          total += element(format, warp[left[half]], warp[left[half + 2]], lane / lanes_in_a_group,
                           along) *
                   element(format, warp[right[0]], warp[right[1]], column, along);
        }
        sums[place][lane] = to_bits(static_cast<float>(total));
      }
    }
    for (unsigned place = 0; place < sums.size(); ++place) warp[results[place]] = sums[place];
  });
  return true;
}

}  // namespace fake_cuda
