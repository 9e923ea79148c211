#include <algorithm>
#include <bit>

#include "tests/fake_cuda/ptx/instructions/families.h"

namespace fake_cuda {
namespace {

Bits low_bits(unsigned count) { return count >= 64 ? ~Bits{0} : (Bits{1} << count) - 1; }

// A shift by the width or more shifts everything out.

Operation shift_left() {
  return [](Bits a, uint32_t count) { return count < 64 ? a << count : 0; };
}

Operation shift_right(Type type) {
  if (!type.is_signed()) {
    return [type](Bits a, uint32_t count) { return count < 64 ? (a & type.mask()) >> count : 0; };
  }
  return [type](Bits a, uint32_t count) {
    return static_cast<int64_t>(type.extend(a)) >> std::min(count, 63U);
  };
}

Operation funnel_shift(Statement& statement) {
  const bool goes_left = statement.take_one({"l", "r"}) == "l";
  const bool wraps = statement.take_one({"wrap", "clamp"}) == "wrap";
  return [=](uint32_t low, uint32_t high, uint32_t count) {
    const Bits both = Bits{high} << 32 | low;
    count = wraps ? count % 32 : std::min(count, 32U);
    return both >> (goes_left ? 32 - count : count);
  };
}

Operation extract_field(Type type) {
  return [type](Bits a, uint8_t start, uint8_t length) -> Bits {
    if (length == 0) return 0;
    // Beyond the top of a signed value lie copies of its sign.
    const Bits value = type.extend(a);
    const Bits shifted = type.is_signed() ? static_cast<int64_t>(value) >> std::min<int>(start, 63)
                                          : (start < 64 ? value >> start : 0);
    return Type{type.kind, std::min<unsigned>(length, 64)}.extend(shifted);
  };
}

Operation insert_field() {
  return [](Bits field, Bits base, uint8_t start, uint8_t length) {
    if (start >= 64) return base;
    const Bits place = low_bits(length) << start;
    return (base & ~place) | (field << start & place);
  };
}

Operation reverse_bits(Type type) {
  return [type](Bits a) {
    Bits reversed = 0;
    for (unsigned bit = 0; bit < type.width; ++bit) reversed = reversed << 1 | (a >> bit & 1);
    return reversed;
  };
}

Operation permute_bytes() {
  return [](uint32_t low, uint32_t high, uint32_t selectors) {
    const Bits both = Bits{high} << 32 | low;
    uint32_t result = 0;
    for (unsigned place = 0; place < 4; ++place, selectors >>= 4) {
      const auto byte = static_cast<uint8_t>(both >> 8 * (selectors & 7));
      const bool spreads_sign = (selectors & 8) != 0;
      result |= (spreads_sign ? (byte >> 7) * 0xffU : byte) << 8 * place;
    }
    return result;
  };
}

std::optional<Operation> find_operation(Statement& statement) {
  const std::string_view name = statement.name();
  const auto typed = [&](std::string_view candidate) {
    return name == candidate ? std::optional(statement.take_type()) : std::nullopt;
  };
  if (typed("and")) return [](Bits a, Bits b) { return a & b; };
  if (typed("or")) return [](Bits a, Bits b) { return a | b; };
  if (typed("xor")) return [](Bits a, Bits b) { return a ^ b; };
  if (typed("not")) return [](Bits a) { return ~a; };
  if (typed("shl")) return shift_left();
  if (typed("shf")) return funnel_shift(statement);
  if (typed("bfi")) return insert_field();
  if (typed("prmt")) return permute_bytes();
  if (const auto type = typed("shr")) return shift_right(*type);
  if (const auto type = typed("bfe")) return extract_field(*type);
  if (const auto type = typed("brev")) return reverse_bits(*type);
  if (const auto type = typed("copysign")) {
    return
        [sign = Bits{1} << (type->width - 1)](Bits a, Bits b) { return (a & sign) | (b & ~sign); };
  }
  if (const auto type = typed("popc")) {
    return [mask = type->mask()](Bits a) { return std::popcount(a & mask); };
  }
  if (const auto type = typed("clz")) {
    return [type = *type](Bits a) { return type.width - std::bit_width(a & type.mask()); };
  }
  return std::nullopt;
}

}  // namespace

bool decode_bitwise(Statement& statement) {
  const std::optional<Operation> operation = find_operation(statement);
  if (operation) statement.compute(*operation);
  return operation.has_value();
}

}  // namespace fake_cuda
