#include "tools/cli/explain_command.h"

#include <map>

#include "runtime/support/error.h"
#include "tools/cli/explain/dot.h"
#include "tools/cli/explain/explanation.h"
#include "tools/cli/repetition.h"
#include "tools/cli/timeline.h"
#include "tools/cli/wording.h"

namespace relight {
namespace {

class Investigation {
 public:
  Investigation(const CommonOptions& common, const ExplainOptions& options)
      : common_(common),
        options_(options),
        calls_(prepare_calls(common)),
        timeline_(common),
        module_(common.model, engine_options()) {
    check(!calls_.empty(), "{}: there are no calls to explain", common.calls_file.string());
    prepare(module_, common.method, calls_);
  }

  ExitStatus run() {
    make_passes();
    findings_.update(module_.versions());
    timeline_.save();
    for (const auto& [number, message] : failed_calls_) {
      fmt::print(stderr, "relight: call {} failed: {}\n", number, message);
    }
    if (has_returned_) print();
    return failed_calls_.empty() ? ExitStatus::success : ExitStatus::call_failed;
  }

 private:
  /// Compiling on the calling thread makes the report the same each time.
  Options engine_options() {
    Options engine = timeline_.engine_options();
    engine.jit = JitMode::blocking;
    engine.observer = [this, trace = engine.observer](const Event& event) {
      if (trace) trace(event);
      findings_.observe(event);
    };
    return engine;
  }

  void make_passes() {
    const Silence silence;
    Progress progress;
    Settling settling(common_.engine);
    do {
      make_pass();
      progress.show([&] { return settling.text(); });
    } while (!settling.is_over(module_.compiler_stats()));

    const Event::Clock::time_point start = Event::Clock::now();
    do {
      findings_.begin_settled_pass();
      make_pass();
    } while (seconds_between(start, Event::Clock::now()) < options_.seconds);
  }

  void make_pass() {
    for (size_t number = 1; const Call& arguments : calls_) {
      findings_.begin_call(number);
      for (int64_t repetition = 0; repetition < options_.repeat; ++repetition) {
        try {
          module_.call(common_.method, renewed(arguments));
          module_.synchronize();
          has_returned_ = true;
        } catch (const Error& error) {
          failed_calls_.try_emplace(number, error.what());
        }
      }
      ++number;
    }
  }

  void print() const {
    if (options_.dot) {
      fmt::print("{}", draw_versions(findings_, common_.method));
    } else {
      Machine machine(std::max(common_.engine.threads, 0));
      print_explanation(findings_, {common_.method, std::ssize(calls_) * options_.repeat,
                                    module_.compiler_stats(), options_.all,
                                    common_.engine.device == Device::cpu ? &machine : nullptr});
    }
  }

  const CommonOptions& common_;
  const ExplainOptions& options_;
  std::vector<Call> calls_;
  /// The first error of each failed call, by the call's number.
  std::map<size_t, std::string> failed_calls_;
  bool has_returned_ = false;
  Timeline timeline_;
  Findings findings_;
  Module module_;
};

}  // namespace

ExitStatus explain_command(const CommonOptions& common, const ExplainOptions& options) {
  check(common.engine.jit != JitMode::off, "with --jit off there is nothing to explain");
  return Investigation(common, options).run();
}

}  // namespace relight
