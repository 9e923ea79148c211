// The derivatives of matrix products.

#include "runtime/autograd/derivatives.h"

#include "runtime/ops/products/families.h"

namespace relight {

void differentiate_products(Derivatives& all) {
  all.add({"aten::matmul"}, {{"self", R"(
      if other.dim() == 1:
          product = grad.unsqueeze(-1) * other
      elif operand.dim() == 1:
          product = (other @ grad.unsqueeze(-1)).squeeze(-1)
      else:
          product = grad @ other.mT
      product)"},
                             {"other", R"(
      if self.dim() == 1:
          product = grad * self if operand.dim() == 1 else self.unsqueeze(-1) * grad.unsqueeze(-2)
      elif operand.dim() == 1:
          product = grad.flatten() @ self.flatten(0, -2)
      elif operand.dim() == 2:
          product = self.flatten(0, -2).t() @ grad.flatten(0, -2)
      else:
          product = self.mT @ grad
      product)"}});
  all.add({"aten::linear"},
          {{"input", "grad.unsqueeze(-1) * weight if weight.dim() == 1 else grad @ weight"},
           {"weight", R"(
      rows = input.unsqueeze(0).flatten(0, -2)
      grad.flatten() @ rows if operand.dim() == 1 else grad.unsqueeze(0).flatten(0, -2).t() @ rows)"},
           {"bias", "grad"}});
  all.add({"aten::dot"}, {{"self", "grad * tensor"}, {"tensor", "grad * self"}});
  all.add({"aten::mv"}, {{"self", "grad.outer(vec)"}, {"vec", "self.t().mv(grad)"}});
  all.add({"aten::mm"}, {{"self", "grad.mm(mat2.t())"}, {"mat2", "self.t().mm(grad)"}});
  all.add({"aten::bmm"}, {{"self", "grad.bmm(mat2.mT)"}, {"mat2", "self.mT.bmm(grad)"}});
  all.add({"aten::addmm"}, {{"self", "grad * beta"},
                            {"mat1", "grad.mm(mat2.t()) * alpha"},
                            {"mat2", "mat1.t().mm(grad) * alpha"}});
  all.add({"aten::baddbmm"}, {{"self", "grad * beta"},
                              {"batch1", "grad.bmm(batch2.mT) * alpha"},
                              {"batch2", "batch1.mT.bmm(grad) * alpha"}});

  all.add({"relight::place_dims"}, R"(
      if ops.relight.has_repeats(dims, rank):
          places = ops.relight.place_dims(ops.relight.places(operand), dims, rank)
          gradient = ops.relight.sum_at_places(grad, places, operand.size())
      else:
          gradient = grad.movedim(dims, ops.relight.dim_range(0, len(dims))).reshape(operand.size())
      gradient)");
}

}  // namespace relight
