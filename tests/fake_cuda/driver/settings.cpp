#include "tests/fake_cuda/driver/settings.h"

#include <charconv>
#include <cstdlib>
#include <limits>
#include <string_view>

#include "tests/fake_cuda/error.h"

namespace fake_cuda {
namespace {

std::string_view variable(const char* name) {
  const char* text = std::getenv(name);
  return text == nullptr ? "" : text;
}

template <class Number>
void read_number(const char* name, Number& value, Number most) {
  const std::string_view text = variable(name);
  if (text.empty()) return;
  size_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  require(error == std::errc() && end == text.end() && number <= static_cast<size_t>(most),
          Status::invalid_value, "{} must be a number from 0 to {}, not '{}'", name, most, text);
  value = number;
}

}  // namespace

Settings Settings::from_environment() {
  Settings settings;
  read_number("FAKE_CUDA_DEVICES", settings.device_count, most_devices);
  read_number("FAKE_CUDA_CAPABILITY", settings.capability, 999);
  read_number("FAKE_CUDA_MEMORY", settings.memory, std::numeric_limits<size_t>::max());
  settings.ptx_directory = variable("FAKE_CUDA_PTX_DIR");
  settings.stubs_launches = variable("FAKE_CUDA_STUB_LAUNCHES") == "1";
  return settings;
}

}  // namespace fake_cuda
