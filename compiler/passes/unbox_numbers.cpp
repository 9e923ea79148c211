#include "compiler/passes/unbox_numbers.h"

#include <algorithm>

#include "compiler/analysis/fusion_group.h"
#include "runtime/formula/expr.h"

namespace relight {
namespace {

TypePtr number_type(DType dtype) {
  if (dtype == DType::boolean) return Type::boolean();
  return is_floating(dtype) ? Type::floating() : Type::integer();
}

bool reads_known_element(const Node* node) {
  if (node->op() == nullptr || !node->op()->traits.reads_element) return false;
  const SymLayout* layout = node->input()->layout();
  return layout != nullptr && is_computable(layout->dtype) &&
         identical(element_count(layout->sizes), 1);
}

void read_in_place(Editor& editor, Node* read) {
  Var* tensor = read->input();
  const SymLayout layout = layout_in_root(tensor);
  editor.rebuild(read, [&](Builder& builder) {
    Var* offset = builder.value(NodeKind::evaluate, {}, Type::integer());
    offset->set_fact(layout.offset);
    return builder.value(NodeKind::element, {root_of(tensor), offset}, number_type(layout.dtype));
  });
  if (tensor->node()->is(NodeKind::view) && tensor->uses().empty()) editor.erase(tensor->node());
}

void narrow_result(const Node* call) {
  const auto has_dtype = [](const Var* var) { return number_dtype(*var->type).has_value(); };
  const Arithmetic& arithmetic = call->op()->arithmetic;
  if (!arithmetic.is_known() || has_dtype(call->output()) ||
      !std::ranges::all_of(call->inputs(), has_dtype)) {
    return;
  }
  DType result = DType::float64;
  if (arithmetic.formula != nullptr) {
    FormulaBuilder builder;
    result = arithmetic
                 .formula(builder.input(0, dtype_in_kernel(call->input())),
                          builder.input(1, dtype_in_kernel(call->inputs().back())))
                 .dtype();
  }
  call->output()->type = number_type(result);
}

}  // namespace

bool unbox_numbers(Editor& editor) {
  bool has_read = false;
  for (Node* node : editor.graph().body()->nodes_recursively()) {
    if (reads_known_element(node)) {
      read_in_place(editor, node);
      has_read = true;
    } else if (node->is(NodeKind::call)) {
      narrow_result(node);
    }
  }
  return has_read;
}

void unwrap_integers(Editor& editor, Node* node) {
  const auto is_integer = [](const Var* var) { return var->type->is(Type::Kind::integer); };
  if (node->name() == "aten::Int" && is_integer(node->input()))
    return editor.replace(node, {node->input()});
  if (node->name() != "aten::item") return;
  const Node* wrapper = node->input()->node();
  if (wrapper->name() != "relight::scalar_tensor" && wrapper->name() != "relight::host_scalar")
    return;
  const Value* dtype = wrapper->input(1)->constant();
  if (is_integer(wrapper->input(0)) && dtype != nullptr &&
      dtype->as_int() == static_cast<int64_t>(DType::int64) &&
      !editor.aliases().has_writers(wrapper->output())) {
    editor.replace(node, {wrapper->input(0)});
  }
}

}  // namespace relight
