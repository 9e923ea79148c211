#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/ir/source.h"
#include "interpreter/options.h"
#include "runtime/operator/schema.h"

namespace relight {

class Function;

/// A loaded model with its compiled code. Many threads may call it, as long as no method that they
/// call writes attributes.
class Module {
 public:
  Module(const std::filesystem::path& path, Options options);
  /// From TorchScript source or IR text.
  Module(Source source, Options options);
  ~Module();

  std::vector<std::string> method_names() const;
  /// Compiles the method on its first use. Fails if there is none or its source has an error.
  Function& method(std::string_view name);
  const Schema& signature(std::string_view name);

  /// Fills in defaults and checks the arguments' types. A failure is an `Error` with a traceback,
  /// and leaves `stats` telling of the call up to there. The arguments' tensors must be on the
  /// module's device. On a GPU, the results are ready once the stream has done its work so far.
  Value call(std::string_view name, std::vector<Value> arguments, CallStats* stats = nullptr);

  /// Moves the storage of each tensor in the value, so that views stay views.
  void move_to_device(const Value& value);
  /// Waits for the GPU, if the module is on one.
  void synchronize();

  CompilerStats compiler_stats() const;
  void wait_for_compiler();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace relight
