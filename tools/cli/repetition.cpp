#include "tools/cli/repetition.h"

#include <cstdio>

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "runtime/deep_copy.h"
#include "tools/cli/wording.h"

namespace relight {
namespace {

/// With two calls in a pass, this many passes fill the window in which optimized code samples its
/// sizes.
constexpr int64_t quiet_passes_to_settle = 10;
/// Classes that take turns may stay short of the heat for a compilation for a long time.
constexpr int64_t most_heating_passes = 256;
constexpr std::chrono::milliseconds between_redraws(100);
constexpr const char* erase_line = "\r\033[K";

void redirect_output_to(int descriptor) {
  std::fflush(stdout);
  dup2(descriptor, STDOUT_FILENO);
  close(descriptor);
}

}  // namespace

void prepare(Module& module, std::string_view method, std::span<const Call> calls) {
  module.method(method);
  for (const Call& arguments : calls) {
    for (const Value& argument : arguments) module.move_to_device(argument);
  }
}

Call renewed(const Call& arguments) {
  DeepCopier copier(nullptr, [](const Storage&) { return true; });
  Call copy;
  for (const Value& argument : arguments) copy.push_back(copier.copy(argument));
  return copy;
}

bool Settling::is_over(const CompilerStats& compiler) {
  ++passes_;
  const bool was_quiet = !compiler.is_busy && compiler.compilations == compilations_;
  quiet_passes_ = was_quiet ? quiet_passes_ + 1 : 0;
  compilations_ = compiler.compilations;
  const bool was_heating =
      std::exchange(heating_runs_, compiler.heating_runs) != compiler.heating_runs;
  cool_passes_ = was_quiet && !was_heating ? cool_passes_ + 1 : 0;
  return cool_passes_ >= quiet_passes_to_settle ||
         quiet_passes_ - most_heating_passes >= hot_after_;
}

std::string Settling::text() const {
  return fmt::format("settling: {}, {}", counted(passes_ + 1, "pass"),
                     counted(compilations_, "compilation"));
}

Silence::Silence() : output_(dup(STDOUT_FILENO)) {
  redirect_output_to(open("/dev/null", O_WRONLY));
}

Silence::~Silence() { redirect_output_to(output_); }

Progress::Progress() : is_on_terminal_(isatty(STDERR_FILENO) != 0) {}

Progress::~Progress() {
  if (is_on_terminal_) std::fputs(erase_line, stderr);
}

void Progress::draw(const std::string& text) {
  std::fputs((erase_line + text).c_str(), stderr);
  due_ = std::chrono::steady_clock::now() + between_redraws;
}

}  // namespace relight
