#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/llvm/emitter.h"
#include "compiler/llvm/lanes.h"

namespace relight {

/// The most terms that a partial float sum takes before it moves into float64.
inline constexpr int64_t block_terms = 512;

/// Whether the reduction's rounding error grows with the number of its terms.
bool is_float_sum(const Reduction& reduction);

/// The partial totals of one reduction during one pass. Each is a scalar or fills one register,
/// as LLVM would take a vector of any other width apart on every trip round the loop.
class Accumulator {
 public:
  struct Shape {
    /// The widest vector that terms come in, or nothing if they are scalars.
    std::optional<Lanes> points;
    /// Whether the lanes are points of the loop, to be combined, or each has a total of its own.
    bool combines_lanes = false;
    /// Terms that go to different sets do not wait for each other.
    int64_t sets = 1;
    /// Whether `end_block` follows the last term, and others before it.
    bool has_blocks = false;
  };

  /// Starts the totals.
  Accumulator(Emitter& emitter, const Reduction& reduction, const Shape& shape);

  /// `factor` is null unless the reduction has one. Either may be a scalar, which then stands for
  /// each of the `points`.
  void add(llvm::Value* term, llvm::Value* factor, const std::optional<Lanes>& points, int64_t set);
  /// Moves a float sum's partial totals into float64, before they dwarf the terms.
  void end_block();
  llvm::Value* total();

 private:
  using Values = std::vector<llvm::Value*>;

  llvm::Value* initial() const;
  void restart();
  llvm::Value* piece_of(llvm::Value* value, int64_t piece) const;
  llvm::Value* combine(llvm::Value* total, llvm::Value* term) const;
  llvm::Value* combine_all(Values values) const;
  llvm::Value* combine_lanes(llvm::Value* vector) const;
  /// The total so far, in as many pieces as it takes.
  Values fold() const;

  Emitter& emitter_;
  const Reduction& reduction_;
  Shape shape_;
  /// The lanes of one piece of a total, or 0 if totals are scalars.
  int64_t piece_lanes_ = 0;
  int64_t piece_count_ = 1;
  /// The pieces of each set in turn.
  std::vector<llvm::AllocaInst*> partials_;
  /// What `fold` gave for the finished blocks. Empty unless this is a float sum in blocks.
  std::vector<llvm::AllocaInst*> block_sums_;
};

}  // namespace relight
