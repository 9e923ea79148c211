// The files of `numpy.save`.

#include "runtime/support/error.h"
#include "tests/fuzz/support.h"
#include "tools/cli/npy.h"

using namespace relight;

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    parse_npy(fuzz::as_text(data, size));
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
