// Batches of sequences of several lengths. Packed, they are the elements of each step in turn, with
// the longest sequences first.

#include "runtime/operator/define.h"
#include "runtime/ops/layers/families.h"

namespace relight {

void define_packed_sequences(Registry& registry) {
  // For each step and each sequence, whether the sequence has that step.
  registry.add(composite("relight::packed_places(Tensor batch_sizes) -> Tensor",
                         "return torch.arange(int(batch_sizes[0])) < batch_sizes.unsqueeze(1)"));
  registry.add(
      composite("relight::unpack(Tensor data, Tensor places, Scalar padding) -> Tensor", R"(
      padded = data.new_full(places.size() + data.size()[1:], padding)
      padded[places] = data
      return padded
  )"));

  registry.add(
      composite("aten::_pack_padded_sequence(Tensor input, Tensor lengths, bool batch_first) -> "
                "(Tensor, Tensor)",
                R"(
      steps = input.transpose(0, 1) if batch_first else input
      if steps.numel() == 0 or lengths.size() != [steps.size(1)]:
          raise RuntimeError("Expected a length for each sequence of a batch that is not empty")
      lengths = lengths.cpu()
      if bool((lengths[:-1] < lengths[1:]).any()):
          raise RuntimeError("`lengths` array must be sorted in decreasing order")
      longest = int(lengths[0])
      if int(lengths[-1]) <= 0 or longest > steps.size(0):
          raise RuntimeError("Length of all samples has to be greater than 0, and within the input")
      places = torch.arange(longest).unsqueeze(1) < lengths
      return steps[:longest][places], places.sum([1]).cpu()
  )"));
  registry.add(
      composite("aten::_pad_packed_sequence(Tensor data, Tensor batch_sizes, bool batch_first, "
                "Scalar padding_value, int total_length) -> (Tensor, Tensor)",
                R"(
      places = ops.relight.packed_places(batch_sizes)
      if total_length > 0:
          if total_length < places.size(0):
              raise RuntimeError("Expected total_length to be at least the longest length")
          places = torch.constant_pad_nd(places, [0, 0, 0, total_length - places.size(0)])
      padded = ops.relight.unpack(data, places, padding_value)
      return padded.transpose(0, 1) if batch_first else padded, places.sum([0]).cpu()
  )"));
  registry.add(
      composite("aten::pad_sequence(Tensor[] sequences, bool batch_first=False, float "
                "padding_value=0., str padding_side=\"right\") -> Tensor",
                R"(
      if len(sequences) == 0 or (padding_side != "left" and padding_side != "right"):
          raise RuntimeError("pad_sequence expects some sequences, and a side of left or right")
      longest = max([sequence.size(0) for sequence in sequences])
      leading = [len(sequences), longest] if batch_first else [longest, len(sequences)]
      padded = sequences[0].new_full(leading + sequences[0].size()[1:], padding_value)
      for index, sequence in enumerate(sequences):
          start = longest - sequence.size(0) if padding_side == "left" else 0
          row = padded.select(0 if batch_first else 1, index)
          row.narrow(0, start, sequence.size(0)).copy_(sequence)
      return padded
  )"));
}

}  // namespace relight
