#pragma once

#include <map>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "compiler/frontend/export/json.h"
#include "compiler/frontend/export/scope.h"
#include "compiler/frontend/export/script.h"
#include "runtime/operator/schema.h"

namespace relight::exported {

/// Writes exported graphs as TorchScript statements, one for each node. A node that relight cannot
/// run fails when a call reaches it, as in any other program.
class GraphWriter {
 public:
  /// The code for each tensor inside a tensor subclass, by the code for that and by its own name.
  using InnerTensors = std::map<std::pair<Code, std::string>, Code>;

  /// Writes the graph's nodes with these for its inputs, and returns its outputs.
  static std::vector<Code> write_program(Script& script, const Json& graph,
                                         std::span<const Code> inputs,
                                         const InnerTensors& inner_tensors);

 private:
  using Nodes = std::set<const Json*>;

  GraphWriter(Script& script, const InnerTensors& inner_tensors, Nodes written_views)
      : script_(script), inner_tensors_(inner_tensors), written_views_(std::move(written_views)) {}

  std::vector<Code> write(const Json& graph, std::span<const Code> inputs);

  /// A node, within the graph that defines its names.
  struct Site {
    const Json& operand(size_t index) const;
    const Json& subgraph(size_t index) const { return operand(index)["as_graph"]["graph"]; }
    std::vector<Code> list(size_t index) const { return scope.item_codes(operand(index)); }
    std::vector<Code> operands_from(size_t first) const;
    /// The dtype, sizes and strides that a tensor had when it was traced.
    const Json& meta(const Json& tensor) const {
      return graph["tensor_values"][tensor["as_tensor"]["name"].as_string()];
    }

    const Json& graph;
    const Json& node;
    /// The node's own target, inputs and outputs, or those of the operator that it wraps.
    const std::string& target;
    std::span<const Json> inputs;
    std::span<const Json> outputs;
    Scope& scope;
  };

  // graph_writer.cpp
  void write_node(const Site& site);
  void write_arithmetic(const Site& site, std::string_view pattern);
  void bind_inner_tensor(const Site& site);
  void write_unsupported(const Site& site, std::string_view message);
  /// Assigns what `value` gives to the node's outputs.
  void write_assignment(const Site& site, Code value);
  /// A variable for each of the node's outputs, and for each item of one that is a list.
  std::vector<Code> define_outputs(const Site& site);
  Code define(Scope& scope, const Json* name);

  // operator_calls.cpp
  void write_operator(const Site& site, std::string_view space, std::string_view name,
                      std::string_view overload);
  static std::vector<Code> call_arguments(const Site& site, std::string_view overload);
  void require_traced_strides(const Site& site);
  void note_aliases_and_writes(const Site& site, const Schema& schema);
  Code base_of(const Code& tensor) const;

  // control_flow.cpp
  void write_higher_order(const Site& site, std::string_view name);
  void write_autocast(const Site& site);
  void write_with_effects(const Site& site);
  void write_cond(const Site& site);
  void write_while_loop(const Site& site);
  /// Runs `body` on what is carried, a row of each of `tables`, and `others`. Of its results, it
  /// carries the first and stacks the rest.
  void write_scan(const Site& site, const Json& body, std::span<const Code> initial,
                  std::span<const Code> tables, std::span<const Code> others);
  void write_inlined(const Site& site, size_t graph_index, size_t first_operand);

  Script& script_;
  const InnerTensors& inner_tensors_;
  int autocast_depth_ = 0;
  /// The tensor whose storage each possible view shares.
  std::map<Code, Code> bases_;
  /// The nodes that call `view` on each such base.
  std::map<Code, Nodes> views_;
  /// The nodes that call `view` on a storage which is written afterwards.
  Nodes written_views_;
};

}  // namespace relight::exported
