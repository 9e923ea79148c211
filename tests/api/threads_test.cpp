// Many threads, and the ends of modules and of processes. The `thread` preset is for these.

#include <atomic>
#include <cstdlib>
#include <fstream>
#include <thread>

#include <malloc.h>

#include "tests/api/support.h"

namespace relight {
namespace {

const Options background = {.threads = 2};

template <class Work>
std::vector<std::jthread> start_threads(int count, const Work& work) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int number = 0; number < count; ++number) threads.emplace_back(work, number);
  return threads;
}

bool is_near(const Value& found, const Value& expected) {
  return testing::Value(numbers_of(found), near(expected));
}

TEST(Threads, CallOneModuleWhileItCompilesFreesCodeAndHasAWeightReplaced) {
  constexpr int shapes = 5;
  constexpr int versions = 6;
  Module module = load_model("gated_mlp", background);
  Module reference = load_model("gated_mlp", interpreting);
  const auto input = [](int shape) { return shape < 4 ? wave({shape + 1, 6}) : wave({2, 3, 6}); };
  const auto weight = [](int version) { return wave({3, 16}, version); };
  std::array<std::array<Value, shapes>, versions> expected;
  for (int version = 0; version < versions; ++version) {
    if (version > 0) reference.set("down.weight", weight(version));
    for (int shape = 0; shape < shapes; ++shape) expected[version][shape] = reference(input(shape));
  }

  std::atomic<int> shapes_in_use = 1;
  std::atomic<int> being_set = 0;
  std::atomic<int> was_set = 0;
  std::atomic<int> calls = 0;
  const auto threads = start_threads(8, [&](const std::stop_token& stop, int number) {
    while (!stop.stop_requested()) {
      const int shape = (number + calls++) % shapes_in_use;
      const int oldest = was_set;
      const Value result = module(input(shape));
      bool is_right = false;
      for (int version = oldest; version <= being_set; ++version) {
        is_right = is_right || is_near(result, expected[version][shape]);
      }
      ASSERT_TRUE(is_right) << "shape " << shape << ", version " << oldest;
      std::this_thread::yield();
    }
  });
  const auto wait_until = [&](const auto& condition) {
    while (!condition() && !HasFailure()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  };

  wait_until([&] { return count_of(module, "compilations") > 0; });
  for (int version = 1; version < versions; ++version) {
    const int64_t compilations = count_of(module, "compilations");
    being_set = version;
    module.set("down.weight", weight(version));
    was_set = version;
    shapes_in_use = std::min(version, shapes);
    if (version <= 2) wait_until([&] { return count_of(module, "compilations") > compilations; });
    wait_until([&, goal = calls + 200] { return calls > goal; });
  }
  // Either the change retired the first version, or a call met its guard sooner and had it
  // replaced.
  EXPECT_THAT(module.statistics()["versions"][0]["why_freed"].as_string(),
              testing::AnyOf(testing::HasSubstr("was set"), testing::HasSubstr("replaced")));
}

TEST(Threads, KeepStateApartInClonesWhileAnotherSetsAttributes) {
  constexpr int calls = 300;
  const Module original = Module::load(fixture("archives/keeper.pt"), background);
  start_threads(4, [&](int number) {
    Module clone = original.clone();
    const std::jthread knob([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) clone.set("gain", 1.0);
    });
    for (int call = 1; call <= calls; ++call) {
      if (call == calls / 2) clone.warm_up("forward", {wave({2})});
      ASSERT_EQ(numbers_of(clone(tensor_of({1.F * number, 1})))[0], number * call);
    }
    EXPECT_EQ(clone.get("history").size(), size_t{calls});
  });
}

TEST(Threads, TakeTurnsInAMethodThatWritesState) {
  constexpr int threads = 3;
  constexpr int calls = 200;
  Module module = Module::load(fixture("archives/keeper.pt"), background);
  {
    const std::jthread onlooker([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        const Value history = module.get("history");
        for (size_t index = 0; index < history.size(); ++index)
          ASSERT_EQ(history[index].as_int(), index + 1);
        Module copy = module.clone();
        ASSERT_EQ(copy.get("history").size(), copy.get("tally.count").as_int());
        copy.load_state(module.save_state());
        ASSERT_EQ(numbers_of(copy.get("current"))[0], copy.attributes()["tally.count"].as_int());
        module.set("gain", 1.0);
      }
    });
    start_threads(threads, [&](int) {
      for (int call = 0; call < calls; ++call) module(tensor_of({1, 1}));
    });
  }
  EXPECT_EQ(module.get("tally.count").as_int(), threads * calls);
  EXPECT_EQ(numbers_of(module.get("first_row"))[0], threads * calls);
}

