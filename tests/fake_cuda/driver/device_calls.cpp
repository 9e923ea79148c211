#include "tests/fake_cuda/driver/driver.h"

namespace fake_cuda {

Status cuInit(unsigned flags) {
  return enter(__func__, [&] {
    require(flags == 0, Status::invalid_value, "the flags must be 0");
    if (driver().find_device([](Context&) { return true; })) return;
    driver().settings.reset();
    const Settings settings = Settings::from_environment();
    if (settings.device_count == 0) fail_quietly(Status::no_device);
    driver().settings = settings;
  });
}

Status cuGetErrorString(Status status, const char** meaning) {
  if (meaning == nullptr) return Status::invalid_value;
  *meaning = meaning_of(status);
  return *meaning == nullptr ? Status::invalid_value : Status::success;
}

Status cuDeviceGet(int* device, int ordinal) {
  return enter(__func__, [&] {
    driver().check_device(ordinal);
    output(device) = ordinal;
  });
}

Status cuDeviceGetAttribute(int* value, Attribute attribute, int device) {
  return enter(__func__, [&] {
    driver().check_device(device);
    const bool is_major = attribute == Attribute::major_capability;
    require(is_major || attribute == Attribute::minor_capability, Status::not_supported,
            "the stand-in lacks the attribute {}", static_cast<int>(attribute));
    const int capability = driver().settings->capability;
    output(value) = is_major ? capability / 10 : capability % 10;
  });
}

}  // namespace fake_cuda
