#include "compiler/cpu/action_emitter.h"

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <utility>

#include "compiler/llvm/accumulator.h"

namespace relight {
namespace {

constexpr uint64_t buffer_alignment = 64;

/// A block of a float sum is `length` positions of the loop's extent `level`.
struct Blocking {
  size_t level;
  int64_t length;
};

/// Gives nothing where the sums are short enough as they are.
std::optional<Blocking> choose_blocking(const Kernel& kernel, const LoopPass& pass) {
  const auto is_sum = [&](uint32_t number) { return is_float_sum(kernel.reductions[number]); };
  if (std::ranges::none_of(pass.reductions, is_sum)) return std::nullopt;

  const std::vector<Index>& extents = kernel.loops[pass.loop].extents;
  int64_t partials = pass.traversal.cover ? pass.traversal.cover->lanes : pass.traversal.sets;
  int64_t inner_terms = 1;
  for (size_t level = extents.size(); level-- > 0; partials = 1) {
    const int64_t length = block_terms / inner_terms * partials;
    if (extents[level].is_slot || extents[level].value > length) return Blocking{level, length};
    inner_terms *= std::max<int64_t>(llvm::divideCeil(extents[level].value, partials), 1);
  }
  return std::nullopt;
}

}  // namespace

class ActionEmitter::PassEmitter {
 public:
  PassEmitter(ActionEmitter& actions, const LoopPass& pass)
      : actions_(actions),
        emitter_(actions.emitter_),
        kernel_(actions.kernel_),
        pass_(pass),
        traversal_(pass.traversal),
        extents_(kernel_.loops[pass.loop].extents),
        blocking_(choose_blocking(kernel_, pass)) {}

  void emit(Cursor& at) {
    const Accumulator::Shape shape = {
        .points = traversal_.cover ? Lanes::of(traversal_.cover->lanes) : at.points(),
        .combines_lanes = traversal_.cover.has_value(),
        .sets = traversal_.sets,
        .has_blocks = blocking_.has_value()};
    for (const uint32_t number : pass_.reductions) {
      accumulators_.try_emplace(number, emitter_, kernel_.reductions[number], shape);
    }
    at.start_scans(pass_.loop);
    // An empty loop's inputs may have no elements, so not even the hoisted loads may run.
    emitter_.when(has_points(), [&] { emit_level(0, at); });
    for (auto& [number, accumulator] : accumulators_) at.set_total(number, accumulator.total());
  }

 private:
  llvm::Value* has_points() {
    llvm::Value* all = emitter_.getTrue();
    for (const Index& extent : extents_) {
      all = emitter_.CreateAnd(emitter_.CreateIsNotNull(emitter_.index(extent)), all);
    }
    return all;
  }

  void emit_level(size_t level, Cursor at) {
    for (const Action& action : pass_.levels[level]) actions_.emit(action, at);
    llvm::Value* extent = emitter_.index(extents_[level]);
    if (!blocking_ || blocking_->level != level) {
      emit_range(level, emitter_.getInt64(0), extent, at);
      return;
    }
    llvm::Value* length = emitter_.getInt64(blocking_->length);
    emitter_.loop(emitter_.getInt64(0), extent, length, [&](llvm::Value* begin) {
      emit_range(level, begin, emitter_.least(emitter_.CreateNSWAdd(begin, length), extent), at);
      for (auto& [number, accumulator] : accumulators_) accumulator.end_block();
    });
  }

  void emit_range(size_t level, llvm::Value* begin, llvm::Value* end, const Cursor& at) {
    if (level + 1 < extents_.size()) {
      emitter_.loop(begin, end, emitter_.getInt64(1), [&](llvm::Value* position) {
        emit_level(level + 1, at.along_loop(pass_.loop, level, position));
      });
    } else if (traversal_.cover) {
      for_each_vector(emitter_, begin, end, extents_.back(), *traversal_.cover,
                      [&](llvm::Value* start, const Lanes& points) {
                        emit_body(at.along_loop(pass_.loop, level, start, points), 0);
                      });
    } else {
      const int64_t copies = traversal_.copies;
      llvm::Value* tail = emitter_.end_of_whole_steps(begin, end, copies);
      emit_points(begin, tail, copies, at);
      if (copies > 1 && (extents_.back().is_slot || extents_.back().value % copies != 0)) {
        emit_points(tail, end, 1, at);
      }
    }
  }

  void emit_points(llvm::Value* begin, llvm::Value* end, int64_t copies, const Cursor& at) {
    emitter_.loop(begin, end, emitter_.getInt64(copies), [&](llvm::Value* first) {
      for (int64_t copy = 0; copy < copies; ++copy) {
        llvm::Value* position = emitter_.CreateNSWAdd(first, emitter_.getInt64(copy));
        emit_body(at.along_loop(pass_.loop, extents_.size() - 1, position), copy % traversal_.sets);
      }
    });
  }

  void emit_body(Cursor at, int64_t set) {
    for (const Action& action : pass_.levels.back()) {
      if (action.kind != Action::Kind::accumulate) {
        actions_.emit(action, at);
        continue;
      }
      const StepList terms = terms_of(kernel_, kernel_.reductions[action.index]);
      llvm::Value* factor = terms.size() > 1 ? at.value(terms[1]) : nullptr;
      accumulators_.at(action.index).add(at.value(terms[0]), factor, at.points(), set);
    }
  }

  ActionEmitter& actions_;
  Emitter& emitter_;
  const Kernel& kernel_;
  const LoopPass& pass_;
  const Traversal& traversal_;
  const std::vector<Index>& extents_;
  const std::optional<Blocking> blocking_;
  std::map<uint32_t, Accumulator> accumulators_;
};

ActionEmitter::ActionEmitter(Emitter& emitter, const Kernel& kernel,
                             std::span<const Placement> placements, const ActionOrder& order)
    : emitter_(emitter), kernel_(kernel), placements_(placements), order_(order) {
  for (const auto& [step, bytes] : order.buffer_bytes) {
    llvm::AllocaInst* buffer =
        emitter.new_variable(llvm::ArrayType::get(emitter.getInt8Ty(), bytes));
    buffer->setAlignment(llvm::Align(buffer_alignment));
    buffers_[step] = buffer;
  }
}

void ActionEmitter::emit_depth(size_t depth, Cursor& at) {
  for (const Action& action : order_.depths[depth]) emit(action, at);
}

void ActionEmitter::emit(const Action& action, Cursor& at) {
  const uint32_t index = action.index;
  switch (action.kind) {
    case Action::Kind::compute:
      at.compute(index);
      break;
    case Action::Kind::save:
      at.save(index, buffers_.at(index));
      break;
    case Action::Kind::restore:
      at.restore(index, buffers_.at(index), placements_[index].depth == kernel_.axes.size());
      break;
    case Action::Kind::store:
      at.store(index);
      break;
    case Action::Kind::run_pass:
      PassEmitter(*this, order_.passes[index]).emit(at);
      break;
    case Action::Kind::accumulate:
      throw std::logic_error("a term is accumulated outside its pass");
  }
}

}  // namespace relight