TEST(Threads, TakeTurnsInADefaultThatClonesShareAndKeepResultsApart) {
  constexpr int calls = 200;
  const Module original = load_source(R"(
def forward(seen: List[int] = []):
    seen.append(len(seen))
    return seen
)",
                                      background);
  start_threads(3, [&](int) {
    Module clone = original.clone();
    for (int call = 0; call < calls; ++call) {
      const Value seen = clone();
      const size_t length = seen.size();
      for (size_t index = 0; index < length; ++index) ASSERT_EQ(seen[index].as_int(), index);
      ASSERT_EQ(seen.size(), length);
    }
  });
  EXPECT_EQ(original.clone()().size(), size_t{3 * calls + 1});
}

TEST(Threads, AreSharedByModules) {
  const auto count = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  };
  const Tensor x = wave({512, 1024});
  std::vector<Module> modules;
  const auto add_module = [&] {
    modules.push_back(load_source("def forward(x): return x.sin()", {.jit = Jit::off}));
    modules.back()(x);
  };
  add_module();
  const auto with_one = count();
  for (int more = 0; more < 3; ++more) add_module();
  EXPECT_LE(count(), with_one);
}

/// Leaves the compiler at work for about this long.
Module start_compiling(int milliseconds) {
  Module module = load_model("lstm", background);
  for (int call = 0; call < 3; ++call) module(wave({2, 4, 3}));
  std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
  return module;
}

TEST(Compilation, MayBeUnderWayWhenAModuleIsDestroyed) {
  for (const int milliseconds : {0, 2, 10}) {
    const Value result = start_compiling(milliseconds)(wave({2, 4, 3}));
    EXPECT_THAT(numbers_of(result[0]), near(load_model("lstm", interpreting)(wave({2, 4, 3}))[0]));
  }
}

[[noreturn]] void exit_while_compiling(int milliseconds) {
  // This runs last, so the compiler goes on after all else has been torn down.
  std::atexit([] { std::this_thread::sleep_for(std::chrono::milliseconds(200)); });
  static std::optional<Module> destroyed_at_exit;
  destroyed_at_exit = start_compiling(0);
  const Module never_destroyed = start_compiling(milliseconds);
  std::exit(0);
}

TEST(CompilationDeathTest, MayBeUnderWayWhenTheProcessExits) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  for (const int milliseconds : {0, 5, 20}) {
    EXPECT_EXIT(exit_while_compiling(milliseconds), testing::ExitedWithCode(0), "^$");
  }
}

/// The bytes in use on the heap, and those of generated code.
std::pair<int64_t, int64_t> memory_in_use() {
  int64_t code = 0;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find(" r-xp 00000000 00:00 0") == std::string::npos) continue;
    code +=
        std::stoull(line.substr(line.find('-') + 1), nullptr, 16) - std::stoull(line, nullptr, 16);
  }
  return {mallinfo2().uordblks + mallinfo2().hblkhd, code};
}

int64_t count_threads() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

TEST(Unloading, LeavesMemoryFlat) {
#if __has_feature(thread_sanitizer)
  GTEST_SKIP() << "ThreadSanitizer has a heap and a thread of its own";
#endif
  const char* wanted = std::getenv("RELIGHT_LOADS");
  const int loads = wanted != nullptr ? std::stoi(wanted) : 20;
  const auto load_and_drop = [threads = count_threads()](int times) {
    int64_t code = 0;
    for (; times > 0; --times) {
      Module module = load_model("gated_mlp", background);
      module.warm_up("forward", {wave({2, 6})});
      code = memory_in_use().second;
    }
    // The compiler's thread has memory of its own until it has quite ended.
    while (count_threads() > threads) std::this_thread::yield();
    return code;
  };
  const int64_t code_while_loaded = load_and_drop(10);
  const auto [heap, code] = memory_in_use();
  load_and_drop(loads);
  const auto [later_heap, later_code] = memory_in_use();
  RecordProperty("heap_growth", std::to_string(later_heap - heap));
  EXPECT_GT(code_while_loaded, code);
  EXPECT_EQ(later_code, code);
  // The C library keeps a few freed blocks of each size, and counts them as in use.
  EXPECT_LT(later_heap - heap, 64 << 10);
}

}  // namespace
}  // namespace relight
