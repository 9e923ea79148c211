#pragma once

#include "compiler/cache/code_image.h"
#include "compiler/cpu/cpu_compiler.h"

namespace relight {

/// Compiles kernels and regions for any processor, and links them into one image.
class ImageBuilder {
 public:
  ImageBuilder(Target target, KernelCache cache);

  /// Gives the function's offset in the image. Equal kernels are compiled once.
  uint64_t add(const Kernel& kernel);
  uint64_t add(const Region& region);

  const CodeImage& image() const { return image_; }

 private:
  template <class Source>
  uint64_t add(const Source& source, const std::string& text);

  CpuCompiler compiler_;
  CodeImage image_;
};

/// Lets a `CpuCompiler` make code for other architectures than the host's. A program that never
/// calls this is linked without their code generators.
void start_all_code_generators();

}  // namespace relight
