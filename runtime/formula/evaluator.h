#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/formula/block_memory.h"
#include "runtime/formula/formula.h"
#include "runtime/formula/loops.h"

namespace relight {

/// A formula, arranged to run on a block of elements at a time with one loop for each step.
class BlockProgram {
 public:
  static constexpr size_t max_inputs = 6;
  static constexpr size_t max_outputs = 2;
  using InputSet = std::bitset<max_inputs>;

  /// A uniform input is one element that stands for all. What depends on no other kind of input is
  /// computed once.
  explicit BlockProgram(const Formula& formula, InputSet uniform_inputs = {});

  /// How many elements of the formula's widest varying step fit in a block.
  int64_t block_length() const { return block_length_; }
  bool reads(size_t input) const { return read_inputs_[input]; }

 private:
  friend class BlockEvaluator;
  class Scheduler;

  /// What an address counts from.
  enum Base : uint32_t {
    constants,
    uniform_values,
    blocks,
    first_input,
    first_output = first_input + max_inputs,
    base_count = first_output + max_outputs,
  };
  struct Address {
    uint32_t base = constants;
    uint32_t offset = 0;
  };
  struct Instruction {
    BlockLoop loop;
    Address result;
    std::array<Address, 3> operands;
  };
  struct alignas(64) Block {
    std::byte bytes[block_bytes];
  };

  /// These steps run once, on one element.
  std::vector<Instruction> uniform_steps_;
  /// These steps run once, to fill a block with each uniform value that a varying step reads.
  std::vector<Instruction> fills_;
  std::vector<Instruction> varying_steps_;
  std::vector<Block> constants_;
  int64_t block_count_ = 0;
  int64_t uniform_bytes_ = 0;
  int64_t block_length_ = block_bytes;
  InputSet read_inputs_;
};

/// Runs a program on one thread. It holds `BlockMemory`.
class BlockEvaluator {
 public:
  explicit BlockEvaluator(const BlockProgram& program);

  void set_input(size_t input, const void* elements) {
    bases_[BlockProgram::first_input + input] =
        static_cast<std::byte*>(const_cast<void*>(elements));
  }
  /// An output overlaps no input.
  void set_output(size_t output, void* elements) {
    bases_[BlockProgram::first_output + output] = static_cast<std::byte*>(elements);
  }

  /// Reads the uniform inputs, for later runs on at most `count` elements.
  void prepare(int64_t count) {
    execute(program_.uniform_steps_, 1);
    execute(program_.fills_, count);
  }
  /// `count` is at most the program's block length.
  void run(int64_t count) { execute(program_.varying_steps_, count); }

 private:
  std::byte* at(BlockProgram::Address address) const {
    return bases_[address.base] + address.offset;
  }
  void execute(const std::vector<BlockProgram::Instruction>& instructions, int64_t count) const {
    for (const auto& [loop, result, operands] : instructions) {
      loop(at(result), at(operands[0]), at(operands[1]), at(operands[2]), count);
    }
  }

  const BlockProgram& program_;
  BlockMemory memory_;
  std::array<std::byte*, BlockProgram::base_count> bases_ = {};
};

}  // namespace relight
