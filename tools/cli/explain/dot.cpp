#include "tools/cli/explain/dot.h"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "tools/cli/json.h"
#include "tools/cli/wording.h"

namespace relight {
namespace {

constexpr std::string_view preamble = R"(digraph relight {
graph [fontname="Helvetica", fontsize=11, labeljust=l, ranksep=0.3];
node [fontname="Helvetica", fontsize=10, shape=box, style="rounded,filled", fillcolor=white, height=0.3];
edge [fontname="Helvetica", fontsize=9, color=gray40, arrowsize=0.7];
)";
constexpr std::string_view kernel_style = R"(style="rounded,filled", fillcolor="#d9f0d3")";
constexpr std::string_view block_style = "style=dashed";
constexpr std::string_view unfused_style = R"(fillcolor="#fddbc7")";
constexpr std::string_view guard_style = R"(shape=hexagon, style=filled, fillcolor="#fff3b0")";
constexpr std::string_view terminal_style = R"(shape=ellipse, style=filled, fillcolor="#d1e5f0")";
constexpr std::string_view constant_style = "shape=plaintext, style=solid, fontcolor=gray40";

std::string in_quotes(const std::string& text) {
  std::string quoted = "\"";
  for (const char letter : valid_utf8(text)) {
    if (letter == '"' || letter == '\\') quoted += '\\';
    if (letter == '\n') {
      quoted += "\\n";
    } else if (letter == '&') {
      quoted += "&amp;";
    } else {
      quoted += letter;
    }
  }
  return quoted + '"';
}

std::string on_lines(const std::string& first, const std::string& second) {
  return second.empty() ? first : first + "\n" + second;
}

/// Draws what tensors and containers flow through. Exits, and constants other than tensors, would
/// only crowd that.
class Drawing {
 public:
  Drawing(const Findings& findings, std::string& text) : findings_(findings), text_(text) {}

  void draw(const Graph& graph, const std::string& title) {
    prefix_ = fmt::format("g{}_", graph_count_++);
    open_box(title, block_style);
    draw_block(graph.body(), "return");
    text_ += "}\n" + std::exchange(edges_, {});
  }

 private:
  void draw_block(const Block* block, const std::string& ending) {
    for (const Var* parameter : block->parameters()) {
      if (parameter->type->is(Type::Kind::object)) continue;
      const std::string id = fmt::format("{}v{}", prefix_, parameter->id());
      add_node(id, parameter->name.empty() ? parameter->type->str() : parameter->name,
               terminal_style);
      sources_[parameter] = id;
    }
    for (const Node* node : block->nodes()) draw_node(node);
    draw_plain(block->tail(), ending, terminal_style);
  }

  void draw_node(const Node* node) {
    if (node->is(NodeKind::fusion_group)) return draw_group(node);
    if (node->is(NodeKind::branch)) return draw_control(node, "if", {"then", "else"});
    if (node->is(NodeKind::loop)) return draw_control(node, "loop", {"body"});
    if (node->is(NodeKind::bail_out)) {
      if (node->check<Matches>() == nullptr) return;
      return draw_plain(node, "guard " + expectation_text(node), guard_style);
    }
    if (node->is(NodeKind::constant) || node->is(NodeKind::uninitialized)) return;
    if (node->is(NodeKind::evaluate)) return draw_plain(node, fact_text(node->output()));
    if (node->is(NodeKind::get_attribute) || node->is(NodeKind::set_attribute)) {
      const char* verb = node->is(NodeKind::get_attribute) ? "read ." : "write .";
      return draw_plain(node, verb + node->get<std::string>());
    }
    const bool is_step = node->op() != nullptr && node->op()->computes_tensor();
    const bool is_unfused = is_step && !is_in_group_;
    draw_plain(node, on_lines(operators_text(node), is_unfused ? share_text(node) : ""),
               is_unfused ? unfused_style : "");
  }

