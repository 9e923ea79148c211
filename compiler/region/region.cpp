#include "compiler/region/region.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "runtime/support/overloaded.h"

namespace relight {
namespace {

std::string print_statement(const Region::Statement& statement) {
  return std::visit(
      Overloaded{
          [](const Region::Assign& assign) {
            return fmt::format("assign {} from {{{}}}", assign.targets,
                               assign.values.on_one_line());
          },
          [](const Region::Load& load) {
            return fmt::format("load {} at {{{}}}", load.target, load.address.on_one_line());
          },
          [](const Region::Call& call) {
            return fmt::format("call for {} with {{{}}}", call.target, call.operands.on_one_line());
          },
          [](const Region::RunKernel& run) {
            return fmt::format("run with {{{}}}{}", run.operands.on_one_line(),
                               run.inlined ? " the\n" + print_kernel(*run.inlined) + "end" : "");
          },
          [](const Region::Errand& errand) {
            return fmt::format("errand {} for {}, saving {} and restoring {}", errand.number,
                               errand.answer, errand.saved, errand.restored);
          },
          [](const Region::Label& label) { return fmt::format("label {}:", label.number); },
          [](const Region::Jump& jump) {
            return fmt::format("{}jump to {}{}", jump.is_rare ? "rarely " : "", jump.label,
                               jump.condition ? " if {" + jump.condition->on_one_line() + "}" : "");
          },
          [](const Region::Leave& leave) {
            return fmt::format("leave by {}, saving {}", leave.exit, leave.saved);
          },
      },
      statement);
}

}  // namespace

std::string print_region(const Region& region) {
  std::string text;
  for (size_t number = 0; const auto& [dtype, is_local] : region.variables)
    text += fmt::format("{} {} : {}\n", is_local ? "local" : "cell", number++, dtype_name(dtype));
  for (const Region::Statement& statement : region.statements)
    text += print_statement(statement) + "\n";
  return text;
}

}  // namespace relight
