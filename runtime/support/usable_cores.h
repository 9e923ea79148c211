#pragma once

namespace relight {

/// How many threads can be busy at once: the least of the calling thread's cores, the process's
/// quota and `OMP_NUM_THREADS`.
int usable_cores();

}  // namespace relight
