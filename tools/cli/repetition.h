#pragma once

// What `bench` and `explain` share: both make passes over the same calls.

#include <chrono>
#include <concepts>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "tools/cli/command.h"

namespace relight {

/// Compiles the method's source, and moves the arguments to the module's device.
void prepare(Module& module, std::string_view method, std::span<const Call> calls);

/// The same tensors in new lists and dicts, so that a call which changes those can be repeated.
Call renewed(const Call& arguments);

/// Tells when further passes would bring no compilation.
class Settling {
 public:
  explicit Settling(const Options& engine) : hot_after_(engine.hot_after) {}

  /// Ask this after each pass.
  bool is_over(const CompilerStats& compiler);
  std::string text() const;

 private:
  int64_t hot_after_;
  int64_t passes_ = 0;
  int64_t quiet_passes_ = 0;
  /// The number of quiet passes in which no run brought a compilation nearer.
  int64_t cool_passes_ = 0;
  int64_t compilations_ = 0;
  int64_t heating_runs_ = 0;
};

/// While it lives, what the model prints goes nowhere, and so stays out of the report.
class Silence {
 public:
  Silence();
  Silence(const Silence&) = delete;
  Silence& operator=(const Silence&) = delete;
  ~Silence();

 private:
  int output_;
};

/// A line on standard error that is rewritten in place and erased at the end, if that is a
/// terminal.
class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// Asks for the text only if the line is due to be redrawn.
  void show(const std::invocable auto& text) {
    if (is_on_terminal_ && std::chrono::steady_clock::now() >= due_) draw(text());
  }

 private:
  void draw(const std::string& text);

  const bool is_on_terminal_;
  std::chrono::steady_clock::time_point due_;
};

}  // namespace relight
