#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/frontend/program.h"

namespace relight {

namespace frontend {
class Definitions;
}

/// The classes and functions of an archive. A file is parsed, and a function compiled, on first
/// use. An error in the source is an `Error` with its position. One thread uses it at a time.
class Library {
 public:
  /// The file that defines the names under a prefix, if there is one. `__torch__.a.b.Net` is under
  /// `__torch__.a.b`, which an archive keeps in `code/__torch__/a/b.py`.
  using FindSource = std::function<std::optional<Source>(std::string_view prefix)>;

  /// `constants[N]` is what the source calls `CONSTANTS.cN`.
  Library(FindSource find_source, std::vector<Value> constants);
  ~Library();

  /// Of a module, a class or a named tuple. Null where the sources don't define the name.
  TypePtr find_type(std::string_view qualified_name);

  /// The member of an enum that has this value: the named tuple `(name, value)`.
  Value enum_member(std::string_view enum_name, const Value& value);

  /// In the order of the source, with `__setstate__` and its like. Empty for an unknown class.
  std::vector<std::string> method_names(std::string_view class_name);

  /// The graph takes `self` first, and is the caller's own copy.
  Method method(std::string_view class_name, std::string_view method_name);
  Method function(std::string_view qualified_name);

 private:
  std::unique_ptr<frontend::Definitions> definitions_;
};

}  // namespace relight
