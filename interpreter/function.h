#pragma once

#include "compiler/frontend/program.h"
#include "interpreter/compile_queue.h"
#include "interpreter/interpreter.h"
#include "runtime/thread_pool.h"

namespace relight {

struct Engine {
  explicit Engine(Options engine_options)
      : options(std::move(engine_options)),
        pool(options.threads > 0 ? options.threads
                                 : static_cast<int>(std::thread::hardware_concurrency())) {}

  const Options options;
  ThreadPool pool;
  CompileQueue compiler;
};

class Function {
 public:
  Function(Method method, Engine& /*engine*/)
      : method_(std::move(method)), code_(compile_baseline(*method_.graph, false)) {}

  const Schema& signature() const { return method_.signature; }

  Value call(std::vector<Value> arguments, CallStats& stats) {
    Context context{stats};
    return std::get<Value>(interpret(code_, arguments, context));
  }

 private:
  Method method_;
  Bytecode code_;
};

}  // namespace relight
