// Operators that a host calls itself, copies of modules, and the methods of submodules.

#include "tests/api/support.h"

namespace relight {
namespace {

using testing::ElementsAre;

Module hosted() { return Module::load(fixture("archives/hosted.pt"), blocking); }

TEST(EagerOperators, AreFoundByTheirArgumentsOrTheirOverloads) {
  const Tensor x = tensor_of({1, 2});
  EXPECT_THAT(numbers_of(call_operator("aten::add", {x, 1})), ElementsAre(2, 3));
  EXPECT_THAT(numbers_of(call_operator("aten::add.Tensor", {x, x, 10})), ElementsAre(11, 22));
  EXPECT_THAT(numbers_of(call_operator("aten::sum.", {x})), ElementsAre(3));
  EXPECT_EQ(call_operator("aten::add", {1, 2}).as_int(), 3);
  EXPECT_EQ(call_operator("aten::split", {x, 1}).size(), 2);
  EXPECT_EQ(call_operator("aten::format", {"{} and {}", 1, true}).as_string(), "1 and True");
  EXPECT_EQ(call_operator("aten::max", {x, 0})[1].as_tensor().data<int64_t>()[0], 1);
}

TEST(EagerOperators, RefuseByName) {
  const Tensor x = tensor_of({1, 2});
  EXPECT_THAT([&] { call_operator("aten::absent", {}); }, fails_with("no operator aten::absent"));
  EXPECT_THAT([&] { call_operator("aten::add.absent", {}); }, fails_with("no operator"));
  EXPECT_THAT([&] { call_operator("aten::relu", {"text"}); }, fails_with("takes (str)"));
  EXPECT_THAT([&] { call_operator("aten::add.Tensor", {x}); }, fails_with("missing the argument"));
  const float fixed = 1;
  EXPECT_THAT([&] { call_operator("aten::zero_", {Tensor::wrap(&fixed, {})}); },
              fails_with("read-only"));
}

TEST(EagerOperators, KeepNoEndlessChainOfViews) {
  const Tensor whole = tensor_of({0, 0});
  Value view = whole;
  for (int step = 0; step < 1000; ++step) view = call_operator("aten::slice", {view, 0, 0, 2});
  call_operator("aten::fill_", {view, 3});
  EXPECT_THAT(numbers_of(whole), ElementsAre(3, 3));
  // The steps that a gradient would need are gone.
  const Tensor variable = tensor_of({1, 2}).requires_grad();
  EXPECT_THAT([&] { call_operator("aten::copy_", {view, variable}); },
              fails_with("chain of views"));
}

TEST(Members, SayWhatEachNameIs) {
  const Value members = hosted().members();
  for (const auto& [name, kind] : {std::pair("offset", "buffer"),
                                   {"body", "module"},
                                   {"body.0.weight", "parameter"},
                                   {"body.2.bias", "attribute"},
                                   {"gain", "attribute"},
                                   {"body.1.forward", "method"}})
    EXPECT_EQ(members[name].as_string(), kind) << name;
}

TEST(Submodules, HaveMethodsThatSeeWhatWasSet) {
  Module module = hosted();
  const Tensor x = wave({1, 3});
  module.set("body.0.weight", call_operator("aten::zeros", {Value::list({4, 3})}));
  for (int call = 0; call < 4; ++call) {
    EXPECT_THAT(numbers_of(module.call("body.0.forward", {x})), near(module.get("body.0.bias")));
  }
  EXPECT_THAT([&] { module.call("gain.forward"); }, fails_with("no submodule for 'gain.forward'"));
  EXPECT_THAT([&] { module.call("body.step"); }, fails_with("no method 'body.step'"));
}

TEST(Copies, OfEachKindOfFileGiveTheSameResults) {
  const auto expect_same = [](Module module, const Tensor& x) {
    relight_module* copy = nullptr;
    ASSERT_EQ(relight_copy(module.handle(), nullptr, RELIGHT_SAME_DTYPE, &copy), RELIGHT_OK);
    relight_value* argument = x.handle();
    relight_value* result = nullptr;
    EXPECT_EQ(relight_call(copy, nullptr, &argument, 1, &result), RELIGHT_OK)
        << relight_last_error();
    relight_unload(copy);
    EXPECT_THAT(numbers_of(Value::adopt(result)), near(module(x)));
  };
  expect_same(load_source("def forward(x): return x + 1"), wave({2}));
  expect_same(load_source("graph(%x): %y = aten::relu(%x) return (%y)"), wave({2}));
  expect_same(Module::load(RELIGHT_SOURCE_DIR "/examples/tutorial/classifier.pt"), wave({2, 4}));
}

TEST(ThreadChecks, EndTheCallsOfTheirThread) {
  Module module = load_source("def forward(x):\n  while True:\n    x.add_(1)");
  int checks = 0;
  relight_set_thread_check([](void* count) { return ++*static_cast<int*>(count) < 2; }, &checks);
  EXPECT_THAT([&] { module(wave({1})); }, fails_as(RELIGHT_INTERRUPTED));
  relight_set_thread_check(nullptr, nullptr);
  EXPECT_EQ(checks, 2);
}

}  // namespace
}  // namespace relight
