// Nodes that call an operator of the registry.

#include "compiler/frontend/export/graph_writer.h"
#include "compiler/frontend/export/weights.h"
#include "runtime/operator/registry.h"
#include "runtime/support/error.h"

namespace relight::exported {
namespace {

/// A tensor for a number that PyTorch lets stand for one, as in `sub.Tensor(1, x)`.
Code wrapped_number(const Code& number, int64_t result_dtype) {
  if (result_dtype == static_cast<int64_t>(DType::boolean))
    return fmt::format("ops.relight.scalar_tensor({0}, ops.relight.default_dtype({0}))", number);
  return fmt::format("torch.scalar_tensor({}, dtype={})", number, result_dtype);
}

}  // namespace

void GraphWriter::write_operator(const Site& site, std::string_view space, std::string_view name,
                                 std::string_view overload) {
  const std::string qualified = fmt::format("{}::{}", space, name);
  const auto overloads = Registry::builtin().overloads(qualified);
  if (overloads.empty()) {
    // Its operands may be of a kind that only it takes.
    write_assignment(site, fmt::format("ops.{}.{}()", space, name));
    return;
  }
  if (qualified.starts_with("aten::as_strided")) require_traced_strides(site);

  // Tracing drops a `contiguous()` that PyTorch's strides made idle, and relight's may differ. So a
  // view may copy, unless a later write could tell.
  const bool is_view = qualified == "aten::view" && overload == "default";
  const bool may_copy = is_view && !written_views_.contains(&site.node);
  write_assignment(site, fmt::format("ops.{}.{}({})", space, may_copy ? "reshape" : name,
                                     joined(call_arguments(site, overload))));
  if (is_view) views_[base_of(site.scope.code(site.operand(0)))].insert(&site.node);
  for (const Operator* op : overloads) note_aliases_and_writes(site, op->schema);
}

// The frontend picks an overload by the types of the arguments, so they must leave it no choice.
std::vector<Code> GraphWriter::call_arguments(const Site& site, std::string_view overload) {
  constexpr int64_t keyword_kind = 2;
  const std::span<const Json> outputs = site.outputs;
  const bool gives_tensor = !outputs.empty() && outputs[0].find("as_tensor") != nullptr;
  std::vector<Code> arguments;
  bool by_name = false;
  for (const Json& input : site.inputs) {
    const Json& operand = input["arg"];
    const std::string& name = input["name"].as_string();
    Code code = site.scope.code(operand);
    if (name == "self" && is_number(operand) && gives_tensor && !overload.starts_with("Scalar"))
      code = wrapped_number(code, dtype_code(site.meta(outputs[0])["dtype"]));
    // The oldest files do not say which arguments were keywords, and any may have been skipped.
    // Those of `view` stay in their places, as `reshape` has other names for them.
    const Json* kind = input.find("kind");
    by_name = by_name ||
              (kind != nullptr ? kind->as_int() == keyword_kind
                               : !name.empty() && site.target != "torch.ops.aten.view.default");
    // A dtype is an int, so that `view(x, 6)` would ask for a size.
    by_name = by_name || (overload == "dtype" && name == "dtype");
    check(!by_name || is_identifier(name), "'{}' is no name for an argument", name);
    arguments.push_back(by_name ? fmt::format("{}={}", name, code) : code);
  }
  return arguments;
}

// The new strides were worked out from PyTorch's, and with others would pick the wrong elements.
void GraphWriter::require_traced_strides(const Site& site) {
  const Code tensor = site.scope.code(site.operand(0));
  for (size_t dim = 0; const Json& stride : site.meta(site.operand(0))["strides"].items()) {
    if (const Json* fixed = stride.find("as_int")) {
      script_.require(
          fmt::format("{0}.size({1}) <= 1 or {0}.stride({1}) == {2}", tensor, dim, fixed->as_int()),
          string_code("as_strided() is given a tensor with other strides than at the export"));
    }
    ++dim;
  }
}

void GraphWriter::note_aliases_and_writes(const Site& site, const Schema& schema) {
  for (const Json& input : site.inputs) {
    const std::optional<size_t> index = schema.find_argument(input["name"].as_string());
    if (!index || !schema.arguments[*index].type->is(Type::Kind::tensor)) continue;
    const Parameter& parameter = schema.arguments[*index];
    if (parameter.alias_set == 0) continue;

    const Code base = base_of(site.scope.code(input["arg"]));
    if (parameter.is_written) written_views_.merge(views_[base]);
    for (const Json& output : site.outputs) {
      if (!output.choice().is_array()) {
        bases_[site.scope.code(output)] = base;
        continue;
      }
      for (const Code& part : site.scope.item_codes(output)) bases_[part] = base;
    }
  }
}

Code GraphWriter::base_of(const Code& tensor) const {
  const auto found = bases_.find(tensor);
  return found == bases_.end() ? tensor : found->second;
}

}  // namespace relight::exported
