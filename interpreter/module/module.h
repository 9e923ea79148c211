#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/ir/source.h"
#include "interpreter/interruption.h"
#include "interpreter/module/turns.h"
#include "interpreter/options.h"
#include "runtime/operator/schema.h"

namespace relight {

class Attributes;
class Function;
class OwnSlots;
class Program;
struct AttributeWrites;
struct Member;

/// A loaded model with its compiled code. Many threads may use it. A call of a method that writes
/// state has a turn to itself, and those that read state share theirs.
class Module {
 public:
  Module(const std::filesystem::path& path, Options options);
  /// Loads a file's contents, which it does not need afterwards.
  Module(std::span<const std::byte> contents, Options options);
  /// Loads TorchScript source or IR text.
  Module(Source source, Options options);
  ~Module();

  /// Shares the engine, the compiled code and the weights, and copies what a method may write.
  std::unique_ptr<Module> clone() const;
  /// A clone that also copies the state of objects which freezing has made constants of the code.
  std::unique_ptr<Module> clone_apart() const;
  /// A clone as by `clone_apart`, whose calls get code whatever the budget says, and code that is
  /// never freed for room.
  std::unique_ptr<Module> clone_for_rehearsal() const;
  /// A module that shares nothing with this one. Its parameters and buffers of floats have the
  /// `dtype`, if one is given.
  std::unique_ptr<Module> copy(Options options, std::optional<DType> dtype) const;
  /// Whether a method may write an attribute.
  bool has_state() const;
  /// What any method may write. The first use of this compiles every method.
  const AttributeWrites& writes() const;

  /// As in a `Program`.
  const std::string& identity() const;
  /// A tuple of the module and the constants of its code, which all clones share.
  Value as_loaded() const;
  std::vector<std::string> method_names() const;
  std::vector<Member> members() const;
  /// Compiles a method other than `forward` on its first use. Fails if there is none or its source
  /// has an error.
  Function& method(std::string_view name);
  const Schema& signature(std::string_view name);

  /// Fills in defaults and checks the arguments' types. A failure is an `Error` with a traceback,
  /// and leaves `stats` telling of the call up to there. The arguments' tensors must be on the
  /// module's device. On a GPU, the results are ready once the stream has done its work so far.
  Value call(std::string_view name, std::vector<Value> arguments, CallStats* stats = nullptr);
  /// Calls a method as `call` does, but the result is `detached` from the state. Consumes the
  /// arguments, and adds to `stats`.
  Value call_detached(std::string_view name, std::span<Value> arguments, CallStats& stats);
  /// Does the same, and gives `(result, gradients)`, as a `GradientRequest` describes it.
  Value call_with_gradients(std::string_view name, std::span<Value> arguments, const Value& weights,
                            CallStats& stats);
  /// Calls a method for a caller that must not allocate. The outputs are written within the call's
  /// turn.
  void call_into(std::string_view name, std::span<Value> arguments, std::span<const Value> outputs,
                 CallStats& stats);
  /// Copies a result to the outputs as `write_outputs` does, on either device.
  void write_result(const Value& result, std::span<const Value> outputs);

  /// A clone has an interrupter of its own, which starts with this one's time limit.
  Interrupter& interrupter() { return interrupter_; }

  /// Hold this turn to look into the attributes or the defaults while another thread may be
  /// calling.
  Turn turn_to_read() const { return {*turns_, StateAccess::reads}; }
  const Attributes& attributes() const { return *attributes_; }
  void set_attributes(const std::vector<std::pair<std::string, Value>>& values);
  /// Unsets the training flag of each module.
  void eval();
  std::map<std::string, std::string> extra_files() const;

  /// Moves the storage of each tensor in the value, so that views stay views.
  void move_to_device(const Value& value);
  /// Waits for the GPU, if the module is on one. Fails on a bad index whose error was deferred.
  void synchronize();
  /// The stream of the module's GPU, or null on the CPU.
  cuda::Stream* stream() const;
  const Options& options() const;

  CompilerStats compiler_stats() const;
  /// Reports on each method's versions, and on the latest that were freed.
  std::vector<VersionReport> versions() const;
  void wait_for_compiler();
  /// Forbidding compilation waits for the compilations that were already asked for.
  void allow_compilation(bool allowed);
  bool is_compilation_forbidden() const;
  /// Whether it has a compiler, and that is not forbidden.
  bool may_compile() const;

 private:
  std::unique_ptr<Module> clone_with_state_in(const Value& roots) const;

  /// What clones have in common.
  struct Shared;
  using Loader = std::function<std::unique_ptr<Program>(const Options&)>;

  Module(Options options, const Loader& load);
  Module(std::shared_ptr<Shared> shared, std::unique_ptr<const OwnSlots> own, double time_limit);

  /// Gives `finish` the result and the method's access, within the call's turn.
  template <class Finish>
  auto call_and(std::string_view name, std::span<Value> arguments, CallStats& stats,
                const Finish& finish);

  std::shared_ptr<Shared> shared_;
  std::shared_ptr<Turns> turns_ = std::make_shared<Turns>();
  std::unique_ptr<Attributes> attributes_;
  Interrupter interrupter_;
  bool is_rehearsing_ = false;
};

}  // namespace relight
