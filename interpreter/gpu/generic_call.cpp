#include "interpreter/gpu/generic_call.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "compiler/deopt/baseline.h"
#include "compiler/frontend/composites.h"
#include "compiler/passes/constants.h"
#include "runtime/containers.h"
#include "runtime/operator/pointwise.h"

namespace relight {
namespace {

/// Sizes within a factor of 16 are mapped to threads alike.
int64_t magnitude(int64_t size) { return size < 2 ? size : 2 + std::bit_width<uint64_t>(size) / 4; }

Spread any_like(int64_t value) {
  return value < 2 ? Spread::of(value) : Spread{2, std::numeric_limits<int64_t>::max(), value};
}

TensorGuess generic_guess(const Layout& layout) {
  TensorGuess guess{.dtype = layout.dtype, .order = dense_order(layout)};
  std::ranges::transform(layout.sizes, std::back_inserter(guess.sizes), any_like);
  std::ranges::transform(layout.strides, std::back_inserter(guess.strides), any_like);
  return guess;
}

/// Adds a parameter for each tensor, in the order in which `describe` meets them.
Var* build(Builder& builder, const Value& value, const TypePtr& type) {
  if (value.is_tensor()) return builder.graph().body()->add_parameter(Type::tensor());
  if (!value.is(Value::Tag::list) || !type->is(Type::Kind::list))
    return materialize(builder, value, type);
  std::vector<Var*> items;
  for (const Value& item : value.as_list().items)
    items.push_back(build(builder, item, type->elements().front()));
  return builder.value(NodeKind::make_list, items, type);
}

}  // namespace

GenericCall::GenericCall(const Operator& op, Arguments arguments, Integers integers)
    : op_(op), arguments_(arguments), integers_(integers) {
  for (size_t index = 0; index < arguments.size(); ++index) {
    if (is_variable(index)) {
      key_.push_back(static_cast<int64_t>(arguments[index].tag()));
      if (integers == Integers::variable && arguments[index].is(Value::Tag::integer))
        key_.push_back(magnitude(std::max<int64_t>(arguments[index].as_int(), -1)));
      variables_.push_back(arguments[index]);
    } else {
      describe(arguments[index]);
    }
  }
}

/// A divisor must be known, for a kernel cannot fail.
bool GenericCall::is_variable(size_t argument) const {
  const Value& given = arguments_[argument];
  if (integers_ == Integers::variable)
    return given.is(Value::Tag::integer) || given.is(Value::Tag::floating);
  const Pointwise* formula = op_.pointwise.get();
  if (formula == nullptr || !formula->is_operand(argument) || !arguments_[argument].is_number())
    return false;
  const auto is_float = [](const Value& value) {
    return value.is_tensor() ? is_floating(value.as_tensor().dtype())
                             : value.is(Value::Tag::floating);
  };
  return !formula->may_refuse(argument) || is_float(arguments_[0]) ||
         is_float(arguments_[argument]);
}

void GenericCall::describe(const Value& value) {
  key_.push_back(static_cast<int64_t>(value.tag()));
  switch (value.tag()) {
    case Value::Tag::tensor:
      variables_.push_back(value);
      return describe(value.as_tensor().layout());
    case Value::Tag::list:
      key_.push_back(std::ssize(value.as_list().items));
      for (const Value& item : value.as_list().items) describe(item);
      return;
    case Value::Tag::string:
      key_.push_back(std::ssize(value.as_string()));
      key_.insert(key_.end(), value.as_string().begin(), value.as_string().end());
      return;
    case Value::Tag::boolean:
      return key_.push_back(int64_t{value.as_bool()});
    case Value::Tag::integer:
      return key_.push_back(value.as_int());
    case Value::Tag::floating:
      return key_.push_back(std::bit_cast<int64_t>(value.as_float()));
    default:
      // None or a device, of which no kernel asks. No operator on tensors takes anything else.
      return;
  }
}

void GenericCall::describe(const Layout& layout) {
  key_.insert(key_.end(), {static_cast<int64_t>(layout.dtype), layout.rank(),
                           int64_t{dense_order(layout).has_value()}});
  for (int64_t dim = 0; dim < layout.rank(); ++dim) {
    const int64_t size = layout.sizes[dim];
    const int64_t stride = layout.strides[dim];
    const int64_t number = std::ranges::find(distinct_sizes_, size) - distinct_sizes_.begin();
    if (number == std::ssize(distinct_sizes_)) distinct_sizes_.push_back(size);
    const int64_t smaller_strides =
        std::ranges::count_if(layout.strides, [&](int64_t other) { return other < stride; });
    key_.insert(key_.end(),
                {magnitude(size), number, std::min<int64_t>(stride, 2), smaller_strides});
  }
}

std::unique_ptr<Graph> GenericCall::profiled_graph() const {
  auto graph = std::make_unique<Graph>();
  Block* body = graph->body();
  Builder builder(body);
  std::vector<Var*> operands;
  for (size_t index = 0; const Parameter& parameter : op_.schema.arguments) {
    const Value& value = arguments_[index];
    operands.push_back(is_variable(index++) ? body->add_parameter(value.type())
                                            : build(builder, value, parameter.type));
  }
  const std::span<Var* const> results = builder.call(op_, operands)->outputs();
  body->add_result(op_.writes() || results.empty() ? builder.constant({})
                   : results.size() == 1           ? results.front()
                                                   : builder.tuple(results));

  if (op_.form == Form::composite) {
    frontend::inline_composites(*graph);
    tidy_baseline(*graph);
  }
  instrument_baseline(*graph);
  for (Node* node : body->nodes()) {
    if (!node->is(NodeKind::profile) || node->input()->node() != body->head()) continue;
    const Value& variable = variables_[node->input()->index()];
    if (variable.is_tensor()) node->attribute = Guess(generic_guess(variable.as_tensor().layout()));
    if (integers_ == Integers::variable && variable.is(Value::Tag::integer))
      node->attribute = Guess(Spread{INT64_MIN, INT64_MAX, variable.as_int()});
  }
  return graph;
}

}  // namespace relight