  void draw_group(const Node* group) {
    // A chain is timed as a whole, and its stages are boxes within it.
    const bool is_stage = std::exchange(is_in_group_, true);
    open_box(is_stage ? "stage" : "kernel  " + share_text(group), kernel_style);
    for (const Node* member : group->block()->nodes()) draw_node(member);
    is_in_group_ = is_stage;
    text_ += "}\n";
    for (const Var* output : group->outputs()) {
      sources_[output] = sources_[group->block()->results()[output->index()]];
    }
  }

  void draw_control(const Node* node, const std::string& name,
                    std::initializer_list<const char*> block_names) {
    draw_plain(node, on_lines(name, place_of(node)), "shape=diamond, style=filled");
    const std::string joint = id_of(node) + "_end";
    add_node(joint, "end " + name, "");
    for (size_t index = 0; const std::string block_name : block_names) {
      const Block* block = node->block(index++);
      open_box(block_name, block_style);
      draw_block(block, "end of " + block_name);
      text_ += "}\n";
      for (const Var* parameter : block->parameters()) {
        if (sources_.contains(parameter)) add_edge(id_of(node), sources_[parameter], "");
      }
      if (block->parameters().empty()) add_edge(id_of(node), id_of(block->tail()), block_name);
      add_edge(id_of(block->tail()), joint, "");
    }
    for (const Var* output : node->outputs()) sources_[output] = joint;
  }

  void draw_plain(const Node* node, const std::string& label, std::string_view style = "") {
    const std::string id = id_of(node);
    std::string tooltip = source_text(node);
    // Graphviz unescapes a tooltip twice.
    std::ranges::replace(tooltip, '\\', '/');
    add_node(id, label, fmt::format("tooltip={} {}", in_quotes(tooltip), style));

    std::set<const Var*> drawn;
    for (const Var* input : node->inputs()) {
      if (drawn.insert(input).second) draw_input(input, id);
    }
    for (const Var* output : node->outputs()) sources_[output] = id;
  }

  void draw_input(const Var* input, const std::string& user) {
    if (const Value* constant = input->constant(); constant != nullptr && constant->is_tensor()) {
      // One for each use, so that it stands beside its user.
      const std::string id = fmt::format("{}_c{}", user, input->id());
      add_node(id, guess_text(*constant), constant_style);
      add_edge(id, user, "");
    } else if (const auto source = sources_.find(input); source != sources_.end()) {
      add_edge(source->second, user,
               input->layout() != nullptr ? " " + shape_text(*input->layout()) : "");
    }
  }

  std::string share_text(const Node* node) const {
    const auto step = findings_.steps().find(node);
    if (step == findings_.steps().end()) return "not run";
    return fmt::format("{:.1f}%", 100 * step->second.seconds / seconds_);
  }

  std::string id_of(const Node* node) const { return fmt::format("{}n{}", prefix_, node->id()); }

  void open_box(const std::string& label, std::string_view style) {
    text_ += fmt::format("subgraph cluster_{} {{\ngraph [label={}, {}];\n", box_count_++,
                         in_quotes(label), style);
  }

  void add_node(const std::string& id, const std::string& label, std::string_view attributes) {
    text_ += fmt::format("{} [label={} {}];\n", id, in_quotes(label), attributes);
  }

  void add_edge(const std::string& from, const std::string& to, const std::string& label) {
    edges_ += fmt::format("{} -> {} [label={}];\n", from, to, in_quotes(label));
  }

  const Findings& findings_;
  const double seconds_ = findings_.seconds();
  std::string& text_;
  /// The edges come last, since an edge would draw its ends into the box in which it stands.
  std::string edges_;
  std::string prefix_;
  std::unordered_map<const Var*, std::string> sources_;
  int graph_count_ = 0;
  int box_count_ = 0;
  bool is_in_group_ = false;
};

}  // namespace

std::string draw_versions(const Findings& findings, std::string_view method) {
  std::string text(preamble);
  Drawing drawing(findings, text);
  for (const VersionFindings& version : findings.versions()) {
    if (version.graph == nullptr || !findings.runs_when_settled(version.code)) continue;
    drawing.draw(*version.graph, code_name(method, version.code));
  }
  return text + "}\n";
}

}  // namespace relight
