// TorchScript archives, flatbuffers and the files of `torch.save`.

#include "compiler/frontend/archive/saved_value.h"
#include "runtime/support/error.h"
#include "tests/fuzz/support.h"

using namespace relight;

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string file = fuzz::as_file(fuzz::as_text(data, size));
  try {
    load_value_from_memory(file);
  } catch (const Error&) {
    fuzz::load_model(file);
  }
  return 0;
}
