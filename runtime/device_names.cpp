#include "runtime/device_names.h"

#include <algorithm>
#include <array>

#include "runtime/support/error.h"

namespace relight {
namespace {

constexpr auto type_names = std::to_array<std::string_view>(
    {"cpu",    "cuda",          "fpga", "hip",    "hpu", "ideep", "ipu",
     "lazy",   "maia",          "meta", "mkldnn", "mps", "mtia",  "opencl",
     "opengl", "privateuseone", "ve",   "vulkan", "xla", "xpu"});
static_assert(type_names[static_cast<size_t>(Device::cuda)] == "cuda");

}  // namespace

Device device_named(std::string_view name) {
  const auto* found = std::ranges::find(type_names, name.substr(0, name.find(':')));
  check(found != type_names.end(), "there is no device '{}'", name);
  return static_cast<Device>(found - type_names.begin());
}

std::string_view device_type_name(Device device) { return type_names[static_cast<size_t>(device)]; }

}  // namespace relight
