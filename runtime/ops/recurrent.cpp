// Recurrent layers, as composites: a step becomes one product and one fused kernel.

#include "runtime/operator/define.h"
#include "runtime/ops/families.h"

namespace relight {

void define_recurrent(Registry& registry) {
  registry.add(composite("relight::lstm_update(Tensor gates, Tensor c) -> (Tensor, Tensor)", R"(
      gate = gates.unflatten(-1, [4, c.size(-1)])
      written = torch.sigmoid(gate.select(-2, 0)) * torch.tanh(gate.select(-2, 2))
      next_c = torch.sigmoid(gate.select(-2, 1)) * c + written
      return torch.sigmoid(gate.select(-2, 3)) * torch.tanh(next_c), next_c
  )"));
  registry.add(
      composite("aten::lstm_cell(Tensor input, Tensor[] hx, Tensor w_ih, Tensor w_hh, Tensor? "
                "b_ih=None, Tensor? b_hh=None) -> (Tensor, Tensor)",
                R"(
      h, c = hx
      gates = torch.linear(h, w_hh, b_hh) + torch.linear(input, w_ih, b_ih)
      return ops.relight.lstm_update(gates, c)
  )"));

  // One layer in one direction. The input's share of every step's gates is a single product.
  registry.add(composite(
      "relight::lstm_pass(Tensor input, Tensor first_h, Tensor first_c, Tensor w_ih, Tensor w_hh, "
      "Tensor? b_ih, Tensor? b_hh, Tensor? w_hr) -> (Tensor, Tensor, Tensor)",
      R"(
      from_input = torch.linear(input, w_ih, b_ih)
      h, c = first_h, first_c
      steps: List[Tensor] = []
      for t in range(input.size(0)):
          h, c = ops.relight.lstm_update(torch.linear(h, w_hh, b_hh) + from_input.select(0, t), c)
          if w_hr is not None:
              h = torch.linear(h, w_hr)
          steps.append(h)
      return torch.stack(steps), h, c
  )"));
  registry.add(
      composite("aten::lstm.input(Tensor input, Tensor[] hx, Tensor[] params, bool has_biases, int "
                "num_layers, float dropout, bool train, bool bidirectional, bool batch_first) -> "
                "(Tensor, Tensor, Tensor)",
                R"(
      first_h, first_c = hx
      directions = 2 if bidirectional else 1
      per_pass = len(params) // (num_layers * directions)
      x = input.transpose(0, 1) if batch_first else input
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
                  x.flip([0]) if direction == 1 else x,
                  first_h.select(0, index), first_c.select(0, index), params[at], params[at + 1],
                  params[at + 2] if has_biases else None, params[at + 3] if has_biases else None,
                  params[at + per_pass - 1] if per_pass % 2 == 1 else None)
              outputs.append(output.flip([0]) if direction == 1 else output)
              last_h.append(h)
              last_c.append(c)
          x = torch.cat(outputs, 2) if bidirectional else outputs[0]
      return x.transpose(0, 1) if batch_first else x, torch.stack(last_h), torch.stack(last_c)
  )"));

  registry.add(
      composite("aten::gru_cell(Tensor input, Tensor hx, Tensor w_ih, Tensor w_hh, Tensor? "
                "b_ih=None, Tensor? b_hh=None) -> Tensor",
                R"(
      sizes = [3, hx.size(-1)]
      from_input = torch.linear(input, w_ih, b_ih).unflatten(-1, sizes)
      from_state = torch.linear(hx, w_hh, b_hh).unflatten(-1, sizes)
      reset = torch.sigmoid(from_state.select(-2, 0) + from_input.select(-2, 0))
      keep = torch.sigmoid(from_state.select(-2, 1) + from_input.select(-2, 1))
      candidate = torch.tanh(from_input.select(-2, 2) + from_state.select(-2, 2) * reset)
      return (hx - candidate) * keep + candidate
  )"));
}

}  // namespace relight
