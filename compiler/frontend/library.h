#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/frontend/program.h"

namespace relight {

namespace frontend {
class Definitions;
}

/// The source of an archive.
struct SavedCode {
  static constexpr int newest_version = 10;

  /// The files, by the prefix of the names that each defines. `__torch__.a.b.Net` is under
  /// `__torch__.a.b`.
  std::map<std::string, Source, std::less<>> files;
  /// Tells what the operators mean that have changed over the years.
  int format_version = newest_version;
};

/// The classes and functions of an archive. A file is parsed, and a function compiled, on first
/// use. An error in the source is an `Error` with its position. One thread uses it at a time.
class Library {
 public:
  /// `constants[N]` is what the source calls `CONSTANTS.cN`.
  Library(SavedCode code, std::vector<Value> constants);
  ~Library();

  /// The type of a module, a class or a named tuple, or null where the sources don't define the
  /// name.
  TypePtr find_type(std::string_view qualified_name);

  /// The member of an enum that has this value: the named tuple `(name, value)`.
  Value enum_member(std::string_view enum_name, const Value& value);

  SavedCode code() const;

  bool is_module(std::string_view class_name);
  bool is_hook(std::string_view class_name, std::string_view method_name);
  AttributeRole role_of(std::string_view class_name, std::string_view attribute);

  /// Takes note of which modules stand behind the object's interfaces.
  void note_submodules(const Object& object);

  /// The methods in the order of the source, with `__setstate__` and its like, and then `__call__`
  /// for a module with hooks. An unknown class has none.
  std::vector<std::string> method_names(std::string_view class_name);

  /// The graph takes `self` first, and is the caller's own copy.
  Method method(std::string_view class_name, std::string_view method_name);
  Method function(std::string_view qualified_name);

  /// See `gaps.h`.
  std::vector<Gap> unknown_operators();
  std::vector<Gap> all_gaps();

 private:
  std::unique_ptr<frontend::Definitions> definitions_;
};

}  // namespace relight
