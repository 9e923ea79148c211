#include "tests/codegen/comparison.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <deque>
#include <limits>
#include <random>

#include "compiler/cpu/cpu_compiler.h"
#include "runtime/element.h"
#include "runtime/formula/evaluator.h"
#include "tests/codegen/fenced_buffer.h"
#include "tests/codegen/runner.h"
#include "tests/support/device.h"

namespace relight {
namespace {

uint64_t float_bits(DType dtype, double value) {
  if (dtype == DType::float64) return std::bit_cast<uint64_t>(value);
  const auto narrow = static_cast<float>(value);
  if (dtype == DType::float32) return std::bit_cast<uint32_t>(narrow);
  return dtype == DType::float16 ? Float16(narrow).bits : BFloat16(narrow).bits;
}

bool is_nan(DType dtype, uint64_t bits) {
  if (!is_floating(dtype)) return false;
  return (bits & (float_bits(dtype, -0.0) - 1)) > float_bits(dtype, INFINITY);
}

/// Any bits for one value in four, and otherwise an everyday number.
uint64_t random_value(DType dtype, std::mt19937_64& random) {
  if (dtype == DType::boolean) return random() % 2;
  if (random() % 4 == 0) return random();
  const double value = std::normal_distribution(0.0, 4.0)(random);
  return is_floating(dtype) ? float_bits(dtype, value) : std::llround(4 * value);
}

void fill_input(const FencedBuffer& buffer, const Access& input, Fill fill) {
  std::mt19937_64 random(input.slot);
  const std::vector<uint64_t> specials = special_values(input.dtype);
  const int64_t count = std::ssize(specials);
  for (int64_t index = 0; index < buffer.count(); ++index) {
    const bool is_special = fill == Fill::special && input.slot < 2 && index < count * count;
    buffer.set(index, is_special ? specials[input.slot == 0 ? index % count : index / count]
                                 : random_value(input.dtype, random));
  }
}

/// Of each point whose outermost index is in `[begin, end)`, in row-major order.
std::vector<int64_t> offsets(const PlainNest& nest, uint32_t slot, int64_t begin, int64_t end) {
  std::vector<int64_t> result = {0};
  for (size_t axis = 0; axis < nest.extents.size(); ++axis) {
    const int64_t stride = nest.strides[slot].empty() ? 0 : nest.strides[slot][axis];
    std::vector<int64_t> finer;
    for (const int64_t outer : result) {
      for (int64_t index = axis == 0 ? begin : 0; index < (axis == 0 ? end : nest.extents[axis]);
           ++index) {
        finer.push_back(outer + index * stride);
      }
    }
    result = std::move(finer);
  }
  return result;
}

/// One buffer for each access, just large enough, with the inputs filled.
std::deque<FencedBuffer> make_buffers(const PlainNest& nest, const Kernel& kernel, Fill fill) {
  std::deque<FencedBuffer> buffers;
  for (const auto* accesses : {&kernel.inputs, &kernel.outputs}) {
    for (const Access& access : *accesses) {
      buffers.emplace_back(access.dtype, offsets(nest, access.slot, 0, nest.extents[0]).back() + 1);
    }
  }
  for (const Access& input : kernel.inputs) fill_input(buffers[input.slot], input, fill);
  return buffers;
}

void evaluate(const PlainNest& nest, const Kernel& kernel, const std::deque<FencedBuffer>& buffers,
              int64_t begin, int64_t end) {
  std::deque<FencedBuffer> inputs;
  for (const Access& input : kernel.inputs) {
    const std::vector<int64_t> sources = offsets(nest, input.slot, begin, end);
    const FencedBuffer& dense = inputs.emplace_back(input.dtype, sources.size());
    for (int64_t point = 0; point < dense.count(); ++point) {
      dense.set(point, buffers[input.slot].get(sources[point]));
    }
  }
  for (size_t number = 0; const Access& output : kernel.outputs) {
    const std::vector<int64_t> targets = offsets(nest, output.slot, begin, end);
    const FencedBuffer dense(output.dtype, std::ssize(targets));
    const BlockProgram program(Formula{nest.body.steps, {nest.body.outputs[number++]}});
    BlockEvaluator evaluator(program);
    evaluator.prepare(program.block_length());
    for (int64_t point = 0; point < dense.count(); point += program.block_length()) {
      for (size_t input = 0; input < inputs.size(); ++input) {
        evaluator.set_input(input, inputs[input].at(point));
      }
      evaluator.set_output(0, dense.at(point));
      evaluator.run(std::min(program.block_length(), dense.count() - point));
    }
    for (int64_t point = 0; point < dense.count(); ++point) {
      buffers[output.slot].set(targets[point], dense.get(point));
    }
  }
}

void run_compiled(PlainLaunch launch, const std::deque<FencedBuffer>& buffers, int64_t begin,
                  int64_t end) {
  static CpuCompiler compiler;
  for (size_t slot = 0; slot < buffers.size(); ++slot) {
    launch.slots[slot].pointer = buffers[slot].at(0);
  }
  for (const Access& input : launch.kernel.inputs) {
    if (input.is_number) launch.slots[input.slot].integer = buffers[input.slot].get(0);
  }
  if (tested_device == Device::cpu)
    return (*compiler.compile(launch.kernel))(launch.slots.data(), begin, end);
  std::vector<const FencedBuffer*> all;
  all.reserve(buffers.size());
  for (const FencedBuffer& buffer : buffers) all.push_back(&buffer);
  launch.kernel.lanes = 4;
  run_on_gpu(launch.kernel, launch.slots, all);
}

}  // namespace

std::vector<uint64_t> special_values(DType dtype) {
  if (dtype == DType::boolean) return {0, 1};
  std::vector<uint64_t> values;
  const uint64_t width = 8 * item_size(dtype);
  const uint64_t sign = uint64_t{1} << (width - 1);
  if (!is_floating(dtype)) {
    for (const uint64_t value :
         std::vector<uint64_t>{0, 1, 2, 3, 7, width - 1, width, width + 1, sign - 1, sign}) {
      values.insert(values.end(), {value, -value});
    }
    return values;
  }
  // Among them are ties of float16 and bfloat16, and the limits of integers, exp and sin.
  for (const double value :
       {0.0, 0.5, 1.0, 1.5, 2.5, 4.0, 0x1.002p0, 0x1.03p0, 0x1p-25, 0x1p-126, 88.72, 103.9, 65520.0,
        0x1p18, 0x1p31, 0x1p63, 1e30, double{INFINITY}, double{NAN}}) {
    values.insert(values.end(), {float_bits(dtype, value), float_bits(dtype, -value)});
  }
  const uint64_t largest = float_bits(dtype, INFINITY) - 1;
  values.insert(values.end(), {1, sign | 1, largest, sign | largest});
  return values;
}

testing::AssertionResult matches_evaluator(const PlainNest& nest, Fill fill, int64_t begin,
                                           int64_t end) {
  if (end < 0) end = nest.extents[0];
  const PlainLaunch launch(nest);
  const std::deque<FencedBuffer> expected = make_buffers(nest, launch.kernel, fill);
  const std::deque<FencedBuffer> actual = make_buffers(nest, launch.kernel, fill);
  evaluate(nest, launch.kernel, expected, begin, end);
  run_compiled(launch, actual, begin, end);

  for (const Access& output : launch.kernel.outputs) {
    for (int64_t index = 0; index < actual[output.slot].count(); ++index) {
      const uint64_t want = expected[output.slot].get(index);
      const uint64_t got = actual[output.slot].get(index);
      if (got == want || (is_nan(output.dtype, got) && is_nan(output.dtype, want))) continue;
      return testing::AssertionFailure()
             << (testing::Message() << "element " << index << " at $" << output.slot << " is 0x"
                                    << std::hex << got << ", not 0x" << want)
             << ", with extents " << testing::PrintToString(nest.extents) << ", in\n"
             << print_kernel(launch.kernel);
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace relight
