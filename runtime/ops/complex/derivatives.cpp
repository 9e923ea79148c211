// The derivatives of taking complex numbers apart. A rule works on the conjugates of gradients.

#include "runtime/autograd/derivatives.h"

#include "runtime/ops/complex/families.h"

namespace relight {

void differentiate_complex(Derivatives& all) {
  all.add({"aten::view_as_real"}, "torch.complex(grad.select(-1, 0), -grad.select(-1, 1))");
  all.add({"aten::view_as_complex"}, "torch.view_as_real(grad.conj())");
  all.add({"aten::imag"}, "torch.complex(torch.zeros_like(grad), -grad)");
  all.add({"aten::complex"}, {{"real", "torch.real(grad)"}, {"imag", "-torch.imag(grad)"}});
}

}  // namespace relight
