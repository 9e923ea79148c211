#include "compiler/ir/builder.h"

#include <cassert>

#include "runtime/operator/registry.h"

namespace relight {

Node* Builder::insert(NodeKind kind, const Operator* op, Vars inputs) {
  Node* node = graph().create(kind, op);
  node->location = location;
  for (Var* input : inputs) node->add_input(input);
  node->move_before(anchor_);
  return node;
}

Node* Builder::node(NodeKind kind, Vars inputs, Attribute attribute) {
  Node* node = insert(kind, nullptr, inputs);
  node->attribute = std::move(attribute);
  return node;
}

Var* Builder::value(NodeKind kind, Vars inputs, TypePtr type, Attribute attribute) {
  return node(kind, inputs, std::move(attribute))->add_output(std::move(type));
}

Var* Builder::constant(Value constant_value, TypePtr type) {
  if (type == nullptr) type = constant_value.type();
  return value(NodeKind::constant, {}, std::move(type), std::move(constant_value));
}

Node* Builder::call(const Operator& op, Vars arguments) {
  Node* node = insert(NodeKind::call, &op, arguments);
  for (const Parameter& result : op.schema.results) node->add_output(result.type);
  return node;
}

Var* Builder::call(std::string_view qualified_name, Vars arguments) {
  const Operator& op = Registry::builtin().get(qualified_name);
  std::vector<Var*> complete(arguments.begin(), arguments.end());
  while (complete.size() < op.schema.arguments.size()) {
    complete.push_back(constant(op.schema.arguments[complete.size()].default_value.value()));
  }
  return call(op, complete)->output();
}

Var* Builder::tuple(Vars items) {
  std::vector<TypePtr> types;
  for (const Var* item : items) types.push_back(item->type);
  return value(NodeKind::make_tuple, items, Type::tuple(std::move(types)));
}

void Cloner::map(Vars originals, Vars copies) {
  assert(originals.size() == copies.size());
  for (size_t index = 0; index < originals.size(); ++index) map(originals[index], copies[index]);
}

Var* Cloner::lookup(Var* original, Graph& target) {
  if (const auto found = copies_.find(original); found != copies_.end()) return found->second;
  if (&original->node()->graph() == &target) return original;
  assert(original->node()->is(NodeKind::constant) || original->node()->is(NodeKind::uninitialized));
  Builder top(target.body()->head()->next());
  return clone(original->node(), top)->output();
}

std::vector<Var*> Cloner::lookup(Vars originals, Graph& target) {
  std::vector<Var*> copies;
  for (Var* original : originals) copies.push_back(lookup(original, target));
  return copies;
}

LocationPtr Cloner::relocate(const LocationPtr& original, const LocationPtr& call_site) {
  if (locations_ == Locations::keep) return original;
  if (locations_ == Locations::replace || original == nullptr) return call_site;
  LocationPtr& inlined = inlined_locations_[original.get()];
  if (inlined == nullptr) {
    inlined = std::make_shared<Location>(
        Location{original->source, original->offset, relocate(original->caller, call_site)});
  }
  return inlined;
}

void Cloner::clone_outputs(const Node* original, Node* copy) {
  for (const Var* output : original->outputs()) {
    Var* added = copy->add_output(output->type);
    added->name = output->name;
    added->set_fact(output->fact());
    map(output, added);
  }
}

Node* Cloner::clone(const Node* node, Builder& builder, const NodeCopier& copy_nodes) {
  Node* copy = builder.insert(node->kind(), node->op(), lookup(node->inputs(), builder.graph()));
  copy->attribute = node->attribute;
  copy->location = relocate(node->location, builder.location);
  copy->site = node->site;
  copy->is_blamed = node->is_blamed;
  for (const Block* block : node->blocks()) {
    Block* block_copy = copy->add_block();
    Builder nested(block_copy);
    nested.location = builder.location;
    clone_block(block, nested, copy_nodes);
  }
  clone_outputs(node, copy);
  return copy;
}

void Cloner::clone_block(const Block* block, Builder& builder, const NodeCopier& copy_nodes) {
  Block* copy = builder.anchor()->parent();
  clone_outputs(block->head(), copy->head());
  const std::vector<Var*> results =
      copy_nodes ? copy_nodes(block, builder) : inline_block(block, copy->parameters(), builder);
  for (Var* result : results) copy->add_result(result);
}

std::vector<Var*> Cloner::inline_block(const Block* block, Vars arguments, Builder& builder) {
  map(block->parameters(), arguments);
  for (const Node* node : block->nodes()) clone(node, builder);
  return lookup(block->results(), builder.graph());
}

namespace {

void copy_body(const Block* body, Graph& empty) {
  Builder builder(empty.body());
  Cloner().clone_block(body, builder);
  empty.body()->head()->location = body->head()->location;
  empty.body()->tail()->location = body->tail()->location;
}

}  // namespace

void copy_graph(const Graph& graph, Graph& empty) {
  assert(graph.symbols()->size() == 0);
  copy_body(graph.body(), empty);
}

void compact_graph(Graph& graph) { copy_body(graph.take_body().get(), graph); }

std::unique_ptr<Graph> clone_graph(const Graph& graph) {
  auto copy = std::make_unique<Graph>();
  copy_graph(graph, *copy);
  return copy;
}

}  // namespace relight
