#pragma once

#include <cstdint>

#include "tools/stress/random_program.h"
#include "tools/stress/stages.h"

namespace relight::stress {

/// A random program, and the one stage that tries it.
struct FuzzCase {
  /// Equal seeds give equal cases.
  FuzzCase(uint64_t seed, Options engine);

  Subject subject() const;
  /// Fails if the program does not compile.
  Verdict run() const { return run_stage(*stage, subject()); }
  /// For a case that shows a difference: a small one that still does.
  FuzzCase shrunk() const;

  RandomProgram program;
  bool is_network = false;
  const Stage* stage = nullptr;
  Options options;
};

}  // namespace relight::stress
