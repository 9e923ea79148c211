#include "tools/cli/stress/crash_note.h"

#include <array>
#include <atomic>
#include <csignal>
#include <utility>

#include <unistd.h>

namespace relight::stress {
namespace {

constexpr std::array crashes = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};

std::atomic<const std::string*> note = nullptr;
std::array<struct sigaction, crashes.size()> earlier_actions;

void restore_actions() {
  for (size_t index = 0; index < crashes.size(); ++index)
    sigaction(crashes[index], &earlier_actions[index], nullptr);
}

void leave_note(int signal) {
  if (const std::string* text = note.exchange(nullptr)) {
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, text->data(), text->size());
  }
  restore_actions();
  raise(signal);
}

/// A crash may mean that the usual stack is full.
void provide_signal_stack() {
  static std::array<std::byte, size_t{64} << 10> memory;
  stack_t stack = {};
  sigaltstack(nullptr, &stack);
  if ((stack.ss_flags & SS_DISABLE) == 0) return;
  stack = {.ss_sp = memory.data(), .ss_size = memory.size()};
  sigaltstack(&stack, nullptr);
}

}  // namespace

CrashNote::CrashNote(std::string text) : text_(std::move(text)) {
  note = &text_;
  struct sigaction action = {};
  action.sa_handler = leave_note;
  action.sa_flags = SA_ONSTACK;
  provide_signal_stack();
  for (size_t index = 0; index < crashes.size(); ++index)
    sigaction(crashes[index], &action, &earlier_actions[index]);
}

CrashNote::~CrashNote() {
  restore_actions();
  note = nullptr;
}

}  // namespace relight::stress
