#include "compiler/llvm/action_order.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <vector>

#include <gmock/gmock.h>

#include "tests/codegen/draft.h"

namespace relight {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

class Scheduling : public testing::Test {
 protected:
  Expr row(uint32_t loop, int64_t outer_stride = 100) {
    return draft.read(input_, {{outer_stride}, loop, {1}});
  }
  void write_row(uint32_t loop, Expr value) { draft.write(output_, {{100}, loop, {1}}, value); }
  void write_total(Expr value) { draft.write(output_, {{1}}, value); }

  void add_softmax() {
    const uint32_t loop = draft.loop({100});
    const Expr x = row(loop);
    const Expr weight = exp(x - draft.reduce(loop, x, Primitive::maximum, -INFINITY));
    write_row(loop, weight / draft.sum(loop, weight));
  }

  ActionOrder schedule(int64_t buffer_bytes = 1000) const {
    const Kernel kernel = draft.kernel();
    return order_actions(kernel, place_steps(kernel), {buffer_bytes});
  }

  int64_t count_computed(const ActionOrder& schedule, Primitive primitive) const {
    const Formula body = draft.kernel().body;
    int64_t count = 0;
    for (const LoopPass& pass : schedule.passes) {
      count += std::ranges::count_if(pass.levels.back(), [&](const Action& action) {
        return action.kind == Action::Kind::compute &&
               body.steps[action.index].primitive == primitive;
      });
    }
    return count;
  }

  Draft draft{{.vectorizes_loops = true}, {4}};

 private:
  Array input_{DType::float32, 0};
  Array output_{DType::float32, 0};
};

TEST_F(Scheduling, IndependentWorkSharesAPass) {
  const uint32_t loop = draft.loop({100});
  const Expr x = row(loop);
  write_total(draft.sum(loop, x) + draft.dot(loop, x, x));
  write_row(loop, x * 2);
  EXPECT_THAT(schedule().passes, SizeIs(1));
}

TEST_F(Scheduling, ALoopWaitsUntilItCanRunJustOnce) {
  const uint32_t waiting = draft.loop({100});
  const uint32_t other = draft.loop({7});
  const Expr x = row(waiting);
  const Expr sum = draft.sum(waiting, x);
  write_total(sum + draft.sum(waiting, x * draft.sum(other, row(other))));
  const ActionOrder result = schedule();
  ASSERT_THAT(result.passes, SizeIs(2));
  EXPECT_THAT(result.passes[1].reductions, ElementsAre(0, 2));
}

TEST_F(Scheduling, AReductionThatRowsShareRunsOutsideThem) {
  const uint32_t loop = draft.loop({100});
  write_row(loop, row(loop) / draft.sum(loop, row(loop, /*outer_stride=*/0)));
  EXPECT_EQ(schedule().passes.at(0).depth, 0);
}

TEST_F(Scheduling, SavesOnlyWhatIsCostly) {
  add_softmax();
  const ActionOrder result = schedule();
  EXPECT_THAT(result.passes, SizeIs(3));
  EXPECT_THAT(result.buffer_bytes, ElementsAre(testing::Pair(testing::_, 400)));
  EXPECT_EQ(count_computed(result, Primitive::exp), 1);
}

TEST_F(Scheduling, RecomputesWhatDoesNotFit) {
  add_softmax();
  const ActionOrder result = schedule(/*buffer_bytes=*/399);
  EXPECT_THAT(result.buffer_bytes, IsEmpty());
  EXPECT_EQ(count_computed(result, Primitive::exp), 2);
}

TEST_F(Scheduling, RejectsAStepOfTwoLoops) {
  const uint32_t first = draft.loop({100});
  const uint32_t second = draft.loop({100});
  write_row(first, row(first) + row(second));
  EXPECT_THROW(schedule(), std::logic_error);
}

TEST_F(Scheduling, RejectsAStoreOutsideItsLoop) {
  write_total(row(draft.loop({100})));
  EXPECT_THROW(schedule(), std::logic_error);
}

}  // namespace
}  // namespace relight
