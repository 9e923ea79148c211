#include "runtime/formula/reducer.h"

#include <algorithm>
#include <cstring>

#include "runtime/formula/strided.h"
#include "runtime/support/thread_pool.h"

namespace relight {
namespace {

using Inputs = ReductionFormulas;

constexpr int64_t elements_worth_a_thread = 32768;
/// Shorter rows are transposed, and combined across one another.
constexpr int64_t shortest_folded_row = 16;
constexpr int64_t shortest_halved_row = 256;

/// Some dimensions of the input, from the one with the smallest stride. Each also advances an
/// index: into the results if the dimensions are kept, and the position if they are reduced.
class IndexedAxes {
 public:
  struct Axis : StridedAxis {
    int64_t index_stride = 0;
  };
  struct Place {
    int64_t offset = 0;
    int64_t index = 0;
  };

  IndexedAxes(const Layout& layout, std::span<const bool> is_reduced, bool takes_reduced,
              bool needs_index) {
    SmallVector<Axis> axes;
    for (int64_t dim = layout.rank() - 1; dim >= 0; --dim) {
      if (is_reduced[dim] != takes_reduced || layout.sizes[dim] == 1) continue;
      axes.push_back({{layout.sizes[dim], layout.strides[dim]}, needs_index ? count_ : 0});
      count_ *= layout.sizes[dim];
    }
    std::ranges::sort(axes, {}, &Axis::stride);
    for (const Axis& axis : axes) append(axis);
    if (axes_.empty()) axes_.emplace_back();
  }

  int64_t count() const { return count_; }
  const Axis& inner() const { return axes_.front(); }

  /// The inner axis is cut into runs of a given length, of which the last may be shorter.
  int64_t run_count(int64_t length) const { return runs_per_row(length) * (count_ / inner().size); }
  /// The start of a run, and its own length.
  std::pair<Place, int64_t> find_run(int64_t run, int64_t length) const {
    const int64_t start = run % runs_per_row(length) * length;
    Place place = {start * inner().stride, start * inner().index_stride};
    int64_t row = run / runs_per_row(length);
    for (const Axis& axis : as_span(axes_).subspan(1)) {
      place.offset += row % axis.size * axis.stride;
      place.index += row % axis.size * axis.index_stride;
      row /= axis.size;
    }
    return {place, std::min(length, inner().size - start)};
  }

 private:
  int64_t runs_per_row(int64_t length) const { return (inner().size + length - 1) / length; }

  void append(const Axis& axis) {
    Axis* last = axes_.empty() ? nullptr : &axes_.back();
    if (last != nullptr && axis.stride == last->size * last->stride &&
        axis.index_stride == last->size * last->index_stride) {
      last->size *= axis.size;
    } else {
      axes_.push_back(axis);
    }
  }

  SmallVector<Axis> axes_;
  int64_t count_ = 1;
};

std::vector<DType> output_dtypes(const Formula& formula) {
  std::vector<DType> dtypes;
  dtypes.reserve(formula.outputs.size());
  for (const uint32_t output : formula.outputs) dtypes.push_back(formula.steps[output].dtype);
  return dtypes;
}

std::optional<BlockLoop> find_fold(const Formula& combine) {
  const bool is_one_primitive = combine.steps.size() == 3 && combine.outputs.size() == 1;
  if (!is_one_primitive) return std::nullopt;
  return fold_loop(combine.steps.back().primitive, combine.steps.back().dtype);
}

constexpr BlockProgram::InputSet finish_uniforms =
    1U << Inputs::count | 1U << Inputs::finish_parameter;

}  // namespace

/// How one call is cut up. A group of results is computed together, from tiles that each hold
/// `depth` elements for every one of them.
class Reducer::Call {
 public:
  Call(const Reducer& reducer, const Tensor& tensor, std::span<const bool> is_reduced)
      : input(tensor),
        kept(tensor.layout(), is_reduced, false, true),
        reduced(tensor.layout(), is_reduced, true, reducer.start_.reads(Inputs::position)) {
    const int64_t block = reducer.block_length_;
    const int64_t row = std::max<int64_t>(reduced.inner().size, 1);
    const bool rows_are_inner =
        row > 1 && (kept.count() == 1 || reduced.inner().stride < kept.inner().stride);
    is_by_rows =
        rows_are_inner && row >= (reducer.fold_ ? shortest_folded_row : shortest_halved_row);

    const int64_t wanted = is_by_rows       ? elements_worth_a_thread / row
                           : rows_are_inner ? std::max<int64_t>(block / row, 16)
                                            : block;
    group_size = std::clamp<int64_t>(wanted, 1, std::min(kept.inner().size, block));
    depth = is_by_rows ? block : block / group_size;
  }

