// The optimizer believes an operator's shape function, alias marks and traits. These tests hold
// them all against what the operator does, on random and often invalid arguments.

#include <algorithm>
#include <map>
#include <numeric>
#include <string>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "runtime/containers.h"
#include "runtime/error.h"
#include "runtime/operator/pointwise.h"
#include "runtime/operator/registry.h"
#include "runtime/value_text.h"
#include "tests/ops/random_calls.h"

namespace relight {
namespace {

constexpr uint32_t calls_per_operator = 120;
constexpr uint32_t complex_calls_per_operator = 12;
/// Few random calls suit an operator with many constraints, so the search for one goes further.
constexpr uint32_t most_tries = 100'000;

/// All of a layout that means anything.
std::string describe(Layout layout) {
  const bool is_empty = element_count(layout.sizes) == 0;
  for (int64_t dim = 0; dim < layout.rank(); ++dim) {
    if (is_empty || layout.sizes[dim] == 1) layout.strides[dim] = 0;
  }
  return fmt::format("{} {} strides {} at {}", dtype_name(layout.dtype), sizes_text(layout.sizes),
                     sizes_text(layout.strides), is_empty ? 0 : layout.offset);
}

std::string describe(const Value& value) {
  if (value.is_tensor()) return describe(value.as_tensor().layout());
  if (!value.is(Value::Tag::list)) return to_text(value);
  std::string text;
  for (const Value& item : value.as_list().items) text += describe(item) + "; ";
  return "[" + text + "]";
}

/// Changes with any write to the value.
std::string fingerprint(const Value& value) {
  if (!value.is_tensor()) return describe(value);
  const Storage& storage = *value.as_tensor().storage();
  return describe(value) +
         std::string(reinterpret_cast<const char*>(storage.data()), storage.size());
}

struct Call {
  Call(RandomCalls& source, const std::vector<Fact>& facts,
       const RandomCalls::Valuation& valuation) {
    for (const Fact& fact : facts) arguments.push_back(source.instantiate(fact, valuation));
  }

