#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <string_view>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "runtime/containers.h"
#include "runtime/tensor_copy.h"
#include "tools/cli/stress/random_module.h"
#include "tools/cli/stress/random_program.h"

namespace relight::stress {
namespace {

// In a pattern, `$T` is a tensor variable, `$V` one that may be assigned, `$M` a square matrix,
// `$P` anything that broadcasts to one, `$I` a small integer, `$G` any integer, `$L` a large
// constant, `$C` a condition, `$N` a number that suits the matrices' dtype, `$D` any dtype, `$A`
// one of the module's tensors, and `$S` the subscript that cuts such a tensor to the matrices'
// size.

using Patterns = std::span<const std::string_view>;

constexpr int largest_size = 17;

constexpr auto matrices = std::to_array<std::string_view>(
    {// Pointwise
     "($M + $P)", "($M * $P)", "($M - $M)", "($M * $N)", "($M * 1)", "($M + $I)", "(-$M)",
     "torch.relu($M)", "torch.abs($M)", "torch.maximum($M, $P)", "torch.clamp($M, 0, 2)",
     "torch.where($M > 0, $M, $P)", "torch.tanh($M).to(a.dtype)", "($M / 4).to(a.dtype)",
     "$M.masked_fill($P < 1, $N)", "($M % 3)", "$M.to($D).to(a.dtype)",
     "($M.to($D) * $P).to(a.dtype)", "(($M > 0) ^ ($P < 1)).to(a.dtype)", "torch.ones_like($T)",
     "($M if $C else $M)",
     // Views and copies
     "$M.t()", "$M.t()", "$M.clone()", "$M.contiguous()", "$M.reshape(-1).view(a.size(0), -1)",
     "$P.expand_as($T)", "$M.flip(0)", "$M.triu()", "torch.cat([$M[1:], $M[:1]])",
     "torch.cat($M.chunk(2, 1), 1)", "torch.stack($M.unbind(0), 1)",
     "(torch.cat([$M[:, 1:], -$M[:, :1]], 1) * $T)", "$M[order]", "$M.index_select(1, order)",
     "$M.permute(axes)", "torch.cat([$M[:0], $M])", "torch.cat([$M[:, :0] * 2, $M], 1)",
     "$M[order[:0]].sum(0).to(a.dtype).add($M)",
     "($M + 1)[1:].clone().as_strided([1], [1], 0).add($T)",
     // Special values
     "($M * 1e38).to(a.dtype)", "(1 / $M).to(a.dtype)", "($M + $G % 5)",
     "torch.full_like($T, $G % 100)",
     // Containers
     "late[$I % 2]", "items[$I % len(items)]", "items[-1]", "box.held", "box.swap($M)",
     "table['p']", "table.get('r', $T)", "($T if maybe is None else maybe)",
     // Attributes
     "self.$A$S", "self.$A$S", "($M * self.$A$S.t())", "($M + self.$A.t()[0, 0])",
     "(self.$A * 2)$S", "($M + self.last.amax())", "self.log[0]$S", "($M + self.steps % 4)",
     "self.inner.shifted($M)", "self.twin.shifted($M)", "product($M, self.$A$S)",
     // Reductions
     "($M - $M.amax(1, True))", "($M * $M.amin(0))", "($T - $T.amax(1).unsqueeze(1))",
     "($M + $M.amax())", "($M.unsqueeze(1) - $M).amax(-1)", "($M - total($M, 0))",
     "($M + total($M, 1))", "($M + torch.cat([$M, $T[:1]]).amax(0))",
     "($M * torch.cat([$M, $T], 1).amin(1, True))", "product($M, $M)", "($M + long_total($M))",
     "($M * ($M > 0).any(1, True))"});

constexpr auto parts =
    std::to_array<std::string_view>({"$M", "$M", "$M", "$M[0]", "$M[:, -1:]", "$M[$I % 2]",
                                     "$M.split(1)[-1]", "$M.diagonal()", "head[0]", "sums[-1]"});

constexpr auto integers = std::to_array<std::string_view>(
    {"0", "1", "n", "k", "$i", "$i", "a.size(0)", "len(items)", "box.count", "len(numbers)",
     "axes[0]", "self.steps % 4", "len(self.log)"});

constexpr auto large_integers = std::to_array<std::string_view>(
    {"g", "g", "$I", "($G * $L + $L)", "($G * $G)", "($G + $G)", "($G - $G)", "($G // $L)",
     "($G % $L)", "($G // -3)", "($G * $L // $L)", "($G << 31)", "($G >> 7)", "(-$G)", "abs($G)",
     "max($G, $L)", "$M.stride(0)", "$M[1:].storage_offset()", "$M.numel()"});

constexpr auto number_lists = std::to_array<std::string_view>(
    {"torch.jit.annotate(List[int], small($M)[0].long().tolist())",
     "torch.jit.annotate(List[int], order.tolist())", "$T.size()", "max([n], [2])", "[n, 1]"});

constexpr auto conditions = std::to_array<std::string_view>(
    {"flag", "not flag", "$I > 1", "$I % 2 == 0", "bool($T[0, 0] > 0)", "$T.size(0) > 3", "$G < $G",
     "$G >= 0", "$M is $T", "(a + 1) is (a + 1)", "axes == [0, 1]", "self.last is $T",
     "self.$A is self.$A", "self.cache is None"});

constexpr auto statements =
    std::to_array<std::string_view>({"$V = $M",
                                     "$V = $M",
                                     "$V = $M",
                                     "$V = $M",
                                     "$V = $M",
                                     "$V = $M",
                                     "$V = $V * $N + $P",
                                     "$V = ($M + 1).unsqueeze_(0).squeeze_(0)",
                                     "c, d = d, c",
                                     "$T.add_($P)",
                                     "$T.mul_($N)",
                                     "$T.relu_()",
                                     "$T[0].sub_($T[1] * 2)",
                                     "$T[1:] = $T[:-1] * $N",
                                     "$T.t()[0] = 3",
                                     "$T[$I % 2] += $I",
                                     "$T.copy_($M + 1)",
                                     "$T.masked_fill_($M > 1, 0)",
                                     "$V.t_()",
                                     "items.append($M)",
                                     "items[0] = $M",
                                     "items[-1].neg_()",
                                     "late[0].add_(1)",
                                     "table['r'] = $M",
                                     "table['p'].add_(1)",
                                     "maybe = $M if $C else None",
                                     "k += 1",
                                     "k = k * 2 + $I",
                                     "g = $G",
                                     "g = $G",
                                     "g = (g * $L + $L) % $L",
                                     "k += int($C)",
                                     "axes.reverse()",
                                     "axes = max(axes, [1, 0])",
                                     "numbers.append($I)",
                                     "k += numbers.pop() % 3 if len(numbers) > 0 else 0",
                                     "head += 1",
                                     "head = head.add_(1)",
                                     "for _ in range(n): head = head.add_(1)",
                                     "$V = $V.add_($P)",
                                     "head = $T[:2]",
                                     "head = ($M + 1).t()[:2]",
                                     "head[0].mul_($N)",
                                     "head[1:] = sums[:1]",
                                     "for _ in range(n): head.sub_(head[:1].clone())",
                                     "sums = head.cumsum(0).to(a.dtype)",
                                     "torch.mul($M, 2, out=$T)",
                                     "torch.neg($M[0], out=$T[:1])",
                                     "box.held = $M",
                                     "box.held.neg_()",
                                     "box.count += $I",
                                     "self.state$S.add_($P)",
                                     "self.state$S = $M",
                                     "self.state = self.state * $N",
                                     "self.buffer.t()$S.sub_(self.$A$S.clone())",
                                     "self.weight.neg_() if $I == 3 else a",
                                     "self.last = $M",
                                     "self.last.relu_()",
                                     "self.cache = $M if $C else None",
                                     "self.steps += $I",
                                     "self.log.append(self.$A)",
                                     "self.log[-1].neg_()",
                                     "self.log = self.log[:2]",
                                     "self.inner.shift.add_(1)",
                                     "self.twin.shift = self.twin.shift * $N",
                                     "print($I)",
                                     "assert $I != 3, 'three'"});

/// A program has only some of these, which makes rare combinations of the others likelier.
struct Variable {
  std::string_view name;
  std::string_view start;
  /// What the program returns of it, if anything.
  std::string_view result;
  bool is_matrix = false;
  /// The variable that it comes and goes with, if any.
  std::string_view companion;
};

constexpr std::array<Variable, 14> variables = {{
    {"c", "a * $N", "c", true},
    {"d", "b - 1", "d", true},
    {"e", "torch.zeros_like(a)", "e", true},
    {"k", "0", "k"},
    {"g", "(n * $L + $L) % $L * $L // $L", "g"},
    {"axes", "[0, 1]", "axes"},
    {"numbers", "max([n], [2])", "numbers"},
    {"head", "$T[:2]", "head"},
    {"sums", "head.cumsum(0).to(head.dtype)", "sums", false, "head"},
    {"order", "a.argmax(0)", "", false, "numbers"},
    {"items", "[a, b + 1]", "items"},
    {"table", "{'p': a, 'q': b + 1}", "table"},
    {"maybe", "b if flag else None", ""},
    {"box", "Box(b)", "box.held, box.count"},
}};

/// The helpers, each with the word that shows the need for it. Those that a helper needs come after
/// it.
constexpr std::array<std::pair<std::string_view, std::string_view>, 5> helpers = {{
    {"Box(", R"(class Box:
  def __init__(self, held: Tensor):
    self.held = held
    self.count = 0
  def swap(self, new: Tensor):
    old = self.held
    self.held = new
    return old
)"},
    {"long_total(", R"(def long_total(x):
  return (small(x).repeat(30, 30).sum() % 7).to(x.dtype)
)"},
    {"total(", R"(def total(x, dim: int):
  return small(x).sum(dim, True).clamp(0, 99).to(x.dtype)
)"},
    {"product(", R"(def product(x, y):
  return (small(x) @ small(y)).clamp(0, 99).to(x.dtype)
)"},
    {"small(", R"(def small(x):
  return torch.nan_to_num(x.float() * 2).clamp(-4, 4).round()
)"},
}};

bool mentions(std::string_view text, std::string_view word) {
  const auto is_letter = [&](size_t at) { return at < text.size() && std::isalpha(text[at]) != 0; };
  for (size_t at = text.find(word); at != std::string_view::npos; at = text.find(word, at + 1)) {
    if (!is_letter(at - 1) && !is_letter(at + word.size())) return true;
  }
  return false;
}

class Writer {
 public:
  Writer(Dice& dice, DType dtype, bool is_module)
      : dice_(dice), dtype_(dtype), is_module_(is_module), is_long_(dice.one_in(10)) {}

