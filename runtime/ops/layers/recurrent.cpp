// Recurrent layers, as composites: a step becomes one product and one fused kernel.
//
// A pass is one layer in one direction, and the input's share of all its steps is a single product.
// Packed sequences are padded, and keep their state through the steps that `places` does not mark.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "runtime/operator/define.h"
#include "runtime/ops/layers/families.h"
#include "runtime/ops/quantized/packing.h"

namespace relight {
namespace {

constexpr std::string_view cell_weights =
    "Tensor w_ih, Tensor w_hh, Tensor? b_ih=None, Tensor? b_hh=None";

/// The form in which a pass has its weights.
struct Weights {
  /// Goes in front of the names of the operators.
  std::string_view prefix;
  /// The type of an item of `params`, the parameters of a pass, and the arguments that it gets for
  /// them.
  std::string_view item_type;
  std::string parameters;
  std::string_view arguments;
  /// The input's share of the gates, and the state's.
  std::string_view from_input;
  std::string_view from_state;

  std::string stack_options() const {
    return fmt::format(
        "{}[] params, bool has_biases, int num_layers, float dropout, bool train, bool "
        "bidirectional",
        item_type);
  }
};

/// A pass with an odd number of parameters ends in a projection.
Weights float_weights() {
  return {"",
          "Tensor",
          std::string(cell_weights),
          "params[at], params[at + 1], params[at + 2] if has_biases else None, params[at + 3] if "
          "has_biases else None, "
          "params[at + per_pass - 1] if per_pass % 2 == 1 else None",
          "torch.linear(input, w_ih, b_ih)",
          "torch.linear(h, w_hh, b_hh)"};
}

Weights quantized_weights() {
  return {"quantized_",
          packed_cell,
          fmt::format("{} cell", packed_cell),
          "params[at]",
          "ops.relight.dynamic_linear(input, cell[0], cell[2])",
          "ops.relight.dynamic_linear(h, cell[1], cell[2])"};
}

struct Layer {
  std::string_view name;
  /// The tensors that go from step to step. The first is `h`, which is also the output.
  std::vector<std::string_view> states;
  /// Statements that give the next states from these, `from_input` and `from_state`.
  std::string_view update;

  /// `pattern` for each state, whose name is its field.
  std::string each(std::string_view pattern, std::string_view separator = ", ") const {
    std::vector<std::string> parts;
    parts.reserve(states.size());
    for (const std::string_view state : states) {
      parts.push_back(fmt::format(fmt::runtime(pattern), state));
    }
    return fmt::to_string(fmt::join(parts, separator));
  }

  /// The type of `hx`, the argument that holds the first states.
  std::string_view state_type() const { return states.size() == 1 ? "Tensor" : "Tensor[]"; }
};

void define_cell(Registry& registry, const Layer& layer) {
  registry.add(
      composite(fmt::format("relight::{}_update(Tensor from_state, Tensor from_input, {}) -> ({})",
                            layer.name, layer.each("Tensor {}"), layer.each("Tensor")),
                layer.update));
  registry.add(composite(fmt::format("aten::{}_cell(Tensor input, {} hx, {}) -> ({})", layer.name,
                                     layer.state_type(), cell_weights, layer.each("Tensor")),
                         fmt::format(R"(
      {1} = hx
      return ops.relight.{0}_update(
          torch.linear(h, w_hh, b_hh), torch.linear(input, w_ih, b_ih), {1})
  )",
                                     layer.name, layer.each("{}"))));
  registry.add(composite(
      fmt::format("quantized::quantized_{0}_cell_dynamic(Tensor input, {1} hx, {2} w_ih, {2} w_hh, "
                  "Tensor? b_ih, Tensor? b_hh) -> ({3})",
                  layer.name, layer.state_type(), packed_weights, layer.each("Tensor")),
      fmt::format(R"(
      {1} = hx
      return ops.relight.{0}_update(
          ops.relight.dynamic_linear(h, w_hh, 127), ops.relight.dynamic_linear(input, w_ih, 127), {1})
  )",
                  layer.name, layer.each("{}"))));
}

void define_pass(Registry& registry, const Layer& layer, const Weights& weights) {
  registry.add(composite(
      fmt::format("relight::{}{}_pass(Tensor input, Tensor? places, {}, {}, Tensor? w_hr=None) -> "
                  "(Tensor, {})",
                  weights.prefix, layer.name, layer.each("Tensor {}"), weights.parameters,
                  layer.each("Tensor")),
      fmt::format(
          R"(
      from_input = {from_input}
      steps: List[Tensor] = []
      for t in range(input.size(0)):
          {next} = ops.relight.{name}_update({from_state}, from_input.select(0, t), {states})
          if w_hr is not None:
              next_h = torch.linear(next_h, w_hr)
          {states} = {advanced}
          steps.append(h)
      return torch.stack(steps), {states}
  )",
          fmt::arg("name", layer.name), fmt::arg("states", layer.each("{}")),
          fmt::arg("from_input", weights.from_input), fmt::arg("from_state", weights.from_state),
          fmt::arg("next", layer.each("next_{}")),
          fmt::arg("advanced", layer.each("ops.relight.advance({0}, next_{0}, places, t)")))));
}