  /// Empty where the operator fails.
  std::optional<std::vector<Value>> results(const Operator& op) const {
    try {
      const Value result = op.call(arguments);
      if (op.schema.results.size() > 1) return result.as_tuple();
      return std::vector(op.schema.results.size(), result);
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  std::string str(const Operator& op) const {
    return op.schema.qualified_name() + " on " + describe(Value::list(arguments));
  }

  std::vector<Value> arguments;
};

/// The usual seeds and, unless one of those gives a valid call, the first later one that does.
std::vector<uint32_t> seeds_for(const Operator& op) {
  std::vector<uint32_t> seeds(calls_per_operator);
  std::iota(seeds.begin(), seeds.end(), 0);
  for (uint32_t index = 0; index < complex_calls_per_operator; ++index) {
    seeds.push_back(RandomCalls::first_complex_seed + index);
  }
  const auto ends_search = [&](uint32_t seed) {
    RandomCalls source(seed);
    const auto facts = source.facts(op.schema);
    return !facts || Call(source, *facts, source.hints()).results(op);
  };
  if (std::ranges::any_of(seeds, ends_search)) return seeds;
  uint32_t seed = calls_per_operator;
  while (seed < most_tries && !ends_search(seed)) ++seed;
  seeds.push_back(seed);
  return seeds;
}

/// Stops at an operator's first failure, which its other calls would only repeat.
template <class Check>
void for_random_calls(const Check& check_call) {
  const testing::TestResult& record =
      *testing::UnitTest::GetInstance()->current_test_info()->result();
  for (const Operator& op : Registry::builtin().operators()) {
    if (!op.run || op.traits.has_side_effects) continue;
    const int failures = record.total_part_count();
    for (const uint32_t seed : seeds_for(op)) {
      if (record.total_part_count() != failures) break;
      RandomCalls source(seed);
      const auto facts = source.facts(op.schema);
      if (!facts) break;
      EXPECT_NO_THROW(check_call(op, source, *facts)) << op.schema.str() << ", seed " << seed;
    }
  }
}

struct Inference {
  /// Empty where the shape function refuses the arguments.
  std::optional<std::vector<Fact>> results;
  std::vector<Condition> assumed;
};

std::optional<Inference> infer(const Operator& op, SymbolTable& symbols,
                               const std::vector<Fact>& facts) {
  const Assumptions assumptions(symbols);
  try {
    std::vector<Fact> results = op.infer(facts);
    return Inference{std::move(results), assumptions.conditions()};
  } catch (const Error&) {
    return Inference{};
  } catch (const NotInferable&) {
    return std::nullopt;
  }
}

bool checks_elements(const Operator& op, const std::vector<Fact>& facts) {
  return op.pointwise ? op.pointwise->checks_elements(facts) : op.traits.checks_elements;
}

void expect_run_agrees(const Operator& op, RandomCalls& source, const std::vector<Fact>& facts,
                       const Inference& inference, const RandomCalls::Valuation& valuation) {
  const Call call(source, facts, valuation);
  SCOPED_TRACE(call.str(op));
  const auto results = call.results(op);
  if (!results && inference.results && checks_elements(op, facts)) return;
  ASSERT_EQ(results.has_value(), inference.results.has_value());
  for (size_t index = 0; results && index < results->size(); ++index) {
    const Fact& fact = inference.results->at(index);
    const auto* layout = std::get_if<SymLayout>(&fact);
    EXPECT_EQ(describe((*results)[index]), layout != nullptr
                                               ? describe(evaluate(*layout, valuation))
                                               : describe(source.instantiate(fact, valuation)));
  }
}

TEST(OperatorContracts, ShapeFunctionsAreRightWhereverTheirAssumptionsHold) {
  for_random_calls([](const Operator& op, RandomCalls& source, const std::vector<Fact>& facts) {
    if (source.is_mostly_complex()) return;  // The optimizer has no facts of complex tensors.
    const auto inference = op.infer ? infer(op, source.symbols(), facts) : std::nullopt;
    if (!inference) return;
    expect_run_agrees(op, source, facts, *inference, source.hints());
    const RandomCalls::Valuation other = source.other_valuation();
    const auto holds = [&](const Condition& condition) { return condition.holds(other.data()); };
    if (inference->results && std::ranges::all_of(inference->assumed, holds)) {
      expect_run_agrees(op, source, facts, *inference, other);
    }
  });
}

bool holds_storage(const Value& value, const Ref<Storage>& storage) {
  if (value.is_tensor()) return value.as_tensor().storage() == storage;
  return value.is(Value::Tag::list) &&
         std::ranges::any_of(value.as_list().items,
                             [&](const Value& item) { return holds_storage(item, storage); });
}

void expect_marked_aliases(const Operator& op, const Call& call,
                           const std::vector<Value>& results) {
  for (size_t result = 0; result < results.size(); ++result) {
    const Parameter& declared = op.schema.results[result];
    EXPECT_TRUE(results[result].has_type(*declared.type));
    if (!declared.type->is(Type::Kind::tensor)) continue;
    for (size_t index = 0; index < call.arguments.size(); ++index) {
      const bool is_marked =
          declared.alias_set != 0 && declared.alias_set == op.schema.arguments[index].alias_set;
      EXPECT_EQ(holds_storage(call.arguments[index], results[result].as_tensor().storage()),
                is_marked);
    }
  }
}

TEST(OperatorContracts, OnlyMarkedArgumentsAreAliasedOrWritten) {
  std::map<std::string, int> successes;
  for_random_calls([&](const Operator& op, RandomCalls& source, const std::vector<Fact>& facts) {
    const Call call(source, facts, source.hints());
    SCOPED_TRACE(call.str(op));
    const auto state = [&](size_t index) {
      const Value& argument = call.arguments[index];
      if (!op.schema.arguments[index].is_written) return fingerprint(argument);
      return argument.is_tensor() && !op.traits.reshapes ? describe(argument) : "";
    };
    std::vector<std::string> before(facts.size());
    for (size_t index = 0; index < facts.size(); ++index) before[index] = state(index);

    const auto results = call.results(op);
    EXPECT_TRUE(results || !op.traits.never_fails);
    successes[op.schema.qualified_name()] += results ? 1 : 0;
    if (results) expect_marked_aliases(op, call, *results);
    for (size_t index = 0; index < facts.size(); ++index)
      EXPECT_TRUE(state(index) == before[index]) << index;
  });
  for (const auto& [name, count] : successes) EXPECT_GT(count, 0) << "no valid call of " << name;
}

bool infers(std::string_view name, const Fact& a, const Fact& b) {
  return std::get<Value>(Registry::builtin().get(name).infer(std::array{a, b})[0]).as_bool();
}

TEST(OperatorContracts, TestsAgainstNoneFollowFromStaticTypes) {
  EXPECT_FALSE(infers("aten::__is__", Unknown{Type::tensor()}, Value()));
  EXPECT_TRUE(infers("aten::__isnot__", Value(), SymInt(3)));
  EXPECT_TRUE(infers("aten::__is__", Unknown{Type::none()}, Value()));
  EXPECT_THROW(infers("aten::__is__", Unknown{Type::optional(Type::tensor())}, Value()),
               NotInferable);
  EXPECT_THROW(infers("aten::__is__", Unknown{Type::any()}, Value()), NotInferable);
}

TEST(OperatorContracts, EverydayViewsAssumeNothingAboutAnOpenSize) {
  SymbolTable symbols;
  const SymInt rows(symbols.add(5, {2, 1 << 30}));
  const SymLayout x = contiguous_layout<SymInt>(DType::float32, {rows, 8});
  const std::pair<std::string_view, std::vector<Fact>> calls[] = {
      {"aten::select.int", {x, Value(0), Value(-1)}},
      {"aten::slice.Tensor", {x, Value(0), Value(1), Value(INT64_MAX), Value(1)}},
      {"aten::view", {x, SymSizes{rows, 2, -1}}},
      {"aten::view", {x, SymSizes{-1}}},
      {"aten::squeeze", {x}},
      {"aten::expand", {x, SymSizes{3, -1, 8}}},
      {"aten::cat", {std::vector{x, x}, Value(0)}},
      {"aten::copy_", {x, x, Value(false)}},
      {"aten::linear", {x, x, Value()}},
  };
  for (const auto& [name, facts] : calls) {
    const auto inference = infer(Registry::builtin().get(name), symbols, facts);
    ASSERT_TRUE(inference && inference->results) << name;
    for (const Condition& condition : inference->assumed)
      ADD_FAILURE() << name << " assumes " << condition.str();
  }
}

}  // namespace
}  // namespace relight
