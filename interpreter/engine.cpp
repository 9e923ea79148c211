#include "interpreter/engine.h"

#include "compiler/passes/pipeline.h"
#include "runtime/error.h"

namespace relight {

Engine::Engine(Options engine_options)
    : options(std::move(engine_options)),
      pool(options.threads > 0 ? options.threads
                               : static_cast<int>(std::thread::hardware_concurrency())),
      stress(options.fail_guard_every) {
  check(options.hot_after >= 0 && options.hot_loop_after >= 0, "a threshold cannot be negative");
  if (!options.disabled_passes.empty()) check_disabled_passes(options.disabled_passes);
}

}  // namespace relight
