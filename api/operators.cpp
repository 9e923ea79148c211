#include "api/operators.h"

#include <algorithm>

#include "api/boundary.h"
#include "interpreter/interruption.h"
#include "runtime/containers.h"
#include "runtime/cuda/queue.h"
#include "runtime/cuda/stream.h"
#include "runtime/deep_copy.h"

namespace relight::api {
namespace {

class Handles {
 public:
  Handles() = default;
  Handles(const Handles&) = delete;
  Handles& operator=(const Handles&) = delete;
  ~Handles() { std::ranges::for_each(all, relight_release); }

  LocalVector<relight_value*, 8> all;
};

Value call_host(const relight_operator& op, const Schema& schema, Arguments arguments) {
  Handles handles;
  for (size_t index = 0; index < arguments.size(); ++index) {
    handles.all.push_back(handle_of(arguments[index]));
  }
  relight_value* handle = nullptr;
  const uint64_t failures = failure_count();
  const relight_status status = op.run(op.context, handles.all.data(), arguments.size(), &handle);
  const Ref<relight_value> result(handle, /*add_ref=*/false);
  if (status == RELIGHT_OK) return value_of(handle);

  const std::string message =
      fmt::format("{} failed: {}", schema.name,
                  failure_count() > failures ? relight_last_error() : "it gave no reason");
  if (status == RELIGHT_OUT_OF_MEMORY) throw OutOfMemory(message);
  if (status == RELIGHT_INTERRUPTED) throw Interrupted(message);
  throw Error(message);
}

bool is_fresh_on(const cuda::Stream* stream, const Value& value) {
  if (!value.is_tensor()) return !value.is_reference() || value.is(Value::Tag::string);
  const Tensor& tensor = value.as_tensor();
  return tensor.stream() == stream &&
         tensor.can_pass_for_fresh(tensor.layout(), tensor.storage()->size());
}

/// The optimizer trusts the schema, by which a result without an alias mark shares no memory.
Value as_declared(Value value, const Schema& schema, size_t index, cuda::Stream* stream) {
  const Parameter& declared = schema.results[index];
  if (!value.has_type(*declared.type)) {
    fail("{} returned {} where its schema has {}", schema.name, value.type()->str(),
         declared.type->str());
  }
  if (declared.alias_set != 0 || is_fresh_on(stream, value)) return value;
  return DeepCopier(stream).copy(value);
}

Value as_declared(Value result, const Schema& schema, cuda::Stream* stream) {
  const size_t count = schema.results.size();
  if (count <= 1) return count == 0 ? Value() : as_declared(std::move(result), schema, 0, stream);
  check(result.is(Value::Tag::tuple) && result.as_tuple().size() == count,
        "{} must return a tuple of {}", schema.name, count);
  std::vector<Value> items = result.as_tuple();
  result = {};
  for (size_t index = 0; index < count; ++index) {
    items[index] = as_declared(std::move(items[index]), schema, index, stream);
  }
  return Value::tuple(std::move(items));
}

}  // namespace

std::shared_ptr<const Registry> host_operators(std::span<const relight_operator> operators,
                                               cuda::Stream* stream) {
  auto registry = std::make_shared<Registry>();
  for (const relight_operator& op : operators) {
    const Schema schema = Schema::parse(required(op.schema, "schema"));
    check(op.run != nullptr, "the operator {} has no function", schema.name);
    check(schema.name.find("::") != std::string::npos,
          "the operator {0} needs a namespace, as in my::{0}", schema.name);
    check(Registry::builtin().overloads(schema.name).empty(), "relight has its own {}",
          schema.name);
    registry->add({.schema = schema,
                   .traits = {.has_side_effects = true, .portability = Portability::all},
                   .run = [op, schema, stream](Arguments arguments) {
                     // So that the host's own work on the stream comes after the script's.
                     if (cuda::Queue* queue =
                             stream != nullptr ? cuda::Queue::current_on(*stream) : nullptr)
                       queue->flush();
                     return as_declared(call_host(op, schema, arguments), schema, stream);
                   }});
  }
  return registry;
}

}  // namespace relight::api
