#include "runtime/cuda/scope.h"

#include <stdexcept>
#include <utility>

#include "runtime/operator/registry.h"

namespace relight {
namespace {

constinit thread_local GpuScope* current_call = nullptr;

GpuScope& innermost() {
  if (current_call == nullptr) throw std::logic_error("a tensor on a GPU is used outside a call");
  return *current_call;
}

}  // namespace

GpuScope::GpuScope(cuda::Stream& stream, cuda::StreamHandle handle, bool uses_tensor_cores)
    : queue_(stream, handle),
      device_(device_of(&stream), uses_tensor_cores),
      outer_(std::exchange(current_call, this)) {}

GpuScope::~GpuScope() { current_call = outer_; }

cuda::Queue& GpuScope::current_queue() { return innermost().queue_; }

Value GpuScope::call(std::string_view name, std::initializer_list<Value> arguments) {
  SmallVector<const Value*> pointers;
  for (const Value& argument : arguments) pointers.push_back(&argument);
  return innermost().compute(Registry::builtin().get(name), {pointers.data(), pointers.size()});
}

}  // namespace relight
