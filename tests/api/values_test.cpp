// Values and tensors, and the memory that a host lends.

#include <array>
#include <memory>

#include <dlpack/dlpack.h>

#include "tests/api/support.h"

namespace relight {
namespace {

using testing::ElementsAre;

TEST(Values, OfEachKindGoInAndComeOut) {
  Module module = load_source(R"(
def forward(flag: bool, n: int, x: float, text: str, maybe: Optional[int], pair: Tuple[int, float],
            items: List[float], table: Dict[str, float], device: Device):
    return not flag, n + 1, x / 2, text + "!", maybe, pair, items, table, device
)");
  const Value result = module(true, 7, 3, std::string("a\0b", 3), Value(), Value::tuple({1, 2}),
                              Value::list({1, 2.5}), Value::dict({{"k", 4}}), "cpu");
  ASSERT_EQ(result.size(), 9U);
  EXPECT_FALSE(result[0].as_bool());
  EXPECT_EQ(result[1].as_int(), 8);
  EXPECT_EQ(result[2].as_float(), 1.5);
  EXPECT_EQ(result[3].as_string(), std::string("a\0b!", 4));
  EXPECT_EQ(result[4].kind(), Kind::none);
  EXPECT_EQ(result[5][1].kind(), Kind::floating);
  EXPECT_EQ(result[6].kind(), Kind::list);
  EXPECT_EQ(result[7]["k"].as_float(), 4);
  EXPECT_EQ(result[8].as_string(), "cpu");
}

TEST(Values, RefuseTheWrongAccessor) {
  EXPECT_THAT([] { Value(1).as_tensor(); }, fails_with("expected a value of type Tensor"));
  EXPECT_THAT([] { Value().size(); }, fails_with("expected a tuple, a list or a dict"));
  EXPECT_THAT([] { Value::list({1})[1]; }, fails_with("no item 1 among 1"));
  EXPECT_THAT([] { wave({2}).data<double>(); }, fails_with("another dtype"));
}

TEST(Tensors, ShareTheHostsMemoryBothWays) {
  std::array<float, 3> numbers = {1, 2, 3};
  const Value tail =
      load_source("def forward(x): return x.mul_(2)[1:]")(Tensor::wrap(numbers.data(), {3}));
  EXPECT_THAT(numbers, ElementsAre(2, 4, 6));
  EXPECT_EQ(tail.as_tensor().data<float>(), &numbers[1]);
}

TEST(Tensors, KeepTheirOwnerUntilTheLastViewIsGone) {
  auto owner = std::make_shared<std::array<float, 4>>(std::array<float, 4>{1, 2, 3, 4});
  const std::weak_ptr watched = owner;
  const std::array<int64_t, 2> sizes = {2, 2};
  const std::array<int64_t, 2> columns = {1, 2};
  const relight_tensor memory = {owner->data(), RELIGHT_FLOAT32, 2, sizes.data(), columns.data()};
  Value row = load_source("def forward(x): return x[0]")(Tensor::wrap(memory, std::move(owner)));
  EXPECT_THAT(numbers_of(row), ElementsAre(1, 3));
  EXPECT_FALSE(watched.expired());
  row = {};
  EXPECT_TRUE(watched.expired());
}

TEST(Tensors, StayWhereTheyAreWhenAScriptResizesThem) {
  const Tensor x = tensor_of({1, 2});
  const float* elements = x.data<float>();
  Module module =
      load_source("def forward(x): return x.resize_([4000]).fill_(5), torch.zeros([2])");
  const Value result = module(x);
  EXPECT_EQ(x.numel(), 4000);
  EXPECT_THAT(std::vector(elements, elements + 2), testing::ElementsAre(1, 2));
}

TEST(Tensors, InAnObjectAreNotKeptByTheProfile) {
  Module module = load_source(R"(
class Box:
  def __init__(self, held: Tensor): self.held = held
def pack(x): return Box(x)
def forward(box: Box): return box.held * 2
)");
  const auto owner = std::make_shared<float>(1);
  module(
      module.call("pack", {Tensor::wrap({.data = owner.get(), .dtype = RELIGHT_FLOAT32}, owner)}));
  EXPECT_EQ(owner.use_count(), 1);
}

TEST(Tensors, ThatAreReadOnlyAreWrittenByNeitherTier) {
  const std::array<float, 2> numbers = {1, 2};
  Module module = load_source("def forward(x): return x.add_(x * 2)");
  const auto write = [&] { module(Tensor::wrap(numbers.data(), {2})); };
  EXPECT_THAT(write, fails_with("read-only"));
  module.warm_up("forward", {wave({2})});
  EXPECT_THAT(write, fails_with("read-only"));
  EXPECT_THAT(numbers, ElementsAre(1, 2));
}

TEST(Tensors, WrappedApartMayOverlap) {
  Module module = load_source("def forward(to, x): to.copy_(x * 1)");
  for (int call = 0; call < 5; ++call) {
    std::array<float, 4> numbers = {1, 2, 3, 4};
    module(Tensor::wrap(&numbers[1], {3}), Tensor::wrap(numbers.data(), {3}));
    EXPECT_THAT(numbers, ElementsAre(1, 1, 2, 3));
  }
}

TEST(Tensors, AreRefusedWithoutBeingReleased) {
  std::array<float, 4> numbers = {};
  const int64_t two = 2;
  const int64_t negative = -1;
  const auto refusal = [](const relight_tensor& memory) {
    relight_value* tensor = nullptr;
    EXPECT_EQ(
        relight_wrap(&memory, [](void*) { ADD_FAILURE(); }, nullptr, &tensor), RELIGHT_FAILED);
    return std::string(relight_last_error());
  };
  using testing::HasSubstr;
  char* odd = reinterpret_cast<char*>(numbers.data()) + 1;
  EXPECT_THAT(refusal({nullptr, RELIGHT_FLOAT32, 1, &two}), HasSubstr("data is NULL"));
  EXPECT_THAT(refusal({odd, RELIGHT_FLOAT32, 1, &two}), HasSubstr("not aligned"));
  EXPECT_THAT(refusal({&numbers, 8, 1, &two}), HasSubstr("dtype"));
  EXPECT_THAT(refusal({&numbers, RELIGHT_FLOAT32, 1, nullptr}), HasSubstr("'sizes' is NULL"));
  EXPECT_THAT(refusal({&numbers, RELIGHT_FLOAT32, 1, &negative}), HasSubstr("negative"));
  EXPECT_THAT(refusal({&numbers, RELIGHT_FLOAT32, 1, &two, &negative}), HasSubstr("stride -1"));
}

TEST(DLPack, GoesBothWaysWithoutACopy) {
  DLManagedTensor* managed = nullptr;
  const float* elements = nullptr;
  {
    const Tensor columns = load_source("def forward(x): return x.t()")(wave({2, 3})).as_tensor();
    elements = columns.data<float>();
    managed = columns.to_dlpack();
  }
  EXPECT_EQ(managed->dl_tensor.dtype.code, kDLFloat);
  EXPECT_EQ(managed->dl_tensor.dtype.bits, 32);
  const Tensor back = Tensor::from_dlpack(managed);
  EXPECT_EQ(back.data<float>(), elements);
  EXPECT_THAT(std::vector(back.strides().begin(), back.strides().end()), ElementsAre(1, 3));
  EXPECT_EQ(numbers_of(back)[1], std::sin(3.F));
}

TEST(DLPack, KeepsEachDtype) {
  for (const int code : {0, 1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 15}) {
    const auto dtype = static_cast<DType>(code);
    EXPECT_EQ(Tensor::from_dlpack(Tensor::empty(dtype, {2}).to_dlpack()).dtype(), dtype);
  }
}

TEST(DLPack, SharesAWeightAsReadOnlyInVersion1) {
  const Tensor weight = load_model("gated_mlp").get("up.bias").as_tensor();
  const Tensor shared = Tensor::from_dlpack_versioned(weight.to_dlpack_versioned());
  EXPECT_EQ(shared.data<const float>(), weight.data<const float>());
  EXPECT_EQ(shared.memory().flags, RELIGHT_READ_ONLY);
  EXPECT_EQ(Tensor::from_dlpack_versioned(wave({2}).to_dlpack_versioned()).memory().flags, 0);
}

TEST(DLPack, GetsACopyOfAWeight) {
  const Tensor weight = load_model("gated_mlp").get("up.bias").as_tensor();
  const Tensor exported = Tensor::from_dlpack(weight.to_dlpack());
  EXPECT_NE(exported.data<float>(), weight.data<const float>());
  EXPECT_EQ(numbers_of(exported), numbers_of(weight));
}

}  // namespace
}  // namespace relight
