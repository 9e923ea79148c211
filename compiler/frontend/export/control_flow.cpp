// The higher-order operators, whose operands are graphs.

#include <algorithm>

#include "compiler/frontend/export/graph_writer.h"
#include "runtime/support/error.h"

namespace relight::exported {
namespace {

std::vector<Code> concatenated(std::initializer_list<std::span<const Code>> parts) {
  std::vector<Code> all;
  for (const std::span<const Code> part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

}  // namespace

void GraphWriter::write_higher_order(const Site& site, std::string_view name) {
  if (name == "cond") {
    write_cond(site);
  } else if (name == "with_effects") {
    write_with_effects(site);
  } else if (name == "while_loop") {
    write_while_loop(site);
  } else if (name == "scan") {
    write_scan(site, site.subgraph(0), site.list(1), site.list(2), site.list(3));
  } else if (name == "map_impl") {
    write_scan(site, site.subgraph(0), {}, site.list(1), site.list(2));
  } else if (name == "invoke_subgraph") {
    write_inlined(site, 0, 2);
  } else if (name == "wrap_with_set_grad_enabled") {
    script_.block(fmt::format("with torch.set_grad_enabled({})", site.scope.code(site.operand(0))),
                  [&] { write_inlined(site, 1, 2); });
  } else if (name == "wrap_with_autocast") {
    write_autocast(site);
  } else {
    write_unsupported(site, fmt::format("relight has no operator higher_order::{}", name));
  }
}

// A region acts only on its own type of device, and that of the export stands for the module's.
void GraphWriter::write_autocast(const Site& site) {
  const std::string& device = site.operand(0)["as_string"].as_string();
  const Code is_enabled = site.scope.code(site.operand(2));
  const bool acts = std::ranges::any_of(
      site.subgraph(4)["tensor_values"].members(),
      [&](const Json& meta) { return meta["device"]["type"].as_string() == device; });
  if (!acts || (is_enabled == "False" && autocast_depth_ == 0)) return write_inlined(site, 4, 5);
  Code dtype = site.scope.code(site.operand(1));
  if (dtype == "None") dtype = fmt::format("torch.get_autocast_dtype({})", string_code(device));
  ++autocast_depth_;
  script_.block(fmt::format("with ops.relight.autocast_region({}, {}, {})", string_code(device),
                            dtype, is_enabled),
                [&] { write_inlined(site, 4, 5); });
  --autocast_depth_;
}

// A token only keeps effects in order, as statements are anyway.
void GraphWriter::write_with_effects(const Site& site) {
  const std::string& target = site.operand(1)["as_operator"].as_string();
  const Json* token = site.outputs.empty() ? nullptr : name_of(site.outputs.front());
  if (token == nullptr || target == site.target) fail("{} gives no token", site.target);
  site.scope.bind(*token, "None");
  write_node(
      {site.graph, site.node, target, site.inputs.subspan(2), site.outputs.subspan(1), site.scope});
}

void GraphWriter::write_cond(const Site& site) {
  const Code header = fmt::format("if bool({})", site.scope.code(site.operand(0)));
  const std::vector<Code> operands = site.list(3);
  const std::vector<Code> results = define_outputs(site);
  script_.block(header, [&] { script_.assign(results, write(site.subgraph(1), operands)); });
  script_.block("else", [&] { script_.assign(results, write(site.subgraph(2), operands)); });
}

void GraphWriter::write_while_loop(const Site& site) {
  std::vector<Code> initial = site.list(2);
  const std::vector<Code> others = site.list(3);
  // The results are fresh even if the body never runs.
  if (site.operand(2).find("as_tensors") != nullptr) {
    for (Code& tensor : initial) tensor += ".clone()";
  }
  const std::vector<Code> carried = define_outputs(site);
  const std::vector<Code> operands = concatenated({carried, others});
  script_.assign(carried, initial);
  script_.block("while True", [&] {
    const Code condition = joined(write(site.subgraph(0), operands));
    script_.block(fmt::format("if not bool({})", condition), [&] { script_.line("break"); });
    script_.assign(carried, write(site.subgraph(1), operands));
  });
}

void GraphWriter::write_scan(const Site& site, const Json& body, std::span<const Code> initial,
                             std::span<const Code> tables, std::span<const Code> others) {
  const std::vector<Code> outputs = define_outputs(site);
  check(!tables.empty() && outputs.size() >= initial.size(), "{} has too few operands or results",
        site.target);
  const std::span<const Code> carried = std::span(outputs).first(initial.size());
  const std::span<const Code> stacked = std::span(outputs).subspan(initial.size());
  const auto fresh_names = [&](size_t count, std::string_view wish) {
    std::vector<Code> names(count);
    for (Code& name : names) name = script_.fresh_name(wish);
    return names;
  };
  const std::vector<Code> rows = fresh_names(tables.size(), "row");
  const std::vector<Code> parts = fresh_names(stacked.size(), "part");
  const std::vector<Code> lists = fresh_names(stacked.size(), "parts");
  const Code step = script_.fresh_name("step");

  script_.assign(carried, initial);
  for (const Code& list : lists) script_.line("{} = annotate(List[Tensor], [])", list);
  script_.block(fmt::format("for {} in range({}.size(0))", step, tables[0]), [&] {
    for (size_t index = 0; index < rows.size(); ++index)
      script_.line("{} = {}[{}]", rows[index], tables[index], step);
    script_.assign(concatenated({carried, parts}),
                   write(body, concatenated({carried, rows, others})));
    for (size_t index = 0; index < parts.size(); ++index)
      script_.line("{}.append({})", lists[index], parts[index]);
  });
  for (size_t index = 0; index < stacked.size(); ++index)
    script_.line("{} = torch.stack({})", stacked[index], lists[index]);
}

void GraphWriter::write_inlined(const Site& site, size_t graph_index, size_t first_operand) {
  const std::vector<Code> results =
      write(site.subgraph(graph_index), site.operands_from(first_operand));
  const std::vector<Code> outputs = define_outputs(site);
  // A graph without results is said to give one `None`.
  if (results.empty()) return;
  script_.assign(outputs, results);
  for (size_t index = 0; index < outputs.size(); ++index)
    bases_[outputs[index]] = base_of(results[index]);
}

}  // namespace relight::exported
