#include "compiler/passes/constants.h"

#include <algorithm>

#include "compiler/ir/speculation.h"
#include "runtime/containers.h"
#include "runtime/device.h"
#include "runtime/stand_ins.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

constexpr int64_t largest_repeat_count = 4096;

/// A number that could be a count of repetitions, as in `[0] * n`. Still larger ones mean "no end".
/// A long string counts as its length.
bool is_large_count(const Value& value) {
  if (value.is(Value::Tag::list)) return std::ranges::any_of(value.as_list().items, is_large_count);
  if (value.is(Value::Tag::string)) return std::ssize(value.as_string()) > largest_repeat_count;
  return value.is_number() && value.to_double() > largest_repeat_count &&
         value.to_double() < 0x1p62;
}

bool may_build_much(const Operator& op, std::span<const Value> arguments) {
  const auto has_length = [](const Parameter& result) {
    return result.type->is(Type::Kind::list) || result.type->is(Type::Kind::string) ||
           result.type->is(Type::Kind::tensor);
  };
  return !op.infer && std::ranges::any_of(op.schema.results, has_length) &&
         std::ranges::any_of(arguments, is_large_count);
}

}  // namespace

std::optional<std::vector<Value>> try_call(const Operator& op, std::span<const Value> arguments) {
  if (may_build_much(op, arguments)) return std::nullopt;
  try {
    std::vector<Value> readable(arguments.begin(), arguments.end());
    if (op.form != Form::view && op.form != Form::query) {
      for (Value& argument : readable) argument = to_host(argument);
    }
    // What folding makes is on the host, wherever it belongs.
    const DeviceScope scope(op.computes_tensor() ? Device::cpu : DeviceScope::current());
    const Value result = op.call(readable);
    const size_t count = op.schema.results.size();
    return count > 1 ? result.as_tuple() : std::vector(count, result);
  } catch (const Error&) {
    return std::nullopt;
  } catch (const std::length_error&) {
    return std::nullopt;
  }
}

Var* typed_constant(Builder& builder, const Value& value, const TypePtr& declared) {
  const bool is_container =
      value.is(Value::Tag::list) || value.is(Value::Tag::tuple) || value.is(Value::Tag::dict);
  if (!is_container) return builder.constant(StandIns::of(value));
  const std::vector<TypePtr>& alternatives = declared->elements();
  const bool is_optional = declared->is(Type::Kind::one_of) && alternatives.size() == 2 &&
                           alternatives[1]->is(Type::Kind::none);
  return builder.constant(value, is_optional ? alternatives[0] : declared);
}

Var* materialize(Builder& builder, const Value& value, const TypePtr& type) {
  if (!value.is(Value::Tag::list)) return typed_constant(builder, value, type);
  const TypePtr exact = type->is(Type::Kind::list) ? type : value.type();
  std::vector<Var*> items;
  for (const Value& item : value.as_list().items) {
    items.push_back(materialize(builder, item, exact->elements().front()));
  }
  return builder.value(NodeKind::make_list, items, exact);
}

Var* materialize(Builder& builder, const SymInt& integer) {
  if (integer.is_constant()) return builder.constant(integer.hint());
  Var* var = builder.value(NodeKind::evaluate, {}, Type::integer());
  var->set_fact(integer);
  return var;
}

Var* constant_tensor(Builder& builder, const Tensor& tensor, bool is_on_host) {
  SymLayout layout = symbolic(tensor.layout());
  layout.offset = 0;
  layout.is_on_host = is_on_host;
  Var* var = builder.constant(tensor);
  if (is_computable(layout.dtype)) var->set_fact(std::move(layout));
  return var;
}

int64_t stored_elements(const Tensor& tensor) {
  return std::min<int64_t>(tensor.numel(), tensor.storage()->size() / item_size(tensor.dtype()));
}

bool is_kept_once(const Var* tensor) {
  constexpr int64_t fewest_bytes = 1 << 16;
  return tensor->node()->graph().speculation().keeps_one_copy && tensor->layout() != nullptr &&
         element_count(tensor->layout()->sizes).hint() * item_size(tensor->layout()->dtype) >=
             fewest_bytes;
}

void guard_unchanged(Builder& builder, Var* constant, std::string attribute) {
  const Value& value = *constant->constant();
  if (value.is_tensor() && !value.as_tensor().storage()->constancy().has_begun()) return;
  builder.node(NodeKind::guard, {constant}, Check(Unchanged{{std::move(attribute)}}));
}

}  // namespace relight