  const Tensor& input;
  IndexedAxes kept;
  IndexedAxes reduced;
  /// Whether each result's part of a tile is reduced on its own, as it lies in one piece.
  bool is_by_rows;
  int64_t group_size;
  int64_t depth;
};

/// One thread's part of a call.
class Reducer::Worker {
 public:
  Worker(const Reducer& reducer, const Call& call, double parameter)
      : reducer_(reducer),
        call_(call),
        values_(reducer.state_dtypes_.size()),
        count_(call.reduced.count()),
        parameter_(parameter),
        start_(reducer.start_),
        combine_(reducer.combine_),
        finish_(count_ == 0 ? reducer.finish_empty_ : reducer.finish_) {
    start_.set_input(Inputs::start_parameter, &parameter_);
    start_.prepare(reducer.block_length_);
    combine_.prepare(reducer.block_length_);
    finish_.set_input(Inputs::count, &count_);
    finish_.set_input(Inputs::finish_parameter, &parameter_);
    finish_.prepare(call.group_size);
  }

  void reduce_group(int64_t group, std::span<const Tensor> results) {
    const auto [place, size] = call_.kept.find_run(group, call_.group_size);
    first_ = call_.input.bytes() + place.offset * item_size(call_.input.dtype());
    group_size_ = size;

    const Buffers all;
    const Buffers spare;
    if (count_ != 0) {
      const Partial total =
          halve(reduce_tiles(0, call_.reduced.run_count(call_.depth), all), size, spare, all);
      for (size_t i = 0; i < values_; ++i) {
        finish_.set_input(Inputs::first_accumulated + i, total.values[i]);
      }
    }
    const Buffers finished;
    for (size_t i = 0; i < results.size(); ++i) finish_.set_output(i, finished[i]);
    finish_.run(size);
    for (size_t i = 0; i < results.size(); ++i) {
      const DType dtype = results[i].dtype();
      scatter_row(dtype, results[i].bytes() + place.index * item_size(dtype),
                  {size, call_.kept.inner().index_stride}, finished[i]);
    }
  }

 private:
  /// A block for each value of a reduction's state.
  struct Buffers : BlockMemory {
    Buffers() : BlockMemory(BlockProgram::max_outputs) {}
  };

  /// States of the reduction side by side, which belong to the results of the group in turn.
  struct Partial {
    std::array<const std::byte*, BlockProgram::max_outputs> values;
    int64_t lanes;
  };

  int64_t value_size(size_t value) const { return item_size(reducer_.state_dtypes_[value]); }

  // Each of these leaves its result in `to`, unless it can stay where it is.

  Partial reduce_tiles(int64_t begin, int64_t end, const Buffers& to) {
    if (end - begin == 1) {
      const auto [place, depth] = call_.reduced.find_run(begin, call_.depth);
      return call_.is_by_rows ? reduce_rows(place, depth, to)
                              : start(place, depth, group_size_, to);
    }
    const Buffers left;
    const Buffers right;
    const int64_t middle = begin + (end - begin) / 2;
    return combine(reduce_tiles(begin, middle, left), reduce_tiles(middle, end, right), to);
  }

  Partial reduce_rows(IndexedAxes::Place place, int64_t depth, const Buffers& to) {
    const Buffers started;
    const Buffers spare;
    for (int64_t row = 0; row < group_size_; ++row, place.offset += call_.kept.inner().stride) {
      const Partial elements = start(place, depth, 1, started);
      if (reducer_.fold_) {
        (*reducer_.fold_)(to[0] + row * value_size(0), elements.values[0], nullptr, nullptr, depth);
        continue;
      }
      const Partial total = halve(elements, 1, spare, started);
      for (size_t i = 0; i < values_; ++i) {
        std::memcpy(to[i] + row * value_size(i), total.values[i], value_size(i));
      }
    }
    return {{to[0], to[1]}, group_size_};
  }

