#include "compiler/cuda/gpu_compiler.h"

#include <deque>
#include <mutex>
#include <unordered_map>

#include <llvm/Config/llvm-config.h>

#include "compiler/cuda/entries.h"
#include "compiler/cuda/grid.h"
#include "compiler/cuda/math_library.h"
#include "compiler/cuda/ptx.h"
#include "runtime/support/digest.h"

namespace relight {
namespace {

using SharedCode = std::shared_ptr<const cuda::Code>;

/// The interpreter's kernels are much the same for all models, and the next one to be loaded will
/// want them. So this many modules of a single kernel outlive their users.
constexpr size_t most_kept_modules = 1024;

class LoadedPrograms {
 public:
  SharedCode find(const std::string& key) {
    const std::lock_guard lock(mutex_);
    const auto found = by_key_.find(key);
    return found != by_key_.end() ? found->second.lock() : nullptr;
  }

  void add(const std::string& key, const SharedCode& code) {
    SharedCode oldest;
    const std::lock_guard lock(mutex_);
    std::erase_if(by_key_, [](const auto& entry) { return entry.second.expired(); });
    by_key_[key] = code;
    if (code->functions().size() == 1) kept_.push_back(code);
    if (kept_.size() <= most_kept_modules) return;
    oldest = std::move(kept_.front());
    kept_.pop_front();
  }

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, std::weak_ptr<const cuda::Code>> by_key_;
  std::deque<SharedCode> kept_;
};

std::vector<bool> address_slots(const Kernel& kernel) {
  std::vector<bool> is_address(kernel.slot_count);
  for (const Access& access : accesses_of(kernel)) is_address[access.slot] = !access.is_number;
  if (kernel.splits_loops) is_address.insert(is_address.end(), {true, false});
  return is_address;
}

cuda::Function describe(const Kernel& kernel) { return {.is_address = address_slots(kernel)}; }

cuda::Function describe(const Sequence& sequence) {
  cuda::Function function = {.is_address = {false}, .is_sequence = true};
  for (const Kernel& stage : sequence.stages)
    llvm::append_range(function.is_address, address_slots(stage));
  return function;
}

cuda::Function describe(const BlockLoop& loop) {
  cuda::Function function = {.is_address = {true}};
  llvm::append_range(function.is_address, loop.is_address);
  return function;
}

cuda::Function describe(const FlashAttention& /*attention*/) {
  cuda::Function function = {.is_address = std::vector(4, true)};
  function.is_address.resize(FlashAttention::parameters);
  return function;
}

cuda::Function describe(const Twister& /*twister*/) {
  return {.is_address = {true, true, false, false}};
}

cuda::PointCount count_of(std::span<const Index> extents) {
  cuda::PointCount count;
  for (const Index& extent : extents) {
    if (extent.is_slot) {
      count.slots.push_back(extent.value);
    } else {
      count.constant *= extent.value;
    }
  }
  return count;
}

}  // namespace

SharedCode compile_for_gpu(const cuda::Gpu& gpu, const GpuProgram& program,
                           const KernelCache& cache) {
  static auto& loaded = *new LoadedPrograms();
  static const std::string library = find_libdevice().value_or("no libdevice");
  const std::string key =
      fmt::format("sm_{} with {}\n{}", gpu.compute_capability(), library, print_program(program));
  const std::string key_on_device = fmt::format("{} {}", gpu.ordinal(), digest(key));
  if (SharedCode code = loaded.find(key_on_device)) return code;

  std::vector<cuda::Function> functions;
  for_each_entry(program, [&](const auto& part, const std::string& name) {
    functions.emplace_back(describe(part)).name = name;
  });
  const std::string ptx = cache.get(LLVM_VERSION_STRING + key,
                                    [&] { return emit_ptx(program, gpu.compute_capability()); });
  SharedCode code = std::make_shared<const cuda::Code>(gpu, ptx, std::move(functions));
  loaded.add(key_on_device, code);
  return code;
}

cuda::KernelShape shape_of(const Kernel& kernel) {
  cuda::KernelShape shape = {.points = count_of(kernel.axes),
                             .lanes = std::max(kernel.lanes, 1U),
                             .team = kernel.team,
                             .warp_threads = warp_threads,
                             .block_threads = block_threads,
                             .splits_loops = kernel.splits_loops,
                             .phases = phase_count(kernel),
                             .reductions = std::ssize(kernel.reductions)};
  for (const auto& loop : kernel.loops) shape.loops.push_back(count_of(loop.extents));
  if (const std::optional<BlockTiles>& tiles = kernel.block_tiles) {
    using enum BlockTiles::Role;
    for (const auto& [role, side] :
         {std::pair{row, tiles->rows}, {column, tiles->columns}, {batch, 1}}) {
      std::vector<Index> extents;
      for (size_t axis = 0; axis < kernel.axes.size(); ++axis) {
        if (tiles->roles[axis] == role) extents.push_back(kernel.axes[axis]);
      }
      shape.tiled.emplace_back(count_of(extents), side);
    }
  }
  return shape;
}

}  // namespace relight
