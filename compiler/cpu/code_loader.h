#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace relight {

/// A function of any type.
using LoadedFunction = void (*)();

/// Links object files into the process, until they are unloaded or it dies. It needs no code
/// generator.
class CodeLoader {
 public:
  CodeLoader();
  ~CodeLoader();

  /// `name` is that of the object's function, and of none that is loaded now.
  LoadedFunction load(std::string_view object, const std::string& name);
  /// Frees the code of a function that no thread is running.
  void unload(LoadedFunction function);

 private:
  struct Session;
  std::unique_ptr<Session> session_;
};

}  // namespace relight
