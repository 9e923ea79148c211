#include "runtime/formula/evaluator.h"

#include <algorithm>
#include <optional>
#include <span>
#include <stdexcept>

namespace relight {
namespace {

std::span<const uint32_t> operands_of(const Step& step) {
  return std::span(step.operands).first(info(step.primitive).arity);
}

}  // namespace

/// Gives each step its loop and its place.
class BlockProgram::Scheduler {
 public:
  Scheduler(BlockProgram& program, const Formula& formula, InputSet uniform_inputs)
      : program_(program),
        formula_(formula),
        uniform_inputs_(uniform_inputs),
        places_(formula.steps.size()) {
    if (formula.outputs.size() > max_outputs) throw std::logic_error("too many outputs");
    for (uint32_t index = 0; index < formula.steps.size(); ++index) {
      for (const uint32_t operand : operands_of(formula.steps[index])) {
        places_[operand].last_reader = index;
      }
    }
  }

  void run() {
    for (uint32_t index = 0; index < formula_.steps.size(); ++index) {
      schedule(index);
      if (!places_[index].is_uniform) fit_in_block(formula_.steps[index].dtype);
    }
    for (uint32_t output = 0; output < formula_.outputs.size(); ++output) deliver(output);
  }

 private:
  struct Place {
    Address address;
    bool is_uniform = false;
    /// A block that is full of the value, if it is uniform.
    std::optional<Address> repeated;
    uint32_t last_reader = 0;
  };

  void schedule(uint32_t index) {
    const Step& step = formula_.steps[index];
    const auto is_uniform = [&](uint32_t operand) { return places_[operand].is_uniform; };
    if (step.primitive == Primitive::input) {
      program_.read_inputs_.set(step.immediate);
      places_[index].address = {first_input + static_cast<uint32_t>(step.immediate)};
      places_[index].is_uniform = uniform_inputs_[step.immediate];
    } else if (step.primitive == Primitive::constant) {
      place_constant(step, places_[index]);
    } else if (std::ranges::all_of(operands_of(step), is_uniform)) {
      schedule_uniform(step, places_[index]);
    } else {
      schedule_varying(index);
    }
  }

  void place_constant(const Step& step, Place& place) {
    place.address = {constants, static_cast<uint32_t>(program_.constants_.size() * block_bytes)};
    place.is_uniform = true;
    place.repeated = place.address;
    fill_loop(step.dtype)(program_.constants_.emplace_back().bytes, &step.immediate, nullptr,
                          nullptr, block_bytes / item_size(step.dtype));
  }

  void schedule_uniform(const Step& step, Place& place) {
    place.address = {uniform_values, static_cast<uint32_t>(program_.uniform_bytes_)};
    place.is_uniform = true;
    program_.uniform_bytes_ += sizeof(step.immediate);
    Instruction& instruction = program_.uniform_steps_.emplace_back(bare(step, place.address));
    std::ranges::transform(operands_of(step), instruction.operands.begin(),
                           [&](uint32_t operand) { return places_[operand].address; });
  }

  void schedule_varying(uint32_t index) {
    const Step& step = formula_.steps[index];
    const auto output = std::ranges::find(formula_.outputs, index);
    places_[index].address =
        output == formula_.outputs.end()
            ? take_block()
            : Address{first_output + static_cast<uint32_t>(output - formula_.outputs.begin())};

    Instruction instruction = bare(step, places_[index].address);
    std::ranges::transform(operands_of(step), instruction.operands.begin(),
                           [&](uint32_t operand) { return block_of(operand); });
    program_.varying_steps_.push_back(instruction);

    for (const uint32_t operand : operands_of(step)) {
      Place& place = places_[operand];
      if (place.address.base != blocks || place.last_reader != index) continue;
      free_blocks_.push_back(place.address);
      place.address = {};
    }
  }

  /// Copies an output that no loop writes in place.
  void deliver(uint32_t output) {
    const uint32_t index = formula_.outputs[output];
    const Place& place = places_[index];
    if (place.address.base == first_output + output) return;
    const DType dtype = formula_.steps[index].dtype;
    fit_in_block(dtype);
    program_.varying_steps_.push_back({place.is_uniform ? fill_loop(dtype) : copy_loop(dtype),
                                       {first_output + output},
                                       {place.address}});
  }

  Instruction bare(const Step& step, Address result) const {
    const DType operand = formula_.steps[step.operands[0]].dtype;
    return {primitive_loop(step.primitive, operand, step.dtype), result};
  }

  Address block_of(uint32_t index) {
    Place& place = places_[index];
    if (!place.is_uniform) return place.address;
    const DType dtype = formula_.steps[index].dtype;
    fit_in_block(dtype);
    if (!place.repeated) {
      place.repeated = new_block();
      program_.fills_.push_back({fill_loop(dtype), *place.repeated, {place.address}});
    }
    return *place.repeated;
  }

  void fit_in_block(DType dtype) {
    program_.block_length_ = std::min(program_.block_length_, block_bytes / item_size(dtype));
  }

  Address new_block() {
    return {blocks, static_cast<uint32_t>(program_.block_count_++ * block_bytes)};
  }

  Address take_block() {
    if (free_blocks_.empty()) return new_block();
    const Address block = free_blocks_.back();
    free_blocks_.pop_back();
    return block;
  }

  BlockProgram& program_;
  const Formula& formula_;
  InputSet uniform_inputs_;
  std::vector<Place> places_;
  std::vector<Address> free_blocks_;
};

BlockProgram::BlockProgram(const Formula& formula, InputSet uniform_inputs) {
  Scheduler(*this, formula, uniform_inputs).run();
}

BlockEvaluator::BlockEvaluator(const BlockProgram& program)
    : program_(program),
      memory_(program.block_count_ + (program.uniform_bytes_ + block_bytes - 1) / block_bytes) {
  bases_[BlockProgram::constants] =
      reinterpret_cast<std::byte*>(const_cast<BlockProgram::Block*>(program.constants_.data()));
  bases_[BlockProgram::blocks] = memory_[0];
  bases_[BlockProgram::uniform_values] = memory_[program.block_count_];
}

}  // namespace relight
