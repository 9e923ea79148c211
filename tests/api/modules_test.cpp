// Loading, options, errors and the host's operators.

#include "tests/api/support.h"

namespace relight {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Loading, FromMemoryNeedsTheBytesNoLonger) {
  for (const char* name : {"archives/assorted.ptl", "archives/assorted.ff"}) {
    std::string bytes = contents_of(name);
    Module module = load_source(bytes);
    std::ranges::fill(bytes, 'x');
    EXPECT_EQ(numbers_of(module()[0]), numbers_of(Module::load(fixture(name))()[0]));
    EXPECT_EQ(module.extra_files()["labels.txt"].as_string(), "cat\ndog\n");
  }
}

TEST(Loading, NamesTheCauseOfARefusal) {
  EXPECT_THAT([] { Module::load("absent.pt"); }, fails_with("absent.pt: No such file"));
  EXPECT_THAT([] { Module::load_memory(nullptr, 0); }, fails_with("an empty file"));
  EXPECT_THAT([] { load_source(contents_of("archives/routed.pt").substr(0, 500)); },
              fails_with("cut short"));
  EXPECT_THAT([] { load_source(contents_of("values/state_dict.pt")); }, fails_with("state dict"));
}

TEST(Methods, AreListedWithTheirParameters) {
  EXPECT_THAT(load_model("stream").methods(),
              testing::UnorderedElementsAre("forward", "chunks_seen"));
  const Value parameters = load_source("def f(x, n: int = 3): return x").parameters("f");
  EXPECT_EQ(parameters[0].size(), 2U);
  EXPECT_EQ(parameters[1][0].as_string(), "n");
  EXPECT_EQ(parameters[1][1].as_string(), "int");
  EXPECT_EQ(parameters[1][2].as_int(), 3);
}

TEST(Errors, CarryTheCallStack) {
  Module module =
      load_source("def inner(x):\n  return x[5]\ndef forward(x):\n  return inner(x) + 1");
  EXPECT_THAT([&] { module(wave({2})); },
              testing::ThrowsMessage<Error>(testing::ContainsRegex(
                  "at <memory>:2:.*return x\\[5\\]\n  at <memory>:4:.*return inner")));
  EXPECT_THAT([&] { module(1); }, fails_with("expects a value of type Tensor for 'x'"));
  EXPECT_THAT([&] { module.call("absent"); }, fails_with("no function 'absent'"));
}

TEST(Errors, OfNullPointersAreStatuses) {
  const Module module = load_model("stream");
  relight_value* value = nullptr;
  EXPECT_EQ(relight_call(nullptr, "forward", nullptr, 0, &value), RELIGHT_FAILED);
  EXPECT_STREQ(relight_last_error(), "'module' is NULL");
  EXPECT_EQ(relight_call(module.handle(), "forward", nullptr, 1, &value), RELIGHT_FAILED);
  EXPECT_EQ(relight_get_attribute(module.handle(), nullptr, &value), RELIGHT_FAILED);
  EXPECT_EQ(relight_parameters(nullptr, nullptr, &value), RELIGHT_FAILED);
  EXPECT_EQ(relight_methods(module.handle(), nullptr), RELIGHT_FAILED);
  EXPECT_EQ(value, nullptr);
}

TEST(Options, OfOtherReleasesAreTakenAsFarAsTheyAreKnown) {
  const std::string path = fixture("models/stream/model.pt");
  const auto status = [&](const relight_options& options) {
    relight_module* module = nullptr;
    const relight_status result = relight_load(path.c_str(), &options, &module);
    relight_unload(module);
    return result;
  };
  EXPECT_EQ(status({.size = sizeof(void*)}), RELIGHT_FAILED);
  EXPECT_EQ(status({.size = sizeof(relight_options), .device = 77}), RELIGHT_FAILED);
  EXPECT_EQ(status({}), RELIGHT_FAILED);

  struct {
    relight_options known = {.size = sizeof(relight_options) + sizeof(size_t)};
    size_t added = 0;
  } later;
  EXPECT_EQ(status(later.known), RELIGHT_OK);
  later.added = 1;
  EXPECT_EQ(status(later.known), RELIGHT_FAILED);
}

