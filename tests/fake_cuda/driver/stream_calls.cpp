#include "tests/fake_cuda/driver/driver.h"

namespace fake_cuda {

Status cuStreamCreate(Handle* stream, unsigned flags) {
  return enter(__func__, [&](Context& context) {
    Handle& result = output(stream);
    require(flags <= non_blocking, Status::invalid_value, "unknown flags {:#x}", flags);
    result = context.streams.add({.is_blocking = flags != non_blocking});
  });
}

Status cuStreamDestroy_v2(Handle stream) {
  return enter(__func__, [&](Context& context) {
    context.streams[stream].capture.reset();
    // Its pending work still runs.
    context.synchronize(stream);
    context.streams.remove(stream);
  });
}

Status cuStreamSynchronize(Handle stream) {
  return enter(__func__, [&](Context& context) {
    context.synchronize(stream);
    ++driver().counters.synchronizations;
  });
}

}  // namespace fake_cuda
