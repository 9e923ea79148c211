#include "compiler/frontend/export/graph_writer.h"

#include <algorithm>
#include <array>

#include "compiler/frontend/export/narrow_products.h"
#include "runtime/support/error.h"

namespace relight::exported {
namespace {

struct Arithmetic {
  std::string_view target;
  /// The expression, with a field for each operand, of which there are three at most.
  std::string_view pattern;
};

/// Python's functions on sizes and other numbers.
constexpr std::array<Arithmetic, 30> arithmetic = {{
    {"_operator.eq", "{} == {}"},
    {"_operator.ne", "{} != {}"},
    {"_operator.lt", "{} < {}"},
    {"_operator.le", "{} <= {}"},
    {"_operator.gt", "{} > {}"},
    {"_operator.ge", "{} >= {}"},
    {"_operator.pos", "{}"},
    {"_operator.neg", "-({})"},
    {"_operator.add", "{} + {}"},
    {"_operator.sub", "{} - {}"},
    {"_operator.mul", "{} * {}"},
    {"_operator.truediv", "{} / {}"},
    {"_operator.floordiv", "{} // {}"},
    {"_operator.mod", "{} % {}"},
    {"_operator.pow", "({}) ** ({})"},
    {"_operator.and_", "{} & {}"},
    {"_operator.or_", "{} | {}"},
    {"_operator.lshift", "{} << {}"},
    {"_operator.rshift", "{} >> {}"},
    {"math.trunc", "{}"},
    {"math.floor", "math.floor({})"},
    {"math.ceil", "math.ceil({})"},
    {"torch.sym_int", "{}"},
    {"torch.sym_float", "{}"},
    {"torch.sym_not", "not {}"},
    {"torch.sym_max", "max({}, {})"},
    {"torch.sym_min", "min({}, {})"},
    {"torch.sym_ite", "{1} if {0} else {2}"},
    {"torch.sym_sqrt", "math.sqrt({})"},
    {"torch._sym_sqrt", "math.sqrt({})"},
}};

std::vector<std::string_view> split_at_dots(std::string_view text) {
  std::vector<std::string_view> parts;
  for (size_t dot = 0; (dot = text.find('.')) != std::string_view::npos;
       text.remove_prefix(dot + 1))
    parts.push_back(text.substr(0, dot));
  parts.push_back(text);
  return parts;
}

/// Where the innermost frame of the node's stack trace is, as a comment.
std::string origin_comment(const Json& node) {
  constexpr std::string_view frame_start = "File \"";
  const Json* trace = node["metadata"].find("stack_trace");
  const size_t start = trace != nullptr ? trace->as_string().rfind(frame_start) : std::string::npos;
  if (start == std::string::npos) return "";
  const std::string_view frame = std::string_view(trace->as_string()).substr(start);
  const auto is_control = [](unsigned char letter) { return letter < ' '; };
  return "  # " + std::string(frame.begin(), std::ranges::find_if(frame, is_control));
}

}  // namespace

const Json& GraphWriter::Site::operand(size_t index) const {
  check(index < inputs.size(), "{} is given too few operands", target);
  return inputs[index]["arg"];
}

std::vector<Code> GraphWriter::Site::operands_from(size_t first) const {
  std::vector<Code> codes;
  for (size_t index = first; index < inputs.size(); ++index)
    codes.push_back(scope.code(operand(index)));
  return codes;
}

std::vector<Code> GraphWriter::write_program(Script& script, const Json& graph,
                                             std::span<const Code> inputs,
                                             const InnerTensors& inner_tensors) {
  // Only a pass over all the nodes tells which views are written. Most graphs have none, and for
  // those the first draft is right.
  Script draft = script;
  GraphWriter first(draft, inner_tensors, {});
  std::vector<Code> outputs = first.write(graph, inputs);
  if (!first.written_views_.empty())
    return GraphWriter(script, inner_tensors, first.written_views_).write(graph, inputs);
  script = std::move(draft);
  return outputs;
}

std::vector<Code> GraphWriter::write(const Json& graph, std::span<const Code> inputs) {
  const std::span<const Json> declared = graph["inputs"].items();
  check(declared.size() == inputs.size(), "a graph takes {} inputs, but is given {}",
        declared.size(), inputs.size());
  Scope scope;
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (const Json* name = name_of(declared[index])) scope.bind(*name, inputs[index]);
  }
  const NarrowProducts products(graph);
  for (const Json& node : graph["nodes"].items()) {
    const Site site = {
        graph, node, node["target"].as_string(), node["inputs"].items(), node["outputs"].items(),
        scope};
    if (const std::optional<Code> product = products.code_for(node, scope)) {
      write_assignment(site, *product);
    } else if (!products.absorbs(node)) {
      write_node(site);
    }
  }
  std::vector<Code> outputs;
  for (const Json& output : graph["outputs"].items()) outputs.push_back(scope.code(output));
  return outputs;
}

