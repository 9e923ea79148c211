#pragma once

#include "compiler/cuda/threads.h"
#include "compiler/llvm/cursor.h"

namespace relight {

/// How the blocks of a grid cover the `BlockTiles` of a kernel. All numbers are `i64`s, and count
/// the points of all the axes that have one role.
class TileWalk {
 public:
  using Role = BlockTiles::Role;

  TileWalk(GpuEmitter& emitter, const Kernel& kernel);

  /// Calls `body` for each of this block's tiles, with the cursor in its batch, and with its first
  /// row and column.
  void for_each_tile(llvm::function_ref<void(const Cursor&, llvm::Value*, llvm::Value*)> body);

  llvm::Value* count(Role role);
  llvm::Value* exists(Role role, llvm::Value* number);
  /// Moves along the axes of one role. A number beyond the last point stands for the last.
  Cursor along(Cursor at, Role role, llvm::Value* number);

 private:
  GpuEmitter& emitter_;
  const Kernel& kernel_;
  const BlockTiles& tiles_;
};

/// The position along each extent of the point with this number, where the last runs fastest.
std::vector<llvm::Value*> positions_of(Emitter& emitter, llvm::Value* number,
                                       std::span<const Index> extents);

/// Computes and stores all outputs at one point.
void store_outputs(const Kernel& kernel, Cursor& at);

}  // namespace relight
