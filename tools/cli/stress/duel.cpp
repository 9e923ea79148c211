#include "tools/cli/stress/duel.h"

#include <algorithm>
#include <cstdio>
#include <future>
#include <mutex>

#include <fmt/core.h>
#include <unistd.h>

#include "interpreter/module/mutable_attributes.h"
#include "runtime/deep_copy.h"
#include "runtime/random.h"
#include "runtime/support/error.h"
#include "runtime/system/system.h"
#include "tools/cli/wording.h"

namespace relight::stress {
namespace {

/// How many times as long as its like a call may take before it counts as endless, and the seconds
/// that are granted besides. Those of optimized code are for compiling.
constexpr double most_slowdown = 100;
constexpr double grace_of_variation = 1;
constexpr double grace_of_optimized = 60;

Call copy_call(DeepCopier& copier, const Call& arguments) {
  Call copy;
  for (const Value& argument : arguments) copy.push_back(copier.copy(argument));
  return copy;
}

Options interfered_with(Options engine, Interference& interference) {
  engine.interference = &interference;
  return engine;
}

}  // namespace

class Duel::CollectedOutput {
 public:
  CollectedOutput() : file_(os::open_anonymous_file("output")), original_(dup(STDOUT_FILENO)) {
    redirect_to(file_);
  }
  CollectedOutput(const CollectedOutput&) = delete;
  CollectedOutput& operator=(const CollectedOutput&) = delete;
  ~CollectedOutput() {
    redirect_to(original_);
    close(original_);
    close(file_);
  }

  /// What was printed since the last time.
  std::string take() const {
    std::fflush(stdout);
    std::string text(lseek(file_, 0, SEEK_CUR), '\0');
    if (text.empty()) return text;
    text.resize(std::max<ssize_t>(pread(file_, text.data(), text.size(), 0), 0));
    lseek(file_, 0, SEEK_SET);
    return text;
  }

 private:
  static void redirect_to(int descriptor) {
    std::fflush(stdout);
    dup2(descriptor, STDOUT_FILENO);
  }

