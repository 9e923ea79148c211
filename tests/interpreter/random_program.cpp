#include "tests/interpreter/random_program.h"

#include <random>
#include <utility>

#include <fmt/core.h>

#include "runtime/element.h"

namespace relight {
namespace {

class Dice {
 public:
  explicit Dice(uint32_t seed) : engine_(seed) {}

  int below(int limit) { return static_cast<int>(engine_() % limit); }
  bool one_in(int count) { return below(count) == 0; }
  std::string pick(const std::vector<std::string>& choices) {
    return choices[below(static_cast<int>(choices.size()))];
  }

 private:
  std::mt19937 engine_;
};

/// Every tensor variable is a square matrix of one size, unless a call's arguments say otherwise.
class Writer {
 public:
  explicit Writer(uint32_t seed) : dice_(seed) {}

  std::string write() {
    text_ = "def forward(a: Tensor, b: Tensor, late: List[Tensor], n: int, flag: bool):\n";
    for (const char* start : {"c = a * 0.5", "d = b - 1", "e = torch.zeros_like(a)", "k = 0",
                              "order = a.argmax(0)", "items = [c, b + 1]"}) {
      line(start);
    }
    for (int count = 3 + dice_.below(8); count > 0; --count) statement();
    line(results());
    return text_;
  }

 private:
  /// `$T` is a tensor variable, `$M` a matrix, `$P` anything that broadcasts to one, `$I` an
  /// integer.
  std::string expand(std::string pattern, int depth = 0) {
    for (size_t at = pattern.find('$'); at != std::string::npos; at = pattern.find('$', at)) {
      const char kind = pattern[at + 1];
      pattern.replace(at, 2,
                      kind == 'T'   ? variable()
                      : kind == 'I' ? integer()
                      : kind == 'M' ? matrix(depth + 1)
                                    : part(depth + 1));
    }
    return pattern;
  }

  std::string variable() { return dice_.pick({"a", "b", "c", "c", "d", "d", "e", "e"}); }
  std::string integer() {
    return dice_.pick({"0", "1", "n", "k", counter_, "a.size(0)", "len(items)"});
  }

  std::string matrix(int depth) {
    if (depth > 3 || dice_.one_in(4)) return variable();
    return expand(dice_.pick({"($M + $P)",
                              "($M * $P)",
                              "($M - $M)",
                              "torch.tanh($M)",
                              "torch.relu($M)",
                              "($M * 2)",
                              "($M * 1)",
                              "($M / 4)",
                              "($M + $I)",
                              "$M.t()",
                              "$M.clone()",
                              "$M.contiguous()",
                              "(-$M)",
                              "torch.where($M > 0, $M, $P)",
                              "late[$I % 3]",
                              "items[$I % len(items)]",
                              "torch.cat([$M[1:], $M[:1]])",
                              "torch.cat($M.chunk(2, 1), 1)",
                              "torch.stack($M.unbind(0), 1)",
                              "$M.reshape(-1).view(a.size(0), -1)",
                              "$P.expand_as($T)",
                              "torch.ones_like($T)",
                              "($M - $M.amax(1, True))",
                              "($M * $M.amin(0))",
                              "($T - $T.amax(1).unsqueeze(1))",
                              "($M + $M.amax())",
                              "$M[order]",
                              "$M.index_select(1, order)",
                              "($M.unsqueeze(1) - $M).amax(-1)",
                              "(torch.cat([$M[:, 1:], -$M[:, :1]], 1) * $T)"}),
                  depth);
  }

  std::string part(int depth) {
    return expand(dice_.pick({"$M", "$M", "$M[0]", "$M[:, -1:]", "$M[$I % 2]", "$M.split(1)[-1]"}),
                  depth);
  }

  void statement() {
    const int choice = dice_.below(depth_ > 2 ? 10 : 14);
    if (choice < 4) {
      line(expand(dice_.pick({"c", "d", "e"}) + " = $M"));
    } else if (choice < 10) {
      line(expand(
          dice_.pick({"$T.add_($P)", "$T.mul_(0.5)", "$T.relu_()", "$T[0].sub_($T[1] * 2)",
                      "$T[1:] = $T[:-1] * 1.5", "$T.t()[0] = 3", "$T.copy_($M + 1)",
                      "items.append($M)", "items[0] = $M", "items[-1].neg_()", "k += 1",
                      "c, d = d, c", "k = k * 2 + $I", "e = ($M + 1).unsqueeze_(0).squeeze_(0)"})));
    } else if (choice < 12) {
      block("if " + condition() + ":", true);
      if (dice_.one_in(2)) block("else:", false);
    } else {
      const std::string outer = std::exchange(counter_, fmt::format("i{}", depth_));
      block(fmt::format("for {} in range({}):", counter_,
                        dice_.pick({"n", "2", "n + 1", "a.size(0)"})),
            false);
      counter_ = outer;
    }
  }

  std::string condition() {
    return expand(dice_.pick(
        {"flag", "not flag", "$I > 1", "$I % 2 == 0", "bool($T[0, 0] > 0)", "$T.size(0) > 3"}));
  }

  void block(const std::string& header, bool may_exit) {
    line(header);
    ++depth_;
    for (int count = 1 + dice_.below(3); count > 0; --count) statement();
    if (may_exit && dice_.one_in(3)) {
      line(counter_ == "n" || dice_.one_in(3) ? results() : dice_.pick({"break", "continue"}));
    }
    --depth_;
  }

  std::string results() { return expand("return $T, $M, $T, k, items[-1]"); }

  void line(const std::string& code) {
    text_ += std::string(size_t{2} * depth_, ' ') + code + "\n";
  }

  Dice dice_;
  std::string text_;
  std::string counter_ = "n";
  int depth_ = 1;
};

Tensor random_matrix(Dice& dice, int64_t size, bool is_unusual) {
  const DType dtype = is_unusual && dice.one_in(4) ? DType::float64 : DType::float32;
  const Tensor whole = Tensor::empty(dtype, {2 * size, size});
  visit_dtype(dtype, [&]<class T>() {
    for (int64_t index = 0; index < whole.numel(); ++index) {
      whole.data<T>()[index] = T(static_cast<float>(dice.below(400) - 200) / 64);
    }
  });
  const std::array<Sizes, 3> strides = {Sizes{size, 1}, {1, size}, {2 * size, 1}};
  return whole.view({dtype, {size, size}, strides[is_unusual ? dice.below(3) : 0]});
}

}  // namespace

std::string random_program(uint32_t seed) { return Writer(seed).write(); }

std::vector<std::vector<Value>> random_calls(uint32_t seed, int count) {
  Dice dice(seed);
  const bool sizes_vary = dice.one_in(2);
  const int usual_trips = dice.below(4);
  std::vector<std::vector<Value>> calls;
  for (int call = 0; call < count; ++call) {
    const auto is_unusual = [&] { return call >= 3 && dice.one_in(6); };
    const int64_t size = sizes_vary || is_unusual() ? (call >= 3 ? 1 : 2) + dice.below(8) : 4;
    const auto matrix = [&] { return random_matrix(dice, size, is_unusual()); };
    const Tensor a = matrix();
    calls.push_back({a, is_unusual() ? a : matrix(), Value::list({matrix(), matrix(), matrix()}),
                     sizes_vary || is_unusual() ? dice.below(5) : usual_trips, is_unusual()});
  }
  return calls;
}

}  // namespace relight