  std::string write() {
    // As a bool, the flag would choose another version, and so take no exit.
    text_ =
        fmt::format("def forward({}a: Tensor, b: Tensor, late: List[Tensor], n: int, flag: int):\n",
                    is_module_ ? "self: Model, " : "");
    (is_module_ ? present_ : absent_).emplace_back("self");
    for (const Variable& variable : variables) declare(variable);
    for (int count = is_long_ ? dice_.between(3, 7) : dice_.between(1, 2); count > 0; --count)
      statement();
    line(results());
    for (const auto& [word, helper] : helpers) {
      if (text_.find(word) != std::string::npos) text_ = fmt::format("{}\n{}", helper, text_);
    }
    return text_;
  }

 private:
  bool wants(const Variable& variable) {
    if (!variable.companion.empty()) return std::ranges::count(present_, variable.companion) > 0;
    return variable.name == "c" || dice_.one_in(is_long_ ? 2 : 5);
  }

  void declare(const Variable& variable) {
    if (!wants(variable)) {
      absent_.push_back(variable.name);
      return;
    }
    line(fmt::format("{} = {}", variable.name, expand(variable.start)));
    present_.push_back(variable.name);
    if (variable.is_matrix) assignable_.push_back(variable.name);
    if (!variable.result.empty()) results_.push_back(variable.result);
  }

