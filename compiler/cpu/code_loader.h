#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "compiler/kernel/kernel.h"

namespace relight {

/// Links object files into the process, for as long as it lives. It needs no code generator.
class CodeLoader {
 public:
  CodeLoader();
  ~CodeLoader();

  /// `name` is that of the object's function, and of none that was loaded before.
  KernelFunction load(std::string_view object, const std::string& name);

 private:
  struct Session;
  std::unique_ptr<Session> session_;
};

}  // namespace relight
