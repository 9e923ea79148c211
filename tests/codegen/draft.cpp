#include "tests/codegen/draft.h"

#include <algorithm>
#include <bit>
#include <random>

#include "compiler/cpu/cpu_compiler.h"
#include "tests/codegen/runner.h"

namespace relight {
namespace {

/// The input number of the first reduction, until the inputs are all known.
constexpr uint32_t first_reduction = 1 << 20;

uint64_t bits_of(DType dtype, double value) {
  if (dtype == DType::float64) return std::bit_cast<uint64_t>(value);
  if (dtype == DType::float32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  const auto integer = static_cast<int64_t>(value);
  return dtype == DType::int32 ? static_cast<uint32_t>(integer) : integer;
}

std::vector<Index> constants(const Draft::Numbers& numbers) {
  std::vector<Index> indices;
  for (const int64_t number : numbers) indices.push_back({number});
  return indices;
}

}  // namespace

Array::Array(DType dtype, int64_t count, const std::function<double(int64_t)>& element)
    : Array(dtype, count) {
  for (int64_t index = 0; index < count; ++index) set(index, element(index));
}

Array Array::random(int64_t count, uint64_t seed, DType dtype) {
  std::mt19937_64 random(seed);
  return {dtype, count, [&](int64_t) { return std::uniform_real_distribution(-2.0, 2.0)(random); }};
}

double Array::operator[](int64_t index) const {
  const uint64_t bits = buffer_.get(index);
  if (dtype_ == DType::float64) return std::bit_cast<double>(bits);
  if (dtype_ == DType::float32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  return dtype_ == DType::int32 ? static_cast<int32_t>(bits) : static_cast<int64_t>(bits);
}

void Array::set(int64_t index, double value) const { buffer_.set(index, bits_of(dtype_, value)); }

std::vector<Style> Style::all(Device device) {
  if (device == Device::cuda) {
    return {{false, false, 1},
            {false, true, 4, 1, true},
            {true, false, 1, 2},
            {true, true, 2, 8},
            {true, false, 4, warp_threads},
            {true, true, 4, warp_threads, true},
            {true, true, 1, block_threads},
            {true, false, 8, block_threads, true}};
  }
  return {{false, false},     {false, true},     {true, false},     {true, true},
          {false, false, 24}, {false, true, 12}, {true, false, 12}, {true, true, 2}};
}

std::string Style::name() const {
  return std::string(vectorizes_loops ? "AlongLoops" : "AlongAxis") +
         (extents_in_slots ? "InSlots" : "") + (lanes > 0 ? "Lanes" + std::to_string(lanes) : "") +
         (team > 1 ? "Team" + std::to_string(team) : "") + (splits_loops ? "Split" : "");
}

Draft::Draft(Style style, const Numbers& axes) : style_(style), outer_extent_(axes.front()) {
  kernel_.axes = extents(axes);
  kernel_.vectorizes_loops = style.vectorizes_loops;
  kernel_.lanes = style.lanes;
}

uint32_t Draft::loop(const Numbers& extents) {
  kernel_.loops.push_back({this->extents(extents)});
  kernel_.team = style_.team;
  kernel_.splits_loops = style_.splits_loops;
  return kernel_.loops.size() - 1;
}

Expr Draft::read(const Array& array, const Place& place, std::optional<Expr> lookup) {
  kernel_.inputs.push_back(access(array, place));
  if (lookup) kernel_.inputs.back().lookup = add_result(*lookup);
  return builder_.input(kernel_.inputs.size() - 1, array.dtype());
}

void Draft::write(const Array& array, const Place& place, Expr value) {
  Access& output = kernel_.outputs.emplace_back(access(array, place));
  for (Access& input : kernel_.inputs) {
    if (slots_[input.slot].pointer == array.data()) input.is_in_place = output.is_in_place = true;
  }
  stored_.push_back(value);
}

Expr Draft::reduce(uint32_t loop, Expr term, Primitive combine, double initial) {
  const DType dtype = term.dtype();
  const Formula formula = {{{Primitive::input, dtype, {}, 0},
                            {Primitive::input, dtype, {}, 1},
                            {combine, dtype, {0, 1}}},
                           {2}};
  kernel_.reductions.push_back({loop, dtype, bits_of(dtype, initial), formula, add_result(term)});
  return builder_.input(first_reduction + kernel_.reductions.size() - 1, dtype);
}

Expr Draft::dot(uint32_t loop, Expr term, Expr factor) {
  const Expr total = sum(loop, term);
  kernel_.reductions.back().factor = add_result(factor);
  return total;
}

Kernel Draft::kernel() const {
  Kernel kernel = kernel_;
  kernel.slot_count = slots_.size();
  std::vector<Expr> results = stored_;
  results.insert(results.end(), other_results_.begin(), other_results_.end());
  kernel.body = builder_.finish(results);
  for (Step& step : kernel.body.steps) {
    if (step.primitive == Primitive::input && step.immediate >= first_reduction) {
      step.immediate += kernel.inputs.size() - first_reduction;
    }
  }
  for (Access& input : kernel.inputs) {
    if (input.lookup) *input.lookup += stored_.size();
  }
  for (Reduction& reduction : kernel.reductions) {
    reduction.term += stored_.size();
    if (reduction.factor) *reduction.factor += stored_.size();
  }
  return kernel;
}

void Draft::run() const {
  if (tested_device == Device::cuda) return run_on_gpu(kernel(), slots_, buffers_);
  static CpuCompiler compiler;
  const KernelFunction function = *compiler.compile(kernel());
  const int64_t step = kernel_.axes.size() == 1 && !style_.vectorizes_loops ? range_alignment : 1;
  for (int64_t begin = 0; begin < outer_extent_; begin += step) {
    function(slots_.data(), begin, std::min(begin + step, outer_extent_));
  }
}

std::vector<Index> Draft::extents(const Numbers& numbers) {
  if (!style_.extents_in_slots) return constants(numbers);
  std::vector<Index> indices;
  for (const int64_t number : numbers) {
    indices.push_back({std::ssize(slots_), true});
    slots_.push_back({.integer = number});
  }
  return indices;
}

Access Draft::access(const Array& array, const Place& place) {
  slots_.push_back({.pointer = array.data()});
  buffers_.push_back(&array.buffer());
  return {.slot = static_cast<uint32_t>(slots_.size() - 1),
          .dtype = array.dtype(),
          .strides = constants(place.strides),
          .loop = place.loop,
          .loop_strides = constants(place.loop_strides)};
}

uint32_t Draft::add_result(Expr value) {
  other_results_.push_back(value);
  return other_results_.size() - 1;
}

Kernel sample_loop_kernel(Style style) {
  const Array picks(DType::int64, 0);
  const Array table(DType::float32, 0);
  const Array rows(DType::float32, 0);
  Draft draft(style, {4});
  const uint32_t loop = draft.loop({600});
  const Expr picked = draft.read(table, {{0}, loop, {1}}, draft.read(picks, {{1}}));
  const Expr own = draft.read(rows, {{600}, loop, {1}});
  draft.write(rows, {{600}, loop, {1}}, picked * exp(draft.dot(loop, picked, own)));
  return draft.kernel();
}

}  // namespace relight
