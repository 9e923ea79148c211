#include "runtime/support/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <latch>
#include <stdexcept>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

namespace relight {
namespace {

void expect_covers_once(int64_t count, int64_t grain) {
  std::vector<int> visits(count);
  parallel_for(count, grain, [&](int64_t begin, int64_t end) {
    EXPECT_EQ(begin % grain, 0);
    for (int64_t index = begin; index < end; ++index) ++visits.at(index);
  });
  EXPECT_EQ(std::ranges::count(visits, 1), count);
}

void expect_runs_inline() {
  int calls = 0;
  parallel_for(100, 1, [&, caller = std::this_thread::get_id()](int64_t begin, int64_t end) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    EXPECT_EQ(end - begin, 100);
    ++calls;
  });
  EXPECT_EQ(calls, 1);
}

class ParallelFor : public testing::Test {
 protected:
  ThreadPool pool{3};
  ThreadPool::Scope scope{&pool};
};

TEST_F(ParallelFor, CoversEachIndexOnce) {
  for (int64_t count = 0; count < 500; ++count) {
    for (const int64_t grain : {1, 7, 64}) expect_covers_once(count, grain);
  }
}

TEST_F(ParallelFor, WakesSleepingWorkers) {
  for (int round = 0; round < 3; ++round) {
    std::latch all_present(3);
    std::atomic<int> calls = 0;
    parallel_for(3, 1, [&](int64_t, int64_t) {
      all_present.arrive_and_wait();
      ++calls;
    });
    EXPECT_EQ(calls, 3);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

TEST_F(ParallelFor, AStalledThreadHoldsUpOnlyItsOwnRange) {
  std::latch others_done(15);
  std::atomic<int> started = 0;
  parallel_for(16, 1, [&](int64_t, int64_t) {
    if (started++ == 0) {
      others_done.wait();
    } else {
      others_done.count_down();
    }
  });
  EXPECT_EQ(started, 16);
}

TEST_F(ParallelFor, RethrowsAndStaysUsable) {
  const auto failing = [](int64_t, int64_t end) {
    if (end > 50) throw std::range_error("failed");
  };
  EXPECT_THROW(parallel_for(100, 1, failing), std::range_error);
  expect_covers_once(100, 1);
}

TEST_F(ParallelFor, RunsInlineWithoutHelpers) {
  ThreadPool alone(1);
  for (ThreadPool* other : {&alone, static_cast<ThreadPool*>(nullptr)}) {
    const ThreadPool::Scope inner(other);
    expect_runs_inline();
  }
}

TEST_F(ParallelFor, RunsInlineWhenNested) {
  parallel_for(8, 1, [&](int64_t, int64_t) {
    expect_runs_inline();
    const ThreadPool::Scope again(&pool);
    expect_runs_inline();
  });
}

TEST_F(ParallelFor, ServesSeveralCallers) {
  const auto call_often = [&] {
    const ThreadPool::Scope shared(&pool);
    for (int round = 0; round < 500; ++round) expect_covers_once(100, 2);
  };
  const std::jthread other(call_often);
  call_often();
}

}  // namespace
}  // namespace relight
