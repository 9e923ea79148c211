#include <cstring>
#include <type_traits>

#include "tests/fake_cuda/ptx/access.h"
#include "tests/fake_cuda/ptx/instructions/families.h"
#include "tests/fake_cuda/ptx/warp.h"

namespace fake_cuda {
namespace {

template <class Element>
Step load_step(Reference reference, const Registers& results) {
  return [=](Warp& warp, Mask lanes) {
    const Pointers pointers = locate(warp, reference, lanes);
    for (size_t i = 0; i < results.size(); ++i) {
      Lanes& result = warp[results[i]];
      for_each_lane(lanes, [&](unsigned lane) {
        Element element;
        std::memcpy(&element, pointers[lane] + i * sizeof element, sizeof element);
        result[lane] = to_bits(element);
      });
    }
  };
}

template <class Element>
Step store_step(Reference reference, const Registers& values) {
  return [=](Warp& warp, Mask lanes) {
    const Pointers pointers = locate(warp, reference, lanes);
    for (size_t i = 0; i < values.size(); ++i) {
      const Lanes& value = warp[values[i]];
      for_each_lane(lanes, [&](unsigned lane) {
        std::memcpy(pointers[lane] + i * sizeof(Element), &value[lane], sizeof(Element));
      });
    }
  };
}

template <class Element>
Step transfer_step(Reference reference, const Registers& registers, bool is_signed) {
  if (reference.access == Access::write) return store_step<Element>(reference, registers);
  return is_signed ? load_step<std::make_signed_t<Element>>(reference, registers)
                   : load_step<Element>(reference, registers);
}

/// Loads or stores registers that lie side by side in memory.
void add_transfer(Statement& statement, Access access, MemoryOperand operand, Type type,
                  const Registers& registers) {
  const Reference reference = {operand, type.bytes() * registers.size(), access};
  if (reference.size > 16) statement.refuse("an access has at most 128 bits");
  switch (type.bytes()) {
    case 1:
      return statement.add(transfer_step<uint8_t>(reference, registers, type.is_signed()));
    case 2:
      return statement.add(transfer_step<uint16_t>(reference, registers, type.is_signed()));
    case 4:
      return statement.add(transfer_step<uint32_t>(reference, registers, type.is_signed()));
    case 8:
      return statement.add(transfer_step<uint64_t>(reference, registers, type.is_signed()));
    default:
      statement.refuse("memory cannot hold the type");
  }
}

void check_length(Statement& statement, const Registers& registers) {
  const std::string_view vector = statement.take_any({"v2", "v4"});
  const size_t length = vector.empty() ? 1 : vector[1] - '0';
  if (registers.size() != length) statement.refuse(message("expected {} registers", length));
}

void decode_load(Statement& statement) {
  statement.take("volatile");
  const bool is_noncoherent = statement.take("nc");
  const Registers results = statement.vector_destination();
  check_length(statement, results);
  const MemoryOperand operand = statement.memory_operand(statement.take_space());
  add_transfer(statement, is_noncoherent ? Access::noncoherent_read : Access::read, operand,
               statement.take_type(), results);
}

void decode_store(Statement& statement) {
  statement.take("volatile");
  if (statement.take("const")) statement.refuse("constants are read-only");
  const MemoryOperand operand = statement.memory_operand(statement.take_space());
  const Registers values = statement.vector_source();
  check_length(statement, values);
  add_transfer(statement, Access::write, operand, statement.take_type(), values);
}

/// Copies a register, or packs or unpacks its parts, the lowest first.
void decode_move(Statement& statement) {
  const Type type = statement.take_type();
  const Registers results = statement.vector_destination();
  const Registers sources = statement.vector_source();
  const size_t part_count = results.size() * sources.size();
  if (part_count == 1) return statement.copy(results[0], sources[0]);
  if ((results.size() > 1 && sources.size() > 1) || type.bytes() % part_count != 0 ||
      type.bytes() == 0) {
    statement.refuse("the parts do not fit the type");
  }

  const Type part = {Type::Kind::untyped, static_cast<unsigned>(type.width / part_count)};
  if (sources.size() == 1) {
    for (unsigned shift = 0; const Register result : results) {
      statement.assign(result, [shift](Bits all) { return all >> shift; }, sources);
      shift += part.width;
    }
    return;
  }
  Register packed = sources.back();
  for (size_t i = sources.size() - 1; i-- > 0;) {
    const Register wider = i == 0 ? results[0] : statement.temporary();
    statement.assign(
        wider, [part](Bits upper, Bits lower) { return upper << part.width | part.extend(lower); },
        {packed, sources[i]});
    packed = wider;
  }
}

void decode_address_conversion(Statement& statement) {
  statement.take_type();
  const Space space = statement.take_space();
  if (space == Space::generic) statement.refuse("expected a state space");
  const Address window = window_of(space);
  statement.compute(
      [shift = statement.take("to") ? -window : window](Address at) { return at + shift; });
}

}  // namespace

bool decode_transfer(Statement& statement) {
  const std::string_view name = statement.name();
  if (name == "mov") {
    decode_move(statement);
  } else if (name == "ld") {
    decode_load(statement);
  } else if (name == "st") {
    decode_store(statement);
  } else if (name == "cvta") {
    decode_address_conversion(statement);
  } else {
    return false;
  }
  return true;
}

}  // namespace fake_cuda
