// The entry for attention that keeps its scores in registers.
//
// Each warp has 16 queries, and goes through the keys 64 at a time. It keeps each query's greatest
// score and the sum of its weights so far, and scales its sums down whenever a greater score comes.
// The weights leave one product in just the registers in which the next one takes them.

#include <array>
#include <numbers>

#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>

#include "compiler/cuda/entries.h"
#include "compiler/cuda/threads.h"

namespace relight {
namespace {

constexpr int64_t keys_at_once = 64;
/// A fragment of sums has 16 rows and 8 columns. A lane has two neighbours in each of two rows,
/// which are 8 apart.
constexpr int64_t fragment_columns = 8;
constexpr int64_t fragment_terms = 16;
/// Moves each line of shared memory to other banks.
constexpr int64_t line_padding = 8;

enum Operand : uint8_t { queries, keys, values, result };
enum Slots : uint8_t { first_stride = 4, heads = 13, query_count, key_count, scale };

using Variables = std::vector<llvm::AllocaInst*>;

class AttentionEmitter {
 public:
  AttentionEmitter(const FlashAttention& shape, GpuEmitter& emitter)
      : shape_(shape),
        emit_(emitter),
        key_lines_(
            emit_.shared_array(emit_.getInt16Ty(), keys_at_once * (shape.width + line_padding))),
        value_lines_(
            emit_.shared_array(emit_.getInt16Ty(), shape.width * (keys_at_once + line_padding))),
        lane_row_(emit_.CreateAnd(emit_.CreateLShr(emit_.thread(), 2), 7)),
        lane_column_(emit_.CreateShl(emit_.CreateAnd(emit_.thread(), 3), 1)) {}

  void emit() {
    llvm::Value* rows = number(FlashAttention::rows);
    llvm::Value* strips =
        emit_.CreateUDiv(plus(emit_.slot(query_count), FlashAttention::rows - 1), rows);
    head_ = emit_.CreateUDiv(emit_.block(), strips);
    llvm::Value* first_query = emit_.CreateMul(emit_.CreateURem(emit_.block(), strips), rows);
    llvm::Value* warp_row = emit_.CreateShl(emit_.CreateLShr(emit_.thread(), 5), 4);
    llvm::Value* upper = emit_.CreateAdd(first_query, emit_.CreateAdd(warp_row, lane_row_));
    own_queries_ = {upper, plus(upper, 8)};

    load_queries();
    sums_ = variables(shape_.width / 2, 0);
    peaks_ = variables(2, std::numeric_limits<float>::lowest());
    totals_ = variables(2, 0);
    llvm::Value* end = emit_.slot(key_count);
    if (shape_.is_causal) end = emit_.least(end, emit_.CreateAdd(first_query, rows));
    emit_.loop(number(0), end, number(keys_at_once), [&](llvm::Value* first_key) {
      bring_in(first_key);
      emit_.barrier();
      const Variables weights = scores(first_key);
      for (const int half : {0, 1}) soften(weights, half);
      add_values(weights);
      emit_.barrier();
    });
    for (const int half : {0, 1}) store_row(half);
    emit_.CreateRetVoid();
  }

 private:
  llvm::Value* number(int64_t value) { return emit_.getInt64(value); }
  llvm::Value* real(float value) { return llvm::ConstantFP::get(emit_.getFloatTy(), value); }
  llvm::Value* plus(llvm::Value* first, int64_t more) {
    return emit_.CreateAdd(first, number(more));
  }

  Variables variables(int64_t count, float value) {
    Variables all(count);
    for (llvm::AllocaInst*& each : all) {
      each = emit_.new_variable(emit_.getFloatTy());
      emit_.CreateStore(real(value), each);
    }
    return all;
  }

  llvm::Value* moved(llvm::Value* address, llvm::Value* count, Index stride) {
    return emit_.advance(address, shape_.dtype, count, stride);
  }

  /// A row beyond the last is zeros.
  llvm::Value* element(Operand operand, llvm::Value* row, llvm::Value* column) {
    const auto stride = [&](int64_t dim) { return Index{first_stride + 3 * operand + dim, true}; };
    llvm::Value* exists =
        emit_.CreateICmpSLT(row, emit_.slot(operand == queries ? query_count : key_count));
    llvm::Value* address =
        moved(emit_.slot(operand), emit_.CreateUDiv(head_, emit_.slot(heads)), stride(0));
    address = moved(address, emit_.CreateURem(head_, emit_.slot(heads)), stride(1));
    address =
        moved(moved(address, emit_.CreateSelect(exists, row, number(0)), stride(2)), column, {1});
    return emit_.CreateSelect(exists, emit_.load_element(address, shape_.dtype), emit_.getInt16(0));
  }

