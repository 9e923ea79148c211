// Random numbers on a GPU, which are those that the CPU would draw.
//
// The host only keeps its generator in step. It hands the GPU that generator's state for every so
// many words, and kernels make the words and turn them into numbers.

#include "interpreter/gpu/routines.h"
#include "runtime/random.h"
#include "runtime/shape/dims.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

constexpr int64_t words_for_a_block = int64_t{1} << 14;
/// PyTorch makes normal numbers in blocks of this size, and fewer by another method.
constexpr int64_t normal_block = 16;
/// An integer of a larger range takes two words.
constexpr int64_t largest_narrow_range = (int64_t{1} << 28) - 1;

/// The generator's next words, as int32.
Tensor draw_words(GpuCall& gpu, int64_t count) {
  cuda::Queue& queue = gpu.queue();
  Tensor words = Tensor::empty(DType::int32, {count}, &queue.stream());
  const int64_t blocks = ceil_div(count, words_for_a_block);
  const Tensor windows = Tensor::empty(DType::int32, {blocks, MersenneTwister::window});
  MersenneTwister& twister = random_generator().twister();
  for (int64_t block = 0; block < blocks; ++block) {
    std::ranges::copy(twister.state(), windows.data<uint32_t>() + block * MersenneTwister::window);
    twister.skip(std::min(words_for_a_block, count - block * words_for_a_block));
  }
  const Tensor uploaded = to_gpu(windows, queue.stream());
  queue.submit(
      cuda::KernelLaunch{.function = &gpu.operators().function_of({.twister = Twister()}),
                         .blocks_x = static_cast<unsigned>(blocks),
                         .threads = Twister::threads,
                         .arguments = {cuda::address_of(uploaded.bytes()),
                                       cuda::address_of(words.bytes()), words_for_a_block, count}});
  return words;
}

/// Numbers in [0, 1), as float64 for that dtype and otherwise as float32.
Tensor draw_units(GpuCall& gpu, int64_t count, DType dtype) {
  if (dtype != DType::float64)
    return run_script(gpu, "Tensor words", "return (words & 16777215).float() * 2. ** -24",
                      {draw_words(gpu, count)});
  return run_script(
      gpu, "Tensor pairs", R"(
      upper, lower = pairs[:, 0].long() & 2097151, pairs[:, 1].long() & 4294967295
      return (upper * 4294967296 + lower).double() * 2. ** -53)",
      {draw_words(gpu, 2 * count).view(contiguous_layout<int64_t>(DType::int32, {count, 2}))});
}

/// `draw` takes the number of elements and their dtype, and gives them in a row.
template <class Draw>
std::optional<Value> with_layout_of(GpuCall& gpu, const Operator& op, Arguments arguments,
                                    const Draw& draw) {
  const std::optional<Layout> layout = result_layout(op, arguments);
  if (!layout) return std::nullopt;
  const int64_t count = element_count(layout->sizes);
  if (count == 0) return Tensor::empty(*layout, &gpu.queue().stream());
  const std::optional<Tensor> numbers = draw(count, layout->dtype);
  return numbers ? std::optional<Value>(converted(*numbers, layout->dtype).view(*layout))
                 : std::nullopt;
}

std::optional<Value> draw_uniform(GpuCall& gpu, const Operator& op, Arguments arguments) {
  return with_layout_of(gpu, op, arguments, [&](int64_t count, DType dtype) {
    Tensor units = draw_units(gpu, count, dtype);
    if (widened(dtype) == dtype) return units;
    return run_script(
        gpu, "Tensor units",
        fmt::format("rounded = units.to({})\nreturn rounded.masked_fill(rounded == 1, 0)",
                    code_of(dtype)),
        {units});
  });
}

/// The Box-Muller transform, with the radii from a block's first half and the angles from its
/// second.
Tensor to_normals(GpuCall& gpu, const Tensor& units, Arguments arguments) {
  return run_script(gpu, "Tensor blocks, float mean, float deviation", R"(
      radius, angle = (-2 * (1 - blocks[:, :8]).log()).sqrt(), 6.283185307179586 * blocks[:, 8:]
      return torch.cat([radius * angle.cos() * deviation + mean, radius * angle.sin() * deviation + mean], 1).flatten())",
                    {units.view(contiguous_layout<int64_t>(
                         units.dtype(), {units.numel() / normal_block, normal_block})),
                     arguments[2], arguments[3]});
}

/// A last block that is not full is drawn again, and overlaps the one before it.
std::optional<Value> draw_normal(GpuCall& gpu, const Operator& op, Arguments arguments) {
  return with_layout_of(
      gpu, op, arguments, [&](int64_t count, DType dtype) -> std::optional<Tensor> {
        if (count < normal_block || !arguments[4].as_bool()) return std::nullopt;
        const int64_t rest = count % normal_block;
        Tensor whole_blocks = to_normals(gpu, draw_units(gpu, count - rest, dtype), arguments);
        if (rest == 0) return whole_blocks;
        // PyTorch draws the rest in vain, except for 16-bit floats.
        if (item_size(dtype) > 2)
          random_generator().twister().skip(rest * item_size(dtype) / item_size(DType::int32));
        const Tensor kept = whole_blocks.view(
            contiguous_layout<int64_t>(whole_blocks.dtype(), {count - normal_block}));
        const Tensor last = to_normals(gpu, draw_units(gpu, normal_block, dtype), arguments);
        return GpuScope::call("aten::cat", {Value::list({kept, last}), 0}).as_tensor();
      });
}

/// A float64 divides these words exactly enough, and an integer divisor would have to be compiled
/// in.
std::optional<Value> draw_integers(GpuCall& gpu, const Operator& op, Arguments arguments) {
  const int64_t least = arguments[1].as_int();
  int64_t span = 0;
  if (is_floating(dtype_from_code(arguments[3].as_int())) ||
      __builtin_sub_overflow(arguments[2].as_int(), least, &span) || span < 0 ||
      span >= largest_narrow_range) {
    return std::nullopt;
  }
  return with_layout_of(gpu, op, arguments, [&](int64_t count, DType) {
    return run_script(gpu, "Tensor words, int least, int count", R"(
        bits = words.long() & 4294967295
        return bits - (bits.double() / count).floor().long() * count + least)",
                      {draw_words(gpu, count), least, span + 1});
  });
}

}  // namespace

void add_random_routines(Routines& routines) {
  routines.insert({{"aten::rand", draw_uniform},
                   {"relight::random_normals", draw_normal},
                   {"relight::random_integers", draw_integers}});
}

}  // namespace relight
