// Linked into every test program, so that neither it nor a command that it starts touches the
// user's kernel cache. A test of the cache names a folder of its own.

#include <cstdlib>

namespace {

[[maybe_unused]] const int status = setenv("RELIGHT_CACHE_DIR", "off", /*replace=*/1);

}  // namespace
