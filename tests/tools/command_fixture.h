#pragma once

#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "tests/support/files.h"

namespace relight {

using Words = std::vector<std::string>;

struct Finished {
  /// The exit status, or minus the number of the signal that ended the process.
  int status;
  std::string out;
  std::string err;
};

/// Runs the built command as a user does.
class CommandFixture : public testing::Test {
 protected:
  Finished execute(Words words) const;
  Finished relight(Words words) const;

  /// `relight run` on a model with this source.
  Finished run_source(const std::string& source, Words words = {}) const;

  /// The message of a command that must exit with status 2 and print nothing else.
  std::string refusal(const Words& words) const;

  const ScratchFolder& folder() const { return folder_; }

 private:
  ScratchFolder folder_;
  ScratchFolder streams_;
};

}  // namespace relight
