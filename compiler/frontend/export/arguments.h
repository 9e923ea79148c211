#pragma once

#include <span>
#include <string>
#include <vector>

#include "compiler/frontend/export/json.h"
#include "compiler/frontend/export/script.h"
#include "compiler/frontend/export/tree.h"

namespace relight::exported {

/// One of a graph's inputs that comes from the caller.
struct UserInput {
  /// The graph's declaration of the input: a name, or the literal that the program was specialized
  /// for.
  const Json* declared;
  /// The variable that holds it.
  Code variable;
  /// How the caller would name it, as in `batch['mask']`.
  std::string path;
};

/// The parameters of `forward`: the positional ones, and then the keywords in the order in which
/// they were exported.
class Parameters {
 public:
  /// `declared` are the inputs of the module's graph that come from the caller.
  Parameters(Script& script, const Json& module, std::span<const Json* const> declared);

  /// The parameters as source text, such as `x: Tensor, pair: List[Tensor]`.
  Code declaration() const;
  /// The parameters' names as the caller knows them. A variable has another name where it would
  /// hide a builtin.
  std::vector<std::string> names() const;
  /// Writes the lines that take the containers apart, checking their lengths and keys.
  std::vector<UserInput> unpack() const;

 private:
  struct Parameter {
    std::string name;
    Code variable;
    Tree tree;
    std::span<const Json* const> leaves;
  };

  Script& script_;
  std::vector<Parameter> parameters_;
};

}  // namespace relight::exported
