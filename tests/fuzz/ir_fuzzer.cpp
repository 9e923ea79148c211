// IR text, which `relight opt` takes with the optimizer's nodes and a host without them.

#include "compiler/ir/text.h"
#include "runtime/support/error.h"
#include "tests/fuzz/support.h"

using namespace relight;

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string text(fuzz::as_text(data, size));
  try {
    print_graph(*parse_graph(std::make_shared<const Source>(Source{"fuzzed.ir", text})));
  } catch (const Error&) {
    return 0;
  }
  fuzz::load_model(text);
  return 0;
}
