#include "runtime/formula/block_memory.h"

#include <memory>
#include <stdexcept>

namespace relight {
namespace {

/// Only the pages that are used become resident.
struct alignas(64) BlockStack {
  std::byte bytes[512 * block_bytes];
};

thread_local std::byte* stack_top = nullptr;
thread_local std::byte* stack_end = nullptr;

void make_stack() {
  thread_local const auto stack = std::make_unique_for_overwrite<BlockStack>();
  stack_top = std::begin(stack->bytes);
  stack_end = std::end(stack->bytes);
}

}  // namespace

BlockMemory::BlockMemory(int64_t blocks) {
  if (stack_top == nullptr) make_stack();
  if (blocks * block_bytes > stack_end - stack_top) {
    throw std::logic_error("a formula needs too many blocks");
  }
  first_ = stack_top;
  stack_top += blocks * block_bytes;
}

BlockMemory::~BlockMemory() { stack_top = first_; }

}  // namespace relight
