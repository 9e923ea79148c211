#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/frontend/gaps.h"
#include "compiler/ir/graph.h"

namespace relight {

/// A method or a function, with its callees and composite operators inlined.
struct Method {
  /// The arguments that a caller gives, with their defaults. `self` is not among them.
  Schema signature;
  /// Takes `self` first if the program has one, and has one result.
  std::unique_ptr<Graph> graph;
};

/// Runs a graph once. Loading needs this for `__setstate__`, and the interpreter is a layer above.
using Evaluator = std::function<Value(const Graph&, std::vector<Value>)>;

/// What a model file has besides its module and its methods.
struct Accessories {
  /// The name of the file's format, for people to read.
  std::string format;
  /// What the code calls `CONSTANTS.cN`. A frozen module has its weights here.
  std::vector<Value> constants;
  std::map<std::string, std::string> extra_files;
};

/// What an attribute is to PyTorch. A `state_dict` has the parameters and the buffers.
enum class AttributeRole : uint8_t { plain, parameter, buffer };

/// A loaded model file: its state, and its code, which is compiled on demand.
class Program {
 public:
  virtual ~Program() = default;

  /// The module of an archive, and `None` for source or IR text.
  virtual const Value& self() const = 0;
  virtual std::vector<std::string> method_names() const = 0;
  /// Takes a name such as `encode`, or `encoder.forward` for a submodule's method. Fails on an
  /// unknown name, and on an error in the method's source.
  virtual Method compile(std::string_view name) = 0;

  using Copier = std::function<Value(const Value&)>;
  /// A program with the same code, and with what `copy` makes of the module and the constants.
  virtual std::unique_ptr<Program> with_copies(const Copier& copy) const = 0;

  /// Whether the object is a module, rather than an instance of a script's class.
  virtual bool is_module(const Object&) const { return false; }
  /// The methods of any of its modules, without the hooks.
  virtual std::vector<std::string> methods_of(const Object&) const { return {}; }
  virtual AttributeRole role_of(const Object&, size_t /*slot*/) const {
    return AttributeRole::plain;
  }

  virtual Accessories accessories() const { return {}; }
  /// The gaps that the graphs of its methods may not show.
  virtual std::vector<Gap> hidden_gaps() { return {}; }

  /// A digest of what it was loaded from, by which a pack knows its model. A copy has none.
  std::string identity;
};

/// Opens an archive, TorchScript source or IR text, told apart by content.
std::unique_ptr<Program> load_program(const std::filesystem::path& path, const Evaluator& evaluate,
                                      bool map_weights = true);

/// Opens a program from a file's contents, which are not needed afterwards.
std::unique_ptr<Program> load_program_from_memory(std::string_view bytes,
                                                  const Evaluator& evaluate);

/// Makes a program of TorchScript source or IR text. A graph in IR text is the method `forward`.
std::unique_ptr<Program> parse_program(Source source);

}  // namespace relight
