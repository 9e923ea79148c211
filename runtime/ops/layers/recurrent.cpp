// Recurrent layers, as composites: a step becomes one product and one fused kernel.
//
// A pass is one layer in one direction, and the input's share of all its steps is a single product.
// Packed sequences are padded, and keep their state through the steps that `places` does not mark.

#include <fmt/core.h>

#include "runtime/operator/define.h"
#include "runtime/ops/families.h"

namespace relight {
namespace {

constexpr std::string_view cell_weights =
    "Tensor w_ih, Tensor w_hh, Tensor? b_ih=None, Tensor? b_hh=None";
constexpr std::string_view stack_options =
    "Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool "
    "bidirectional";

/// The `input` and `data` overloads, in terms of `relight::NAME_stack`. `finals` names the states
/// that follow the output.
void define_overloads(Registry& registry, std::string_view name, std::string_view state_type,
                      std::string_view finals, std::string_view results) {
  const std::string call = fmt::format(
      "output, {} = ops.relight.{}_stack(steps, places, hx, params, has_biases, num_layers, "
      "dropout, train, bidirectional)",
      finals, name);
  registry.add(
      composite(fmt::format("aten::{}.input(Tensor input, {} hx, {}, bool batch_first) -> {}", name,
                            state_type, stack_options, results),
                fmt::format(R"(
      steps, places = input.transpose(0, 1) if batch_first else input, None
      {}
      return output.transpose(0, 1) if batch_first else output, {}
  )",
                            call, finals)));
  registry.add(
      composite(fmt::format("aten::{}.data(Tensor data, Tensor batch_sizes, {} hx, {}) -> {}", name,
                            state_type, stack_options, results),
                fmt::format(R"(
      places = ops.relight.packed_places(batch_sizes)
      steps = ops.relight.unpack(data, places, 0)
      {}
      return output[places], {}
  )",
                            call, finals)));
}

