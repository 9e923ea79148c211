// The derivatives of assignments, and of moves between devices.

#include "runtime/autograd/derivatives.h"

#include "runtime/ops/creation/families.h"

namespace relight {

void differentiate_creation(Derivatives& all) {
  all.add({"aten::copy_"}, {{"self", "torch.zeros_like(grad)"}, {"src", "grad"}});
  // The result of an in-place form was computed from its target, so the gradient gets there anyway.
  all.add({"relight::assign", "relight::assign_resized"},
          {{"self", no_gradient}, {"result", "grad"}});
  all.add({"relight::to_host", "relight::to_gpu"}, "grad");
}

}  // namespace relight