  int file_;
  int original_;
};

Tally& Tally::operator+=(const Tally& other) {
  trials += other.trials;
  optimized += other.optimized;
  bailouts += other.bailouts;
  compilations += other.compilations;
  largest_deviation = std::max(largest_deviation, other.largest_deviation);
  return *this;
}

Duel::Duel(const Subject& subject, Options engine, Watcher watcher)
    : subject_(subject),
      watcher_(std::move(watcher)),
      interpreted_(load(for_interpreter(subject.engine))),
      optimized_(load(interfered_with(std::move(engine), saboteur_))),
      output_(std::make_unique<CollectedOutput>()),
      comparison_(subject.tolerance) {}

Duel::~Duel() = default;

Duel::Side Duel::load(Options engine) const {
  Side side;
  seed_random_generator(subject_.seed);
  std::visit([&](const auto& model) { side.module = std::make_unique<Module>(model, engine); },
             subject_.model);
  side.module->method(subject_.method);
  DeepCopier copier(side.module->stream());
  for (const Call& arguments : subject_.calls) side.calls.push_back(copy_call(copier, arguments));
  return side;
}

void Duel::advance() {
  const size_t index = next_index();
  const std::string name = next_name();
  ++calls_made_;
  CallStats unwanted;
  const Outcome expected = call(*interpreted_.module, interpreted_.calls[index], unwanted);
  slowest_call_ = std::max(slowest_call_, expected.seconds);
  saboteur_.begin({});
  const int64_t optimized = tally_.optimized;
  judge(name, expected,
        [&](CallStats& stats) { return call(*optimized_.module, optimized_.calls[index], stats); });
  if (tally_.optimized > optimized) optimized_calls_.insert(index);
}

void Duel::set_attribute(const std::string& name, const Value& value) {
  for (const Side* side : {&interpreted_, &optimized_})
    side->module->set_attributes({{name, value}});
}

std::string Duel::next_name() const {
  const size_t round = calls_made_ / subject_.calls.size();
  return fmt::format("call {}", next_index() + 1) +
         (round > 0 ? fmt::format(" of round {}", round + 1) : "");
}

Scene Duel::next_scene() { return scene(next_name(), interpreted_.calls[next_index()]); }

Scene Duel::scene(std::string name, const Call& arguments) {
  CallStats unwanted;
  return {std::move(name), arguments, call_on_copies(*interpreted_.module, arguments, unwanted)};
}

std::optional<Scene> Duel::scene_if_brief(std::string name, const Call& arguments) {
  Interrupter& interrupter = interpreted_.module->interrupter();
  interrupter.set_time_limit(grace_of_variation + most_slowdown * slowest_call_);
  std::optional<Scene> made;
  try {
    made = scene(std::move(name), arguments);
  } catch (const Interrupted&) {
    output_->take();
  }
  interrupter.set_time_limit(subject_.engine.time_limit);
  return made;
}

const Saboteur& Duel::attempt(const Scene& scene, Plot plot, std::string_view what) {
  saboteur_.begin(std::move(plot));
  judge(scene.name + std::string(what), scene.expected, [&](CallStats& stats) {
    return call_on_copies(*optimized_.module, scene.arguments, stats);
  });
  return saboteur_;
}

bool Duel::may_race() const { return optimized_.module->writes().constants.empty(); }

void Duel::race(std::span<const History> histories) {
  saboteur_.stand_aside();
  Module& shared = *optimized_.module;
  std::mutex judging;
  const auto follow = [&](const History& history) {
    for (const Scene* scene : history) {
      DeepCopier copier(shared.stream());
      const std::unique_ptr<Module> clone = shared.has_state() ? shared.clone_apart() : nullptr;
      CallStats stats;
      std::packaged_task<Outcome()> attempt([&] {
        return call_silently(clone ? *clone : shared, copy_call(copier, scene->arguments), stats);
      });
      attempt();
      const std::lock_guard lock(judging);
      judge(scene->name + ", beside other threads", scene->expected, [&](CallStats& judged) {
        judged = stats;
        Outcome seen = attempt.get_future().get();
        seen.printed = scene->expected.printed;
        return seen;
      });
    }
  };
  std::vector<std::future<void>> threads;
  for (const History& history : histories)
    threads.push_back(std::async(std::launch::async, follow, std::cref(history)));
  for (std::future<void>& thread : threads) thread.get();
  output_->take();
}

Outcome Duel::call(Module& module, const Call& arguments, CallStats& stats) {
  Outcome outcome = call_silently(module, arguments, stats);
  outcome.printed = output_->take();
  return outcome;
}

Outcome Duel::call_silently(Module& module, const Call& arguments, CallStats& stats) const {
  Outcome outcome{.arguments = arguments};
  seed_random_generator(subject_.seed + calls_made_);
  const Event::Clock::time_point start = Event::Clock::now();
  try {
    outcome.result = module.call(subject_.method, arguments, &stats);
  } catch (const Error& error) {
    outcome.error = error.what();
  }
  outcome.seconds = seconds_between(start, Event::Clock::now());
  outcome.attributes = module.attributes().all();
  return outcome;
}

Outcome Duel::call_on_copies(Module& module, const Call& arguments, CallStats& stats) {
  DeepCopier copier(module.stream());
  const KeptConstants constants(module.writes());
  const std::unique_ptr<Module> clone = module.has_state() ? module.clone_apart() : nullptr;
  return call(clone != nullptr ? *clone : module, copy_call(copier, arguments), stats);
}

void Duel::judge(const std::string& situation, const Outcome& expected,
                 const std::function<Outcome(CallStats&)>& make_call) {
  CallStats stats;
  std::optional<std::string> found;
  optimized_.module->interrupter().set_time_limit(grace_of_optimized +
                                                  most_slowdown * expected.seconds);
  try {
    found = comparison_.find_difference(expected, make_call(stats));
  } catch (const Interrupted& interruption) {
    found = fmt::format("only the interpreter came to an end: {}", interruption.what());
  } catch (const std::logic_error& fault) {
    found = fmt::format("internal error: {}", fault.what());
  }
  const CompilerStats compiler = optimized_.module->compiler_stats();
  if (!found && !compiler.failure.empty()) found = "a compilation failed: " + compiler.failure;

  ++tally_.trials;
  tally_.optimized += stats.optimized ? 1 : 0;
  tally_.bailouts += stats.bailouts;
  tally_.compilations = compiler.compilations;
  tally_.largest_deviation = comparison_.largest_deviation();
  if (found) throw Difference(fmt::format("In {}\n\n{}", situation, *found));
  if (watcher_) watcher_(tally_);
}

}  // namespace relight::stress
