#pragma once

#include <string>
#include <string_view>

#include "runtime/operator/operator.h"

namespace relight {

/// An operator that is written in TorchScript, as text. There are thousands, and a program needs
/// few, so a registry parses each only when it is asked for.
struct Composite {
  /// Such as `aten::split`.
  std::string_view name() const;
  Operator parse() const;

  std::string schema;
  std::string body;
};

/// `body` is TorchScript statements over the schema's argument names, indented by any amount.
Composite composite(std::string_view schema, std::string_view body);

}  // namespace relight
