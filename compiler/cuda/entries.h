// The entries of a module: one function for each part of a `GpuProgram`.
#pragma once

#include <string>

#include "compiler/region/gpu_program.h"

namespace llvm {
class Module;
}

namespace relight {

/// Its parameters are the slots, and those that `grid.h` adds.
void emit_entry(const Kernel& kernel, const std::string& name, llvm::Module& module);
void emit_entry(const Sequence& sequence, const std::string& name, llvm::Module& module);
void emit_entry(const BlockLoop& loop, const std::string& name, llvm::Module& module);
void emit_entry(const FlashAttention& attention, const std::string& name, llvm::Module& module);
void emit_entry(const Twister& twister, const std::string& name, llvm::Module& module);

/// Calls `visit(part, name)` for each part, in the order of the program's functions.
template <class Visit>
void for_each_entry(const GpuProgram& program, const Visit& visit) {
  const auto numbered = [&](const auto& parts, const std::string& stem) {
    for (size_t number = 0; const auto& part : parts) visit(part, stem + std::to_string(number++));
  };
  numbered(program.kernels, "kernel_");
  numbered(program.sequences, "sequence_");
  numbered(program.loops, "loop_");
  if (program.attention) visit(*program.attention, "attention");
  if (program.twister) visit(*program.twister, "twister");
}

}  // namespace relight
