#include "compiler/cpu/dot_tiles.h"

#include <vector>

#include "compiler/llvm/dot_step.h"

namespace relight {
namespace {

/// The weights of a few columns stay in the first cache while all the rows pass by, and those rows
/// fetch the weights of the next few meanwhile. With few rows, memory is the limit, and the
/// processor fetches fastest by itself, from columns that lie far apart.
class DotTiles {
 public:
  DotTiles(const Task& task, const Reduction& dot)
      : task_(task),
        emitter_(task.emitter),
        bundle_(dot.bundle),
        spacing_(task.tiles.prefetches > 0 ? 1 : task.lanes),
        terms_(task.kernel.loops[dot.loop].extents.front()),
        inputs_(input_of(task.kernel.body, dot.term).value()),
        weights_(input_of(task.kernel.body, dot.factor.value()).value()),
        ahead_(emitter_.new_variable(emitter_.getPtrTy())),
        buffer_(task.new_buffer()) {}

  llvm::Value* emit() {
    const int64_t rows = task_.tiles.rows;
    const auto* all_rows = llvm::dyn_cast<llvm::ConstantInt>(task_.all_rows);
    llvm::Value* tail = emitter_.end_of_whole_steps(task_.first_row, task_.end_row, rows);
    const int64_t rest = all_rows != nullptr ? all_rows->getSExtValue() % rows : 1;
    prefetch_step_ = bytes_to_prefetch_for_each_vector();
    llvm::Value* end = spacing_ == 1 ? task_.columns : integer(spacing_);
    emitter_.loop(
        integer(0), end, integer(spacing_ == 1 ? task_.tiles.vectors : 1),
        [&](llvm::Value* column) {
          emitter_.CreateStore(weights_of(emitter_.CreateAdd(column, integer(task_.tiles.vectors))),
                               ahead_);
          const auto cover = [&](llvm::Value* begin, llvm::Value* end_row, int64_t count) {
            emitter_.loop(begin, end_row, integer(count),
                          [&](llvm::Value* row) { emit_tile(row, count, column); });
          };
          cover(task_.first_row, tail, rows);
          if (rest > 0) cover(tail, task_.end_row, rest);
        });
    return buffer_;
  }

 private:
  llvm::Value* integer(int64_t value) const { return emitter_.getInt64(value); }
  DType dtype_of(uint32_t input) const { return task_.kernel.inputs[input].dtype; }

  llvm::Value* weights_of(llvm::Value* column) const {
    return task_.panel.along_axis(task_.column_axis, column).address(weights_);
  }

  llvm::Value* bytes_to_prefetch_for_each_vector() const {
    llvm::Value* rows = emitter_.CreateSub(task_.end_row, task_.first_row);
    llvm::Value* tiles = emitter_.CreateUDiv(
        emitter_.CreateAdd(rows, integer(task_.tiles.rows - 1)), integer(task_.tiles.rows));
    llvm::Value* bytes = integer(task_.width * item_size(dtype_of(weights_)) - 1);
    return emitter_.CreateAdd(emitter_.CreateUDiv(bytes, tiles), integer(1));
  }

  llvm::Value* load(uint32_t input, llvm::Value* start, llvm::Value* term,
                    const Lanes& points) const {
    const DType dtype = dtype_of(input);
    llvm::Value* first = emitter_.advance(start, dtype, term, {1});
    llvm::Value* value = LaneAccess(emitter_, points, dtype, first, {1}).load();
    return dtype == task_.dtype ? value : emitter_.cast(value, dtype, task_.dtype);
  }

  /// Columns past the panel's last repeat it.
  void emit_tile(llvm::Value* first_row, int64_t count, llvm::Value* first_column) {
    std::vector<llvm::Value*> rows, columns;
    for (int64_t row = 0; row < count; ++row)
      rows.push_back(
          task_.at_row(task_.panel, emitter_.CreateAdd(first_row, integer(row))).address(inputs_));
    for (int64_t index = 0; index < task_.tiles.vectors; ++index) {
      llvm::Value* column = emitter_.CreateAdd(first_column, integer(index * spacing_));
      const bool may_overhang = task_.tiles.columns.is_slot ||
                                task_.tiles.columns.value % (task_.tiles.vectors * spacing_) != 0;
      columns.push_back(weights_of(
          may_overhang ? emitter_.least(column, emitter_.CreateSub(task_.columns, integer(1)))
                       : column));
    }
    std::vector<llvm::AllocaInst*> sums(rows.size() * columns.size());
    for (llvm::AllocaInst*& sum : sums) {
      sum = emitter_.new_variable(task_.vector_type);
      emitter_.CreateStore(llvm::Constant::getNullValue(task_.vector_type), sum);
    }

    const auto add_terms = [&](llvm::Value* term, const Lanes& points) {
      std::vector<llvm::Value*> weights;
      weights.reserve(columns.size());
      for (llvm::Value* column : columns) weights.push_back(load(weights_, column, term, points));
      for (auto sum = sums.begin(); llvm::Value * row : rows) {
        llvm::Value* input = load(inputs_, row, term, points);
        for (llvm::Value* weight : weights) {
          emitter_.CreateStore(dot_step(emitter_, bundle_, input, weight, emitter_.read(*sum)),
                               *sum);
          ++sum;
        }
      }
    };
    llvm::Value* terms = emitter_.index(terms_);
    llvm::Value* tail = emitter_.end_of_whole_steps(integer(0), terms, task_.lanes);
    emitter_.hot_loop(integer(0), tail, integer(task_.lanes), [&](llvm::Value* term) {
      add_terms(term, Lanes::of(task_.lanes));
      llvm::Value* address = emitter_.read(ahead_);
      task_.prefetch(address, task_.tiles.prefetches);
      emitter_.CreateStore(emitter_.CreatePtrAdd(address, prefetch_step_), ahead_);
    });
    if (terms_.is_slot || terms_.value % task_.lanes != 0) {
      emitter_.loop(tail, terms, integer(task_.lanes), [&](llvm::Value* term) {
        add_terms(term, masked_lanes_from(emitter_, term, terms, task_.lanes));
      });
    }

    for (size_t index = 0; index < sums.size(); ++index) {
      llvm::Value* row = emitter_.CreateAdd(first_row, emitter_.getInt64(index / columns.size()));
      llvm::Value* column =
          emitter_.CreateAdd(first_column, emitter_.getInt64(index % columns.size() * spacing_));
      emitter_.CreateStore(sum_of_lanes(emitter_.read(sums[index])),
                           task_.sum_address(buffer_, row, column));
    }
  }

  llvm::Value* sum_of_lanes(llvm::Value* vector) const {
    if (!is_floating(task_.dtype)) return emitter_.CreateAddReduce(vector);
    llvm::CallInst* sum = emitter_.CreateFAddReduce(
        llvm::ConstantFP::getNegativeZero(vector->getType()->getScalarType()), vector);
    sum->setHasAllowReassoc(true);
    return sum;
  }

  const Task& task_;
  Emitter& emitter_;
  const Bundle bundle_;
  /// The distance between the columns of a tile.
  const int64_t spacing_;
  const Index terms_;
  /// The numbers of the two inputs that are multiplied.
  const uint32_t inputs_;
  const uint32_t weights_;
  /// The variable with the next address to prefetch.
  llvm::AllocaInst* ahead_;
  llvm::Value* prefetch_step_ = nullptr;
  llvm::Value* buffer_;
};

}  // namespace

llvm::Value* emit_dot_tiles(const Task& task, const Reduction& dot) {
  return DotTiles(task, dot).emit();
}

}  // namespace relight
