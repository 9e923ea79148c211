#include "compiler/ir/verify.h"

#include "runtime/support/error.h"

namespace relight {
namespace {

bool has_signature(const Block* block, size_t parameters, size_t results) {
  return block->parameters().size() == parameters && block->results().size() == results;
}

bool check_fits(const Check& check, size_t inputs, size_t outputs) {
  if (std::holds_alternative<Matches>(check)) return inputs == 1 && outputs == 1;
  if (const auto* unchanged = std::get_if<Unchanged>(&check)) {
    return inputs == unchanged->attributes.size() && outputs == 0;
  }
  return inputs == (std::holds_alternative<Equals>(check) ? 1 : 0) && outputs == 0;
}

bool has_fitting_blocks(const Node* node) {
  const size_t outputs = node->outputs().size();
  const size_t blocks = node->blocks().size();
  switch (node->kind()) {
    case NodeKind::branch:
      return blocks == 2 && has_signature(node->block(0), 0, outputs) &&
             has_signature(node->block(1), 0, outputs);
    case NodeKind::loop:
      return blocks == 1 && has_signature(node->block(), outputs + 1, outputs + 1);
    case NodeKind::bail_out:
      return blocks == 1 && node->block()->parameters().empty();
    case NodeKind::fusion_group:
      return blocks == 1 && has_signature(node->block(), 0, outputs);
    default:
      return blocks == 0;
  }
}

bool has_fitting_operands(const Node* node) {
  const size_t inputs = node->inputs().size();
  const size_t outputs = node->outputs().size();
  switch (node->kind()) {
    case NodeKind::parameters:
    case NodeKind::fusion_group:
      return inputs == 0;
    case NodeKind::results:
    case NodeKind::resume_point:
      return outputs == 0;
    case NodeKind::constant:
    case NodeKind::uninitialized:
    case NodeKind::evaluate:
      return inputs == 0 && outputs == 1;
    case NodeKind::make_object:
      return inputs == 0 && outputs == 1 && node->output()->type->is(Type::Kind::object);
    case NodeKind::call: {
      const Schema& schema = node->op()->schema;
      return outputs == schema.results.size() &&
             (schema.is_variadic ? inputs >= schema.arguments.size()
                                 : inputs == schema.arguments.size());
    }
    case NodeKind::branch:
    case NodeKind::unpack_tuple:
    case NodeKind::unpack_list:
      return inputs == 1;
    case NodeKind::loop:
      return inputs == outputs + 2;
    case NodeKind::make_tuple:
    case NodeKind::make_list:
      return outputs == 1;
    case NodeKind::make_dict:
      return inputs % 2 == 0 && outputs == 1;
    case NodeKind::element:
      return inputs == 2 && outputs == 1;
    case NodeKind::set_attribute:
      return inputs == 2 && outputs == 0;
    case NodeKind::get_attribute:
    case NodeKind::cast:
    case NodeKind::is_instance:
    case NodeKind::profile:
    case NodeKind::view:
      return inputs == 1 && outputs == 1;
    case NodeKind::guard:
      return check_fits(node->get<Check>(), inputs, outputs);
    case NodeKind::bail_out:
      return check_fits(node->get<Exit>().check, inputs, outputs);
  }
  return false;
}

[[noreturn]] void refuse(const Node* node, std::string_view problem) {
  fail("{} {}{}", node->name(), problem, node->location ? "\n" + node->location->traceback() : "");
}

void verify_block(const Block* block) {
  for (const Node* node = block->head(); node != nullptr; node = node->next()) {
    if (!has_fitting_operands(node)) refuse(node, "has the wrong number of inputs or outputs");
    if (!has_fitting_blocks(node)) refuse(node, "has blocks that do not fit it");
    for (const Var* input : node->inputs()) {
      if (input->node()->parent() == nullptr || !input->node()->dominates(node)) {
        refuse(node, "uses a value that is not defined on every path to it");
      }
    }
    for (const Block* nested : node->blocks()) verify_block(nested);
  }
}

}  // namespace

void verify_structure(const Graph& graph) { verify_block(graph.body()); }

}  // namespace relight