/// Defines the operator that runs all layers and directions.
void define_stack(Registry& registry, const Layer& layer, const Weights& weights) {
  registry.add(composite(
      fmt::format("relight::{}{}_stack(Tensor input, Tensor? places, {} hx, {}) -> (Tensor, {})",
                  weights.prefix, layer.name, layer.state_type(), weights.stack_options(),
                  layer.each("Tensor")),
      fmt::format(R"(
      {firsts} = hx
      {start_lists}
      directions = 2 if bidirectional else 1
      per_pass = len(params) // (num_layers * directions)
      x = input
      for layer in range(num_layers):
          if layer > 0:
              x = torch.dropout(x, dropout, train)
          outputs: List[Tensor] = []
          for direction in range(directions):
              index = layer * directions + direction
              at = index * per_pass
              output, {states} = ops.relight.{prefix}{name}_pass(
                  ops.relight.directed(x, direction),
                  None if places is None else ops.relight.directed(places, direction),
                  {selected}, {weights})
              outputs.append(ops.relight.directed(output, direction))
              {append}
          x = torch.cat(outputs, 2) if bidirectional else outputs[0]
      return x, {stacked}
  )",
                  fmt::arg("name", layer.name), fmt::arg("states", layer.each("{}")),
                  fmt::arg("prefix", weights.prefix), fmt::arg("weights", weights.arguments),
                  fmt::arg("firsts", layer.each("first_{}")),
                  fmt::arg("start_lists", layer.each("last_{}: List[Tensor] = []", "; ")),
                  fmt::arg("selected", layer.each("first_{}.select(0, index)")),
                  fmt::arg("append", layer.each("last_{0}.append({0})", "; ")),
                  fmt::arg("stacked", layer.each("torch.stack(last_{})")))));
}

/// `last_options` are parameters at the end, which change nothing.
void define_sequences(Registry& registry, const Layer& layer, const Weights& weights,
                      std::string_view last_options = "") {
  define_pass(registry, layer, weights);
  define_stack(registry, layer, weights);
  const std::string name = fmt::format("{}{}", weights.prefix, layer.name);
  const std::string states = layer.each("{}");
  const std::string results = fmt::format("(Tensor, {})", layer.each("Tensor"));
  const std::string call = fmt::format(
      "output, {} = ops.relight.{}_stack(steps, places, hx, params, has_biases, num_layers, "
      "dropout, train, bidirectional)",
      states, name);
  registry.add(composite(
      fmt::format("aten::{}.input(Tensor input, {} hx, {}, bool batch_first{}) -> {}", name,
                  layer.state_type(), weights.stack_options(), last_options, results),
      fmt::format(R"(
      steps, places = input.transpose(0, 1) if batch_first else input, None
      {}
      return output.transpose(0, 1) if batch_first else output, {}
  )",
                  call, states)));
  registry.add(composite(
      fmt::format("aten::{}.data(Tensor data, Tensor batch_sizes, {} hx, {}{}) -> {}", name,
                  layer.state_type(), weights.stack_options(), last_options, results),
      fmt::format(R"(
      places = ops.relight.packed_places(batch_sizes)
      steps = ops.relight.unpack(data, places, 0)
      {}
      return output[places], {}
  )",
                  call, states)));
}

void define_layer(Registry& registry, const Layer& layer) {
  define_cell(registry, layer);
  define_sequences(registry, layer, float_weights());
  if (layer.name == "gru") define_sequences(registry, layer, quantized_weights());
  if (layer.name == "lstm")
    define_sequences(registry, layer, quantized_weights(),
                     ", *, ScalarType? dtype=None, bool use_dynamic=False");
}

void define_cell_packing(Registry& registry) {
  registry.add(composite(
      fmt::format("quantized::make_quantized_cell_params_fp16({0} w_ih, {0} w_hh) -> ({1})",
                  packed_weights, packed_cell),
      "return w_ih, w_hh, 0"));
  registry.add(composite(fmt::format("quantized::make_quantized_cell_params_dynamic({0} w_ih, {0} "
                                     "w_hh, Tensor? bias_ih, Tensor? bias_hh, "
                                     "bool reduce_range=False) -> ({1})",
                                     packed_weights, packed_cell),
                         "return w_ih, w_hh, 127 if reduce_range else 255"));
}

}  // namespace

void define_recurrent(Registry& registry) {
  registry.add(composite("relight::directed(Tensor(a) steps, int direction) -> Tensor(a)",
                         "return steps.flip([0]) if direction == 1 else steps"));
  registry.add(composite(
      "relight::advance(Tensor state, Tensor(a) updated, Tensor? places, int step) -> Tensor(a)",
      R"(
      if places is None:
          return updated
      else:
          return torch.where(places.select(0, step).unsqueeze(1), updated, state)
  )"));
  define_cell_packing(registry);
  define_layer(registry, {"lstm", {"h", "c"}, R"(
      gate = (from_state + from_input).unflatten(-1, [4, c.size(-1)])
      written = torch.sigmoid(gate.select(-2, 0)) * torch.tanh(gate.select(-2, 2))
      next_c = torch.sigmoid(gate.select(-2, 1)) * c + written
      return torch.sigmoid(gate.select(-2, 3)) * torch.tanh(next_c), next_c
  )"});
  define_layer(registry, {"gru", {"h"}, R"(
      inputs = from_input.unflatten(-1, [3, h.size(-1)])
      states = from_state.unflatten(-1, [3, h.size(-1)])
      reset = torch.sigmoid(states.select(-2, 0) + inputs.select(-2, 0))
      keep = torch.sigmoid(states.select(-2, 1) + inputs.select(-2, 1))
      candidate = torch.tanh(inputs.select(-2, 2) + states.select(-2, 2) * reset)
      return (h - candidate) * keep + candidate
  )"});
  define_layer(registry, {"rnn_tanh", {"h"}, "return torch.tanh(from_state + from_input)"});
  define_layer(registry, {"rnn_relu", {"h"}, "return torch.relu(from_state + from_input)"});
}

}  // namespace relight
