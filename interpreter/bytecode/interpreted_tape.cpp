#include "interpreter/bytecode/interpreted_tape.h"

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
    Builder builder(graph.body());
    const Vars results = builder.call(op, graph.body()->parameters())->outputs();
    graph.body()->add_result(results.empty()       ? builder.constant({})
                             : results.size() == 1 ? results.front()
                                                   : builder.tuple(results));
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

Value interpret_operator(const Operator& op, std::span<Value> arguments, Context& context) {
  return std::get<Value>(interpret(bytecode_of(op), arguments, context));
}

Tensor InterpretedTape::apply(const Operator& op, std::span<const Value> arguments) {
  Context context{context_.stats, context_.gpu};
  context.tape = &tape_;
  SmallVector<Value, 8> consumed(arguments.begin(), arguments.end());
  return interpret_operator(op, {consumed.data(), consumed.size()}, context).as_tensor();
}

}  // namespace relight
