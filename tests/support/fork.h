#pragma once

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

namespace relight {

/// Whether `work` meets its expectations in a forked child, and neither crashes nor hangs there.
template <class Work>
bool succeeds_in_child(const Work& work) {
  constexpr unsigned seconds_until_hung = 60;
  const pid_t child = fork();
  if (child == 0) {
    alarm(seconds_until_hung);
    try {
      work();
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what();
    }
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

}  // namespace relight
