// The optimizer believes an operator's shape function. These tests hold it against what the
// operator does, on random and often invalid arguments.

#include <algorithm>
#include <string>

#include <gtest/gtest.h>

#include "runtime/operator/pointwise.h"
#include "runtime/operator/registry.h"
#include "runtime/support/error.h"
#include "tests/ops/operator_calls.h"

namespace relight {
namespace {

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
  for_random_calls([](const Operator& op, RandomCalls& source) {
    if (source.is_mostly_complex()) return;  // The optimizer has no facts of complex tensors.
    const auto drawn = source.facts(op.schema);
    if (!drawn) return;
    const std::vector<Fact>& facts = *drawn;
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
