#include "compiler/region/gpu_program.h"

#include <fmt/ranges.h>

namespace relight {

std::string print_program(const GpuProgram& program) {
  std::string text;
  for (const Kernel& kernel : program.kernels) text += "alone\n" + print_kernel(kernel);
  for (const Sequence& sequence : program.sequences) {
    text += "sequence\n";
    for (const Kernel& stage : sequence.stages) text += print_kernel(stage);
  }
  for (const auto& [region, parameters, is_address, reported] : program.loops) {
    text += fmt::format("loop of {} with addresses {}", parameters, is_address);
    if (reported) text += fmt::format(", reporting {}", *reported);
    text += "\n" + print_region(region);
  }
  if (const std::optional<FlashAttention>& attention = program.attention) {
    text += fmt::format("{}attention over {} of {}\n", attention->is_causal ? "causal " : "",
                        attention->width, dtype_name(attention->dtype));
  }
  if (program.twister) text += "twister\n";
  return text;
}

}  // namespace relight