TEST(MemoryLimit, CountsResultsUntilTheyAreDropped) {
  const std::string source = "def forward(n: int): return torch.ones(n) * n";
  Module module = load_source(source, {.jit = Jit::off, .memory_limit = 10000});
  Value held = module(1000);
  try {
    module(1000);
    ADD_FAILURE();
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), RELIGHT_OUT_OF_MEMORY);
    EXPECT_THAT(error.what(), HasSubstr("limit of 10000"));
  }
  EXPECT_EQ(load_source(source)(5000).as_tensor().numel(), 5000);
  held = {};
  EXPECT_EQ(module(1000).as_tensor().numel(), 1000);
}

TEST(MemoryLimit, HasItsStatusAtLoadingToo) {
  EXPECT_THAT([] { load_model("gated_mlp", {.copy_weights = true, .memory_limit = 16}); },
              fails_as(RELIGHT_OUT_OF_MEMORY));
}

Module with_operator(const std::string& source, Operator op) {
  Options options = blocking;
  options.operators = {std::move(op)};
  return load_source(source, options);
}

TEST(Operators, WriteTheTensorsOfAListThatIsMarked) {
  const std::string source = R"(
def weight(held: List[Tensor] = [torch.tensor([0.])]):
    return held[0]
def forward(x):
    a = x * 2
    before = a + 1
    torch.ops.host.bump([a, weight()])
    return before * (a + 1) + weight() * 100
)";
  Module module =
      with_operator(source, {"host::bump(Tensor(a!)[] all) -> ()", [](Span<Value> arguments) {
                               for (const size_t index : {0, 1})
                                 *arguments[0][index].as_tensor().data<float>() += 1;
                               return Value();
                             }});
  for (int call = 1; call <= 6; ++call)
    EXPECT_THAT(numbers_of(module(tensor_of({1}))), ElementsAre(12 + 100 * call));
}

TEST(Operators, RunOnceForEachCallInBothTiers) {
  const std::string source = R"(
def forward(x):
    y, n = torch.ops.host.shift(x * 2)
    return y + n
)";
  int calls = 0;
  Module module = with_operator(
      source, {"host::shift(Tensor x, float by=10) -> (Tensor, int)", [&](Span<Value> arguments) {
                 const Tensor shifted = arguments[0].as_tensor().copy_to_cpu();
                 *shifted.data<float>() += arguments[1].as_float();
                 return Value::tuple({shifted, ++calls});
               }});
  for (int call = 1; call <= 6; ++call) {
    EXPECT_THAT(numbers_of(module(tensor_of({1, 2}))), ElementsAre(12 + call, 4 + call));
  }
  EXPECT_GT(count_of(module, "compilations"), 0);
  EXPECT_THAT([&] { load_source(source)(wave({2})); }, fails_with("no operator host::shift"));
}

TEST(Operators, AreHeldToTheirSchemas) {
  const std::string source = "def forward(x): return torch.ops.host.same(x).add_(1)";
  const auto first = [](Span<Value> arguments) { return arguments[0]; };
  const Tensor x = tensor_of({1});
  with_operator(source, {"host::same(Tensor x) -> Tensor", first})(x);
  EXPECT_THAT(numbers_of(x), ElementsAre(1));
  with_operator(source, {"host::same(Tensor(a) x) -> Tensor(a)", first})(x);
  EXPECT_THAT(numbers_of(x), ElementsAre(2));

  const auto run = [&](const Operator& op) { return [=] { with_operator(source, op)(x); }; };
  EXPECT_THAT(run({"host::same(Tensor x) -> Tensor", [](auto) { return 1; }}),
              fails_with("returned int where its schema has Tensor"));
  EXPECT_THAT(run({"host::same(Tensor x) -> Tensor",
                   [](auto) -> Value { throw std::runtime_error("no sensor"); }}),
              fails_with("host::same failed: no sensor\n  at <memory>:1:"));
  EXPECT_THAT(run({"aten::relu(Tensor x) -> Tensor", first}), fails_with("its own aten::relu"));
  EXPECT_THAT(run({"host::same(Tensor x", first}), fails_with("schema"));
}

TEST(Operators, PassTheirStatusOn) {
  Module module = with_operator(
      "def forward(status: int): torch.ops.host.give_up(status)",
      {"host::give_up(int status) -> ()",
       [](Span<Value> arguments) -> Value { throw Error(arguments[0].as_int(), "no"); }});
  for (const relight_status status : {RELIGHT_FAILED, RELIGHT_OUT_OF_MEMORY, RELIGHT_INTERRUPTED})
    EXPECT_THAT([&] { module(status); }, fails_as(status));
}

}  // namespace
}  // namespace relight
