#pragma once

// An `Error` is a right answer to any input. Another exception, a crash or a hang is a finding.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed);
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);
// NOLINTEND(readability-identifier-naming)

namespace relight::fuzz {

inline std::string_view as_text(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

/// No mutation of a zip file gets past its checksums. So an input may instead list the members,
/// each as `<<<NAME>>>CONTENTS`, and this zips them. Any other input stays as it is.
std::string as_file(std::string_view input);

/// Loads a model as a host does, and compiles each method to bytecode.
void load_model(std::string_view file);

}  // namespace relight::fuzz
