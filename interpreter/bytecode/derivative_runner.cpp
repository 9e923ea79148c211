#include "interpreter/bytecode/derivative_runner.h"

#include <mutex>
#include <unordered_map>

#include "compiler/frontend/composites.h"
#include "compiler/ir/builder.h"
#include "runtime/support/fork_safety.h"

namespace relight {
namespace {

/// A graph that does nothing but call a built-in operator, with its bytecode.
struct Script {
  explicit Script(const Operator& op) {
    for (const Parameter& parameter : op.schema.arguments)
      graph.body()->add_parameter(parameter.type);
    graph.body()->add_result(Builder(graph.body()).call(op, graph.body()->parameters())->output());
    frontend::inline_composites(graph);
    code = compile_baseline(graph, false);
  }

  Graph graph;
  Bytecode code;
};

const Bytecode& bytecode_of(const Operator& op) {
  static std::mutex mutex;
  static std::unordered_map<const Operator*, Script> scripts;
  const ForkDelay delay;
  const std::lock_guard lock(mutex);
  return scripts.try_emplace(&op, op).first->second.code;
}

}  // namespace

Tape::Apply interpret_derivatives(const Context& outer) {
  return [&outer](const Operator& op, std::span<const Value> arguments) {
    Context context{outer.stats, outer.gpu};
    context.tape = outer.tape;
    SmallVector<Value, 8> consumed(arguments.begin(), arguments.end());
    return std::get<Value>(interpret(bytecode_of(op), {consumed.data(), consumed.size()}, context));
  };
}

}  // namespace relight
