// Who waits for whom in a module with state.

#include "interpreter/module/turns.h"

#include <future>
#include <thread>

#include <gmock/gmock.h>

#include "interpreter/bytecode/interpreter.h"
#include "interpreter/events.h"
#include "interpreter/module/attributes.h"
#include "interpreter/module/module.h"
#include "interpreter/module/mutable_attributes.h"
#include "runtime/containers.h"
#include "runtime/stand_ins.h"
#include "tests/support/files.h"

namespace relight {
namespace {

using namespace std::chrono_literals;
using testing::Pair;

std::string keeper_with(const std::string& methods) {
  Members members = read_members(fixture("archives/keeper.pt"));
  std::string& code = members.at("code/__torch__.py");
  code.insert(code.find("  def use_spare"), methods);
  return zipped(members);
}

const std::string readers = R"(  def total(self: __torch__.Keeper) -> Tuple[int, int]:
    return (torch.len(self.history), self.tally.count)
  def other_name(self: __torch__.Keeper) -> Tensor:
    return torch.add(self.first_row, 1)
  def local(self: __torch__.Keeper, x: Tensor) -> List[Tensor]:
    parts = [self.weight]
    _0 = torch.append(parts, torch.mul(x, self.gain))
    return parts
)";

TEST(StateAccess, FollowsWhatEachMethodDoesToTheState) {
  const auto program = load_program_from_memory(keeper_with(readers), evaluate_graph);
  const State state = find_state(*program);
  EXPECT_THAT(state.accesses,
              testing::UnorderedElementsAre(
                  Pair("forward", StateAccess::writes), Pair("use_spare", StateAccess::writes),
                  Pair("total", StateAccess::reads), Pair("other_name", StateAccess::reads),
                  Pair("local", StateAccess::none), Pair("weights", StateAccess::none)));
  EXPECT_FALSE(state.is_shared_by_clones);
}

TEST(StateAccess, IsNoneForEvalModeArgumentsAndObjectsOfOneCall) {
  const auto network = load_program(fixture("models/conv_net/model.pt"), evaluate_graph);
  EXPECT_TRUE(writes_nothing(network->compile("forward"), network->self()));
  EXPECT_EQ(find_state(*network).accesses.at("forward"), StateAccess::none);
  const auto source = parse_program({"test.py", R"(
class Box:
  def __init__(self, items: List[int]):
    self.items = items
def forward(x, items: List[int], more: Optional[List[int]] = None):
  Box(items).items.append(1)
  if more is not None:
    more.append(2)
  latest: List[int] = []
  for item in items:
    longer = [item]
    longer.append(len(latest))
    latest = longer
  return x.add_(len(latest))
)"});
  EXPECT_EQ(find_state(*source).accesses.at("forward"), StateAccess::none);
}

TEST(StateAccess, IsSharedByClonesWhereACalleeWritesItsDefault) {
  const auto source = parse_program({"test.py", R"(
def note(seen: List[int] = []) -> int:
  seen.append(1)
  return len(seen)
def forward() -> int:
  return note()
)"});
  const State state = find_state(*source);
  EXPECT_THAT(state.accesses, testing::Each(Pair(testing::_, StateAccess::writes)));
  EXPECT_TRUE(state.is_shared_by_clones);
}

TEST(Turns, ShowAReaderWholeCalls) {
  const std::string file = keeper_with(readers);
  Module module(std::as_bytes(std::span(file)), {.threads = 1});
  const Tensor x = Tensor::empty(DType::float32, {2});
  std::fill_n(x.data<float>(), 2, 1.0F);
  const std::jthread writer([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) module.call("forward", {x});
  });
  for (int64_t count = 0; count < 500;) {
    const Value counts = module.call("total", {});
    count = counts.as_tuple()[0].as_int();
    ASSERT_EQ(counts.as_tuple()[1].as_int(), count);
  }
}

TEST(Turns, BeginOnceAnotherMethodCanSetTheTrainingFlag) {
  Members members = read_members(fixture("archives/keeper.pt"));
  std::string& code = members.at("code/__torch__.py");
  const size_t start = code.find("  def forward");
  code.replace(start, code.find("  def weights") - start,
               R"(  def forward(self: __torch__.Keeper) -> int:
    if self.training:
      _0 = torch.append(self.history, 1)
    else:
      pass
    return torch.len(self.history)
  def learn(self: __torch__.Keeper) -> NoneType:
    self.training = True
    return None
)");
  // The flag's name is followed by its entry in the pickle's memo, and then by its value.
  std::string& pickle = members.at("data.pkl");
  pickle.at(pickle.find(training_flag) + training_flag.size() + 2) = '\x89';
  const std::string file = zipped(members);
  const auto program = load_program_from_memory(file, evaluate_graph);
  EXPECT_TRUE(writes_nothing(program->compile("forward"), program->self()));

  Module module(std::as_bytes(std::span(file)), {.threads = 1});
  module.call("learn", {});
  std::future<Value> writer;
  const Turn turn = module.turn_to_read();
  writer = std::async(std::launch::async, [&] { return module.call("forward", {}); });
  EXPECT_EQ(writer.wait_for(20ms), std::future_status::timeout);
}

TEST(Turns, HoldUpNoCallThatLeavesTheStateAloneAndNoSet) {
  const std::string file = keeper_with(readers);
  Module module(std::as_bytes(std::span(file)), {.threads = 1});
  std::future<Value> writer;
  const Turn turn = module.turn_to_read();
  const auto elsewhere = [&](const char* method) {
    return std::async(std::launch::async, [&module, method] { return module.call(method, {}); });
  };
  EXPECT_EQ(elsewhere("total").get().as_tuple()[0].as_int(), 0);
  writer = elsewhere("use_spare");
  EXPECT_EQ(writer.wait_for(20ms), std::future_status::timeout);
  EXPECT_TRUE(elsewhere("weights").get().is_tensor());
  std::async(std::launch::async, [&] { module.set_attributes({{"gain", 2.0}}); }).get();
}

TEST(Turns, NestAndLetReadersBecomeWriters) {
  Turns turns;
  int count = 0;
  const auto work = [&] {
    for (int round = 0; round < 500; ++round) {
      const Turn reading(turns, StateAccess::reads);
      const Turn writing(turns, StateAccess::writes);
      const Turn reading_again(turns, StateAccess::reads);
      const int seen = count;
      std::this_thread::yield();
      count = seen + 1;
    }
  };
  {
    const std::jthread other(work);
    work();
  }
  EXPECT_EQ(count, 1000);
}

TEST(StandIns, KeepTheLayoutThatTheyWereTakenWith) {
  const Tensor weight = Tensor::empty(DType::float32, {2, 3});
  const Value fresh = Tensor::empty(DType::float32, {7});
  begin_constancy(weight);
  EXPECT_TRUE(StandIns::of(weight).is_same(weight));

  const StandIns stand_ins;
  const Value stand_in = StandIns::of(weight);
  EXPECT_TRUE(StandIns::of(fresh).is_same(fresh));
  weight.set_layout({DType::float32, {6}, {1}});
  EXPECT_EQ(stand_in.as_tensor().sizes(), (Sizes{2, 3}));
  EXPECT_TRUE(StandIns::of(weight).is_same(stand_in));
  EXPECT_TRUE(stand_ins.original_of(stand_in).is_same(weight));
}

TEST(StandIns, LetACallResizeAWeightAtAnyStageOfACompilation) {
  const std::string file = keeper_with(R"(  def grow(self: __torch__.Keeper) -> NoneType:
    _0 = torch.fill_(torch.resize_(self.weight, [64]), 1.)
    return None
  def weigh(self: __torch__.Keeper, x: Tensor) -> Tuple[Tensor, Tensor]:
    return (torch.sum(torch.mul(self.weight, x)), self.weight)
)");
  const Tensor x = Tensor::empty(DType::float32, {1});
  *x.data<float>() = 1;
  for (const int stage : {0, 4, 10}) {
    std::optional<Module> module;
    int passes = 0;
    const auto grow = [&](const Event& event) {
      if (std::holds_alternative<Event::RanPass>(event.what) && passes++ == stage)
        module->call("grow", {});
    };
    module.emplace(std::as_bytes(std::span(file)), Options{.threads = 1, .observer = grow});
    for (int call = 0; call < 3; ++call) module->call("weigh", {x});
    for (int call = 0; call < 5; ++call) {
      module->wait_for_compiler();
      const Value result = module->call("weigh", {x});
      EXPECT_EQ(*result.as_tuple()[0].as_tensor().data<float>(), 64) << stage;
      EXPECT_TRUE(result.as_tuple()[1].is_same(module->attributes().get("weight")));
    }
    module->wait_for_compiler();
  }
}

}  // namespace
}  // namespace relight
