// Scripts that run, with the results that Python gives.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "runtime/support/error.h"
#include "runtime/value_text.h"
#include "tests/support/script.h"

namespace relight {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

std::string run(const std::string& source, std::vector<Value> arguments = {}) {
  return to_text(run_script(source, std::move(arguments)));
}

std::string evaluate(const std::string& expression) {
  return run("def forward():\n  return " + expression);
}

/// Of `x = torch.arange(24).reshape(2, 3, 4)`, after some statements.
std::string elements(const std::string& expression, const std::string& statements = "pass") {
  return run("def forward():\n  x = torch.arange(24).reshape(2, 3, 4)\n  " + statements +
             "\n  y = " + expression +
             "\n  return y.shape, annotate(List[int], y.flatten().tolist())");
}

TEST(Language, OperatorsBindAsInPython) {
  EXPECT_EQ(evaluate("1 + 2 * 3 - 4 - 1, -7 // 2, 1 << 2 + 1, 6 & 3 | 8, ~5"),
            "(2, -4, 8, 10, -6)");
  EXPECT_EQ(evaluate("int(-2.0 ** 2), int(2.0 ** 3 ** 2)"), "(-4, 512)");
  EXPECT_EQ(evaluate("1 < 2 < 3, 1 < 3 < 2, not 1 == 2, 3 not in [1, 2]"),
            "(True, False, True, True)");
}

TEST(Language, AMethodsReceiverIsTheArgumentCalledSelf) {
  EXPECT_EQ(elements("x[0, 0].where(x[0, 0] > 1, -x[0, 1])"), "([4], [-4, -5, 2, 3])");
}

TEST(Language, ReadsEveryKindOfLiteral) {
  EXPECT_EQ(evaluate("0x1F, 0b11, 1_000, -9223372036854775808"),
            "(31, 3, 1000, -9223372036854775808)");
  EXPECT_EQ(evaluate(R"('a\'' "\x41\303\251\u2713" r'\n' '''"''')"), "a'Aé✓\\n\"");
  EXPECT_EQ(evaluate("f'{1 + 2} and {[4][0]}{{}}'"), "3 and 4{}");
  EXPECT_EQ(evaluate("'%d %s' % (1, 'a') + torch.percentFormat(' %d%d', (2, 3))"), "1 a 23");
}

TEST(Language, HasPythonsBuiltInFunctions) {
  EXPECT_EQ(evaluate("max(1, 3, 2), min([4, 5]), abs(-6), len((7, 'a')), int('8'), bool([0])"),
            "(3, 4, 6, 2, 8, True)");
  EXPECT_EQ(evaluate("dict(a=1, b=2)['b'], torch.Size((3, 4))"), "(2, [3, 4])");
}

TEST(Language, AcceptsFilesAsEditorsSaveThem) {
  const std::string source =
      "\xEF\xBB\xBFimport math as m\r\nfrom typing import (List,\r\n  Optional)\r\nLIMIT = "
      "3\r\n\r\n"
      "def forward(n):\r\n\t# type: (int) -> int\r\n\t'''Text.'''\r\n\tif n > 0:\r\n"
      "\t\tn = n + \\\r\n LIMIT\r\n\treturn n + m.floor(m.pi)";
  EXPECT_EQ(run(source, {1}), "7");
}

TEST(Language, PassesOverWhatOnlyPythonRuns) {
  EXPECT_EQ(run(R"(
    from __future__ import annotations
    import torch; import math
    if typing.TYPE_CHECKING:
      from slow import Thing
    try:
      from math import sqrt as root
    except ImportError:
      root = None
    @torch.jit.unused
    def debug(x: int) -> int:
      try: return lambda: x
      finally: pass
    from . import helpers
    from ..layers import Block
    @torch.jit.script
    def forward(): return debug(0) if LAST > 4 else int(root(LAST * 4.0))
    if __name__ == "__main__":
      import sys
      try:
        print(forward(*sys.argv))
      except TypeError:
        pass
    LAST = 4
  )"),
            "4");
}

TEST(Language, DoesNotRunWhatIsMarkedAsPython) {
  EXPECT_THAT([] { run("@torch.jit.unused\ndef f(): return 1\ndef forward(): return f()"); },
              ThrowsMessage<Error>(HasSubstr("'f' is marked as Python")));
}

TEST(Language, TakesATypeCommentForEachParameter) {
  EXPECT_EQ(run(R"(
    def forward(word,  # type: str
                skip=0,  # type: ignore
                counts=(2, 3)  # type: Tuple[int, int]
                ):
      # type: (...) -> str
      return word + str(counts[skip])
  )",
                {"ab"}),
            "ab2");
}

TEST(Language, BindsDefaultsAndKeywords) {
  EXPECT_EQ(run(R"(
    def digits(a: int, b: int = 2, *, c: Tuple[int, int] = (3, 4)):
      return a, b, c[-1]
    def forward():
      return digits(1), digits(b=5, a=6, c=(7, 8)), digits(*(0, 9))
  )"),
            "((1, 2, 4), (6, 5, 8), (0, 9, 4))");
}

TEST(Language, LeavesNestedLoops) {
  const std::string source = R"(
    def forward(wanted: int):
      seen: List[int] = []
      for i in range(4):
        j = 0
        while True:
          j += 1
          if j == 2:
            continue
          if j > i + 1:
            break
          if 10 * i + j == wanted:
            return seen, i
          seen.append(10 * i + j)
      return seen, -1
  )";
  EXPECT_EQ(run(source, {1}), "([], 0)");
  EXPECT_EQ(run(source, {23}), "([1, 11, 21], 2)");
  EXPECT_EQ(run(source, {12}), "([1, 11, 21, 23, 31, 33, 34], -1)");
}

TEST(Language, GoesOnAfterAnExitThatOnlySomePathsTake) {
  const std::string source = R"(
    def forward(n: int) -> int:
      if n > 0:
        if n > 10:
          return 100
        n *= 2
      while True:
        n += 1
        if n % 5 == 0:
          return n
  )";
  EXPECT_EQ(run(source, {11}), "100");
  EXPECT_EQ(run(source, {3}), "10");
  EXPECT_EQ(run(source, {-7}), "-5");
}

TEST(Language, TakesALongRowOfExits) {
  std::string source = "def forward(n: int):\n";
  for (int i = 0; i < 600; ++i) source += fmt::format("  if n == {}:\n    return {}\n", i, -i);
  source += "  return 1\n";
  EXPECT_EQ(run(source, {3}), "-3");
  EXPECT_EQ(run(source, {599}), "-599");
  EXPECT_EQ(run(source, {600}), "1");
}

TEST(Language, RefinesOptionalsAndUnions) {
  const std::string source = R"(
    def forward(value: Union[int, str, None], limit: Optional[int]):
      if value is None or limit is None:
        return -1
      if isinstance(value, str):
        value = len(value)
      assert value < limit, "too large"
      return value + limit
  )";
  EXPECT_EQ(run(source, {Value(), 5}), "-1");
  EXPECT_EQ(run(source, {2, Value()}), "-1");
  EXPECT_EQ(run(source, {"abc", 5}), "8");
  EXPECT_THAT([&] { run(source, {7, 5}); }, ThrowsMessage<Error>(HasSubstr("too large")));
}

TEST(Language, KeepsARefinementAfterContinue) {
  EXPECT_EQ(run(R"(
    def forward():
      total = 0
      last: Optional[int] = None
      for item in [1, None, 3]:
        last = item
        if last is None:
          continue
        total += last
      return total, last
  )"),
            "(4, 3)");
}

TEST(Language, SkipsTheSideThatTypesRuleOut) {
  EXPECT_EQ(run(R"(
    def forward(n: int):
      if n is None or isinstance(n, str) or not torch.jit.is_scripting():
        return undefined(n)
      return n
  )",
                {4}),
            "4");
}

TEST(Language, EvaluatesTheRightSideOnlyIfNeeded) {
  const std::string source =
      "def forward(items: List[int]):\n  return len(items) > 0 and items[0] > 0";
  EXPECT_EQ(run(source, {Value::list({})}), "False");
  EXPECT_EQ(run(source, {Value::list({1})}), "True");
}

TEST(Language, WalksEveryKindOfSequence) {
  EXPECT_EQ(evaluate("[i for i in range(9, 0, -4)], list(range(2))"), "([9, 5, 1], [0, 1])");
  EXPECT_EQ(evaluate("[i * n + ord(c) for i, (c, n) in enumerate(zip('abc', (10, 20)), 1)]"),
            "[107, 138]");
  EXPECT_EQ(evaluate("[i * j for i in range(4) if i != 2 for j in range(i)]"), "[0, 0, 3, 6]");
  EXPECT_EQ(evaluate("{k: k * k for k in {2: 0, 3: 0}}"), "{2: 4, 3: 9}");
  EXPECT_EQ(evaluate("[int(row.sum()) for row in torch.ones(2, 3)]"), "[3, 3]");
  EXPECT_EQ(run(R"(
    def forward():
      text = ""
      for item in (1, "a", True):
        text += str(item)
      return text
  )"),
            "1aTrue");
}

TEST(Language, UnpacksAndAssigns) {
  EXPECT_EQ(run(R"(
    def forward():
      first, *middle, last = 1, 2, 3, 4
      first, last = last, first
      a, b = same = items = [first, last]
      same += [7]
      items[-1] *= 2
      del items[0]
      return middle[::-1], a, b, items
  )"),
            "((3, 2), 4, 1, [1, 14])");
}

TEST(Language, ReadsTensorSubscripts) {
  EXPECT_EQ(elements("x[1, ::2, -1]"), "([2], [15, 23])");
  EXPECT_EQ(elements("x[..., 0, None, 1]"), "([2, 1], [1, 13])");
  EXPECT_EQ(elements("x[None, 0, ..., 3:, None]"), "([1, 3, 1, 1], [3, 7, 11])");
  EXPECT_EQ(elements("x[0, :, [3, 0]]"), "([3, 2], [3, 0, 7, 4, 11, 8])");
  EXPECT_EQ(elements("x[x > 21]"), "([2], [22, 23])");
}

TEST(Language, WritesTensorSubscripts) {
  EXPECT_EQ(elements("x[0, 0]", "x[0, :, 1:3] = -1"), "([4], [0, -1, -1, 3])");
  EXPECT_EQ(elements("x[0, 0]", "x[..., -1] *= 5"), "([4], [0, 1, 2, 15])");
  EXPECT_EQ(elements("x[0, 0]", "x[x < 2] += 10"), "([4], [10, 11, 2, 3])");
  EXPECT_EQ(elements("x[0, 0]", "alias = x; alias -= 1"), "([4], [-1, 0, 1, 2])");
}

TEST(Language, PutsNumbersOnEitherSideOfTensors) {
  EXPECT_EQ(elements("10 - 2 * x[0, 0] + (1 < x[0, 0]).long()"), "([4], [10, 8, 7, 5])");
  EXPECT_EQ(elements("(8 / (x[0, 0, :2] + 1)).int()"), "([2], [8, 4])");
}

TEST(Language, ConvertsArgumentsOnlyWhereItMust) {
  EXPECT_EQ(run(R"(
    def half(x: float):
      return x / 2
    def forward():
      return half(3), torch.zeros((2, 0)).shape, 2 * 3
  )"),
            "(1.5, [2, 0], 6)");
  EXPECT_EQ(elements("x.view(-1).narrow(0, x[0, 0, 2], 2)"), "([2], [2, 3])");
}

TEST(Language, HasNamedTuplesAndEnums) {
  EXPECT_EQ(run(R"(
    class Side(Enum):
      LEFT = 1
      RIGHT = 2
    class Step(NamedTuple):
      side: Side
      count: int = 7
    def forward():
      step = Step(side=Side.RIGHT)
      return step.count, step.side == Side.LEFT, len(step.side.name), [s.value for s in Side]
  )"),
            "(7, False, 5, [1, 2])");
}

TEST(Language, HasClasses) {
  EXPECT_EQ(run(R"(
    class Span:
      def __init__(self, start: int, stop: int):
        self.start = start
        self.stop = max(self.start, stop)
      @property
      def length(self):
        return self.stop - self.start
      @length.setter
      def length(self, length: int):
        self.stop = self.start + length
      def __lt__(self, other: "Span"):
        return self.length < other.length
    def forward():
      spans = [Span(0, 9), Span(4, 1), Span(2, 6), Span(3, 7)]
      spans[1].length += 5
      ascending = [span.start for span in sorted(spans)]
      spans.sort(reverse=True)
      return ascending, [span.start for span in spans]
  )"),
            "([2, 3, 4, 0], [0, 4, 2, 3])");
}

TEST(Language, ExitsAContextHoweverItIsLeft) {
  const std::string source = R"(
    class Noting:
      def __init__(self, log: List[int]):
        self.log = log
      def __enter__(self):
        self.log.append(1)
        return 5
      def __exit__(self, kind: Any, value: Any, traceback: Any):
        self.log.append(2)
    def validate(n: int):
      assert n >= 0
    def forward(log: List[int], n: int):
      with Noting(log) as five:
        validate(n)
        if n == 0:
          return five
      log.append(3)
      return n
  )";
  const Value log = Value::list({});
  EXPECT_EQ(run(source, {log, 0}), "5");
  EXPECT_EQ(run(source, {log, 1}), "1");
  EXPECT_THROW(run(source, {log, -1}), Error);
  EXPECT_EQ(to_text(log), "[1, 2, 1, 2, 3, 1, 2]");
}

TEST(Language, CarriesAnUnderscoreThroughLoops) {
  EXPECT_EQ(run(R"(
    def forward():
      _ = 0
      for i in range(5):
        _ = _ + i
      total = _
      for _ in range(3):
        for j in range(2):
          _, position = torch.ones(2).max(0)
      return total
  )"),
            "10");
}

TEST(Language, WritesATensorInPlaceOnlyWhereTorchScriptDoes) {
  const auto after = [](const std::string& statement) {
    return elements("torch.cat([x[0, 1], y])", "y = x[0, 1]; " + statement);
  };
  EXPECT_EQ(after("y **= 2"), "([8], [4, 5, 6, 7, 16, 25, 36, 49])");
  EXPECT_EQ(after("y |= 2"), "([8], [4, 5, 6, 7, 6, 7, 6, 7])");
  EXPECT_EQ(after("y &= 2"), "([8], [4, 5, 6, 7, 0, 0, 2, 2])");
  EXPECT_EQ(after("y ^= 2"), "([8], [4, 5, 6, 7, 6, 7, 4, 5])");
  EXPECT_EQ(after("y <<= 1"), "([8], [8, 10, 12, 14, 8, 10, 12, 14])");
  EXPECT_EQ(after("y[0] **= 2"), "([8], [4, 5, 6, 7, 4, 5, 6, 7])");
  EXPECT_EQ(after("y[[0]] **= 2"), "([8], [16, 5, 6, 7, 16, 5, 6, 7])");
}

TEST(Language, TheRemainderOfMathRoundsToTheNearest) {
  EXPECT_EQ(evaluate("int(math.remainder(7.0, 2.0)), int(7.0 % 2.0)"), "(-1, 1)");
}

TEST(Language, FailsOnAMissingOperatorOnlyWhenItIsReached) {
  const std::string source = R"(
    def forward(n: int):
      if n == 1:
        a, b = torch.no_such_operator(n)
        n = a.anything(b)
      return n if n != 2 else torch.relu("text")
  )";
  EXPECT_EQ(run(source, {0}), "0");
  EXPECT_THAT([&] { run(source, {1}); },
              ThrowsMessage<Error>(HasSubstr("no operator aten::no_such_operator")));
  EXPECT_THAT([&] { run(source, {2}); },
              ThrowsMessage<Error>(HasSubstr("no overload of aten::relu that takes (str)")));
}

}  // namespace
}  // namespace relight
