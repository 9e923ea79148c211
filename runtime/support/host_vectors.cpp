#include "runtime/support/host_vectors.h"

#include "runtime/formula/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/support/host_vectors.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace relight::HWY_NAMESPACE {
namespace {

/// Where Highway falls back on scalars, generated code still has the baseline's 16 bytes.
int vector_bytes() { return HWY_MAX(16, HWY_LANES(uint8_t)); }

}  // namespace
}  // namespace relight::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace relight {
namespace {

HWY_EXPORT(vector_bytes);

}  // namespace

int host_vector_bytes() { return HWY_DYNAMIC_DISPATCH(vector_bytes)(); }

int host_vector_registers() { return HWY_ARCH_X86 && host_vector_bytes() < 64 ? 16 : 32; }

}  // namespace relight
#endif
