#include "compiler/kernel/kernel.h"

#include <span>
#include <string_view>

#include <fmt/core.h>

namespace relight {
namespace {

std::string print_indices(std::span<const Index> indices) {
  std::string text;
  for (const Index& index : indices) {
    text += fmt::format("{}{}{}", text.empty() ? "" : ", ", index.is_slot ? "$" : "", index.value);
  }
  return "[" + text + "]";
}

std::string print_accesses(std::string_view role, std::span<const Access> accesses) {
  std::string text;
  for (size_t number = 0; const Access& access : accesses) {
    const std::string place =
        access.is_number ? fmt::format("${}", access.slot)
                         : fmt::format("at ${} by {}", access.slot, print_indices(access.strides));
    text += fmt::format("{} {} : {} {}\n", role, number++, dtype_name(access.dtype), place);
  }
  return text;
}

}  // namespace

std::string print_kernel(const Kernel& kernel) {
  return fmt::format("kernel over {} with {} slots\n", print_indices(kernel.axes),
                     kernel.slot_count) +
         print_accesses("input", kernel.inputs) + print_accesses("output", kernel.outputs) +
         kernel.body.str();
}

}  // namespace relight
