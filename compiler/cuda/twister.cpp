// The entry that goes on with a Mersenne Twister's words.

#include "runtime/twister.h"

#include <llvm/IR/Module.h>

#include "compiler/cuda/entries.h"
#include "compiler/cuda/threads.h"

namespace relight {
namespace {

using Words = MersenneTwister;

/// So many words depend only on earlier ones, and not on each other.
constexpr int64_t words_in_a_round = Words::window - Words::middle;
/// A window and a round fit this power of two.
constexpr int64_t ring_size = 1024;

llvm::Value* twisted(Emitter& emitter, llvm::Value* oldest, llvm::Value* next,
                     llvm::Value* middle) {
  llvm::Value* joined = emitter.CreateOr(emitter.CreateAnd(oldest, Words::top_bit),
                                         emitter.CreateAnd(next, ~Words::top_bit));
  llvm::Value* if_odd =
      emitter.CreateAnd(emitter.CreateNeg(emitter.CreateAnd(joined, 1)), Words::twist);
  return emitter.CreateXor(emitter.CreateXor(middle, emitter.CreateLShr(joined, 1)), if_odd);
}

llvm::Value* tempered(Emitter& emitter, llvm::Value* word) {
  for (const auto& [shift, mask] : Words::tempering) {
    llvm::Value* shifted =
        shift > 0 ? emitter.CreateShl(word, shift) : emitter.CreateLShr(word, -shift);
    word = emitter.CreateXor(word, emitter.CreateAnd(shifted, mask));
  }
  return word;
}

}  // namespace

void emit_entry(const Twister& /*twister*/, const std::string& name, llvm::Module& module) {
  llvm::IRBuilder<> types(module.getContext());
  GpuEmitter emitter(declare_entry(
      module, name, {types.getPtrTy(), types.getPtrTy(), types.getInt64Ty(), types.getInt64Ty()}));
  const auto word_at = [&](llvm::Value* words, llvm::Value* number) {
    return emitter.CreateGEP(emitter.getInt32Ty(), words, number);
  };
  llvm::Value* ring = emitter.shared_array(emitter.getInt32Ty(), ring_size);
  const auto in_ring = [&](llvm::Value* number, int64_t further) {
    return word_at(ring, emitter.CreateAnd(emitter.CreateAdd(number, emitter.getInt64(further)),
                                           ring_size - 1));
  };
  const auto load = [&](llvm::Value* address) {
    return emitter.load_element(address, DType::int32);
  };

  llvm::Value* window_size = emitter.getInt64(Words::window);
  llvm::Value* window = word_at(emitter.slot(0), emitter.CreateMul(emitter.block(), window_size));
  emitter.loop(emitter.thread(), window_size, emitter.getInt64(Twister::threads),
               [&](llvm::Value* number) {
                 emitter.CreateStore(load(word_at(window, number)), in_ring(number, 0));
               });

  llvm::Value* start = emitter.CreateMul(emitter.block(), emitter.slot(2));
  llvm::Value* count = emitter.least(emitter.slot(2), emitter.CreateSub(emitter.slot(3), start));
  llvm::Value* round_size = emitter.getInt64(words_in_a_round);
  emitter.loop(emitter.getInt64(0), count, round_size, [&](llvm::Value* first) {
    emitter.barrier();
    llvm::Value* number = emitter.CreateAdd(first, emitter.thread());
    emitter.when(
        emitter.CreateICmpSLT(number, emitter.least(emitter.CreateAdd(first, round_size), count)),
        [&] {
          llvm::Value* oldest = load(in_ring(number, 0));
          llvm::Value* next = load(in_ring(number, 1));
          llvm::Value* word = twisted(emitter, oldest, next, load(in_ring(number, Words::middle)));
          emitter.CreateStore(word, in_ring(number, Words::window));
          emitter.CreateStore(tempered(emitter, word),
                              word_at(emitter.slot(1), emitter.CreateAdd(start, number)));
        });
  });
  emitter.CreateRetVoid();
}

}  // namespace relight
