#include <cmath>
#include <cstring>

#include "tests/fake_cuda/ptx/access.h"
#include "tests/fake_cuda/ptx/instructions/families.h"
#include "tests/fake_cuda/ptx/warp.h"
#include "tests/fake_cuda/small_float.h"

namespace fake_cuda {
namespace {

float flushed(float value) {
  return std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(0.0F, value) : value;
}

Bits sum(Type type, Bits a, Bits b) {
  if (!type.is_float()) return a + b;
  if (type.width == 64) return to_bits(from_bits<double>(a) + from_bits<double>(b));
  if (type.width == 32)
    return to_bits(flushed(flushed(from_bits<float>(a)) + flushed(from_bits<float>(b))));
  const SmallFloat format = type.kind == Type::Kind::brain_float ? bfloat16 : float16;
  return format.narrow(format.widen(a) + format.widen(b));
}

}  // namespace

bool decode_atomic(Statement& statement) {
  if (statement.name() != "atom" && statement.name() != "red") return false;
  const bool exchanges = statement.take_one({"add", "cas"}) == "cas";
  statement.take("noftz");
  const Type type = statement.take_type();
  const Register result =
      statement.name() == "atom" ? statement.destination() : statement.temporary();
  const Reference reference = {statement.memory_operand(statement.take_space()), type.bytes(),
                               Access::write};
  const Register operand = statement.source();
  const Register replacement = exchanges ? statement.source() : operand;
  statement.add([=](Warp& warp, Mask lanes) {
    const Pointers pointers = locate(warp, reference, lanes);
    for_each_lane(lanes, [&](unsigned lane) {
      Bits old = 0;
      std::memcpy(&old, pointers[lane], reference.size);
      const Bits given = warp[operand][lane] & type.mask();
      Bits fresh = old == given ? warp[replacement][lane] : old;
      if (!exchanges) fresh = sum(type, old, given);
      std::memcpy(pointers[lane], &fresh, reference.size);
      warp[result][lane] = old;
    });
  });
  return true;
}

}  // namespace fake_cuda
