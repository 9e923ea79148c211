// The back end of the small build, whose only machine code is that of packs.

#include "interpreter/bytecode/backend.h"
#include "interpreter/bytecode/constant_pool.h"

namespace relight {

bool can_generate_code() { return false; }

Backend make_backend(const Target& target, const KernelCache& /*cache*/, cuda::Stream* /*stream*/) {
  return {.target = target, .constants = std::make_shared<ConstantPool>()};
}

}  // namespace relight
