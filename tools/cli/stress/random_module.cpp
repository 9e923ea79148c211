#include "tools/cli/stress/random_module.h"

#include <regex>
#include <string_view>

#include "compiler/frontend/archive/saved_value.h"

namespace relight::stress {
namespace {

constexpr std::string_view classes = R"(
class Shifter:
  def __init__(self, shift: Tensor):
    self.shift = shift
  def shifted(self, x: Tensor):
    return x + self.shift

class Model(Module):
  __parameters__ = ["weight", "tied", ]
  __buffers__ = ["buffer", "alias", "state", ]
  weight : Tensor
  tied : Tensor
  buffer : Tensor
  alias : Tensor
  state : Tensor
  last : Tensor
  cache : Optional[Tensor]
  steps : int
  log : List[Tensor]
  inner : Shifter
  twin : Shifter
  def __setstate__(self: Model, weights: Tuple[Tensor, Tensor, Tensor, Tensor]) -> None:
    self.weight, self.buffer, self.state, self.last = weights
    self.tied = self.weight
    self.alias = self.buffer.t()
    self.cache = None
    self.steps = 0
    self.log = [self.buffer + 1]
    self.inner = Shifter(self.state[0, 0].clone())
    self.twin = self.inner
  def forward(self: Model, a: Tensor, b: Tensor, late: List[Tensor], n: int, flag: int):
    return forward(self, a, b, late, n, flag)

)";

/// The code in an archive refers to its own classes and functions by their full names.
std::string with_full_names(const std::string& code) {
  static const std::regex own_name(
      R"(\b(Model|Shifter|Box|forward|long_total|total|product|small)\b)");
  static const std::regex definition(R"((class|def) __torch__\.)");
  return std::regex_replace(std::regex_replace(code, own_name, "__torch__.$1"), definition, "$1 ");
}

}  // namespace

Value random_weights(Dice& dice, DType dtype, int64_t size) {
  const auto matrix = [&] { return dice.tensor(dtype, {size, size}, false); };
  return Value::tuple({matrix(), matrix(), matrix(), matrix()});
}

std::string module_archive(const std::string& script, const Value& weights) {
  return save_module(with_full_names(std::string(classes) + script), "Model", weights);
}

}  // namespace relight::stress
