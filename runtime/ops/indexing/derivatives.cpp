// The derivatives of gathers and scatters, each of which is the other.

#include "runtime/autograd/derivatives.h"

#include <fmt/core.h>

#include "runtime/ops/indexing/families.h"

namespace relight {
namespace {

void differentiate_gathers(Derivatives& all) {
  all.add({"aten::index_select"}, "grad.new_zeros(operand.size()).index_add_(dim, index, grad)");
  all.add({"aten::gather"}, "grad.new_zeros(operand.size()).scatter_add_(dim, index, grad)");
  all.add({"aten::index"}, R"(
      sums = grad.new_zeros(operand.size())
      sums.index_put_(indices, grad, True)
      sums)");
  all.add({"aten::embedding"},
          {{"weight",
            "torch.embedding_dense_backward(grad, indices, operand.size(0), padding_idx, "
            "scale_grad_by_freq)"}});
  all.add({"relight::broadcast_beside"}, {{"self", "grad"}, {"other", no_gradient}});
  all.add({"relight::slice_index"}, no_gradient);
  all.add({"relight::as_slices"}, {{"source", "grad.reshape(operand.size())"}});
  all.add({"relight::bag_sums"},
          {{"weight", R"(
      terms = grad.index_select(0, index_bags)
      if scales is not None:
          terms = terms * scales.unsqueeze(1)
      grad.new_zeros(operand.size()).index_add_(0, indices, terms))"},
           {"scales",
            "(grad.index_select(0, index_bags) * weight.index_select(0, indices)).sum([1])"}});
}

void differentiate_scatters(Derivatives& all) {
  // A source may be larger than its index.
  const auto of_source = [](std::string_view gradient) {
    return fmt::format(R"({}
      ops.relight.resized(taken, operand.size()))",
                       gradient);
  };
  const std::string gathered = of_source("\n      taken = grad.gather(dim, index)");
  all.add({"aten::scatter_"}, {{"self", "grad.scatter(dim, index, 0)"}, {"src", gathered}});
  all.add({"aten::scatter_add_"}, {{"self", "grad"}, {"src", gathered}});
  all.add({"aten::index_put_"},
          {{"self", "grad if accumulate else grad.index_put(indices, grad.new_zeros([]))"},
           {"values", "torch.index(grad, indices)"}});

  // A factor that is the only zero of its product gets the product of the others.
  all.add(
      {"relight::scatter_prod_"},
      {{"self", "grad * ops.relight.scatter_prod_(grad.new_ones(grad.size()), dim, index, src)"},
       {"src", of_source(R"(
      factors = ops.relight.resized(src, index.size()[:src.dim()])
      is_zero = factors == 0
      zeros = grad.new_zeros(grad.size()).scatter_add_(dim, index, is_zero.to(grad.dtype))
      is_alone = is_zero & (zeros.gather(dim, index) == 1)
      others = ops.relight.scatter_prod_(self.clone(), dim, index, torch.where(is_alone, 1., factors))
      quotients = (grad * result).gather(dim, index) / torch.where(is_zero, 1., factors)
      taken = torch.where(is_alone, (grad * others).gather(dim, index), quotients))")}});

  constexpr std::string_view shares = R"(
      wins = ops.relight.resized(src, index.size()[:src.dim()]) == result.gather(dim, index)
      stays = self == result
      shares = grad / stays.to(grad.dtype).scatter_add(dim, index, wins.to(grad.dtype))
      )";
  all.add({"relight::scatter_amax_", "relight::scatter_amin_"},
          {{"self", fmt::format("{}shares * stays", shares)},
           {"src", of_source(fmt::format("{}taken = shares.gather(dim, index) * wins", shares))}});
}

}  // namespace

void differentiate_indexing(Derivatives& all) {
  differentiate_gathers(all);
  differentiate_scatters(all);
}

}  // namespace relight
