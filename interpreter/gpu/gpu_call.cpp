#include "interpreter/gpu/gpu_call.h"

#include <algorithm>
#include <utility>

#include "interpreter/gpu/gpu_operators.h"
#include "runtime/containers.h"
#include "runtime/cuda/stream.h"
#include "runtime/device.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

/// The number of deferred checks is bounded, since each keeps its indices alive.
constexpr size_t most_deferred_checks = 64;

std::vector<Value> copy_of(Arguments arguments) {
  std::vector<Value> values(arguments.size());
  for (size_t index = 0; index < values.size(); ++index) values[index] = arguments[index];
  return values;
}

/// Operators without a tensor for a result read elements only by means that know of devices.
bool runs_as_it_is(const Operator& op, Arguments arguments) {
  const Portability portability = op.traits.portability;
  if (!op.computes_tensor() || portability == Portability::all) return true;
  return portability == Portability::floats && is_floating(arguments[0].as_tensor().dtype());
}

bool reads_on_host(const Operator& op) {
  const auto is_tensor = [](const Parameter& parameter) {
    return parameter.type->is(Type::Kind::tensor);
  };
  return op.form == Form::opaque && !op.computes_tensor() &&
         std::ranges::any_of(op.schema.arguments, is_tensor);
}

}  // namespace

Value GpuCall::complete(const std::function<Value()>& body) {
  const auto finish = [&] {
    current_ = nullptr;
    run_deferred_checks();
    operators_.stream().flush();
  };
  Value result;
  try {
    result = body();
  } catch (const std::runtime_error&) {
    // A check that fails came first, and may be the cause.
    finish();
    throw;
  }
  finish();
  return result;
}

Value GpuCall::run(const Operator& op, Arguments arguments, const LocationPtr& location) {
  if (current_ != nullptr) return compute(op, arguments);
  if (op.has_effect() || (reads_on_host(op) && !op.traits.is_deferrable) ||
      deferred_.size() >= most_deferred_checks)
    run_deferred_checks();
  current_ = &location;
  Value result = compute(op, arguments);
  current_ = nullptr;
  return result;
}

void GpuCall::before_write() {
  if (current_ == nullptr) run_deferred_checks();
}

Value GpuCall::compute(const Operator& op, Arguments arguments) {
  if (op.traits.is_deferrable) {
    deferred_.push_back({&op, copy_of(arguments), *current_});
    return {};
  }
  if (runs_as_it_is(op, arguments)) return op.run(arguments);
  if (op.traits.overwrites) return overwrite(op, arguments);
  if (op.form == Form::scatter) return scatter(op, arguments);
  std::optional<Value> result = operators_.run(op, arguments, *this);
  return result ? std::move(*result) : make_round_trip(op, arguments);
}

/// Where its target overlaps anything, the kernel would hand the operator back.
Value GpuCall::scatter(const Operator& op, Arguments arguments) {
  const Tensor& target = arguments[0].as_tensor();
  const auto overlaps_target = [&](size_t index) {
    return arguments[index].as_tensor().storage()->overlaps(*target.storage());
  };
  const bool is_plain =
      has_distinct_elements(target.layout()) && !overlaps_target(2) && !overlaps_target(3);
  return is_plain && operators_.run(op, arguments, *this) ? arguments[0]
                                                          : make_round_trip(op, arguments);
}

Value GpuCall::overwrite(const Operator& op, Arguments arguments) {
  if (!has_distinct_elements(arguments[0].as_tensor().layout()))
    return make_round_trip(op, arguments);
  const Tensor& source = arguments[1].as_tensor();
  if (source.storage()->overlaps(*arguments[0].as_tensor().storage())) {
    // A kernel's threads would read what others have written.
    const Value copy = clone(source);
    SmallVector<const Value*> operands;
    for (size_t index = 0; index < arguments.size(); ++index)
      operands.push_back(index == 1 ? &copy : &arguments[index]);
    return overwrite(op, {operands.data(), operands.size()});
  }
  return operators_.run(op, arguments, *this) ? arguments[0] : make_round_trip(op, arguments);
}

Value GpuCall::make_round_trip(const Operator& op, Arguments arguments) {
  ++stats_.round_trips[op.schema.name];
  std::vector<Value> copies = copy_of(arguments);
  for (Value& copy : copies) copy = to_host(copy);
  Value result = op.call(copies);
  for (size_t index = 0; const Parameter& parameter : op.schema.arguments) {
    const Value& original = arguments[index];
    const Value& copy = copies[index++];
    if (!parameter.is_written || !original.is_tensor()) continue;
    end_constancy(original);
    write_back(original.as_tensor(), copy.as_tensor());
    if (result.is_same(copy)) result = original;
  }
  move_tensors(result, &operators_.stream());
  return result;
}

void GpuCall::run_deferred_checks() {
  for (const auto& [op, arguments, location] : std::exchange(deferred_, {})) {
    try {
      op->call(arguments);
    } catch (const Error& error) {
      throw DeferredError(error.what() + traceback_suffix(location));
    }
  }
}

}  // namespace relight