  /// Starts a state for each of `depth` elements of each of `width` results.
  Partial start(IndexedAxes::Place place, int64_t depth, int64_t width, const Buffers& to) {
    const int64_t lanes = depth * width;
    if (reducer_.starts_with_element_) return {{read(place, depth, width, to[0])}, lanes};

    const BlockMemory inputs(2);
    start_.set_input(Inputs::element, read(place, depth, width, inputs[0]));
    if (reducer_.start_.reads(Inputs::position)) {
      auto* positions = reinterpret_cast<int64_t*>(inputs[1]);
      start_.set_input(Inputs::position, positions);
      for (int64_t i = 0; i < depth; ++i) {
        std::fill_n(positions + i * width, width,
                    place.index + i * call_.reduced.inner().index_stride);
      }
    }
    for (size_t i = 0; i < values_; ++i) start_.set_output(i, to[i]);
    start_.run(lanes);
    return {{to[0], to[1]}, lanes};
  }

  const std::byte* read(IndexedAxes::Place place, int64_t depth, int64_t width,
                        std::byte* to) const {
    const DType dtype = call_.input.dtype();
    const std::byte* first = first_ + place.offset * item_size(dtype);
    const StridedAxis rows = {depth, call_.reduced.inner().stride};
    const StridedAxis columns = {width, call_.kept.inner().stride};
    if ((width == 1 || columns.stride == 1) && (depth == 1 || rows.stride == width)) return first;
    gather_tile(dtype, to, first, rows, columns);
    return to;
  }

  Partial combine(Partial a, Partial b, const Buffers& to) {
    if (a.lanes < b.lanes) std::swap(a, b);
    for (size_t i = 0; i < values_; ++i) {
      combine_.set_input(i, a.values[i]);
      combine_.set_input(values_ + i, b.values[i]);
      combine_.set_output(i, to[i]);
      const int64_t paired = b.lanes * value_size(i);
      std::copy(a.values[i] + paired, a.values[i] + a.lanes * value_size(i), to[i] + paired);
    }
    combine_.run(b.lanes);
    return {{to[0], to[1]}, a.lanes};
  }

  /// Combines halves until `lanes` are left, by turns into `to` and `spare`.
  Partial halve(const Partial& partial, int64_t lanes, const Buffers& to, const Buffers& spare) {
    if (partial.lanes == lanes) return partial;
    Partial upper = {partial.values, partial.lanes / lanes / 2 * lanes};
    const Partial lower = {partial.values, partial.lanes - upper.lanes};
    for (size_t i = 0; i < values_; ++i) upper.values[i] += lower.lanes * value_size(i);
    return halve(combine(lower, upper, to), lanes, spare, to);
  }

  const Reducer& reducer_;
  const Call& call_;
  const size_t values_;
  const int64_t count_;
  const double parameter_;
  BlockEvaluator start_;
  BlockEvaluator combine_;
  BlockEvaluator finish_;
  /// The first element of the current group of results, and the size of that group.
  const std::byte* first_ = nullptr;
  int64_t group_size_ = 0;
};

Reducer::Reducer(const ReductionFormulas& formulas)
    : start_(formulas.start, 1U << Inputs::start_parameter),
      combine_(formulas.combine),
      finish_(formulas.finish, finish_uniforms),
      finish_empty_(formulas.finish_empty, finish_uniforms),
      starts_with_element_(formulas.start.steps.size() == 1 && start_.reads(Inputs::element)),
      fold_(find_fold(formulas.combine)),
      state_dtypes_(output_dtypes(formulas.start)),
      result_dtypes_(output_dtypes(formulas.finish)),
      block_length_(std::min({start_.block_length(), combine_.block_length(),
                              finish_.block_length(), finish_empty_.block_length()})) {}

void Reducer::run(const Tensor& input, std::span<const bool> is_reduced, double parameter,
                  std::span<const Tensor> results) const {
  if (results.front().numel() == 0) return;
  const Call call(*this, input, is_reduced);
  const int64_t group_work = std::max<int64_t>(call.group_size * call.reduced.count(), 1);
  parallel_for(call.kept.run_count(call.group_size),
               std::max<int64_t>(elements_worth_a_thread / group_work, 1),
               [&](int64_t begin, int64_t end) {
                 Worker worker(*this, call, parameter);
                 for (int64_t group = begin; group < end; ++group) {
                   worker.reduce_group(group, results);
                 }
               });
}

}  // namespace relight
