#include "compiler/cuda/tile_walk.h"

namespace relight {
namespace {

std::vector<size_t> axes_with(const BlockTiles& tiles, BlockTiles::Role role) {
  std::vector<size_t> axes;
  for (size_t axis = 0; axis < tiles.roles.size(); ++axis) {
    if (tiles.roles[axis] == role) axes.push_back(axis);
  }
  return axes;
}

}  // namespace

TileWalk::TileWalk(GpuEmitter& emitter, const Kernel& kernel)
    : emitter_(emitter), kernel_(kernel), tiles_(kernel.block_tiles.value()) {}

void TileWalk::for_each_tile(
    llvm::function_ref<void(const Cursor&, llvm::Value*, llvm::Value*)> body) {
  const auto tiles_along = [&](Role role, int64_t side) {
    return emitter_.CreateUDiv(emitter_.CreateAdd(count(role), emitter_.getInt64(side - 1)),
                               emitter_.getInt64(side));
  };
  llvm::Value* down = tiles_along(Role::row, tiles_.rows);
  llvm::Value* across = tiles_along(Role::column, tiles_.columns);
  llvm::Value* all = emitter_.CreateMul(emitter_.CreateMul(down, across), count(Role::batch));
  emitter_.loop(emitter_.block(), all, emitter_.blocks(), [&](llvm::Value* tile) {
    llvm::Value* band = emitter_.CreateUDiv(tile, across);
    body(along(Cursor(emitter_, kernel_), Role::batch, emitter_.CreateUDiv(band, down)),
         emitter_.CreateMul(emitter_.CreateURem(band, down), emitter_.getInt64(tiles_.rows)),
         emitter_.CreateMul(emitter_.CreateURem(tile, across), emitter_.getInt64(tiles_.columns)));
  });
}

llvm::Value* TileWalk::count(Role role) {
  llvm::Value* product = emitter_.getInt64(1);
  for (const size_t axis : axes_with(tiles_, role))
    product = emitter_.CreateMul(product, emitter_.index(kernel_.axes[axis]));
  return product;
}

llvm::Value* TileWalk::exists(Role role, llvm::Value* number) {
  return emitter_.CreateICmpSLT(number, count(role));
}

Cursor TileWalk::along(Cursor at, Role role, llvm::Value* number) {
  const std::vector<size_t> axes = axes_with(tiles_, role);
  std::vector<Index> extents;
  extents.reserve(axes.size());
  for (const size_t axis : axes) extents.push_back(kernel_.axes[axis]);
  number = emitter_.least(number, emitter_.CreateSub(count(role), emitter_.getInt64(1)));
  for (const auto [axis, position] : llvm::zip_equal(axes, positions_of(emitter_, number, extents)))
    at = at.along_axis(axis, position);
  return at;
}

std::vector<llvm::Value*> positions_of(Emitter& emitter, llvm::Value* number,
                                       std::span<const Index> extents) {
  // Dividing takes several times as long in 64 bits.
  double count = 1;
  for (const Index& extent : extents)
    count *= extent.is_slot ? 0x1p31 : static_cast<double>(extent.value);
  if (count < 0x1p31) number = emitter.CreateTrunc(number, emitter.getInt32Ty());

  std::vector<llvm::Value*> positions(extents.size());
  for (size_t level = extents.size(); level-- > 0;) {
    llvm::Value* extent = emitter.CreateTrunc(emitter.index(extents[level]), number->getType());
    positions[level] = emitter.CreateZExt(level > 0 ? emitter.CreateURem(number, extent) : number,
                                          emitter.getInt64Ty());
    number = emitter.CreateUDiv(number, extent);
  }
  return positions;
}

void store_outputs(const Kernel& kernel, Cursor& at) {
  // An output may be in place, so all loads come first.
  for (uint32_t output = 0; output < kernel.outputs.size(); ++output)
    at.demand(kernel.body.outputs[output]);
  for (uint32_t output = 0; output < kernel.outputs.size(); ++output) at.store(output);
}

}  // namespace relight
