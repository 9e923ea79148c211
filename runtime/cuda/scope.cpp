#include "runtime/cuda/scope.h"

#include <stdexcept>
#include <utility>

#include "runtime/operator/registry.h"

namespace relight {
namespace {

constinit thread_local GpuScope* current_call = nullptr;

}  // namespace

GpuScope::GpuScope() : outer_(std::exchange(current_call, this)) {}

GpuScope::~GpuScope() { current_call = outer_; }

Value GpuScope::call(std::string_view name, std::initializer_list<Value> arguments) {
  if (current_call == nullptr) throw std::logic_error("a tensor on a GPU is used outside a call");
  SmallVector<const Value*> pointers;
  for (const Value& argument : arguments) pointers.push_back(&argument);
  return current_call->compute(Registry::builtin().get(name), {pointers.data(), pointers.size()});
}

}  // namespace relight
