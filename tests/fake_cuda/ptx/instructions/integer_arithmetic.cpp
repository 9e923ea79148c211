#include "tests/fake_cuda/ptx/instructions/families.h"

namespace fake_cuda {
namespace {

/// Adds or subtracts two terms, with the carry flag as the opcode asks.
void add_with_carry(Statement& statement, Type type, Register result, Registers terms) {
  const bool subtracts = statement.name().starts_with("sub");
  const bool reads_carry = statement.name().ends_with('c');
  const bool writes_carry = statement.take("cc");
  if (!reads_carry && !writes_carry) {
    if (subtracts) return statement.assign(result, [](Bits a, Bits b) { return a - b; }, terms);
    return statement.assign(result, [](Bits a, Bits b) { return a + b; }, terms);
  }

  terms.push_back(reads_carry ? special::carry : statement.constant(0));
  const auto exact = [type, subtracts](Bits a, Bits b, bool carry) {
    const __int128_t rest = __int128_t{b & type.mask()} + carry;
    return (a & type.mask()) + (subtracts ? -rest : rest);
  };
  const Register carry = statement.derive(
      [=](Bits a, Bits b, bool c) { return exact(a, b, c) >> type.width != 0; }, terms);
  statement.assign(result, exact, terms);
  if (writes_carry) statement.copy(special::carry, carry);
}

Operation product(Statement& statement, Type type) {
  const std::string_view part = statement.take_one({"lo", "hi", "wide"});
  if (part == "lo") return [](Bits a, Bits b) { return a * b; };
  if (type.width < 64) {
    return [type, shift = part == "hi" ? type.width : 0](Bits a, Bits b) {
      return type.extend(a) * type.extend(b) >> shift;
    };
  }
  if (part == "wide") statement.refuse("the product has no wider type");
  if (type.is_signed()) return [](int64_t a, int64_t b) { return __int128_t{a} * b >> 64; };
  return [](Bits a, Bits b) { return __uint128_t{a} * b >> 64; };
}

/// PTX leaves a quotient by zero undefined, and wraps that of the least integer by -1.
Bits quotient(Type type, Bits a, Bits b) {
  a = type.extend(a);
  b = type.extend(b);
  if (b == 0) return undefined;
  if (!type.is_signed()) return a / b;
  return b == ~Bits{0} ? -a : static_cast<int64_t>(a) / static_cast<int64_t>(b);
}

void decode_sum(Statement& statement, Type type) {
  const Register result = statement.destination();
  add_with_carry(statement, type, result, statement.remaining_sources());
}

void decode_multiply_add(Statement& statement, Type type) {
  const Register result = statement.destination();
  const Register term =
      statement.derive(product(statement, type), {statement.source(), statement.source()});
  add_with_carry(statement, type, result, {term, statement.source()});
}

}  // namespace

bool decode_integer_arithmetic(Statement& statement) {
  const std::string_view name = statement.name();
  if (name == "add" || name == "addc" || name == "sub" || name == "subc") {
    decode_sum(statement, statement.take_type());
  } else if (name == "mul") {
    statement.compute(product(statement, statement.take_type()));
  } else if (name == "mad" || name == "madc") {
    decode_multiply_add(statement, statement.take_type());
  } else if (name == "div") {
    statement.compute(
        [type = statement.take_type()](Bits a, Bits b) { return quotient(type, a, b); });
  } else if (name == "rem") {
    statement.compute([type = statement.take_type()](Bits a, Bits b) {
      return type.extend(b) == 0 ? undefined : a - quotient(type, a, b) * b;
    });
  } else if (name == "min" || name == "max") {
    statement.compute([type = statement.take_type(), is_minimum = name == "min"](Bits a, Bits b) {
      return (type.rank(a) < type.rank(b)) == is_minimum ? a : b;
    });
  } else if (name == "neg") {
    statement.take_type();
    statement.compute([](Bits a) { return -a; });
  } else if (name == "abs") {
    statement.compute(
        [sign = statement.take_type().sign_bit()](Bits a) { return (a & sign) != 0 ? -a : a; });
  } else {
    return false;
  }
  return true;
}

}  // namespace fake_cuda
