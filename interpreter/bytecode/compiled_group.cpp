#include "interpreter/bytecode/compiled_group.h"

#include <algorithm>
#include <bit>

#include "runtime/cuda/scope.h"
#include "runtime/support/thread_pool.h"

namespace relight {
namespace {

int64_t address_bits(const std::byte* address) { return reinterpret_cast<intptr_t>(address); }

std::span<const std::byte> bytes_within(const Tensor& tensor, const Layout& layout) {
  int64_t length = 1;
  for (int64_t dim = 0; dim < layout.rank(); ++dim) {
    if (layout.sizes[dim] == 0) return {};
    length += (layout.sizes[dim] - 1) * layout.strides[dim];
  }
  const int64_t item = item_size(layout.dtype);
  return {tensor.bytes() + layout.offset * item, static_cast<size_t>(length * item)};
}

}  // namespace

int64_t bits_of(const Value& value) {
  if (value.is_tensor()) return address_bits(value.as_tensor().bytes());
  if (value.is(Value::Tag::floating)) return std::bit_cast<int64_t>(value.as_float());
  return value.is(Value::Tag::boolean) ? int64_t{value.as_bool()} : value.as_int();
}

KernelFunction CompiledGroup::function(size_t launch) const { return *launches_[launch].kernel; }

inline Value CompiledGroup::Output::make(FrameState& frame, cuda::Stream* stream) const {
  if (swap && frame.registers[swap->spare].is_tensor()) {
    return std::move(frame.registers[swap->spare]);
  }
  if (const Layout* fixed = layout.fixed())
    return Tensor::empty(*fixed, layout.fixed_size(), stream);
  return Tensor::empty(layout.evaluate(frame.symbols.data()), stream);
}

inline void CompiledGroup::Output::keep_donor(FrameState& frame) const {
  if (!swap) return;
  Value& donor = frame.registers[swap->donor];
  if (donor.is_tensor() &&
      donor.as_tensor().can_pass_for_fresh(*layout.fixed(), layout.fixed_size())) {
    frame.registers[swap->spare] = std::move(donor);
  }
}

inline size_t CompiledGroup::ArenaBuffer::size(const FrameState& frame) const {
  if (!layout) return 0;
  return layout->fixed() != nullptr ? layout->fixed_size()
                                    : storage_size(layout->evaluate(frame.symbols.data()));
}

inline std::byte* CompiledGroup::ArenaBuffer::address(FrameState& frame) const {
  Buffer& memory = frame.arena[buffer];
  if (const size_t needed = size(frame); needed > memory.size()) {
    memory = {};  // Or both would count against a limit.
    memory = Buffer(needed);
  }
  return memory.data();
}

inline void CompiledGroup::CompiledLaunch::run(const int64_t* bases, const int64_t* symbols,
                                               cuda::Queue* queue) const {
  const int64_t count = extent.evaluate(symbols);
  const int64_t steps = work.evaluate(symbols);
  if (count == 0 || steps == 0) return;
  LocalVector<Slot, 64> values(slots.size(), boost::container::default_init);
  for (Slot* value = values.data(); const auto& [base, offset] : slots) {
    (value++)->integer = bases[base] + offset.evaluate(symbols);
  }
  if (queue != nullptr) {
    return gpu_kernel.submit(
        *queue, {reinterpret_cast<const int64_t*>(values.data()), values.size()}, count * steps);
  }
  const KernelFunction function = *kernel;
  if (count * steps < fewest_shared_steps) {
    function(values.data(), 0, count);
    return;
  }
  const int64_t grain = (steps_per_task / steps / alignment + 1) * alignment;
  parallel_for(count, grain,
               [&](int64_t begin, int64_t end) { function(values.data(), begin, end); });
}

void CompiledGroup::StripLoop::run(std::span<const int64_t> bases, const int64_t* symbols) const {
  const int64_t all_rows = rows.evaluate(symbols);
  if (all_rows == 0) return;
  const int64_t strip_rows = std::min(all_rows, most_rows.evaluate(symbols));
  const int64_t strips_of_rows = (all_rows - 1) / strip_rows + 1;
  int64_t count = strips_of_rows;
  for (const SizeFormula& extent : extents) count *= extent.evaluate(symbols);
  if (count == 0) return;

  using Integers = LocalVector<int64_t, 64>;
  const auto symbols_of = [&](int64_t strip) {
    Integers values(symbols, symbols + first_symbol);
    values.resize(first_symbol + extents.size());
    const int64_t first_row = strip % strips_of_rows * strip_rows;
    values.push_back(first_row);
    values.push_back(std::min(strip_rows, all_rows - first_row));
    strip /= strips_of_rows;
    for (size_t level = extents.size(); level-- > 0;) {
      const int64_t extent = extents[level].evaluate(symbols);
      values[first_symbol + level] = std::exchange(strip, strip / extent) % extent;
    }
    return values;
  };
  int64_t steps = 1;
  for (const Integers first = symbols_of(0); const CompiledLaunch& launch : launches)
    steps += launch.extent.evaluate(first.data()) * launch.work.evaluate(first.data());

  parallel_for(count, steps_per_task / steps + 1, [&](int64_t begin, int64_t end) {
    Integers own_bases(bases.begin(), bases.end() - std::ssize(row_bytes));
    LocalVector<Buffer, 4> buffers;
    for (const SizeFormula& bytes : row_bytes) {
      own_bases.push_back(
          address_bits(buffers.emplace_back(bytes.evaluate(symbols) * strip_rows).data()));
    }
    for (int64_t strip = begin; strip < end; ++strip) {
      const Integers values = symbols_of(strip);
      for (const CompiledLaunch& launch : launches)
        launch.run(own_bases.data(), values.data(), nullptr);
    }
  });
}

std::span<const std::byte> CompiledGroup::ByteRange::find(const Instruction& instruction,
                                                          const FrameState& frame) const {
  const Tensor& tensor = frame.read(instruction.inputs[operand]).as_tensor();
  return layout.fixed() != nullptr ? bytes_within(tensor, *layout.fixed())
                                   : bytes_within(tensor, layout.evaluate(frame.symbols.data()));
}

bool CompiledGroup::has_overlap(const Instruction& instruction, const FrameState& frame) const {
  return std::ranges::any_of(disjoint_, [&](const auto& pair) {
    const std::span a = pair.first.find(instruction, frame);
    const std::span b = pair.second.find(instruction, frame);
    return std::less()(a.data(), b.data() + b.size()) && std::less()(b.data(), a.data() + a.size());
  });
}

/// On a GPU, the buffers are only scratch. It is a recording that gives temporaries fixed places.
void CompiledGroup::submit(const Instruction& instruction, FrameState& frame, const int64_t* bases,
                           int64_t* base) const {
  SmallVector<Ref<Storage>> scratch;
  for (const ArenaBuffer& buffer : buffers_)
    *base++ =
        address_bits(scratch.emplace_back(make_ref<Storage>(buffer.size(frame), stream_))->data());
  for (const Tensor& constant : constants_) *base++ = address_bits(constant.bytes());
  if (complaint_) std::ranges::copy(frame.fault_slots, base);

  cuda::Queue& queue = GpuScope::current_queue();
  for (const CompiledLaunch& launch : launches_) launch.run(bases, frame.symbols.data(), &queue);
  for (const std::span<const Operand> operands : {instruction.inputs, instruction.outputs}) {
    for (const Operand operand : operands) {
      if (const Value& value = frame.read(operand); value.is_tensor())
        queue.keep(value.as_tensor().storage());
    }
  }
  for (const Ref<Storage>& storage : scratch) queue.keep(storage);
  for (const Tensor& constant : constants_) queue.keep(constant.storage());
}

bool CompiledGroup::run(const Instruction& instruction, FrameState& frame) const {
  if (!disjoint_.empty() && has_overlap(instruction, frame)) return false;
  for (const LayoutFormula& layout : distinct_) {
    if (!has_distinct_elements(layout.evaluate(frame.symbols.data()))) return false;
  }

  LocalVector<int64_t, 64> bases(base_count_, boost::container::default_init);
  int64_t* base = bases.data();
  *base++ = 0;
  for (const Operand input : instruction.inputs) *base++ = bits_of(frame.read(input));
  for (size_t index = 0; const Output& output : outputs_) {
    Value& tensor = frame.registers[instruction.outputs[index++]];
    tensor = output.make(frame, stream_);
    *base++ = address_bits(tensor.as_tensor().bytes());
  }
  for (const uint32_t input : written_) {
    frame.read(instruction.inputs[input]).as_tensor().storage()->constancy().end();
  }
  if (stream_ != nullptr) {
    submit(instruction, frame, bases.data(), base);
    return true;
  }
  for (const ArenaBuffer& buffer : buffers_) *base++ = address_bits(buffer.address(frame));
  for (const Tensor& constant : constants_) *base++ = address_bits(constant.bytes());
  for (const CompiledLaunch& launch : launches_)
    launch.run(bases.data(), frame.symbols.data(), nullptr);
  if (strips_) strips_->run({bases.data(), bases.size()}, frame.symbols.data());
  for (const Output& output : outputs_) output.keep_donor(frame);
  return true;
}

}  // namespace relight
