// The optimizer believes an operator's alias marks and traits. These tests hold them against what
// it really returns, writes and depends on.

#include <algorithm>
#include <functional>
#include <map>
#include <string>

#include <gtest/gtest.h>

#include "runtime/containers.h"
#include "runtime/ops/storages.h"
#include "runtime/tensor_copy.h"
#include "runtime/value_text.h"
#include "tests/ops/operator_calls.h"

namespace relight {
namespace {

using Kind = Type::Kind;
using Tag = Value::Tag;

std::vector<Value> items_of(const Value& value) {
  if (value.is(Tag::list)) return value.as_list().items;
  if (value.is(Tag::tuple)) return value.as_tuple();
  std::vector<Value> items;
  if (!value.is(Tag::dict)) return items;
  for (const auto& [key, item] : value.as_dict().entries()) items.insert(items.end(), {key, item});
  return items;
}

bool is_memory(const Value& value) {
  return value.is_tensor() || value.is(Tag::list) || value.is(Tag::dict);
}

/// The tensors, lists and dicts among the values, and within them.
std::vector<Value> memory_in(const std::vector<Value>& values) {
  std::vector<Value> found;
  for (const Value& value : values) {
    if (is_memory(value)) found.push_back(value);
    std::ranges::move(memory_in(items_of(value)), std::back_inserter(found));
  }
  return found;
}

bool is_among(const Value& value, const std::vector<Value>& others) {
  return std::ranges::any_of(others, [&](const Value& other) {
    return value.is_tensor() && other.is_tensor()
               ? value.as_tensor().storage() == other.as_tensor().storage()
               : value.is_same(other);
  });
}

/// Changes with any write to the value itself.
std::string fingerprint(const Value& value) {
  if (!value.is_tensor()) return to_text(value);
  const Storage& storage = *value.as_tensor().storage();
  return describe(value) +
         std::string(reinterpret_cast<const char*>(storage.data()), storage.size());
}

template <class Predicate>
std::vector<Value> arguments_where(const Operator& op, const Call& call, Predicate predicate) {
  std::vector<Value> chosen;
  for (size_t index = 0; const Parameter& parameter : op.schema.arguments) {
    if (std::invoke(predicate, parameter)) chosen.push_back(call.arguments[index]);
    ++index;
  }
  return chosen;
}

/// `earlier` is all the memory that the arguments and the results before this one have.
void expect_true_mark(const Operator& op, const Call& call, const Parameter& declared,
                      const Value& result, const std::vector<Value>& earlier) {
  EXPECT_TRUE(result.has_type(*declared.type));
  if (!is_memory(result)) return;
  const Type& type = *declared.type;
  if (declared.alias_set != 0) {
    EXPECT_TRUE(is_among(result, arguments_where(op, call, [&](const Parameter& parameter) {
                           return parameter.alias_set == declared.alias_set;
                         })));
  } else if (type.is(Kind::tensor) || type.is(Kind::list) || type.is(Kind::dict)) {
    EXPECT_FALSE(is_among(result, earlier)) << "it is not fresh";
  } else if (result.is_tensor() || !type.is(Kind::any)) {
    EXPECT_TRUE(is_among(result, earlier)) << "it is fresh";
  }
}

TEST(AliasMarks, TellWhatIsReturnedAndWritten) {
  std::map<std::string, int> successes;
  for_random_calls([&](const Operator& op, RandomCalls& source) {
    const auto arguments = source.values(op.schema);
    if (!arguments) return;
    const Call call(*arguments);
    SCOPED_TRACE(call.str(op));
    const std::vector<Value> written = arguments_where(op, call, &Parameter::is_written);
    std::vector<Value> memory = memory_in(call.arguments);
    const auto state = [&](const Value& value) {
      if (!is_among(value, written)) return fingerprint(value);
      return value.is_tensor() && !op.traits.reshapes ? describe(value) : "";
    };
    std::vector<std::string> before;
    std::ranges::transform(memory, std::back_inserter(before), state);

    const auto results = call.results(op);
    EXPECT_TRUE(results || !op.traits.never_fails);
    successes[op.schema.qualified_name()] += results ? 1 : 0;
    for (size_t index = 0; index < memory.size(); ++index)
      EXPECT_TRUE(state(memory[index]) == before[index]) << describe(memory[index]);
    for (size_t index = 0; results && index < results->size(); ++index) {
      expect_true_mark(op, call, op.schema.results[index], (*results)[index], memory);
      memory.push_back((*results)[index]);
    }
  });
  // Only a file can make the tensor that this takes.
  successes.erase("quantized::embedding_bag_prepack");
  for (const auto& [name, count] : successes) EXPECT_GT(count, 0) << "no valid call of " << name;
}

/// An equal value, such as the optimizer might put in its place: another object, at another offset
/// of another storage, and with other strides where those mean nothing.
Value twin_of(const Value& value) {
  if (value.is(Tag::list)) {
    std::vector<Value> items;
    std::ranges::transform(value.as_list().items, std::back_inserter(items), twin_of);
    return Value::list(std::move(items));
  }
  if (!value.is_tensor()) return value;
  const Tensor elements = whole_storage(value.as_tensor());
  Layout shifted = elements.layout();
  shifted.offset = 1;
  const Tensor copy = zeros_behind(shifted, nullptr).view(shifted);
  copy_elements(copy, elements);
  Layout layout = value.as_tensor().layout();
  for (int64_t dim = 0; dim < layout.rank(); ++dim)
    layout.strides[dim] += layout.sizes[dim] == 1 ? 1 : 0;
  return copy.relative_view(layout);
}

std::string outcome(const Operator& op, const Call& call) {
  const auto results = call.results(op);
  if (!results) return "an error";
  std::string text;
  for (const Value& result : *results) {
    // A view shows its argument's elements, and may be too large to print.
    text += result.is_tensor() ? sizes_text(result.as_tensor().sizes()) : "";
    if (op.form != Form::view) text += to_text(result);
  }
  return text;
}

TEST(AliasMarks, TellWhichArgumentsNoEqualValueMayStandFor) {
  for_random_calls([](const Operator& op, RandomCalls& source) {
    const auto arguments = op.writes() ? std::nullopt : source.values(op.schema);
    if (!arguments) return;
    const Call call(*arguments);
    Call twin = call;
    for (size_t index = 0; const Parameter& parameter : op.schema.arguments) {
      if (parameter.alias_set != '*') twin.arguments[index] = twin_of(call.arguments[index]);
      ++index;
    }
    EXPECT_EQ(outcome(op, twin), outcome(op, call)) << call.str(op);
  });
}

}  // namespace
}  // namespace relight
