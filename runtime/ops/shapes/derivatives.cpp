// The derivatives of views, and of copies that only move elements.

#include "runtime/autograd/derivatives.h"

#include <fmt/core.h>

#include "runtime/ops/shapes/families.h"

namespace relight {
namespace {

void differentiate_views(Derivatives& all) {
  all.add({"aten::detach", "prim::data"}, {{"self", no_gradient}, {"a", no_gradient}});
  all.add({"aten::alias", "aten::expand", "aten::broadcast_to", "relight::clone_with_storage"},
          "grad");
  all.add({"aten::view.", "aten::unflatten", "aten::unsqueeze", "aten::squeeze", "aten::unsqueeze_",
           "aten::squeeze_"},
          "grad.reshape(operand.size())");
  all.add({"aten::t", "aten::t_"}, "grad.t()");
  all.add({"aten::numpy_T"}, "grad.numpy_T()");
  all.add({"aten::transpose", "aten::transpose_"}, "grad.transpose(dim0, dim1)");
  all.add({"aten::swapaxes"}, "grad.transpose(axis0, axis1)");
  all.add({"aten::permute"}, "grad.movedim(ops.relight.dim_range(0, len(dims)), dims)");
  all.add({"aten::movedim"}, "grad.movedim(destination, source)");
  all.add({"aten::select"}, "torch.select_backward(grad, operand.size(), dim, index)");
  all.add({"aten::narrow"}, "ops.relight.unnarrow(grad, operand.size(dim), dim, start)");
  all.add({"aten::slice"}, R"(
      first, last = 0 if start is None else start, operand.size(dim) if end is None else end
      torch.slice_backward(grad, operand.size(), dim, first, last, step))");
  all.add({"aten::diagonal"}, "torch.diagonal_backward(grad, operand.size(), offset, dim1, dim2)");
  all.add({"aten::unfold"}, "torch.unfold_backward(grad, operand.size(), dimension, size, step)");
  all.add({"relight::interleave_repeats"}, R"(
      copies = [2 * dim for dim in range(len(repeats))]
      (grad.sum(copies) if len(copies) > 0 else grad).reshape(operand.size()))");

  // The gradient is gathered in a copy of the storage, and shared among the operand's elements
  // that lie in one place.
  all.add({"aten::as_strided"}, R"(
      start = self.storage_offset() if storage_offset is None else storage_offset
      reach, own_reach = start + 1, self.storage_offset() + 1
      for dim in range(len(size)):
          reach += max(size[dim] - 1, 0) * stride[dim]
      for dim in range(self.dim()):
          own_reach += max(self.size(dim) - 1, 0) * self.stride(dim)
      storage = torch.arange(max(reach, own_reach))
      own = storage.as_strided(self.size(), self.stride(), self.storage_offset())
      sums = ops.relight.sum_at_places(grad, storage.as_strided(size, stride, start), storage.size())
      sharers = ops.relight.sum_at_places(torch.ones_like(own), own, storage.size())
      sums[own] / sharers[own])");
}

void differentiate_copies(Derivatives& all) {
  all.add({"aten::cat", "aten::concat"}, {{"tensors", R"(
      if operand.dim() != grad.dim():
          part = grad.new_zeros([0])
      else:
          part = grad.narrow(dim, ops.relight.joined_start(operands, item, dim), operand.size(dim))
      part)"}});
  all.add({"aten::stack"}, {{"tensors", "grad.select(dim, item)"}});
  all.add({"aten::flip"}, "grad.flip(dims)");
  all.add({"relight::roll"}, "ops.relight.roll(grad, [-shift for shift in shifts], dims)");
  all.add({"relight::constant_pad"}, "ops.relight.constant_pad(grad, [-amount for amount in pad])");
  for (const std::string_view border : {"circular", "reflection", "replication"}) {
    all.add({fmt::format("relight::{}_pad", border)}, fmt::format(R"(
        places = ops.relight.{}_pad(ops.relight.places(operand), pad)
        ops.relight.sum_at_places(grad, places, operand.size()))",
                                                                  border));
  }
}

}  // namespace

void differentiate_shapes(Derivatives& all) {
  differentiate_views(all);
  differentiate_copies(all);
}

}  // namespace relight
