// What the small build says to the commands that need a code generator.

#include "runtime/support/error.h"
#include "tools/cli/compile_command.h"
#include "tools/cli/opt_command.h"

namespace relight {

ExitStatus compile_command(const CommonOptions& /*common*/, const CompileOptions& /*options*/) {
  fail("this is the small build, which has no compiler; make the pack with the full one");
}

ExitStatus opt_command(const CommonOptions& /*common*/, const OptOptions& /*options*/) {
  fail("this is the small build, which has no compiler; run opt with the full one");
}

}  // namespace relight
