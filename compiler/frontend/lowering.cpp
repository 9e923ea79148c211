#include "compiler/frontend/lowering.h"

#include <algorithm>
#include <ranges>

#include "compiler/frontend/annotations.h"
#include "compiler/frontend/conversion.h"
#include "runtime/containers.h"

namespace relight::frontend {
namespace {

/// What a few nodes without control flow compute.
Value evaluate(const Emitter& emit, const Var* var) {
  if (const Value* value = var->constant()) return *value;
  const Node* node = var->node();
  std::vector<Value> inputs;
  for (const Var* input : node->inputs()) inputs.push_back(evaluate(emit, input));
  if (node->is(NodeKind::cast)) return inputs[0];
  if (node->is(NodeKind::make_tuple)) return Value::tuple(std::move(inputs));
  if (node->is(NodeKind::make_list)) return Value::list(std::move(inputs));
  if (node->is(NodeKind::call) && node->outputs().size() == 1) return node->op()->call(inputs);
  emit.fail("a default or a global must be a constant");
}

}  // namespace

Lowering::Lowering(Definitions& definitions, const File& file, uint32_t offset, bool is_in_autocast)
    : definitions_(definitions), file_(&file), emit_(Builder(compiled_.graph->body())) {
  emit_.is_in_autocast = is_in_autocast;
  const Block* body = compiled_.graph->body();
  emit_.builder.location = std::make_shared<const Location>(file.source, offset);
  body->head()->location = body->tail()->location = emit_.builder.location;
}

Lowering::At::At(Lowering& lowering, uint32_t offset)
    : nesting_(lowering.definitions_.nest(*lowering.file_, offset)),
      builder_(lowering.emit_.builder),
      outer_(std::exchange(builder_.location,
                           std::make_shared<const Location>(lowering.file_->source, offset))) {}

Compiled Lowering::function(Schema signature, TypePtr result, Statements body) {
  Block* block = compiled_.graph->body();
  compiled_.signature = std::move(signature);
  for (const Parameter& parameter : compiled_.signature.arguments) {
    bind(parameter.name, block->add_parameter(parameter.type));
  }
  Var* returned = function_body(body, result);
  compiled_.always_raises = returned == nullptr;
  if (!result) result = compiled_.always_raises ? Type::none() : returned->type;
  if (compiled_.always_raises) returned = emit_.builder.value(NodeKind::uninitialized, {}, result);
  block->add_result(returned);
  compiled_.signature.results = {{.type = std::move(result)}};
  compiled_.depth = emit_.deepest;
  return std::move(compiled_);
}

Var* Lowering::function_body(Statements body, TypePtr result_type) {
  Arm arm{emit_.block()};
  within(arm, [&] {
    targets_ = {std::move(result_type)};
    statements(body);
  });
  return arm.flow.departure ? arm.flow.departure->result : nullptr;
}

Value Lowering::default_value(const Expression& expression, const TypePtr& type) {
  const At at(*this, expression.offset);
  try {
    Var* given = value(expression, type);
    constexpr size_t most_nodes = 1000;
    if (compiled_.graph->node_count() > most_nodes)
      emit_.fail("a default or a global must be a constant");
    Value result = evaluate(emit_, type ? convert(emit_, given, type, "the default") : given);
    // All calls share one list and may write it, as they do one of the model's.
    if (!result.is_tensor()) begin_constancy(result);
    return result;
  } catch (const Unreachable&) {
    emit_.fail("relight cannot compute this default");
  }
}

const Binding* Lowering::find(std::string_view name) const {
  for (const Scope& scope : scopes_ | std::views::reverse) {
    if (const auto found = scope.find(name); found != scope.end()) return &found->second;
  }
  return nullptr;
}

void Lowering::bind(std::string_view name, Meaning meaning) {
  Var* const* var = std::get_if<Var*>(&meaning);
  // PyTorch numbers its temporaries, as in `_12`, and those names would tell people nothing.
  const bool is_telling = name.find_first_not_of("_0123456789") != std::string_view::npos;
  if (var != nullptr && is_telling && (*var)->name.empty() && (*var)->constant() == nullptr) {
    (*var)->name = name;
  }
  scopes_.back()[name] = {std::move(meaning)};
}

void Lowering::refine(const Refinements& refinements) {
  for (const auto& [name, narrower] : refinements) {
    // An interface only names its classes, without their fields.
    Class* definition =
        narrower->is(Type::Kind::object) ? definitions_.find_class(narrower->name()) : nullptr;
    Var* refined = emit_.cast(as_value(find(name)->meaning),
                              definition != nullptr ? definitions_.type_of(*definition) : narrower);
    // An assignment earlier in the block is still one after its value is refined.
    scopes_.back().try_emplace(name, Binding{.is_refinement = true}).first->second.meaning =
        refined;
  }
}

TypePtr Lowering::type(const Expression& annotation) {
  return resolve_type(definitions_, *file_, annotation);
}

void Lowering::within(Arm& arm, const Action& action) {
  const Builder outer_builder = emit_.builder;
  const Targets outer_targets = targets_;
  emit_.builder = Builder(arm.block);
  emit_.builder.location = outer_builder.location;
  if (!arm.block->tail()->location) {
    arm.block->head()->location = arm.block->tail()->location = outer_builder.location;
  }
  emit_.deepest = std::max(emit_.deepest, ++emit_.depth);
  scopes_.push_back(std::move(arm.scope));
  std::swap(flow_, arm.flow);
  try {
    action();
  } catch (const Unreachable&) {
    flow_ = {.goes_on = false};
  }
  std::swap(flow_, arm.flow);
  arm.scope = std::move(scopes_.back());
  scopes_.pop_back();
  --emit_.depth;
  targets_ = outer_targets;
  emit_.builder = outer_builder;
}

}  // namespace relight::frontend
