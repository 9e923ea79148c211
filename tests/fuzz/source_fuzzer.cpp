// TorchScript source.

#include "tests/fuzz/support.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  relight::fuzz::load_model(relight::fuzz::as_text(data, size));
  return 0;
}
