#include "compiler/cpu/loop_nest.h"

#include <optional>
#include <utility>
#include <vector>

#include <llvm/IR/Module.h>

#include "compiler/cpu/action_emitter.h"
#include "compiler/cpu/tile_nest.h"
#include "compiler/cpu/vector_widths.h"

namespace relight {
namespace {

/// The room for saved steps is little for a thread's stack, and about what stays in the nearest
/// caches.
constexpr int64_t buffer_bytes = 64 << 10;

class LoopNest {
 public:
  LoopNest(Emitter& emitter, const Kernel& kernel, llvm::Value* begin, llvm::Value* end)
      : emitter_(emitter),
        kernel_(kernel),
        begin_(begin),
        end_(end),
        placements_(place_steps(kernel)),
        cover_(kernel.vectorizes_loops
                   ? std::nullopt
                   : std::optional(choose_axis_cover(kernel, placements_, emitter.target()))),
        order_(make_order()),
        actions_(emitter_, kernel, placements_, order_) {}

  void emit() { emit_axis(0, Cursor(emitter_, kernel_)); }

 private:
  ActionOrder make_order() const {
    const int64_t lanes = cover_ ? Lanes::of(cover_->lanes).lanes : 1;
    ActionOrder order = order_actions(kernel_, placements_, {buffer_bytes, lanes});
    for (LoopPass& pass : order.passes) {
      pass.traversal =
          cover_ && pass.depth == kernel_.axes.size()
              ? choose_unrolled_traversal(kernel_, pass, cover_->lanes, emitter_.target())
              : choose_vector_traversal(kernel_, pass, emitter_.target());
    }
    return order;
  }

  void emit_axis(size_t axis, Cursor at) {
    actions_.emit_depth(axis, at);
    if (axis == kernel_.axes.size()) return;

    llvm::Value* begin = axis == 0 ? begin_ : emitter_.getInt64(0);
    llvm::Value* end = axis == 0 ? end_ : emitter_.index(kernel_.axes[axis]);
    if (cover_ && axis + 1 == kernel_.axes.size()) {
      for_each_vector(emitter_, begin, end, covered_extent(*cover_), *cover_,
                      [&](llvm::Value* start, const Lanes& points) {
                        emit_axis(axis + 1, at.along_axis(axis, start, points));
                      });
    } else {
      emitter_.loop(begin, end, emitter_.getInt64(1), [&](llvm::Value* position) {
        emit_axis(axis + 1, at.along_axis(axis, position));
      });
    }
  }

  /// The extent of the last axis, which `cover` runs along. It is as good as unknown where a
  /// launch's range can end inside a vector.
  Index covered_extent(const VectorCover& cover) const {
    Index extent = kernel_.axes.back();
    extent.is_slot |= kernel_.axes.size() == 1 && extent.value > range_alignment &&
                      range_alignment % cover.lanes != 0;
    return extent;
  }

  Emitter& emitter_;
  const Kernel& kernel_;
  llvm::Value* begin_;
  llvm::Value* end_;
  const std::vector<Placement> placements_;
  /// The vectors that cover the last axis, if they lie along it.
  const std::optional<VectorCover> cover_;
  const ActionOrder order_;
  ActionEmitter actions_;
};

void load_slots(Emitter& emitter, const Kernel& kernel, llvm::Value* array) {
  std::vector<llvm::Value*> slots;
  for (llvm::Type* type : slot_types(kernel, emitter.getContext())) {
    llvm::Value* address = emitter.CreateConstGEP1_64(emitter.getInt64Ty(), array, slots.size());
    slots.push_back(emitter.CreateLoad(type, address, "slot" + llvm::Twine(slots.size())));
  }
  emitter.set_slots(std::move(slots));
}

}  // namespace

void emit_points(Emitter& emitter, const Kernel& kernel, llvm::Value* begin, llvm::Value* end) {
  if (kernel.tiles) return emit_tasks(emitter, kernel, begin, end);
  LoopNest(emitter, kernel, begin, end).emit();
}

void emit_loop_nest(const Kernel& kernel, const Target& target, const std::string& name,
                    llvm::Module& module) {
  llvm::IRBuilder<> types(module.getContext());
  auto* signature = llvm::FunctionType::get(
      types.getVoidTy(), {types.getPtrTy(), types.getInt64Ty(), types.getInt64Ty()}, false);
  auto* function = llvm::Function::Create(signature, llvm::Function::ExternalLinkage, name, module);
  function->getArg(0)->setName("slots");
  function->getArg(1)->setName("begin");
  function->getArg(2)->setName("end");

  Emitter emitter(*function, target);
  load_slots(emitter, kernel, function->getArg(0));
  emit_points(emitter, kernel, function->getArg(1), function->getArg(2));
  emitter.CreateRetVoid();
}

}  // namespace relight
