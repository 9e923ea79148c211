#include "tests/fake_cuda/ptx/instructions/floats.h"

#include <algorithm>
#include <utility>

#include "tests/fake_cuda/small_float.h"

namespace fake_cuda {
namespace {

SmallFloat small_format(Type type) {
  return type.kind == Type::Kind::brain_float ? bfloat16 : float16;
}

Bits infinity_of(Type type) {
  if (type.width == 16) return small_format(type).narrow(INFINITY);
  return type.width == 32 ? to_bits(HUGE_VALF) : to_bits(HUGE_VAL);
}

Operation flushing(Type type) {
  return [exponent = infinity_of(type), sign = Bits{1} << (type.width - 1)](Bits value) {
    return (value & exponent) == 0 ? value & sign : value;
  };
}

/// As integers, NaNs and negative numbers lie above infinity, and the rest in their order.
Operation saturation(Type type) {
  return [mask = type.mask(), infinity = infinity_of(type)](Bits value) {
    const Bits one = infinity >> 1 & infinity;
    return (value & mask) > infinity ? 0 : std::min(value & mask, one);
  };
}

}  // namespace

FloatMode FloatMode::take(Statement& statement, Type type) {
  FloatMode mode = {type};
  const std::string_view rounding = statement.take_any({"rn", "rz", "rm", "rp"});
  if (rounding == "rz") mode.rounding = FE_TOWARDZERO;
  if (rounding == "rm") mode.rounding = FE_DOWNWARD;
  if (rounding == "rp") mode.rounding = FE_UPWARD;
  mode.flushes = statement.take("ftz");
  mode.saturates = statement.take("sat");
  return mode;
}

Operation rounded(Operation operation, int rounding) {
  if (rounding == FE_TONEAREST) return operation;
  operation.apply = [rounding, apply = std::move(operation.apply)](
                        Lanes& result, const Operation::Sources& sources, Mask lanes) {
    std::fesetround(rounding);
    apply(result, sources, lanes);
    std::fesetround(FE_TONEAREST);
  };
  return operation;
}

Operation widening(Type type) {
  if (type.width == 64) return [](Bits value) { return value; };
  if (type.width == 32) return [](float value) { return double{value}; };
  return [format = small_format(type)](uint16_t value) { return format.widen(value); };
}

Operation narrowing(Type type) {
  if (type.width == 64) return [](Bits value) { return value; };
  if (type.width == 32) {
    return [](double value) { return FloatOperation::canonical(static_cast<float>(value)); };
  }
  return [format = small_format(type)](double value) { return format.narrow(value); };
}

Register read_float(Statement& statement, const FloatMode& mode, Register source) {
  return mode.flushes ? statement.derive(flushing(mode.type), {source}) : source;
}

void finish_float(Statement& statement, const FloatMode& mode, Register result) {
  if (mode.flushes) statement.assign(result, flushing(mode.type), {result});
  if (mode.saturates) statement.assign(result, saturation(mode.type), {result});
}

Registers upper_halves(Statement& statement, Registers pairs) {
  for (Register& pair : pairs)
    pair = statement.derive([](Bits both) { return both >> 16; }, {pair});
  return pairs;
}

void assign_pair(Statement& statement, Register result, Register lower, Register upper) {
  statement.assign(result, [](uint16_t low, Bits high) { return high << 16 | low; },
                   {lower, upper});
}

void assign_float(Statement& statement, FloatMode mode, Register result,
                  const FloatOperation& operation, Registers sources) {
  if (std::exchange(mode.type.is_pair, false)) {
    const Register lower = statement.temporary();
    const Register upper = statement.temporary();
    assign_float(statement, mode, lower, operation, sources);
    assign_float(statement, mode, upper, operation, upper_halves(statement, sources));
    return assign_pair(statement, result, lower, upper);
  }

  for (Register& source : sources) source = read_float(statement, mode, source);
  Operation last = mode.type.width == 32 ? operation.on_float : operation.on_double;
  if (mode.type.width == 16) {
    for (Register& source : sources) source = statement.derive(widening(mode.type), {source});
    sources = {statement.derive(last, sources)};
    last = narrowing(mode.type);
  }
  statement.assign(result, rounded(last, mode.rounding), sources);
  finish_float(statement, mode, result);
}

}  // namespace fake_cuda
