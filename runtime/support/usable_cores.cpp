#include "runtime/support/usable_cores.h"

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <sstream>

#include "runtime/system/system.h"

namespace relight {
namespace {

constexpr int unlimited = INT_MAX;

/// The variable may be a list, whose first number is for the outermost loops.
int openmp_threads() {
  const char* text = std::getenv("OMP_NUM_THREADS");
  int threads = 0;
  return text != nullptr && std::istringstream(text) >> threads && threads > 0 ? threads
                                                                               : unlimited;
}

}  // namespace

int usable_cores() {
  return std::min({os::allowed_cores(), os::quota_cores().value_or(unlimited), openmp_threads()});
}

}  // namespace relight
