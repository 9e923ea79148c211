#include "interpreter/gpu/gpu_call.h"

#include <algorithm>

#include "interpreter/gpu/routines.h"
#include "runtime/containers.h"
#include "runtime/operator/registry.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

std::vector<Value> copy_of(Arguments arguments) {
  std::vector<Value> values(arguments.size());
  for (size_t index = 0; index < values.size(); ++index) values[index] = arguments[index];
  return values;
}

/// Where the tensors of a call are, with those in its lists.
struct Census {
  explicit Census(Arguments arguments) {
    for (size_t index = 0; index < arguments.size(); ++index) add(arguments[index]);
  }

  void add(const Value& value) {
    if (value.is_tensor()) {
      const bool is_on_host = value.as_tensor().stream() == nullptr;
      if (!has_host && !has_gpu) is_first_on_host = is_on_host;
      (is_on_host ? has_host : has_gpu) = true;
    } else if (value.is(Value::Tag::list)) {
      for (const Value& item : value.as_list().items) {
        if (item.is_tensor()) add(item);
      }
    }
  }

  bool has_host = false;
  bool has_gpu = false;
  bool is_first_on_host = false;
};

/// A single number goes as a kernel's argument, which a graph can repeat.
Value on_gpu(const Value& value, cuda::Stream& stream) {
  if (value.is(Value::Tag::list)) {
    std::vector<Value> items = value.as_list().items;
    for (Value& item : items) item = item.is_tensor() ? on_gpu(item, stream) : item;
    return Value::list(std::move(items));
  }
  if (!value.is_tensor() || value.as_tensor().stream() != nullptr) return value;
  const Tensor& tensor = value.as_tensor();
  if (tensor.rank() > 0 || !is_computable(tensor.dtype())) return to_gpu(tensor, stream);
  return GpuScope::call("relight::scalar_tensor", {item(tensor), tensor.dtype()});
}

bool is_portable(const Operator& op, Arguments arguments) {
  const Portability portability = op.traits.portability;
  return portability == Portability::all ||
         (portability == Portability::floats && is_floating(arguments[0].as_tensor().dtype()));
}

/// A call within the host's capture goes where that does.
cuda::StreamHandle handle_for(cuda::Stream& stream) {
  const cuda::Queue* outer = cuda::Queue::current_on(stream);
  return outer != nullptr ? outer->handle() : stream.handle();
}

}  // namespace

GpuCall::GpuCall(GpuOperators& operators, CallStats& stats)
    : GpuScope(operators.stream(), handle_for(operators.stream()),
               operators.target().uses_tensor_cores),
      operators_(operators),
      stats_(stats),
      has_lasting_record_(operators.defers_index_errors || queue().is_captured()) {
  if (has_lasting_record_ && operators.has_unread_faults) watch_faults();
}

void GpuCall::synchronize() {
  has_lasting_record_ = true;
  if (operators_.has_unread_faults) watch_faults();
  queue().wait();
}

Value GpuCall::complete(const std::function<Value()>& body) {
  const auto count = [&] {
    stats_.launches += queue().launches();
    stats_.waits += queue().waits();
  };
  Value result;
  try {
    try {
      result = body();
    } catch (const std::runtime_error&) {
      queue().flush();
      // A bad index came first, and may be the cause.
      report_faults();
      throw;
    }
    queue().flush();
    report_faults();
  } catch (...) {
    count();
    throw;
  }
  count();
  return result;
}

Value GpuCall::run(const Operator& op, Arguments arguments, const Origin& origin) {
  if (current_ != nullptr) return compute(op, arguments);
  is_current_seen_ = op.has_effect() && !origin.is_private;
  if (is_current_seen_) report_faults();
  current_ = &origin;
  Value result = compute(op, arguments);
  current_ = nullptr;
  return result;
}

void GpuCall::before_write() {
  if (current_ == nullptr || is_current_seen_) report_faults();
}

void GpuCall::report_faults() {
  if (queue().is_watching() && !has_lasting_record_) queue().wait();
}

std::array<int64_t, 2> GpuCall::begin_check(const Origin& origin, const std::string& complaint) {
  watch_faults();
  const LocationPtr& location = (current_ != nullptr ? *current_ : origin).location;
  return {cuda::address_of(fault_record_->data()),
          operators_.fault_sites.number_for(location, complaint)};
}

const Ref<Storage>& GpuCall::fault_record() {
  if (fault_record_ == nullptr)
    fault_record_ =
        has_lasting_record_ ? operators_.lasting_fault_record() : make_fault_record(queue());
  if (queue().is_captured()) queue().keep(fault_record_);
  return fault_record_;
}

void GpuCall::watch_faults() {
  if (queue().is_watching()) return;
  if (has_lasting_record_) operators_.has_unread_faults = true;
  queue().watch(fault_record()->data(), [this](const cuda::Queue::Words& record) {
    if (!has_fault(record)) return;
    if (has_lasting_record_) blank_fault_record(queue(), *fault_record_);
    operators_.fault_sites.raise(record);
  });
}

Value GpuCall::compute(const Operator& op, Arguments arguments) {
  // Any other operator reads elements only by means that know of devices.
  if (!op.computes_tensor() && !op.traits.checks_indices) return op.run(arguments);
  const bool is_hosts_own = op.traits.has_side_effects && is_portable(op, arguments);
  if (is_hosts_own || op.traits.whereabouts != Whereabouts::with_operands) return op.run(arguments);

  const Census census(arguments);
  if (!census.has_host) return compute_on_gpu(op, arguments);
  if (!census.has_gpu) return op.run(arguments);
  const bool runs_on_host = op.runs_on_host(census.is_first_on_host, false);
  std::vector<Value> moved = copy_of(arguments);
  for (Value& value : moved)
    value = runs_on_host ? to_host(value) : on_gpu(value, operators_.stream());
  const ArgumentRow row(moved);
  return runs_on_host ? op.run(row) : compute_on_gpu(op, row);
}

Value GpuCall::compute_on_gpu(const Operator& op, Arguments arguments) {
  if (is_portable(op, arguments)) return op.run(arguments);
  std::optional<Value> result;
  if (const Routine routine = routine_for(op)) {
    result = routine(*this, op, arguments);
  } else if (op.infer) {
    result = run_as_kernels(op, arguments, GenericCall::Integers::fixed);
  }
  return result ? std::move(*result) : make_round_trip(op, arguments);
}

Value GpuCall::make_round_trip(const Operator& op, Arguments arguments) {
  ++stats_.round_trips[op.schema.name];
  std::vector<Value> copies = copy_of(arguments);
  for (Value& copy : copies) copy = to_host(copy);
  Value result = op.call(copies);
  for (size_t index = 0; const Parameter& parameter : op.schema.arguments) {
    const Value& original = arguments[index];
    const Value& copy = copies[index++];
    if (!parameter.is_written || !original.is_tensor() || copy.is_same(original)) continue;
    end_constancy(original);
    write_back(original.as_tensor(), copy.as_tensor());
    if (result.is_same(copy)) result = original;
  }
  move_tensors(result, &operators_.stream());
  return result;
}

}  // namespace relight
