#pragma once

#include <string>

namespace relight::stress {

/// While it lives, a crash prints this text to standard error before it ends the process. Wrong
/// machine code need not get as far as a comparison. There is at most one at a time.
class CrashNote {
 public:
  explicit CrashNote(std::string text);
  CrashNote(const CrashNote&) = delete;
  CrashNote& operator=(const CrashNote&) = delete;
  ~CrashNote();

 private:
  const std::string text_;
};

}  // namespace relight::stress