void GraphWriter::write_node(const Site& site) {
  const std::string& target = site.target;
  const auto* known = std::ranges::find(arithmetic, target, &Arithmetic::target);
  const std::vector<std::string_view> path = split_at_dots(target);
  const bool is_operator =
      target.starts_with("torch.ops.") && std::ranges::all_of(path, is_identifier);
  if (known != arithmetic.end()) {
    write_arithmetic(site, known->pattern);
  } else if (target == "torch.ops.export.access_subclass_inner_tensor.default") {
    bind_inner_tensor(site);
  } else if (is_operator && path.size() == 4 && path[2] == "higher_order") {
    write_higher_order(site, path[3]);
  } else if (is_operator && path.size() == 5) {
    write_operator(site, path[2], path[3], path[4]);
  } else {
    write_unsupported(site, fmt::format("relight has no operator {}", target));
  }
}

void GraphWriter::write_arithmetic(const Site& site, std::string_view pattern) {
  std::vector<Code> operands = site.operands_from(0);
  check(std::ranges::count(pattern, '{') == std::ssize(operands), "{} is given {} operands",
        site.target, operands.size());
  operands.resize(3);
  write_assignment(site, fmt::format(fmt::runtime(pattern), operands[0], operands[1], operands[2]));
}

void GraphWriter::bind_inner_tensor(const Site& site) {
  const std::string& name = site.operand(1)["as_string"].as_string();
  const auto found = inner_tensors_.find({site.scope.code(site.operand(0)), name});
  if (found == inner_tensors_.end())
    return write_unsupported(
        site,
        fmt::format("relight finds the tensor '{}' only inside a weight of a subclass", name));
  site.scope.bind(site.node["outputs"].at(0)["as_tensor"]["name"], found->second);
}

void GraphWriter::write_unsupported(const Site& site, std::string_view message) {
  write_assignment(site, fmt::format("ops.relight.unsupported({})", string_code(message)));
}

void GraphWriter::write_assignment(const Site& site, Code value) {
  const std::span<const Json> outputs = site.outputs;
  // TorchScript's `item` gives a number of any type, and its `**` always a float.
  if (outputs.size() == 1 && is_number(outputs[0]))
    value = fmt::format("{}({})", type_of(outputs[0]), value);

  std::vector<Code> targets;
  for (const Json& output : outputs) {
    if (const Json* list = output.find("as_tensors")) {
      Code pattern;
      for (const Json& item : list->items()) pattern += define(site.scope, &item["name"]) + ", ";
      targets.push_back(pattern.empty() ? "_" : fmt::format("({})", pattern));
    } else {
      targets.push_back(define(site.scope, name_of(output)));
    }
  }
  const Code start = targets.empty() ? "" : joined(targets) + " = ";
  script_.line("{}{}{}", start, value, origin_comment(site.node));
}

std::vector<Code> GraphWriter::define_outputs(const Site& site) {
  std::vector<Code> variables;
  for (const Json& output : site.outputs) {
    if (const Json* list = output.find("as_tensors")) {
      for (const Json& item : list->items()) variables.push_back(define(site.scope, &item["name"]));
    } else {
      variables.push_back(define(site.scope, name_of(output)));
    }
  }
  return variables;
}

Code GraphWriter::define(Scope& scope, const Json* name) {
  if (name == nullptr) return script_.fresh_name("unused");
  Code variable = script_.fresh_name(name->as_string());
  scope.bind(*name, variable);
  return variable;
}

}  // namespace relight::exported