  bool is_available(std::string_view pattern) const {
    return std::ranges::none_of(absent_,
                                [&](std::string_view name) { return mentions(pattern, name); });
  }

  std::string choose(Patterns patterns, int depth = 0) {
    while (true) {
      const std::string_view pattern = patterns[dice_.below(std::ssize(patterns))];
      if (is_available(pattern)) return expand(pattern, depth);
    }
  }

  std::string expand(std::string_view pattern, int depth = 0) {
    std::string text;
    for (size_t at = 0; at < pattern.size(); ++at)
      text += pattern[at] == '$' ? fill(pattern[++at], depth) : std::string{pattern[at]};
    return text;
  }

  std::string fill(char kind, int depth) {
    switch (kind) {
      case 'T':
        return dice_.one_in(2) ? dice_.pick({"a", "b"}) : fill('V', depth);
      case 'V':
        return std::string(assignable_[dice_.below(std::ssize(assignable_))]);
      case 'M':
        if (depth >= (is_long_ ? 3 : 2) || dice_.one_in(3)) return fill('T', depth);
        return choose(matrices, depth + 1);
      case 'P':
        return choose(parts, depth);
      case 'I':
        return choose(integers);
      case 'G':
        return depth > 3 ? fill('I', depth) : choose(large_integers, depth + 1);
      case 'L':
        return dice_.pick(
            {"7", "65536", "1103515245", "2147483647", "4294967296", "6364136223846793005"});
      case 'i':
        return counter_;
      case 'C':
        return choose(conditions);
      case 'A':
        return dice_.pick({"weight", "tied", "buffer", "alias", "state"});
      case 'S':
        return "[:a.size(0), :a.size(0)]";
      case 'N':
        return is_floating(dtype_) ? dice_.pick({"0.5", "1.5"}) : "3";
      default:
        return fmt::format("torch.{}", dtype_name(all_dtypes[dice_.below(all_dtypes.size())]));
    }
  }