  llvm::Value* pair_of(llvm::Value* low, llvm::Value* high) {
    return emit_.CreateOr(emit_.CreateZExt(low, emit_.getInt32Ty()),
                          emit_.CreateShl(emit_.CreateZExt(high, emit_.getInt32Ty()), 16));
  }

  void load_queries() {
    for (int64_t column = 0; column < shape_.width; column += fragment_columns) {
      for (llvm::Value* query : own_queries_) {
        llvm::Value* low = element(queries, query, plus(lane_column_, column));
        query_words_.push_back(
            pair_of(low, element(queries, query, plus(lane_column_, column + 1))));
      }
    }
  }

  /// The values are transposed, so that in both products a word has two neighbouring terms.
  void bring_in(llvm::Value* first_key) {
    llvm::Value* width = number(shape_.width);
    emit_.loop(emit_.thread(), number(keys_at_once * shape_.width), number(FlashAttention::threads),
               [&](llvm::Value* at) {
                 llvm::Value* key = emit_.CreateUDiv(at, width);
                 llvm::Value* column = emit_.CreateURem(at, width);
                 llvm::Value* row = emit_.CreateAdd(first_key, key);
                 emit_.store_element(
                     element(keys, row, column),
                     moved(moved(key_lines_, key, {shape_.width + line_padding}), column, {1}),
                     shape_.dtype);
                 emit_.store_element(
                     element(values, row, column),
                     moved(moved(value_lines_, column, {keys_at_once + line_padding}), key, {1}),
                     shape_.dtype);
               });
  }

  /// Adds to `sums` the product of `left` with shared lines of this length, one for each column.
  void multiply(const Variables& sums, std::span<llvm::Value* const> left, llvm::Value* lines,
                int64_t length) {
    for (int64_t fragment = 0; fragment < std::ssize(sums) / 4; ++fragment) {
      llvm::Value* line =
          moved(lines, plus(lane_row_, fragment * fragment_columns), {length + line_padding});
      const auto word = [&](int64_t term) -> llvm::Value* {
        return emit_.CreateLoad(emit_.getInt32Ty(), moved(line, plus(lane_column_, term), {1}));
      };
      for (int64_t term = 0; term < length; term += fragment_terms) {
        emit_.multiply_fragments(shape_.dtype, {&left[term / 4], 4}, {word(term), word(term + 8)},
                                 std::span(sums).subspan(4 * fragment, 4));
      }
    }
  }

  /// Which of the lane's two rows one of its sums is in, and which column.
  static int half_of(int64_t sum) { return static_cast<int>(sum / 2 % 2); }
  llvm::Value* column_of(int64_t sum) {
    return plus(lane_column_, sum / 4 * fragment_columns + sum % 2);
  }

  /// They are exponents of 2, and minus infinity for a key that is hidden.
  Variables scores(llvm::Value* first_key) {
    const Variables all = variables(keys_at_once / 2, 0);
    multiply(all, query_words_, key_lines_, shape_.width);
    llvm::Value* factor =
        emit_.CreateFMul(emit_.CreateFPTrunc(emit_.slot(scale), emit_.getFloatTy()),
                         real(std::numbers::log2e_v<float>));
    for (int64_t index = 0; index < std::ssize(all); ++index) {
      llvm::Value* key = emit_.CreateAdd(first_key, column_of(index));
      llvm::Value* is_seen = emit_.CreateICmpSLT(key, emit_.slot(key_count));
      if (shape_.is_causal)
        is_seen = emit_.CreateAnd(is_seen, emit_.CreateICmpSLE(key, own_queries_[half_of(index)]));
      emit_.CreateStore(
          emit_.CreateSelect(is_seen, emit_.CreateFMul(emit_.read(all[index]), factor),
                             real(-std::numeric_limits<float>::infinity())),
          all[index]);
    }
    return all;
  }

  /// Four neighbouring lanes share a row.
  llvm::Value* across_row(llvm::Value* value,
                          llvm::function_ref<llvm::Value*(llvm::Value*, llvm::Value*)> combine) {
    for (const uint32_t bit : {1, 2})
      value = combine(value, emit_.from_opposite_lane(value, emit_.getInt32(~0U), bit));
    return value;
  }

