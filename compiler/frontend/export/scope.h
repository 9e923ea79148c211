#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/frontend/export/json.h"
#include "compiler/frontend/export/script.h"

namespace relight::exported {

/// The name in a union such as `{"as_tensor": {"name": "x"}}`, or null where it holds a literal.
const Json* name_of(const Json& argument);

/// Whether it is an int, a float or a bool, named or literal.
bool is_number(const Json& argument);

/// The TorchScript type of a tensor, a number, a string or `None`.
Code type_of(const Json& argument);

/// What the names of one graph stand for in the script. Each nested graph has names of its own.
class Scope {
 public:
  void bind(const Json& name, Code code) { values_[name.as_string()] = std::move(code); }
  const Code& lookup(const Json& name) const;

  /// The code for an operand or a result: a name, a literal, or a list of them.
  Code code(const Json& argument) const;
  /// The code for each item of an operand that is a list.
  std::vector<Code> item_codes(const Json& argument) const;

 private:
  Code code(std::string_view kind, const Json& content) const;

  std::map<std::string, Code, std::less<>> values_;
};

}  // namespace relight::exported
