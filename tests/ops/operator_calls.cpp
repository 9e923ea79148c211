#include "tests/ops/operator_calls.h"

#include <algorithm>
#include <numeric>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "runtime/containers.h"
#include "runtime/operator/registry.h"
#include "runtime/support/error.h"
#include "runtime/value_text.h"

namespace relight {
namespace {

constexpr uint32_t calls_per_operator = 120;
constexpr uint32_t complex_calls_per_operator = 12;
/// Few random calls suit an operator with many constraints, so the search for one goes further.
constexpr uint32_t most_tries = 100'000;

/// The usual seeds and, unless one of those gives a valid call, the first later one that does.
std::vector<uint32_t> seeds_for(const Operator& op) {
  std::vector<uint32_t> seeds(calls_per_operator);
  std::iota(seeds.begin(), seeds.end(), 0);
  for (uint32_t index = 0; index < complex_calls_per_operator; ++index) {
    seeds.push_back(RandomCalls::first_complex_seed + index);
  }
  const auto ends_search = [&](uint32_t seed) {
    RandomCalls source(seed);
    const auto arguments = source.values(op.schema);
    return !arguments || Call(*arguments).results(op);
  };
  if (std::ranges::any_of(seeds, ends_search)) return seeds;
  uint32_t seed = calls_per_operator;
  while (seed < most_tries && !ends_search(seed)) ++seed;
  seeds.push_back(seed);
  return seeds;
}

}  // namespace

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

Call::Call(RandomCalls& source, const std::vector<Fact>& facts,
           const RandomCalls::Valuation& valuation) {
  for (const Fact& fact : facts) arguments.push_back(source.instantiate(fact, valuation));
}

std::optional<std::vector<Value>> Call::results(const Operator& op) const {
  try {
    const Value result = op.call(arguments);
    if (op.schema.results.size() > 1) return result.as_tuple();
    return std::vector(op.schema.results.size(), result);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::string Call::str(const Operator& op) const {
  return op.schema.qualified_name() + " on " + describe(Value::list(arguments));
}

void for_random_calls(const std::function<void(const Operator&, RandomCalls&)>& check_call) {
  const testing::TestResult& record =
      *testing::UnitTest::GetInstance()->current_test_info()->result();
  for (const Operator& op : Registry::builtin().operators()) {
    if (!op.run || op.traits.has_side_effects) continue;
    const int failures = record.total_part_count();
    for (const uint32_t seed : seeds_for(op)) {
      if (record.total_part_count() != failures) break;
      RandomCalls source(seed);
      EXPECT_NO_THROW(check_call(op, source)) << op.schema.str() << ", seed " << seed;
    }
  }
}

}  // namespace relight
