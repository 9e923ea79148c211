#include "api/visit.h"

#include <algorithm>

#include "runtime/cuda/loan.h"
#include "runtime/cuda/stream.h"
#include "runtime/deep_copy.h"
#include "runtime/nested_values.h"

namespace relight::api {
namespace {

bool has_tensor_off(const cuda::Stream& stream, const Value& value) {
  bool found = false;
  for_each_tensor(value, [&](const Tensor& tensor) { found |= tensor.stream() != &stream; });
  return found;
}

}  // namespace

Visit::Visit(cuda::Stream& module, cuda::Stream& caller) : module_(module), caller_(caller) {
  if (&caller == &module) return;
  const cuda::Gpu& gpu = module.gpu();
  const cuda::Gpu::Current current(gpu);
  if (gpu.capture_on(caller.handle()) == nullptr) return;
  // A graph cannot wait for what earlier calls are still writing, such as the module's state.
  if (!module.may_be_capturing()) gpu.driver().synchronize(module.handle());
  captured_.emplace(module, caller.handle());
}

void Visit::bring_in(std::span<Value> arguments) {
  const auto is_foreign = [&](const Value& value) { return has_tensor_off(module_, value); };
  if (std::ranges::none_of(arguments, is_foreign)) return;
  DeepCopier copier(&module_, [&](const Storage& storage) { return storage.stream() == &module_; });
  copier.replace_storages([&](const Ref<Storage>& storage) { return borrow(storage); });
  // The copier knows tensors by their addresses, so the originals must stay.
  const std::vector<Value> originals(arguments.begin(), arguments.end());
  for (Value& argument : arguments) argument = copier.copy(argument);
  for (const auto& [original, copy] : copier.storages()) {
    if (original->stream() == nullptr) copy->constancy().make_read_only();
  }
}

void Visit::bring_in_outputs(std::span<Value> outputs) {
  for (Value& output : outputs) {
    if (output.is_tensor() && output.as_tensor().stream() != nullptr) bring_in({&output, 1});
  }
}

/// Gives null for a storage that must be copied.
Ref<Storage> Visit::borrow(const Ref<Storage>& storage) {
  const cuda::Stream* owner = storage->stream();
  if (owner == nullptr || storage->size() == 0) return nullptr;
  const cuda::Gpu& gpu = module_.gpu();
  check(&owner->gpu() == &gpu, "a tensor is on cuda:{}, but the module is on cuda:{}",
        owner->gpu().ordinal(), gpu.ordinal());
  // As in PyTorch, the host must order a graph's launches behind what fills their inputs.
  if (!captured_ && !owner->is_abandoned() && std::ranges::count(lenders_, owner) == 0) {
    const cuda::Gpu::Current current(gpu);
    if (!module_.may_be_capturing()) {
      gpu.order(owner->handle(), module_.handle());
      lenders_.push_back(owner);
    }
  }
  return cuda::lend(storage, module_, cuda::Borrower::module);
}

Value Visit::complete(const std::function<Value()>& call) {
  Value result;
  try {
    result = call();
  } catch (const Error&) {
    hand_back();
    throw;
  }
  hand_back();
  if (&caller_ == &module_) return result;
  DeepCopier copier(&caller_, [&](const Storage& storage) { return storage.stream() != &module_; });
  copier.replace_storages([&](const Ref<Storage>& storage) {
    return cuda::lend(storage, caller_, cuda::Borrower::host);
  });
  return copier.copy(result);
}

void Visit::hand_back() {
  if (captured_) return;
  if (&caller_ != &module_ && std::ranges::count(lenders_, &caller_) == 0)
    lenders_.push_back(&caller_);
  if (lenders_.empty()) return;
  const cuda::Gpu::Current current(module_.gpu());
  for (const cuda::Stream* lender : lenders_)
    module_.gpu().order(module_.handle(), lender->handle());
}

}  // namespace relight::api
