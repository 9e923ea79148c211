#include "runtime/constancy.h"

#include "runtime/support/error.h"

namespace relight {

void Constancy::refuse_write() {
  fail("the program writes to a tensor that is read-only; give it a writable one on its device");
}

}  // namespace relight
