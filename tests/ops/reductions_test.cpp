#include "runtime/containers.h"
#include "runtime/support/thread_pool.h"
#include "tests/ops/formula_calls.h"

namespace relight::formula_calls {
namespace {

using enum DType;

/// For each result, the elements that it comes from, in the order of their indices.
std::vector<std::vector<double>> groups(const Tensor& input, const std::vector<bool>& is_reduced) {
  Layout reordered = {input.dtype(), {}, {}, input.layout().offset};
  int64_t group_size = 1;
  for (const bool takes_reduced : {false, true}) {
    for (int64_t dim = 0; dim < input.rank(); ++dim) {
      if (is_reduced[dim] != takes_reduced) continue;
      reordered.sizes.push_back(input.sizes()[dim]);
      reordered.strides.push_back(input.strides()[dim]);
      if (takes_reduced) group_size *= input.sizes()[dim];
    }
  }
  const std::vector<double> all = elements(input.view(reordered));
  std::vector<std::vector<double>> result;
  for (auto first = all.begin(); first != all.end(); first += group_size) {
    result.emplace_back(first, first + group_size);
  }
  return result;
}

void expect_naive_results(const Tensor& input, const std::vector<bool>& is_reduced) {
  std::vector<double> sums, minima, positions;
  for (const std::vector<double>& group : groups(input, is_reduced)) {
    sums.push_back(std::reduce(group.begin(), group.end()));
    minima.push_back(std::ranges::min(group));
    positions.push_back(static_cast<double>(std::ranges::max_element(group) - group.begin()));
  }
  std::vector<Value> dims;
  for (int64_t dim = 0; dim < input.rank(); ++dim) {
    if (is_reduced[dim]) dims.emplace_back(dim);
  }
  EXPECT_EQ(elements(call("aten::sum.dim_IntList", {input, Value::list(dims)})), sums);
  EXPECT_EQ(elements(call("aten::amin", {input, Value::list(dims)})), minima);
  if (dims.size() == is_reduced.size()) {
    EXPECT_EQ(elements(call("aten::argmax", {input})), positions);
  } else if (dims.size() == 1) {
    EXPECT_EQ(elements(call("aten::max.dim", {input, dims[0]}).as_tuple()[1]), positions);
  }
}

TEST(Reduction, AnyLayoutAndDimsGiveTheNaiveResults) {
  ThreadPool pool(3);
  const ThreadPool::Scope scope(&pool);
  std::mt19937 random(2);
  const Sizes shapes[] = {{1},      {1300},       {3, 5},       {37, 19},  {3, 1100},
                          {700, 3}, {4, 1, 9, 2}, {5, 33, 270}, {130, 530}};
  const DType dtypes[] = {float32, int8, float64, int64};
  for (int round = 0; round < 108; ++round) {
    SCOPED_TRACE(round);
    const Sizes& sizes = shapes[round % std::size(shapes)];
    std::vector<bool> is_reduced(sizes.size());
    for (size_t i = 0; i < 1 + random() % 3; ++i) is_reduced[random() % sizes.size()] = true;
    expect_naive_results(random_view(random, dtypes[round % std::size(dtypes)], sizes), is_reduced);
  }
}

TEST(Reduction, LongSumsStayAccurateAlongEitherAxis) {
  // Adding these one by one in float32 is off by about 0.4%.
  const Tensor tenths = tensor(std::vector(1 << 20, 0.1), float32, {1 << 19, 2});
  EXPECT_THAT(call("aten::mean", {tenths}), holds(float32, {0.1}, 1e-7));
  EXPECT_THAT(call("aten::mean.dim", {tenths, Value::list({0})}), holds(float32, {0.1, 0.1}, 1e-7));
  EXPECT_THAT(call("aten::sum", {tensor(std::vector(5000, 1.0), float16)}), holds(float16, {5000}));
}

TEST(Reduction, ResultDtypes) {
  const Tensor bytes = tensor({200, 0, 100}, uint8);
  EXPECT_THAT(call("aten::sum", {bytes}), holds(int64, {300}));
  EXPECT_THAT(call("aten::sum", {tensor({1.9, 1.9}), int32}), holds(int32, {2}));
  EXPECT_THAT(call("aten::mean", {bytes, float64}), holds(float64, {100}));
  EXPECT_THAT(call("aten::any", {bytes}), holds(uint8, {1}));
  EXPECT_THAT(call("aten::all", {tensor({nan, 0.5})}), holds(boolean, {1}));
  EXPECT_THAT(call("aten::count_nonzero", {bytes}), holds(int64, {2}));
  EXPECT_THAT(call("aten::prod", {tensor({100, -3, 2}, int8)}), holds(int64, {-600}));
  EXPECT_THAT([&] { call("aten::mean", {bytes}); }, fails_with("'Byte'"));
}

TEST(Reduction, TheFirstNanOrTheFirstOfEqualsWins) {
  std::vector<double> values(900, -inf);
  EXPECT_THAT(call("aten::argmax", {tensor(values)}), holds(int64, {0}));
  values[3] = inf;
  values[600] = values[801] = nan;
  EXPECT_THAT(call("aten::argmax", {tensor(values)}), holds(int64, {600}));
  EXPECT_THAT(call("aten::argmin", {tensor(values)}), holds(int64, {600}));
  EXPECT_THAT(call("aten::max", {tensor(values)}), holds(float32, {nan}));
  EXPECT_THAT(call("aten::nanmean", {tensor({1, nan, 2})}), holds(float32, {1.5}));
}

TEST(Reduction, EmptyDimensions) {
  const Tensor empty = tensor({}, float32, {0, 2});
  EXPECT_THAT(call("aten::sum.dim_IntList", {empty, Value::list({0})}), holds(float32, {0, 0}));
  EXPECT_THAT(call("aten::prod", {empty}), holds(float32, {1}));
  EXPECT_THAT(call("aten::mean", {empty}), holds(float32, {nan}));
  EXPECT_THAT(call("aten::all", {empty}), holds(boolean, {1}));
  EXPECT_THAT(call("aten::amax", {empty, Value::list({1})}), holds(float32, {}));
  EXPECT_THAT([&] { call("aten::amax", {empty, Value::list({0})}); }, fails_with("non-zero size"));
}

TEST(Reduction, ListsOfDims) {
  const Tensor x = tensor({0, 2});
  EXPECT_THAT(call("aten::sum.dim_IntList", {x, Value::list({})}), holds(float32, {2}));
  EXPECT_THAT(call("aten::any.dims", {x, Value::list({})}), holds(boolean, {0, 1}));
  EXPECT_EQ(call("aten::amax", {scalar(1, int8), Value::list({-1}), true}).as_tensor().rank(), 0);
  EXPECT_THAT([&] { call("aten::amax", {x, Value::list({0, -1})}); }, fails_with("multiple times"));
  EXPECT_THROW(call("aten::amax", {x, Value::list({1})}), Error);
}

TEST(Reduction, InfersSymbolicSizesAndAssumesThatThereAreElements) {
  SymbolTable symbols;
  const SymInt rows(symbols.add(4, {.min = 0, .max = 1000}));
  const SymInt columns(symbols.add(7, {.min = 0, .max = 1000}));
  const Assumptions assumptions(symbols);
  const std::vector<Fact> facts = {SymLayout{float16, {rows, columns}, {columns, 1}}, Value(-1),
                                   Value(true)};
  const std::vector<Fact> results = Registry::builtin().get("aten::max.dim").infer(facts);

  ASSERT_EQ(results.size(), 2U);
  EXPECT_EQ(std::get<SymLayout>(results[0]).dtype, float16);
  EXPECT_EQ(std::get<SymLayout>(results[1]).dtype, int64);
  EXPECT_TRUE(identical(std::get<SymLayout>(results[1]).sizes, SymSizes{rows, 1}));
  const int64_t no_columns[] = {4, 0};
  EXPECT_FALSE(std::ranges::all_of(assumptions.conditions(),
                                   [&](const Condition& each) { return each.holds(no_columns); }));
}

}  // namespace
}  // namespace relight::formula_calls