  void statement() {
    const int choice = dice_.below(depth_ > 3 ? 1 : 3 + 2 * depth_);
    if (choice == 1) {
      block("if " + choose(conditions) + ":", true);
      if (dice_.one_in(2)) block("else:", false);
    } else if (choice == 2) {
      const std::string outer = counter_;
      loop();
      counter_ = outer;
    } else if (dice_.one_in(5)) {
      repeat_across_a_change();
    } else {
      line(dice_.one_in(2) ? choose(statements) : choose_about(statements, any_present()));
    }
  }

  std::string_view any_present() { return present_[dice_.below(std::ssize(present_))]; }

  /// Faults need several steps on one variable, which an even choice among all patterns rarely
  /// makes. Any pattern will do if none suits the variable.
  std::string choose_about(Patterns patterns, std::string_view name) {
    std::vector<std::string_view> about;
    std::ranges::copy_if(patterns, std::back_inserter(about), [&](std::string_view pattern) {
      return mentions(pattern, name) && is_available(pattern);
    });
    return choose(about.empty() ? patterns : Patterns(about));
  }

  /// One expression twice, with a statement between that may make it wrong to merge the two.
  void repeat_across_a_change() {
    const std::string_view name = any_present();
    const bool is_list = name == "numbers";
    const std::string repeated = is_list ? choose(number_lists) : choose_about(matrices, name);
    line(fmt::format("{} = {}", is_list ? name : "c", repeated));
    line(choose_about(statements, name));
    line(is_list ? fmt::format("numbers = numbers + {}", repeated) : "c = c - 2 * " + repeated);
  }

