#include "compiler/frontend/composites.h"

#include <mutex>
#include <unordered_map>

#include "compiler/frontend/lowering.h"
#include "compiler/frontend/parser.h"

namespace relight::frontend {
namespace {

Compiled compile_composite(const Operator& op) {
  const Schema& schema = op.schema;
  const std::string name =
      schema.overload.empty() ? schema.name : schema.name + "." + schema.overload;
  const File file{.source = std::make_shared<const Source>(name, op.body)};
  std::vector<TypePtr> results;
  results.reserve(schema.results.size());
  for (const Parameter& result : schema.results) results.push_back(result.type);
  const TypePtr result = results.empty()       ? Type::none()
                         : results.size() == 1 ? results[0]
                                               : Type::tuple(results);
  Definitions nothing_else;
  const DeviceScope for_any_device(Device::cpu);
  return Lowering(nothing_else, file, 0).function(schema, result, parse_function_body(file.source));
}

}  // namespace

const Compiled& compiled_composite(const Operator& op) {
  // Composites call each other.
  static std::recursive_mutex mutex;
  static std::unordered_map<const Operator*, std::optional<Compiled>> cache;
  const std::scoped_lock lock(mutex);
  const auto [entry, is_new] = cache.try_emplace(&op);
  std::optional<Compiled>& compiled = entry->second;
  if (is_new) {
    try {
      compiled = compile_composite(op);
    } catch (...) {
      cache.erase(&op);
      throw;
    }
  }
  if (!compiled) throw std::logic_error(op.schema.str() + " is defined by itself");
  return *compiled;
}

void inline_composites(Graph& graph) {
  for (Node* node : graph.body()->nodes_recursively()) {
    if (!node->has_form(Form::composite)) continue;
    Emitter emit{Builder(node)};
    const Block* body = compiled_composite(*node->op()).graph->body();
    std::vector<Var*> results =
        Cloner(Cloner::Locations::replace).inline_block(body, node->inputs(), emit.builder);
    if (node->outputs().size() > 1) results = emit.items(results[0]);
    for (Var* output : node->outputs()) {
      output->replace_uses_with(emit.cast(results[output->index()], output->type));
    }
    node->erase();
  }
}

}  // namespace relight::frontend
