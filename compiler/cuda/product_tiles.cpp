#include "compiler/cuda/product_tiles.h"

#include <array>

#include "compiler/cuda/tile_multiplier.h"
#include "compiler/cuda/tile_walk.h"
#include "compiler/llvm/placement.h"

namespace relight {
namespace {

using Role = BlockTiles::Role;
using Side = TileMultiplier::Side;
using Sums = std::vector<llvm::AllocaInst*>;

class ProductTiles {
 public:
  ProductTiles(GpuEmitter& emitter, const Kernel& kernel)
      : emitter_(emitter),
        kernel_(kernel),
        tiles_(kernel.block_tiles.value()),
        walk_(emitter, kernel),
        multiplier_(TileMultiplier::make(
            emitter, tiles_,
            kernel.body.steps[factors_of(kernel.reductions.front())[Side::rows]].dtype)) {}

  void emit() {
    walk_.for_each_tile(
        [&](const Cursor& batch, llvm::Value* first_row, llvm::Value* first_column) {
          first_ = {first_row, first_column};
          std::vector<Sums> sums;
          sums.reserve(kernel_.reductions.size());
          for (const Reduction& reduction : kernel_.reductions)
            sums.push_back(sum_up(reduction, batch));
          finish(batch, sums);
        });
  }

 private:
  static Role role_of(Side side) { return side == Side::rows ? Role::row : Role::column; }

  /// The step for each side. Tensor cores take them as they were before they were widened.
  std::array<uint32_t, 2> factors_of(const Reduction& reduction) const {
    std::array steps = {kernel_.body.outputs[reduction.term],
                        kernel_.body.outputs[reduction.factor.value()]};
    if ((varying_axes(kernel_)[steps[Side::rows]] >> (kernel_.axes.size() - 1) & 1) != 0)
      std::swap(steps[Side::rows], steps[Side::columns]);
    for (uint32_t& step : steps) {
      if (tiles_.uses_tensor_cores) step = kernel_.body.steps[step].operands[0];
    }
    return steps;
  }

  /// Whether a factor reads memory in the order of its terms, and not in that of its points.
  bool runs_along_terms(uint32_t factor) const {
    const Step& step = kernel_.body.steps[factor];
    if (const Access* access = access_of(kernel_, step))
      return !access->is_number && access->loop && access->loop_strides.back().is(1) &&
             !has_dense_axis(*access);
    return std::ranges::any_of(sources_of(kernel_, step),
                               [&](uint32_t source) { return runs_along_terms(source); });
  }

  static bool has_dense_axis(const Access& access) {
    return std::ranges::any_of(access.strides, [](Index stride) { return stride.is(1); });
  }

  Sums sum_up(const Reduction& reduction, const Cursor& batch) {
    Sums sums(tiles_.rows * tiles_.columns / block_threads);
    for (llvm::AllocaInst*& sum : sums) {
      sum = emitter_.new_variable(emitter_.register_type(reduction.dtype));
      emitter_.CreateStore(emitter_.constant(reduction.dtype, reduction.initial), sum);
    }
    llvm::Value* terms = emitter_.getInt64(1);
    for (const Index& extent : kernel_.loops[reduction.loop].extents)
      terms = emitter_.CreateMul(terms, emitter_.index(extent));
    emitter_.loop(emitter_.getInt64(0), terms, emitter_.getInt64(tile_depth),
                  [&](llvm::Value* first_term) {
                    for (const Side side : {Side::rows, Side::columns})
                      bring_in(side, reduction, batch, first_term, terms);
                    emitter_.barrier();
                    multiplier_->multiply(sums);
                    emitter_.barrier();
                  });
    return sums;
  }

  /// Neighbouring threads take whatever lies side by side in memory. Terms beyond the last are
  /// zeros.
  void bring_in(Side side, const Reduction& reduction, const Cursor& batch, llvm::Value* first_term,
                llvm::Value* terms) {
    const uint32_t factor = factors_of(reduction)[side];
    llvm::Value* term = emitter_.CreateUDiv(emitter_.thread(), emitter_.getInt64(points_apart));
    llvm::Value* point = emitter_.CreateURem(emitter_.thread(), emitter_.getInt64(points_apart));
    if (runs_along_terms(factor)) std::swap(term, point);

    llvm::Value* number = emitter_.CreateAdd(first_term, term);
    llvm::Value* exists = emitter_.CreateICmpSLT(number, terms);
    const std::vector<llvm::Value*> positions =
        positions_of(emitter_, emitter_.CreateSelect(exists, number, first_term),
                     kernel_.loops[reduction.loop].extents);
    std::vector<llvm::Value*> factors;
    for (int64_t far = 0; far < (side == Side::rows ? tiles_.rows : tiles_.columns);
         far += points_apart) {
      llvm::Value* own =
          emitter_.CreateAdd(first_[side], emitter_.CreateAdd(point, emitter_.getInt64(far)));
      Cursor at = walk_.along(batch, role_of(side), own);
      for (size_t level = 0; level < positions.size(); ++level)
        at = at.along_loop(reduction.loop, level, positions[level]);
      llvm::Value* value = at.demand(factor);
      factors.push_back(
          emitter_.CreateSelect(exists, value, llvm::Constant::getNullValue(value->getType())));
    }
    multiplier_->put(side, term, point, factors);
  }

  /// The epilogue is a loop, so that its code is there only once. Registers cannot be indexed, and
  /// so the sums move up by one in each trip.
  void finish(const Cursor& batch, const std::vector<Sums>& sums) {
    llvm::Value* count = emitter_.getInt64(sums.front().size());
    emitter_.loop(emitter_.getInt64(0), count, emitter_.getInt64(1), [&](llvm::Value* number) {
      const auto [own_row, own_column] = multiplier_->place_of(number);
      llvm::Value* row = emitter_.CreateAdd(first_[Side::rows], own_row);
      llvm::Value* column = emitter_.CreateAdd(first_[Side::columns], own_column);
      emitter_.when(
          emitter_.CreateAnd(walk_.exists(Role::row, row), walk_.exists(Role::column, column)),
          [&] {
            Cursor at = walk_.along(walk_.along(batch, Role::row, row), Role::column, column);
            for (uint32_t reduction = 0; reduction < sums.size(); ++reduction)
              at.set_total(reduction, emitter_.read(sums[reduction].front()));
            store_outputs(kernel_, at);
          });
      for (const Sums& row_of_sums : sums) {
        for (size_t index = 1; index < row_of_sums.size(); ++index)
          emitter_.CreateStore(emitter_.read(row_of_sums[index]), row_of_sums[index - 1]);
      }
    });
  }

  GpuEmitter& emitter_;
  const Kernel& kernel_;
  const BlockTiles& tiles_;
  TileWalk walk_;
  std::unique_ptr<TileMultiplier> multiplier_;
  /// The first row and column of the tile.
  std::array<llvm::Value*, 2> first_{};
};

}  // namespace

void emit_product_tiles(GpuEmitter& emitter, const Kernel& kernel) {
  ProductTiles(emitter, kernel).emit();
}

}  // namespace relight