  void loop() {
    const bool is_while = dice_.one_in(4);
    const std::string counter = fmt::format("{}{}", is_while ? 'w' : 'i', depth_);
    std::string header;
    if (is_while) {
      line(counter + " = 0");
      line(fmt::format("while {} < n + 2 and {}:", counter, choose(conditions)));
      header = fmt::format("  {} += 1", counter);
    } else {
      header = fmt::format("for {} in range({}):", counter,
                           dice_.pick({"n", "n", "2", "n + 1", "1, n + 3, 2", "a.size(0)"}));
    }
    counter_ = counter;
    block(header, false);
  }

  void block(const std::string& header, bool may_exit) {
    line(header);
    ++depth_;
    for (int count = dice_.between(1, is_long_ ? 3 : 2); count > 0; --count) statement();
    if (may_exit && dice_.one_in(3)) {
      line(counter_ == "n" || dice_.one_in(3) ? results() : dice_.pick({"break", "continue"}));
    }
    --depth_;
  }

  std::string results() {
    return fmt::format("return {}, {}", expand("$M"), fmt::join(results_, ", "));
  }

  void line(const std::string& code) {
    text_ += std::string(size_t{2} * depth_, ' ') + code + "\n";
  }

  Dice& dice_;
  const DType dtype_;
  const bool is_module_;
  const bool is_long_;
  std::vector<std::string_view> present_;
  std::vector<std::string_view> absent_;
  std::vector<std::string_view> assignable_;
  std::vector<std::string_view> results_;
  std::string text_;
  std::string counter_ = "n";
  int depth_ = 1;
};

std::vector<Call> random_calls(Dice& dice, DType dtype) {
  constexpr int alike_calls = 3;
  constexpr int all_calls = 5;
  const bool sizes_vary = dice.one_in(3);
  const bool trips_vary = dice.one_in(2);
  const int usual_trips = dice.below(4);
  const bool has_special_values = dice.one_in(5);
  const bool usual_flag = dice.one_in(2);
  std::vector<Call> calls;
  for (int call = 0; call < all_calls; ++call) {
    const auto is_unusual = [&] { return call >= alike_calls && dice.one_in(10); };
    int64_t size = sizes_vary ? dice.between(2, 9) : 4;
    if (is_unusual()) size = dice.pick({0, 1, 3, largest_size});
    const auto matrix = [&] {
      const bool is_foreign = is_unusual() && dice.one_in(3);
      const DType own = is_foreign ? all_dtypes[dice.below(all_dtypes.size())] : dtype;
      const Tensor tensor = dice.tensor(own, {size, size}, is_unusual());
      if (has_special_values && is_floating(own) && size > 0) {
        const Tensor element =
            tensor.view({own, {}, {}, dice.below(static_cast<int>(size)) * tensor.strides()[1]});
        fill_with_number(element, dice.pick<double>({NAN, INFINITY, -INFINITY, -0.0, 6e4}));
      }
      return tensor;
    };
    const Tensor a = matrix();
    calls.push_back({a, is_unusual() ? a : matrix(), Value::list({matrix(), matrix()}),
                     trips_vary || is_unusual() ? dice.below(6) : usual_trips,
                     usual_flag != is_unusual() ? 1 : 0});
  }
  return calls;
}

}  // namespace

RandomProgram random_script(Dice& dice) {
  // Booleans cannot be subtracted, so they come in only as casts and as foreign arguments.
  const DType dtype =
      dice.one_in(3) ? all_dtypes[dice.between(1, all_dtypes.size() - 1)] : DType::float32;
  const bool is_module = dice.one_in(4);
  RandomProgram program = {Writer(dice, dtype, is_module).write(), random_calls(dice, dtype)};
  if (is_module) program.weights = random_weights(dice, dtype, largest_size);
  return program;
}

}  // namespace relight::stress