  void update(const Variables& all, int half,
              llvm::function_ref<llvm::Value*(llvm::Value*)> change) {
    for (int64_t index = 0; index < std::ssize(all); ++index) {
      if (half_of(index) == half) emit_.CreateStore(change(emit_.read(all[index])), all[index]);
    }
  }

  /// Turns one row's scores into weights. A NaN stays out of the peak, and spreads through its
  /// weight.
  void soften(const Variables& scores, int half) {
    const auto greater = [&](llvm::Value* a, llvm::Value* b) { return emit_.CreateMaxNum(a, b); };
    llvm::Value* earlier = emit_.read(peaks_[half]);
    llvm::Value* peak = earlier;
    update(scores, half, [&](llvm::Value* score) {
      peak = greater(peak, score);
      return score;
    });
    peak = across_row(peak, greater);
    emit_.CreateStore(peak, peaks_[half]);

    const auto weight_of = [&](llvm::Value* score) {
      return emit_.CreateIntrinsic(llvm::Intrinsic::nvvm_ex2_approx_f, {},
                                   {emit_.CreateFSub(score, peak)});
    };
    llvm::Value* fading = weight_of(earlier);
    update(sums_, half, [&](llvm::Value* sum) { return emit_.CreateFMul(sum, fading); });
    llvm::Value* total = emit_.CreateFMul(emit_.read(totals_[half]), fading);
    update(scores, half, [&](llvm::Value* score) {
      llvm::Value* weight = weight_of(score);
      total = emit_.CreateFAdd(total, weight);
      return weight;
    });
    emit_.CreateStore(total, totals_[half]);
  }

  llvm::Value* narrowed(llvm::Value* value) {
    return emit_.cast(value, DType::float32, shape_.dtype);
  }

  void add_values(const Variables& weights) {
    std::vector<llvm::Value*> words;
    for (size_t index = 0; index < weights.size(); index += 2) {
      llvm::Value* low = narrowed(emit_.read(weights[index]));
      words.push_back(pair_of(low, narrowed(emit_.read(weights[index + 1]))));
    }
    multiply(sums_, words, value_lines_, keys_at_once);
  }

  void store_row(int half) {
    llvm::Value* total = across_row(emit_.read(totals_[half]), [&](llvm::Value* a, llvm::Value* b) {
      return emit_.CreateFAdd(a, b);
    });
    llvm::Value* query = own_queries_[half];
    emit_.when(emit_.CreateICmpSLT(query, emit_.slot(query_count)), [&] {
      llvm::Value* reciprocal = emit_.CreateFDiv(real(1), total);
      llvm::Value* row = emit_.CreateAdd(emit_.CreateMul(head_, emit_.slot(query_count)), query);
      llvm::Value* start = moved(emit_.slot(result), row, {shape_.width});
      for (int64_t index = 0; index < std::ssize(sums_); ++index) {
        if (half_of(index) != half) continue;
        emit_.store_element(narrowed(emit_.CreateFMul(emit_.read(sums_[index]), reciprocal)),
                            moved(start, column_of(index), {1}), shape_.dtype);
      }
    });
  }

  const FlashAttention& shape_;
  GpuEmitter& emit_;
  llvm::Value* key_lines_;
  llvm::Value* value_lines_;
  /// The lane's first row and column in a fragment.
  llvm::Value* lane_row_;
  llvm::Value* lane_column_;
  /// The block's head, counted through all batches, and the lane's two queries.
  llvm::Value* head_ = nullptr;
  std::array<llvm::Value*, 2> own_queries_{};
  std::vector<llvm::Value*> query_words_;
  Variables sums_;
  /// For each of the two queries. A total has only this lane's weights.
  Variables peaks_;
  Variables totals_;
};

}  // namespace

void emit_entry(const FlashAttention& attention, const std::string& name, llvm::Module& module) {
  llvm::IRBuilder<> types(module.getContext());
  std::vector<llvm::Type*> parameters(first_stride, types.getPtrTy());
  parameters.resize(FlashAttention::parameters, types.getInt64Ty());
  parameters[scale] = types.getDoubleTy();
  GpuEmitter emitter(declare_entry(module, name, parameters, FlashAttention::threads));
  AttentionEmitter(attention, emitter).emit();
}

}  // namespace relight