void define_lstm(Registry& registry) {
  registry.add(composite("relight::lstm_update(Tensor gates, Tensor c) -> (Tensor, Tensor)", R"(
      gate = gates.unflatten(-1, [4, c.size(-1)])
      written = torch.sigmoid(gate.select(-2, 0)) * torch.tanh(gate.select(-2, 2))
      next_c = torch.sigmoid(gate.select(-2, 1)) * c + written
      return torch.sigmoid(gate.select(-2, 3)) * torch.tanh(next_c), next_c
  )"));
  registry.add(
      composite(fmt::format("aten::lstm_cell(Tensor input, Tensor[] hx, {}) -> (Tensor, Tensor)",
                            cell_weights),
                R"(
      h, c = hx
      gates = torch.linear(h, w_hh, b_hh) + torch.linear(input, w_ih, b_ih)
      return ops.relight.lstm_update(gates, c)
  )"));
  registry.add(composite(
      "relight::lstm_pass(Tensor input, Tensor? places, Tensor first_h, Tensor first_c, Tensor "
      "w_ih, Tensor w_hh, Tensor? b_ih, Tensor? b_hh, Tensor? w_hr) -> (Tensor, Tensor, Tensor)",
      R"(
      from_input = torch.linear(input, w_ih, b_ih)
      h, c = first_h, first_c
      steps: List[Tensor] = []
      for t in range(input.size(0)):
          gates = torch.linear(h, w_hh, b_hh) + from_input.select(0, t)
          next_h, next_c = ops.relight.lstm_update(gates, c)
          if w_hr is not None:
              next_h = torch.linear(next_h, w_hr)
          h = ops.relight.advance(h, next_h, places, t)
          c = ops.relight.advance(c, next_c, places, t)
          steps.append(h)
      return torch.stack(steps), h, c
  )"));
  constexpr std::string_view results = "(Tensor, Tensor, Tensor)";
  registry.add(composite(
      fmt::format("relight::lstm_stack(Tensor input, Tensor? places, Tensor[] hx, {}) -> {}",
                  stack_options, results),
      R"(
      first_h, first_c = hx
      directions = 2 if bidirectional else 1
      per_pass = len(params) // (num_layers * directions)
      x = input
      last_h: List[Tensor] = []
      last_c: List[Tensor] = []
      for layer in range(num_layers):
          if layer > 0:
              x = torch.dropout(x, dropout, train)
          outputs: List[Tensor] = []
          for direction in range(directions):
              index = layer * directions + direction
              at = index * per_pass
              output, h, c = ops.relight.lstm_pass(
                  ops.relight.directed(x, direction),
                  None if places is None else ops.relight.directed(places, direction),
                  first_h.select(0, index), first_c.select(0, index), params[at], params[at + 1],
                  params[at + 2] if has_biases else None, params[at + 3] if has_biases else None,
                  params[at + per_pass - 1] if per_pass % 2 == 1 else None)
              outputs.append(ops.relight.directed(output, direction))
              last_h.append(h)
              last_c.append(c)
          x = torch.cat(outputs, 2) if bidirectional else outputs[0]
      return x, torch.stack(last_h), torch.stack(last_c)
  )"));
  define_overloads(registry, "lstm", "Tensor[]", "h, c", results);
}

/// A layer whose state is one tensor. `update` gives the next from `from_input`, `from_state` and
/// `h`.
void define_layer(Registry& registry, std::string_view name, std::string_view update) {
  registry.add(composite(
      fmt::format("relight::{}_update(Tensor from_input, Tensor from_state, Tensor h) -> Tensor",
                  name),
      update));
  registry.add(composite(
      fmt::format("aten::{}_cell(Tensor input, Tensor hx, {}) -> Tensor", name, cell_weights),
      fmt::format("return ops.relight.{}_update(torch.linear(input, w_ih, b_ih), torch.linear(hx, "
                  "w_hh, b_hh), hx)",
                  name)));
  constexpr std::string_view results = "(Tensor, Tensor)";
  registry.add(composite(
      fmt::format("relight::{}_pass(Tensor input, Tensor? places, Tensor first_h, {}) -> {}", name,
                  cell_weights, results),
      fmt::format(R"(
      from_input = torch.linear(input, w_ih, b_ih)
      h = first_h
      steps: List[Tensor] = []
      for t in range(input.size(0)):
          next_h = ops.relight.{}_update(from_input.select(0, t), torch.linear(h, w_hh, b_hh), h)
          h = ops.relight.advance(h, next_h, places, t)
          steps.append(h)
      return torch.stack(steps), h
  )",
                  name)));
  registry.add(
      composite(fmt::format("relight::{}_stack(Tensor input, Tensor? places, Tensor hx, {}) -> {}",
                            name, stack_options, results),
                fmt::format(R"(
      directions = 2 if bidirectional else 1
      x = input
      last_h: List[Tensor] = []
      for layer in range(num_layers):
          if layer > 0:
              x = torch.dropout(x, dropout, train)
          outputs: List[Tensor] = []
          for direction in range(directions):
              index = layer * directions + direction
              at = index * (4 if has_biases else 2)
              output, h = ops.relight.{}_pass(
                  ops.relight.directed(x, direction),
                  None if places is None else ops.relight.directed(places, direction),
                  hx.select(0, index), params[at], params[at + 1],
                  params[at + 2] if has_biases else None, params[at + 3] if has_biases else None)
              outputs.append(ops.relight.directed(output, direction))
              last_h.append(h)
          x = torch.cat(outputs, 2) if bidirectional else outputs[0]
      return x, torch.stack(last_h)
  )",
                            name)));
  define_overloads(registry, name, "Tensor", "h", results);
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
  define_lstm(registry);
  define_layer(registry, "gru", R"(
      inputs = from_input.unflatten(-1, [3, h.size(-1)])
      states = from_state.unflatten(-1, [3, h.size(-1)])
      reset = torch.sigmoid(states.select(-2, 0) + inputs.select(-2, 0))
      keep = torch.sigmoid(states.select(-2, 1) + inputs.select(-2, 1))
      candidate = torch.tanh(inputs.select(-2, 2) + states.select(-2, 2) * reset)
      return (h - candidate) * keep + candidate
  )");
  define_layer(registry, "rnn_tanh", "return torch.tanh(from_state + from_input)");
  define_layer(registry, "rnn_relu", "return torch.relu(from_state + from_input)");
}

}  // namespace relight
