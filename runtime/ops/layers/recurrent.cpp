// Recurrent layers, as composites: a step becomes one product and one fused kernel.
//
// A pass is one layer in one direction, and the input's share of all its steps is a single product.
// Packed sequences are padded, and keep their state through the steps that `places` does not mark.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "runtime/operator/define.h"
#include "runtime/ops/layers/families.h"

namespace relight {
namespace {

constexpr std::string_view cell_weights =
    "Tensor w_ih, Tensor w_hh, Tensor? b_ih=None, Tensor? b_hh=None";
constexpr std::string_view stack_options =
    "Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool "
    "bidirectional";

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
}

void define_pass(Registry& registry, const Layer& layer) {
  registry.add(composite(
      fmt::format("relight::{}_pass(Tensor input, Tensor? places, {}, {}, Tensor? w_hr=None) -> "
                  "(Tensor, {})",
                  layer.name, layer.each("Tensor {}"), cell_weights, layer.each("Tensor")),
      fmt::format(
          R"(
      from_input = torch.linear(input, w_ih, b_ih)
      steps: List[Tensor] = []
      for t in range(input.size(0)):
          {next} = ops.relight.{name}_update(
              torch.linear(h, w_hh, b_hh), from_input.select(0, t), {states})
          if w_hr is not None:
              next_h = torch.linear(next_h, w_hr)
          {states} = {advanced}
          steps.append(h)
      return torch.stack(steps), {states}
  )",
          fmt::arg("name", layer.name), fmt::arg("states", layer.each("{}")),
          fmt::arg("next", layer.each("next_{}")),
          fmt::arg("advanced", layer.each("ops.relight.advance({0}, next_{0}, places, t)")))));
}

/// Defines the operator that runs all layers and directions. A pass with an odd number of
/// parameters ends in a projection.
void define_stack(Registry& registry, const Layer& layer) {
  registry.add(composite(
      fmt::format("relight::{}_stack(Tensor input, Tensor? places, {} hx, {}) -> (Tensor, {})",
                  layer.name, layer.state_type(), stack_options, layer.each("Tensor")),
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
              output, {states} = ops.relight.{name}_pass(
                  ops.relight.directed(x, direction),
                  None if places is None else ops.relight.directed(places, direction),
                  {selected}, params[at], params[at + 1],
                  params[at + 2] if has_biases else None, params[at + 3] if has_biases else None,
                  params[at + per_pass - 1] if per_pass % 2 == 1 else None)
              outputs.append(ops.relight.directed(output, direction))
              {append}
          x = torch.cat(outputs, 2) if bidirectional else outputs[0]
      return x, {stacked}
  )",
                  fmt::arg("name", layer.name), fmt::arg("states", layer.each("{}")),
                  fmt::arg("firsts", layer.each("first_{}")),
                  fmt::arg("start_lists", layer.each("last_{}: List[Tensor] = []", "; ")),
                  fmt::arg("selected", layer.each("first_{}.select(0, index)")),
                  fmt::arg("append", layer.each("last_{0}.append({0})", "; ")),
                  fmt::arg("stacked", layer.each("torch.stack(last_{})")))));
}

void define_layer(Registry& registry, const Layer& layer) {
  define_cell(registry, layer);
  define_pass(registry, layer);
  define_stack(registry, layer);

  const std::string states = layer.each("{}");
  const std::string results = fmt::format("(Tensor, {})", layer.each("Tensor"));
  const std::string call = fmt::format(
      "output, {} = ops.relight.{}_stack(steps, places, hx, params, has_biases, num_layers, "
      "dropout, train, bidirectional)",
      states, layer.name);
  registry.add(
      composite(fmt::format("aten::{}.input(Tensor input, {} hx, {}, bool batch_first) -> {}",
                            layer.name, layer.state_type(), stack_options, results),
                fmt::format(R"(
      steps, places = input.transpose(0, 1) if batch_first else input, None
      {}
      return output.transpose(0, 1) if batch_first else output, {}
  )",
                            call, states)));
  registry.add(
      composite(fmt::format("aten::{}.data(Tensor data, Tensor batch_sizes, {} hx, {}) -> {}",
                            layer.name, layer.state_type(), stack_options, results),
                fmt::format(R"(
      places = ops.relight.packed_places(batch_sizes)
      steps = ops.relight.unpack(data, places, 0)
      {}
      return output[places], {}
  )",
                            call, states)));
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
