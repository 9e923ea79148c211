#include "compiler/llvm/accumulator.h"

#include <algorithm>

#include <llvm/Analysis/VectorUtils.h>

#include "compiler/llvm/dot_step.h"

namespace relight {
namespace {

/// A mask that is true in each lane that has a point.
llvm::Value* mask_of(Emitter& emitter, const Lanes& points) {
  if (points.mask != nullptr) return points.mask;
  return emitter.widen(emitter.getTrue(), points.count);
}

/// Whether the reduction combines floats with `primitive` and nothing else.
bool combines_floats_by(const Reduction& reduction, Primitive primitive) {
  const Formula& combine = reduction.combine;
  return is_floating(reduction.dtype) && combine.steps.size() == 3 &&
         combine.steps[combine.outputs.at(0)].primitive == primitive;
}

/// A minimum or maximum of vectors, for which x86 needs no blend. Its own instruction keeps a NaN
/// term, and a NaN total turns into all ones, which is a NaN too.
llvm::Value* extreme(Emitter& emitter, llvm::Value* wins, llvm::Value* total, llvm::Value* term) {
  llvm::Type* bits = llvm::VectorType::getInteger(llvm::cast<llvm::VectorType>(total->getType()));
  llvm::Value* winner = emitter.CreateBitCast(emitter.CreateSelect(wins, total, term), bits);
  llvm::Value* was_nan = emitter.CreateSExt(emitter.CreateFCmpUNO(total, total), bits);
  return emitter.CreateBitCast(emitter.CreateOr(winner, was_nan), total->getType());
}

}  // namespace

bool is_float_sum(const Reduction& reduction) {
  return combines_floats_by(reduction, Primitive::add);
}

Accumulator::Accumulator(Emitter& emitter, const Reduction& reduction, const Shape& shape)
    : emitter_(emitter), reduction_(reduction), shape_(shape) {
  if (shape.points) {
    piece_lanes_ = std::min(shape.points->lanes, emitter.register_lanes(reduction.dtype));
    piece_count_ = llvm::divideCeil(shape.points->count, piece_lanes_);
  }
  for (int64_t partial = 0; partial < shape.sets * piece_count_; ++partial) {
    partials_.push_back(emitter.new_variable(initial()->getType()));
  }
  restart();

  if (!shape.has_blocks || !is_float_sum(reduction)) return;
  llvm::Value* start = emitter.constant(reduction.dtype, reduction.initial);
  start = emitter.CreateFPExt(start, emitter.getDoubleTy());
  if (shape.points && !shape.combines_lanes) start = emitter.widen(start, piece_lanes_);
  for (int64_t piece = 0; piece < (shape.combines_lanes ? 1 : piece_count_); ++piece) {
    block_sums_.push_back(emitter.new_variable(start->getType()));
    emitter.CreateStore(start, block_sums_.back());
  }
}

void Accumulator::add(llvm::Value* term, llvm::Value* factor, const std::optional<Lanes>& points,
                      int64_t set) {
  const int64_t pieces = points ? llvm::divideCeil(points->count, piece_lanes_) : 1;
  for (int64_t piece = 0; piece < pieces; ++piece) {
    llvm::AllocaInst* partial = partials_.at(set * piece_count_ + piece);
    llvm::Value* before = emitter_.read(partial);
    llvm::Value* after = factor != nullptr
                             ? dot_step(emitter_, reduction_.bundle, piece_of(term, piece),
                                        piece_of(factor, piece), before)
                             : combine(before, piece_of(term, piece));
    if (points && shape_.combines_lanes) {
      after = emitter_.CreateSelect(piece_of(mask_of(emitter_, *points), piece), after, before);
    }
    emitter_.CreateStore(after, partial);
  }
}

void Accumulator::end_block() {
  if (block_sums_.empty()) return;
  for (const auto [sum, piece] : llvm::zip_equal(block_sums_, fold())) {
    llvm::Value* wide = emitter_.CreateFPExt(piece, sum->getAllocatedType());
    emitter_.CreateStore(emitter_.CreateFAdd(emitter_.read(sum), wide), sum);
  }
  restart();
}

llvm::Value* Accumulator::total() {
  Values pieces = block_sums_.empty() ? fold() : Values();
  for (llvm::AllocaInst* sum : block_sums_) {
    llvm::Type* type =
        sum->getAllocatedType()->getWithNewType(emitter_.stored_type(reduction_.dtype));
    pieces.push_back(emitter_.CreateFPTrunc(emitter_.read(sum), type));
  }
  if (!shape_.points || shape_.combines_lanes) return pieces.front();

  pieces.resize(shape_.points->lanes / piece_lanes_,
                llvm::Constant::getNullValue(pieces.front()->getType()));
  return pieces.size() == 1 ? pieces.front() : llvm::concatenateVectors(emitter_, pieces);
}

llvm::Value* Accumulator::initial() const {
  return piece_of(emitter_.constant(reduction_.dtype, reduction_.initial), 0);
}

void Accumulator::restart() {
  for (llvm::AllocaInst* partial : partials_) emitter_.CreateStore(initial(), partial);
}

llvm::Value* Accumulator::piece_of(llvm::Value* value, int64_t piece) const {
  if (piece_lanes_ == 0) return value;
  if (!value->getType()->isVectorTy()) return emitter_.widen(value, piece_lanes_);
  return emitter_.slice(value, piece * piece_lanes_, piece_lanes_);
}

llvm::Value* Accumulator::combine(llvm::Value* total, llvm::Value* term) const {
  if (piece_lanes_ > 0 && combines_floats_by(reduction_, Primitive::minimum)) {
    return extreme(emitter_, emitter_.CreateFCmpOLT(total, term), total, term);
  }
  if (piece_lanes_ > 0 && combines_floats_by(reduction_, Primitive::maximum)) {
    return extreme(emitter_, emitter_.CreateFCmpOGT(total, term), total, term);
  }
  return emitter_.combine(reduction_.combine, total, term);
}

/// Combines the values as a tree, which keeps the chain of dependent instructions short.
llvm::Value* Accumulator::combine_all(Values values) const {
  for (size_t next = 0; next + 1 < values.size(); next += 2) {
    values.push_back(combine(values[next], values[next + 1]));
  }
  return values.back();
}

llvm::Value* Accumulator::combine_lanes(llvm::Value* vector) const {
  // The width stays, as LLVM would turn the selects of a narrow vector into branches.
  for (int half = piece_lanes_ / 2; half > 0; half /= 2) {
    llvm::SmallVector<int> partners;
    for (int lane = 0; lane < piece_lanes_; ++lane) partners.push_back(lane ^ half);
    vector = combine(vector, emitter_.CreateShuffleVector(vector, partners));
  }
  return emitter_.CreateExtractElement(vector, uint64_t{0});
}

Accumulator::Values Accumulator::fold() const {
  Values pieces;
  for (int64_t piece = 0; piece < piece_count_; ++piece) {
    Values sets;
    for (int64_t set = 0; set < shape_.sets; ++set) {
      sets.push_back(emitter_.read(partials_[set * piece_count_ + piece]));
    }
    pieces.push_back(combine_all(std::move(sets)));
  }
  return shape_.combines_lanes ? Values{combine_lanes(combine_all(std::move(pieces)))} : pieces;
}

}  // namespace relight
