#include "runtime/operator/domain.h"

#include "runtime/support/error.h"

namespace relight {
namespace {

bool contains(Domain domain, Category kind) {
  if (kind == Category::complex) return false;
  switch (domain) {
    case Domain::numeric:
      return kind != Category::boolean;
    case Domain::integral:
      return kind != Category::floating;
    case Domain::integer:
      return kind == Category::integer;
    case Domain::floating:
      return kind == Category::floating;
    default:
      return true;
  }
}

}  // namespace

DType admit(Domain domain, DType dtype, std::string_view operator_name) {
  // An internal operator's name would mean nothing to the user, who is shown the failing call.
  check(contains(domain, category(dtype)), "{} is not implemented for '{}'",
        operator_name.starts_with("relight::") ? "this operator" : operator_name,
        scalar_type_name(dtype));
  return domain == Domain::to_floating && !is_floating(dtype) ? DType::float32 : dtype;
}

}  // namespace relight
