#include "compiler/cpu/perf_map.h"

#include <cstdint>
#include <cstdlib>
#include <fstream>

#include <fmt/core.h>
#include <llvm/Object/ObjectFile.h>
#include <unistd.h>

#include "compiler/llvm/code_unit.h"

namespace relight {
namespace {

uint64_t code_size(std::string_view object) {
  const auto file = value_or_throw(llvm::object::ObjectFile::createObjectFile({object, "kernel"}));
  uint64_t size = 0;
  for (const llvm::object::SectionRef& section : file->sections()) {
    if (section.isText()) size += section.getSize();
  }
  return size;
}

}  // namespace

void add_to_perf_map(std::string_view name, LoadedFunction code, std::string_view object) {
  if (std::getenv("RELIGHT_PERF_MAP") == nullptr) return;
  // `perf` looks nowhere else. Each line is one write, so compilers may share the file.
  std::ofstream(fmt::format("/tmp/perf-{}.map", getpid()), std::ios::app) << fmt::format(
      "{:x} {:x} relight_{}\n", reinterpret_cast<uintptr_t>(code), code_size(object), name);
}

}  // namespace relight
