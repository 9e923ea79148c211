#pragma once

#include <cstdint>
#include <string>

#include "tools/cli/stress/random_program.h"
#include "tools/cli/stress/stages.h"

namespace relight::stress {

/// A random program, and the one stage that tries it.
struct FuzzCase {
  /// Equal seeds give equal cases.
  FuzzCase(uint64_t seed, Options engine);

  bool is_module() const { return !program.weights.is_none(); }
  /// The contents of a file that holds the program: an archive for a module, and else its source.
  std::string model_file() const;
  Subject subject() const;
  /// Fails if the program does not compile.
  Verdict run() const;
  /// A small case that still shows a difference. This case must show one.
  FuzzCase shrunk() const;

  RandomProgram program;
  bool is_network = false;
  bool differentiates = false;
  const Stage* stage = nullptr;
  Options options;
};

}  // namespace relight::stress
