#include "compiler/passes/assertions.h"

namespace relight {
namespace {

void assert_each(Editor& editor, const Node* call, std::span<Var* const> vars, Node* before) {
  editor.insert(before, [&](Builder& builder) {
    builder.location = call->location;
    for (Var* var : vars) {
      if (!var->has_fact()) continue;
      Node* assertion = builder.node(NodeKind::bail_out, {var}, Exit{Matches()});
      assertion->add_block();
      assertion->add_output(var->type)->set_fact(var->fact());
      assertion->site = assertion_site;
    }
  });
}

}  // namespace

void assert_facts(Editor& editor) {
  for (Node* node : editor.graph().body()->nodes_recursively()) {
    if (!node->is(NodeKind::call)) continue;
    assert_each(editor, node, node->inputs(), node);
    assert_each(editor, node, node->outputs(), node->next());
  }
}

}  // namespace relight
