#include "runtime/tensor.h"

#include <algorithm>
#include <limits>
#include <random>

#include <gtest/gtest.h>

#include "runtime/containers.h"
#include "runtime/memory/allocator.h"
#include "runtime/memory/memory_limit.h"
#include "runtime/support/error.h"
#include "runtime/tensor_copy.h"
#include "runtime/value_text.h"

namespace relight {
namespace {

Sizes result_strides(const std::vector<Layout>& operands) {
  std::vector<const Layout*> pointers;
  pointers.reserve(operands.size());
  for (const Layout& operand : operands) pointers.push_back(&operand);
  return pointwise_layout<int64_t>(DType::float32, pointers).strides;
}

Layout layout(Sizes sizes, Sizes strides, int64_t offset = 0) {
  return {DType::float32, std::move(sizes), std::move(strides), offset};
}

DType result_type(const std::vector<std::pair<DType, Strength>>& operands) {
  ResultType result;
  for (const auto& [dtype, strength] : operands) result.add(dtype, strength);
  return result.get();
}

TEST(Promotion, FollowsPyTorch) {
  using enum DType;
  using enum Strength;
  EXPECT_EQ(promote_types(uint8, int8), int16);
  EXPECT_EQ(promote_types(float16, bfloat16), float32);
  EXPECT_EQ(promote_types(int64, float16), float16);
  EXPECT_EQ(result_type({{float16, dimensioned}, {float64, zero_dim}}), float16);
  EXPECT_EQ(result_type({{int32, dimensioned}, {float64, zero_dim}}), float64);
  EXPECT_EQ(result_type({{int32, dimensioned}, {float64, number}}), float32);
  EXPECT_EQ(result_type({{boolean, dimensioned}, {int64, number}}), int64);
  EXPECT_EQ(result_type({{uint8, zero_dim}, {int64, number}}), uint8);
}

TEST(Layouts, ResultsTakeTheStrideOrderOfTheFirstOperandThatHasOne) {
  const Layout rows = layout({2, 3}, {3, 1});
  const Layout columns = layout({2, 3}, {1, 2});
  EXPECT_EQ(result_strides({columns, rows}), (Sizes{1, 2}));
  EXPECT_EQ(result_strides({rows, columns}), (Sizes{3, 1}));
  EXPECT_EQ(result_strides({layout({3}, {1}), columns}), (Sizes{1, 2}));
  EXPECT_EQ(result_strides({layout({2, 3}, {20, 2})}), (Sizes{3, 1}));
  EXPECT_EQ(result_strides({layout({2, 5, 3, 4}, {60, 1, 20, 5}), layout({5, 1, 1}, {1, 1, 1})}),
            (Sizes{60, 1, 20, 5}));
}

TEST(Layouts, IgnoreTheStridesOfUnitDimensions) {
  EXPECT_TRUE(is_contiguous(layout({1, 3}, {99, 1})));
  EXPECT_TRUE(is_contiguous(layout({0, 3}, {5, 7})));
  EXPECT_FALSE(is_contiguous(layout({2, 3}, {4, 1})));
  EXPECT_EQ(dense_order(layout({2, 1, 3}, {1, 99, 2})), (DimOrder{2, 1, 0}));
  EXPECT_EQ(dense_order(layout({2, 3}, {0, 1})), std::nullopt);
}

TEST(Tensors, StayWithinTheirStorage) {
  const Tensor six = Tensor::empty(DType::float32, {6});
  EXPECT_EQ(six.view(layout({2, 2}, {3, 1}, 1)).bytes(), six.bytes() + 4);
  EXPECT_EQ(six.view(layout({0}, {1}, 99)).numel(), 0);
  EXPECT_THROW(six.view(layout({2, 2}, {3, 1}, 2)), Error);
  EXPECT_THROW(six.view(layout({2}, {-1}, 1)), Error);
  EXPECT_THROW(six.view(layout({3}, {INT64_MAX})), Error);
  EXPECT_THROW(six.view(layout({INT64_MAX, INT64_MAX}, {0, 0})), Error);
  EXPECT_THROW(Tensor::empty(DType::float32, {-1}), Error);
  EXPECT_THROW(Tensor::empty(DType::float32, {int64_t{1} << 40, int64_t{1} << 40}), Error);
}

TEST(Allocator, ReusesBuffersOfSimilarSizeWithinItsCapacity) {
  CachingAllocator allocator(100'000);
  void* first = allocator.allocate(40'000);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(first) % CachingAllocator::alignment, 0U);
  allocator.deallocate(first, 40'000);
  EXPECT_EQ(allocator.allocate(39'000), first);
  allocator.deallocate(first, 39'000);
  for (size_t bytes = 5'000; bytes < 300'000; bytes += 7'000) {
    allocator.deallocate(allocator.allocate(bytes), bytes);
    EXPECT_LE(allocator.cached_bytes(), 100'000U);
  }
}

TEST(Values, FailOnTheWrongAccessor) {
  EXPECT_THROW(Value(1).as_tensor(), Error);
  EXPECT_THROW(Value("text").as_list(), Error);
}

TEST(Values, PrintAsInTorchScript) {
  EXPECT_EQ(to_text(Value::list({1.0, 1e20, 1e-7})), "[1., 1e+20, 9.9999999999999995e-08]");
  EXPECT_EQ(to_text(Value::tuple({"a"})), "(a,)");
}

TEST(Dicts, KeepTheOrderOfInsertion) {
  const Ref<Dict> dict = make_ref<Dict>();
  for (const char* key : {"c", "a", "b", "a"}) dict->set(key, std::ssize(dict->entries()));
  EXPECT_TRUE(dict->erase("c"));
  EXPECT_FALSE(dict->erase("c"));
  EXPECT_EQ(to_text(dict), "{a: 3, b: 2}");
  EXPECT_EQ(dict->find("b")->as_int(), 2);
}

TEST(Dicts, AgreeWithAListOfPairsUnderRandomWrites) {
  std::mt19937 random(7);
  Dict dict;
  std::vector<std::pair<int64_t, int64_t>> expected;
  for (int64_t step = 0; step < 4000; ++step) {
    const auto key = static_cast<int64_t>(random() % 24);
    const auto known = std::ranges::find(expected, key, &std::pair<int64_t, int64_t>::first);
    const auto choice = random() % 8;
    if (choice < 4) {
      dict.set(key, step);
      (known != expected.end() ? *known : expected.emplace_back()) = {key, step};
    } else if (choice < 7) {
      ASSERT_EQ(dict.erase(key), known != expected.end());
      if (known != expected.end()) expected.erase(known);
    } else if (!expected.empty()) {
      ASSERT_EQ(dict.take_oldest().first.as_int(), expected.front().first);
      expected.erase(expected.begin());
    }
    ASSERT_EQ(dict.size(), expected.size());
    std::vector<std::pair<int64_t, int64_t>> listed;
    for (const auto& [name, value] : dict.entries()) {
      listed.emplace_back(name.as_int(), value.as_int());
      ASSERT_EQ(dict.find(name)->as_int(), value.as_int());
    }
    ASSERT_EQ(listed, expected);
  }
}

TEST(Dicts, EraseWithoutMovingOtherEntries) {
  Dict dict;
  for (int64_t key = 0; key < 10; ++key) dict.set(key, key);
  const Value* last = dict.find(9);
  dict.erase(3);
  dict.take_oldest();
  EXPECT_EQ(dict.find(9), last);
}

TEST(Dicts, GiveUpAnOldestKeyThatIsNaN) {
  Dict dict;
  dict.set(std::numeric_limits<double>::quiet_NaN(), 1);
  dict.set(0.5, 2);
  EXPECT_EQ(dict.take_oldest().second.as_int(), 1);
  EXPECT_EQ(dict.size(), 1);
  EXPECT_EQ(dict.take_oldest().second.as_int(), 2);
}

TEST(Constancy, EndsAtTheFirstWriteThroughAnyName) {
  const Tensor weight = Tensor::empty(DType::float32, {4});
  const auto module =
      make_ref<Object>(Type::object("M", {"w", "n"}, {Type::tensor(), Type::integer()}));
  module->set(0, weight);
  module->set(1, 5);
  EXPECT_FALSE(weight.storage()->constancy().holds());
  begin_constancy(module);
  EXPECT_TRUE(weight.storage()->constancy().holds());

  module->set(1, 6);
  EXPECT_FALSE(module->constancy(1).holds());
  EXPECT_EQ(module->constant(1).as_int(), 5);
  end_constancy(weight.view(layout({1}, {1}, 2)));
  EXPECT_FALSE(weight.storage()->constancy().holds());
  EXPECT_TRUE(module->constancy(0).holds());
}

TEST(BorrowedMemory, IsCopiedWithCareWhereTwoStoragesOverlap) {
  std::array<float, 5> numbers = {1, 2, 3, 4, 5};
  const auto every_other = [&](size_t first) {
    const auto bytes = std::as_writable_bytes(std::span(numbers).subspan(first, 3));
    return Tensor(make_ref<Storage>(Buffer::borrow(bytes)), layout({2}, {2}));
  };
  copy_elements(every_other(2), every_other(0));
  EXPECT_EQ(numbers, (std::array<float, 5>{1, 2, 1, 4, 3}));
  EXPECT_FALSE(every_other(0).can_pass_for_fresh(layout({2}, {2}), 12));
}

TEST(MemoryLimit, CountsBuffersUntilTheyAreFreed) {
  const auto limit = make_ref<MemoryLimit>(size_t{100});
  const MemoryLimit::Scope scope(limit.get());
  Buffer first(60);
  EXPECT_THROW(Buffer(41), Error);
  first = {};
  EXPECT_EQ(Buffer(100).size(), 100U);
}

}  // namespace
}  // namespace relight
