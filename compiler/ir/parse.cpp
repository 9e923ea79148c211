#include <algorithm>
#include <cctype>
#include <unordered_map>

#include <fmt/core.h>

#include "compiler/ir/annotation_parser.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/text.h"
#include "compiler/ir/verify.h"
#include "runtime/operator/registry.h"

namespace relight {
namespace {

std::optional<NodeKind> find_kind(std::string_view name) {
  for (auto kind = static_cast<int>(NodeKind::constant);
       kind <= static_cast<int>(NodeKind::fusion_group); ++kind) {
    if (kind_name(static_cast<NodeKind>(kind)) == name) return static_cast<NodeKind>(kind);
  }
  return std::nullopt;
}

/// Subtyping in which a schema's type variables match anything.
bool fits(const Type& type, const Type& wanted) {
  if (wanted.is(Type::Kind::variable) || type.is_subtype_of(wanted)) return true;
  if (wanted.is(Type::Kind::one_of)) {
    return std::ranges::any_of(wanted.elements(), [&](const TypePtr& w) { return fits(type, *w); });
  }
  return (type.is(Type::Kind::list) || type.is(Type::Kind::dict)) && type.kind() == wanted.kind() &&
         std::ranges::equal(type.elements(), wanted.elements(),
                            [](const TypePtr& a, const TypePtr& b) { return fits(*a, *b); });
}

bool accepts(const Schema& schema, Vars inputs) {
  const size_t count = schema.arguments.size();
  if (schema.is_variadic ? inputs.size() < count : inputs.size() != count) return false;
  return std::ranges::equal(inputs.first(count), schema.arguments,
                            [](Var* var, const Parameter& p) {
                              return var->constant() != nullptr ? var->constant()->has_type(*p.type)
                                                                : fits(*var->type, *p.type);
                            });
}

/// `%x.1` is a second `x`, and `%7` has no name.
std::string base_name(std::string_view name) {
  if (std::isdigit(static_cast<unsigned char>(name.front())) != 0) return "";
  return std::string(name.substr(0, name.find('.')));
}

class Parser {
 public:
  explicit Parser(const std::shared_ptr<const Source>& source)
      : source_(source),
        scanner_(source->text, source->name),
        annotations_(scanner_, *graph_->symbols()) {}

  std::unique_ptr<Graph> parse() {
    annotations_.symbol_declarations();
    scanner_.expect("graph");
    parse_block(graph_->body(), "return");
    if (!scanner_.at_end()) scanner_.fail_here("expected the end of the graph");
    verify_structure(*graph_);
    return std::move(graph_);
  }

 private:
  struct Definition {
    std::string_view name;
    AnnotationParser::Annotation annotation{Type::tensor()};
  };

  LocationPtr here() {
    return std::make_shared<Location>(Location{source_, static_cast<uint32_t>(scanner_.offset())});
  }

  void parse_block(Block* block, std::string_view terminator) {
    const Scanner::Nesting nesting(scanner_);
    block->head()->location = here();
    scanner_.expect("(");
    scanner_.items_until(")", [&] { define(block->head(), definition()); });
    scanner_.expect(":");
    while (!scanner_.accept(terminator)) parse_node(block);
    block->tail()->location = here();
    for (Var* result : operands()) block->add_result(result);
  }

  void parse_node(Block* block) {
    Builder builder(block);
    builder.location = here();
    std::vector<Definition> outputs;
    if (scanner_.peek("%")) {
      scanner_.items_until("=", [&] { outputs.push_back(definition()); });
    } else {
      scanner_.accept("=");
    }

    const std::string_view name = scanner_.word(":");
    const NodeKind kind = find_kind(name).value_or(NodeKind::call);
    Attribute attribute =
        annotations_.attribute(kind, outputs.empty() ? *Type::any() : *outputs[0].annotation.type);
    const std::vector<Var*> inputs = operands();
    if (kind == NodeKind::call) {
      parse_call(builder, name, inputs, outputs);
      return;
    }
    Node* node = builder.node(kind, inputs, std::move(attribute));
    while (scanner_.accept(fmt::format("block{}", node->blocks().size()))) {
      parse_block(node->add_block(), "->");
    }
    for (const Definition& output : outputs) define(node, output);
  }

  void parse_call(Builder& builder, std::string_view name, Vars inputs,
                  const std::vector<Definition>& outputs) {
    for (const Operator* op : Registry::builtin().overloads(name)) {
      if (accepts(op->schema, inputs) && op->schema.results.size() == outputs.size()) {
        const Node* node = builder.call(*op, inputs);
        for (size_t index = 0; index < outputs.size(); ++index) {
          annotate(node->output(index), outputs[index]);
        }
        return;
      }
    }
    std::string types;
    for (const Var* input : inputs) types += (types.empty() ? "" : ", ") + input->type->str();
    const std::string message = fmt::format("relight has no operator {}({})", name, types);
    builder.call(Registry::builtin().get("relight::unsupported"), {builder.constant(message)});
    for (const Definition& output : outputs) define(builder.node(NodeKind::uninitialized), output);
  }

  Definition definition() {
    scanner_.expect("%");
    Definition result{scanner_.word(".")};
    if (scanner_.accept(":")) result.annotation = annotations_.annotation();
    return result;
  }

  void define(Node* node, const Definition& output) {
    annotate(node->add_output(output.annotation.type), output);
  }

  void annotate(Var* var, const Definition& output) {
    var->type = output.annotation.type;
    var->set_fact(output.annotation.fact);
    var->name = base_name(output.name);
    vars_[output.name] = var;
  }

  std::vector<Var*> operands() {
    std::vector<Var*> vars;
    scanner_.expect("(");
    scanner_.items_until(")", [&] { vars.push_back(operand()); });
    return vars;
  }

  Var* operand() {
    if (!scanner_.accept("%")) {
      return Builder(graph_->body()->head()->next()).constant(scanner_.literal());
    }
    const std::string_view name = scanner_.word(".");
    const auto found = vars_.find(name);
    if (found == vars_.end()) scanner_.fail_here(fmt::format("%{} is not defined", name));
    return found->second;
  }

  std::shared_ptr<const Source> source_;
  std::unique_ptr<Graph> graph_ = std::make_unique<Graph>();
  Scanner scanner_;
  AnnotationParser annotations_;
  std::unordered_map<std::string_view, Var*> vars_;
};

}  // namespace

std::unique_ptr<Graph> parse_graph(const std::shared_ptr<const Source>& source) {
  return Parser(source).parse();
}

}  // namespace relight
