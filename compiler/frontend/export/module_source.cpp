#include "compiler/frontend/export/module_source.h"

#include "compiler/frontend/export/arguments.h"
#include "compiler/frontend/export/assumptions.h"
#include "compiler/frontend/export/graph_writer.h"
#include "runtime/nested_values.h"
#include "runtime/support/error.h"

namespace relight::exported {
namespace {

/// The member of an input's or an output's spec that names a weight, if it has one.
const Json* weight_name(const Json& spec) {
  for (const std::string_view key : {"parameter_name", "buffer_name", "tensor_constant_name"}) {
    if (const Json* name = spec.find(key)) return name;
  }
  return nullptr;
}

/// A buffer that does not persist is no part of a `state_dict`.
AttributeRole weight_role(const Json& spec) {
  if (spec.key() == "parameter") return AttributeRole::parameter;
  const Json* persists = spec.find("persistent");
  return persists != nullptr && persists->as_bool() ? AttributeRole::buffer : AttributeRole::plain;
}

class MethodWriter {
 public:
  MethodWriter(Script& script, const Json& program, const Weights& saved)
      : script_(script),
        saved_(saved),
        program_(program),
        module_(program["graph_module"]),
        graph_(module_["graph"]),
        specs_(module_["signature"]) {}

  MethodSource write(const std::string& prefix) {
    declare_weights(prefix);
    const Parameters parameters(script_, module_, declared_inputs_);
    const Code name = script_.fresh_name("forward");
    script_.block(fmt::format("def {}(self, {})", name, parameters.declaration()), [&] {
      const std::vector<UserInput> user_inputs = parameters.unpack();
      require_assumptions(script_, program_, user_inputs);
      finish(
          GraphWriter::write_program(script_, graph_, graph_inputs(user_inputs), inner_tensors_));
    });
    return {name, parameters.names(), std::move(attributes_), std::move(results_)};
  }

 private:
  /// Declares the inputs that are weights, and sets the other inputs aside.
  void declare_weights(const std::string& prefix) {
    for (size_t index = 0; const Json& each : specs_["input_specs"].items()) {
      const Json& spec = each.choice();
      const Json& declared = graph_["inputs"].at(index++);
      if (const Json* name = weight_name(spec)) {
        weights_.bind(*name, declare(prefix, name->as_string(), weight_role(spec)));
      } else if (spec.key() != "token") {
        check(spec.key() == "user_input" || spec.key() == "constant_input",
              "relight cannot give a program an input of the kind '{}'", spec.key());
        declared_inputs_.push_back(&declared);
      }
    }
  }

  /// A weight of a tensor subclass gets an attribute for each tensor inside it.
  Code declare(const std::string& prefix, const std::string& name, AttributeRole role) {
    if (const auto found = saved_.find(name); found != saved_.end()) {
      const Code attribute = string_code(prefix + name);
      script_.line("__annotations__[{}] = Tensor", attribute);
      attributes_.push_back({found->second, role});
      return fmt::format("getattr(self, {})", attribute);
    }
    const Descent descent;
    Code whole = fmt::format(
        "ops.relight.unsupported({})",
        string_code(fmt::format("'{}' is a tensor subclass, whose operators only Python has; save "
                                "the program after run_decompositions()",
                                name)));
    const std::string inside = name + ".";
    auto part = saved_.lower_bound(inside);
    const auto is_inside = [&] { return part != saved_.end() && part->first.starts_with(inside); };
    check(is_inside(), "the archive has no tensor '{}'", name);
    for (; is_inside(); ++part) {
      const std::string path = part->first.substr(0, part->first.find('.', inside.size()));
      const std::pair key(whole, path.substr(inside.size()));
      if (!inner_tensors_.contains(key)) inner_tensors_.emplace(key, declare(prefix, path, role));
    }
    return whole;
  }

  std::vector<Code> graph_inputs(std::span<const UserInput> user_inputs) {
    for (const UserInput& input : user_inputs) {
      if (const Json* name = name_of(*input.declared)) arguments_.bind(*name, input.variable);
    }
    std::vector<Code> inputs;
    for (size_t next = 0; const Json& spec : specs_["input_specs"].items()) {
      const Json* name = weight_name(spec.choice());
      if (spec.choice().key() == "token") {
        inputs.emplace_back("None");
      } else {
        inputs.push_back(name != nullptr ? weights_.lookup(*name) : user_inputs[next++].variable);
      }
    }
    return inputs;
  }

  /// A functional graph gives the new contents of what it would write as further outputs.
  void finish(std::span<const Code> outputs) {
    std::vector<Code> results;
    for (size_t index = 0; const Code& output : outputs) {
      const Json& spec = specs_["output_specs"].at(index++).choice();
      if (spec.key() == "user_output") {
        results.push_back(output);
      } else if (spec.key() == "user_input_mutation") {
        script_.line("{}.copy_({})", arguments_.lookup(spec["user_input_name"]), output);
      } else if (spec.key() != "token") {
        const Json* name = spec.key().ends_with("_mutation") ? weight_name(spec) : nullptr;
        if (name == nullptr) fail("relight cannot use an output of the kind '{}'", spec.key());
        script_.line("{}.copy_({})", weights_.lookup(*name), output);
      }
    }
    const Json& signature = module_["module_call_graph"].at(0)["signature"];
    results_ =
        Tree::parse(signature["out_spec"].as_string(), module_.find("treespec_namedtuple_fields"));
    check(results_.leaf_count() == results.size(), "'out_spec' does not fit the graph's outputs");
    script_.line("return {}", results_.display(results));
  }

  Script& script_;
  const Weights& saved_;
  const Json& program_;
  const Json& module_;
  const Json& graph_;
  const Json& specs_;
  std::vector<DeclaredAttribute> attributes_;
  Tree results_;
  GraphWriter::InnerTensors inner_tensors_;
  std::vector<const Json*> declared_inputs_;
  /// The weights, by their dotted names.
  Scope weights_;
  /// The arguments, by their names in the graph.
  Scope arguments_;
};

}  // namespace

MethodSource write_method(Script& script, const Json& program, const Weights& weights,
                          const std::string& prefix) {
  return MethodWriter(script, program, weights).write(prefix);
}

}  // namespace relight::exported
