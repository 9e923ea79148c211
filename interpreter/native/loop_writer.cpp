#include "interpreter/native/loop_writer.h"

#include <algorithm>

namespace relight {
namespace {

/// Each room starts on a cache line.
constexpr size_t room_alignment = 64;

Region::Variables locals_of(const NativeLoop::Mirrors& mirrors) {
  Region::Variables locals;
  for (const NativeLoop::Mirror& mirror : mirrors) {
    if (mirror.dtype) locals.push_back(mirror.bits);
  }
  return locals;
}

}  // namespace

LoopWriter::LoopWriter(const LoopSource& loop, std::span<const RegisterSet> live,
                       RegisterSet unboxed)
    : source(loop), live_(live), used_(unboxed.size()), unboxed_(std::move(unboxed)) {
  // A frame has room for one symbol more than its code has.
  for (uint32_t symbol = 0; symbol <= source.code.symbol_count; ++symbol) new_cell();
  loop_.launch_count = new_local(DType::int64);
  for (const uint32_t index : source.usual_instructions()) {
    const Instruction& instruction = source.code.instructions[index];
    for (const Operand input : instruction.inputs) {
      if (input >= 0) used_.set(input);
    }
    for (const Operand output : instruction.outputs) used_.set(output);
  }
}

const NativeLoop::Mirror& LoopWriter::mirror(Operand operand) {
  if (const auto known = mirrors_.find(operand); known != mirrors_.end()) return known->second;
  Mirror& made = mirrors_[operand] = {.operand = operand};
  if (operand >= 0) made.dtype = source.number_dtype(operand);
  made.bits = made.dtype ? new_local(*made.dtype) : new_cell();
  if (made.dtype) return made;
  made.state = new_cell();
  if (operand >= 0 && unboxed_[operand]) {
    made.room = new_cell();
    ++loop_.room_count;
  }
  loop_.references.push_back(made);
  return made;
}

size_t LoopWriter::reference_number(Operand operand) {
  mirror(operand);
  return std::ranges::find(loop_.references, operand, &Mirror::operand) - loop_.references.begin();
}

NativeLoop::Mirrors LoopWriter::mirrors(std::span<const Operand> operands) {
  NativeLoop::Mirrors all;
  for (const Operand operand : operands) {
    if (operand >= 0) all.push_back(mirror(operand));
  }
  return all;
}

NativeLoop::Mirrors LoopWriter::live_numbers(uint32_t instruction) {
  const RegisterSet live = live_[instruction] & used_;
  NativeLoop::Mirrors numbers;
  for (Operand operand = 0; operand < std::ssize(live); ++operand) {
    if (live[operand] && source.number_dtype(operand)) numbers.push_back(mirror(operand));
  }
  return numbers;
}

const NativeLoop::BufferMirror& LoopWriter::mirror_of_buffer(uint32_t buffer) {
  if (!buffers_.contains(buffer)) {
    buffers_[buffer] = {buffer, new_cell(), new_cell()};
    loop_.buffers.push_back(buffers_[buffer]);
  }
  return buffers_[buffer];
}

Expr LoopWriter::bits(Operand operand) {
  if (operand < 0 && source.number_dtype(operand))
    return formulas().constant(source.code.constants[~operand]);
  return read(mirror(operand).bits);
}

Expr LoopWriter::address(const void* pointer) {
  if (!addresses_.contains(pointer)) addresses_[pointer] = new_cell();
  return read(addresses_[pointer]);
}

Expr LoopWriter::unboxed_state(const SymLayout& layout) {
  const LayoutFormula formula(layout);
  const int64_t position =
      std::ranges::find(loop_.layouts, *formula.fixed()) - loop_.layouts.begin();
  if (position == std::ssize(loop_.layouts)) loop_.layouts.push_back(*formula.fixed());
  const size_t lines = (formula.fixed_size() + room_alignment - 1) / room_alignment;
  loop_.room_bytes = std::max(loop_.room_bytes, lines * room_alignment);
  return integer(position + 1);
}

uint32_t LoopWriter::label_of(uint32_t instruction) {
  if (!labels_.contains(instruction)) labels_[instruction] = new_label();
  return labels_[instruction];
}

void LoopWriter::copy(Operand from, Operand to, uint32_t instruction) {
  if (source.number_dtype(from) && source.number_dtype(to))
    return assign(mirror(to).bits, bits(from));
  // No path reads a number that is `None`.
  if (from < 0 && source.code.constants[~from].is_none() && source.number_dtype(to)) return;
  send({Errand::Kind::copy, instruction, {mirror(from)}, {mirror(to)}});
}

void LoopWriter::move(Operand from, Operand to, uint32_t instruction) {
  const Mirror& origin = mirror(from);
  const Mirror& target = mirror(to);
  if (origin.dtype) return copy(from, to, instruction);
  const Errand in_frame = {Errand::Kind::move, instruction, {origin}, {target}, {origin}};
  if (!origin.room || !target.room) {
    send(in_frame);
    return;
  }
  const uint32_t after = new_label();
  expect(state(from) > 0, [=, this] {
    send(in_frame);
    jump(after);
  });
  assign({{target.bits, read(origin.bits)},
          {target.state, read(origin.state)},
          {target.room.value(), read(*origin.room)},
          {origin.room.value(), read(*target.room)},
          {origin.state, integer(NativeLoop::empty)}});
  place(after);
}

void LoopWriter::clear(std::span<const Operand> registers, uint32_t instruction) {
  for (const Mirror& cleared : mirrors(registers)) {
    if (cleared.dtype) continue;
    when(read(cleared.state) < 0, [&] {
      send({.kind = Errand::Kind::clear, .instruction = instruction, .cleared = {cleared}});
    });
    assign(cleared.state, integer(NativeLoop::empty));
  }
}

void LoopWriter::count_launches(int64_t count) {
  assign(loop_.launch_count, read(loop_.launch_count) + integer(count));
}

Expr LoopWriter::send(Errand errand) {
  const uint32_t answer = new_local(DType::int64);
  add(Region::Errand{static_cast<uint32_t>(loop_.errands.size()), locals_of(errand.inputs), answer,
                     locals_of(errand.outputs)});
  loop_.errands.push_back(std::move(errand));
  // After a failure, the caller throws and does not look at the exit.
  expect(read(answer) != integer(NativeLoop::failed),
         [this] { add(Region::Leave{0, {loop_.launch_count}}); });
  return read(answer) == integer(NativeLoop::jumped);
}

NativeLoop::Errand LoopWriter::errand_for(uint32_t instruction) {
  const Instruction& what = source.code.instructions[instruction];
  Errand errand = {Errand::Kind::run, instruction, mirrors(what.inputs), mirrors(what.outputs),
                   mirrors(what.drops)};
  std::erase_if(errand.cleared, [](const Mirror& each) { return each.dtype.has_value(); });
  return errand;
}

void LoopWriter::leave_for(uint32_t instruction) {
  const NativeLoop::Exit& exit =
      loop_.exits.emplace_back(NativeLoop::Exit{instruction, live_numbers(instruction)});
  Region::Variables saved = locals_of(exit.live);
  saved.push_back(loop_.launch_count);
  add(Region::Leave{static_cast<uint32_t>(loop_.exits.size() - 1), std::move(saved)});
}

std::pair<NativeLoop, Region> LoopWriter::complete() {
  loop_.live_numbers = live_numbers(source.begin);
  Region region = finish();
  loop_.cells.resize(region.variables.size());
  for (const auto& [pointer, cell] : addresses_) {
    loop_.cells[cell].integer = reinterpret_cast<intptr_t>(pointer);
    loop_.address_cells.push_back(cell);
  }
  std::ranges::sort(loop_.address_cells);
  return {std::move(loop_), std::move(region)};
}

}  // namespace relight
