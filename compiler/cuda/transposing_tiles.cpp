#include "compiler/cuda/transposing_tiles.h"

#include <algorithm>
#include <map>

#include "compiler/cuda/tile_walk.h"
#include "compiler/kernel/block_tiles.h"

namespace relight {

void emit_transposing_tiles(GpuEmitter& emitter, const Kernel& kernel) {
  using Role = BlockTiles::Role;
  const BlockTiles& tiles = kernel.block_tiles.value();
  // With one element more in each line, the lanes of a warp meet different banks either way.
  const int64_t pitch = tiles.rows + 1;
  const std::vector<uint32_t> inputs =
      transposed_inputs(kernel, std::ranges::find(tiles.roles, Role::row) - tiles.roles.begin());
  std::map<uint32_t, llvm::Value*> array_of_step;
  for (uint32_t number = 0; const Step& step : kernel.body.steps) {
    if (step.primitive == Primitive::input && std::ranges::count(inputs, step.immediate) > 0)
      array_of_step[number] =
          emitter.shared_array(emitter.stored_type(step.dtype), tiles.columns * pitch);
    ++number;
  }
  const auto element = [&](uint32_t step, llvm::Value* row, llvm::Value* column) {
    return emitter.CreateGEP(
        emitter.stored_type(kernel.body.steps[step].dtype), array_of_step[step],
        emitter.CreateAdd(emitter.CreateMul(column, emitter.getInt64(pitch)), row));
  };
  llvm::Value* lane = emitter.CreateAnd(emitter.thread(), warp_threads - 1);
  llvm::Value* warp = emitter.CreateUDiv(emitter.thread(), emitter.getInt64(warp_threads));
  const auto for_each_line = [&](int64_t lines, llvm::function_ref<void(llvm::Value*)> body) {
    for (int64_t first = 0; first < lines; first += block_threads / warp_threads)
      body(emitter.CreateAdd(warp, emitter.getInt64(first)));
  };

  TileWalk walk(emitter, kernel);
  walk.for_each_tile([&](const Cursor& batch, llvm::Value* first_row, llvm::Value* first_column) {
    const auto cursor = [&](llvm::Value* row, llvm::Value* column) {
      return walk.along(walk.along(batch, Role::row, emitter.CreateAdd(first_row, row)),
                        Role::column, emitter.CreateAdd(first_column, column));
    };
    for_each_line(tiles.columns, [&](llvm::Value* column) {
      Cursor at = cursor(lane, column);
      for (const auto& [step, array] : array_of_step)
        emitter.store_element(at.demand(step), element(step, lane, column),
                              kernel.body.steps[step].dtype);
    });
    emitter.barrier();
    for_each_line(tiles.rows, [&](llvm::Value* row) {
      llvm::Value* exists =
          emitter.CreateAnd(walk.exists(Role::row, emitter.CreateAdd(first_row, row)),
                            walk.exists(Role::column, emitter.CreateAdd(first_column, lane)));
      emitter.when(exists, [&] {
        Cursor at = cursor(row, lane);
        for (const auto& [step, array] : array_of_step)
          at.set_value(
              step, emitter.load_element(element(step, row, lane), kernel.body.steps[step].dtype));
        store_outputs(kernel, at);
      });
    });
    emitter.barrier();
  });
}

}  // namespace relight
