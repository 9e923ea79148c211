// Tables with a scale and an offset for each row. Only the rows that are looked up are widened.

#include "runtime/operator/define.h"
#include "runtime/ops/quantized/families.h"
#include "runtime/ops/quantized/packing.h"

namespace relight {
namespace {

constexpr std::string_view bag_parameters =
    "Tensor indices, Tensor? offsets=None, bool scale_grad_by_freq=False, int mode=0, bool "
    "pruned_weights=False, "
    "Tensor? per_sample_weights=None, Tensor? compressed_indices_mapping=None, bool "
    "include_last_offset=False";
constexpr std::string_view bag_arguments =
    "indices, offsets, per_sample_weights, compressed_indices_mapping if pruned_weights else None, "
    "include_last_offset";

void define_lookups(Registry& registry) {
  registry.add(composite(
      fmt::format("relight::table_rows({} table, Tensor indices) -> Tensor", packed_table), R"(
      levels, scales, offsets, bits = table
      rows = torch.embedding(levels, indices)
      if bits < 8:
          rows = torch.stack([(rows >> shift) & ((1 << bits) - 1) for shift in range(0, 8, bits)], -1).flatten(-2)
      return rows * torch.embedding(scales.unsqueeze(1), indices) + torch.embedding(offsets.unsqueeze(1), indices)
  )"));
  // As in PyTorch, a bag is a sum whatever its mode. A row that pruning has removed maps to -1.
  registry.add(composite(
      fmt::format("relight::table_bags({} table, Tensor indices, Tensor? offsets, Tensor? weights, "
                  "Tensor? mapping, bool has_last_offset) -> Tensor",
                  packed_table),
      R"(
      rows = indices.flatten()
      if mapping is not None:
          rows = mapping.index_select(0, rows)
      terms = ops.relight.table_rows(table, rows if mapping is None else rows.clamp_min(0))
      if mapping is not None:
          terms = terms * (rows >= 0).unsqueeze(1)
      if weights is not None:
          terms = terms * weights.reshape(-1, 1)
      if offsets is None:
          return terms.view(indices.size(0), -1, terms.size(1)).sum(1)
      return torch.embedding_bag(terms, torch.arange(rows.numel()), offsets.long(), False, 0, False, None, has_last_offset)[0]
  )"));
}

}  // namespace

void define_quantized_embeddings(Registry& registry) {
  define_lookups(registry);
  registry.add(opaque(
      fmt::format("quantized::embedding_bag_prepack(Tensor(a) weight) -> ({})", packed_table),
      [](const Tensor& weight) { return pack_table(weight); }, portable));
  registry.add(composite(
      fmt::format("quantized::embedding_bag_unpack({} W_prepack) -> Tensor", packed_table),
      "return ops.relight.table_rows(W_prepack, torch.arange(W_prepack[0].size(0)))"));
  for (const std::string_view width : {"byte", "4bit"}) {
    registry.add(composite(fmt::format("quantized::embedding_{}({} weight, Tensor indices, bool "
                                       "pruned_weights=False) -> Tensor",
                                       width, packed_table),
                           "return ops.relight.table_rows(weight, indices)"));
    registry.add(
        composite(fmt::format("quantized::embedding_bag_{}({} weight, {}) -> Tensor", width,
                              packed_table, bag_parameters),
                  fmt::format("return ops.relight.table_bags(weight, {})", bag_arguments)));
  }
  // Each row of bytes ends in its scale and its offset.
  for (const auto& [width, bits] : {std::pair{"byte", 8}, {"4bit", 4}, {"2bit", 2}}) {
    registry.add(composite(
        fmt::format("quantized::embedding_bag_{}_rowwise_offsets(Tensor weight, {}) -> Tensor",
                    width, bag_parameters),
        fmt::format(R"(
      ends = weight[:, -{0}:].contiguous().view(dtype=torch.{1}).float()
      return ops.relight.table_bags((weight[:, :-{0}], ends[:, 0], ends[:, 1], {2}), {3}))",
                    bits == 8 ? 8 : 4, bits == 8 ? "float32" : "float16", bits, bag_arguments)));
  }
}

}  // namespace relight
