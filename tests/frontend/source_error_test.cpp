#include <random>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "compiler/frontend/program.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

/// Empty if the source compiles.
std::string error_of(const std::string& source) {
  try {
    parse_program({"a.py", source})->compile("forward");
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

std::string error_in(const std::string& body) { return error_of("def forward(n: int):\n" + body); }

std::string repeated(const std::string& text, int count) {
  std::string result;
  for (int i = 0; i < count; ++i) result += text;
  return result;
}

TEST(SourceError, GivesThePositionAndTheLine) {
  EXPECT_EQ(error_in("  return n + m\n"), "a.py:2:14: 'm' is not defined\n    return n + m");
}

TEST(SourceError, NamesMistakesOfSyntax) {
  EXPECT_THAT(error_in("  return (n"), StartsWith("a.py:2:10: this is never closed"));
  EXPECT_THAT(error_in("  return 'n\n"), StartsWith("a.py:2:10: this string is never closed"));
  EXPECT_THAT(error_in("  return n\u00A0+ 1"), StartsWith("a.py:2:11: this is a no-break space"));
  EXPECT_THAT(error_in("  n = $"), StartsWith("a.py:2:7: unexpected character"));
  EXPECT_THAT(error_in("   n = 1\n  n = 2"), StartsWith("a.py:3:3: this indentation matches no"));
  EXPECT_THAT(error_in("  n = 1\n   n = 2"), StartsWith("a.py:3:4: unexpected indentation"));
  EXPECT_THAT(error_in("  if n\n    pass"), StartsWith("a.py:2:7: expected ':'"));
  EXPECT_THAT(error_in("  try:\n    pass"), StartsWith("a.py:2:3: TorchScript has no 'try'"));
  EXPECT_THAT(error_in("  n = 9223372036854775808"), HasSubstr("is no 64-bit int"));
}

TEST(SourceError, NamesMistakesOfMeaning) {
  EXPECT_THAT(error_in("  if n:\n    m = 1\n  return m"),
              StartsWith("a.py:4:10: 'm' is not defined on every path"));
  EXPECT_THAT(error_in("  for i in range(n):\n    n = 'a'"),
              HasSubstr("'n' must be int, but is str"));
  EXPECT_THAT(error_in("  a, b = 1, 2, 3"), HasSubstr("cannot unpack 3 values into 2 names"));
  EXPECT_THAT(error_in("  break"), StartsWith("a.py:2:3: this is not inside a loop"));
  EXPECT_THAT(error_in("  m: Set[int] = n"), StartsWith("a.py:2:6: unknown type 'Set[...]'"));
  EXPECT_THAT(error_in("  return forward(n)"), StartsWith("a.py:2:10: 'forward' calls itself"));
  EXPECT_THAT(error_in("  return f()\ndef f(m: int): pass"), HasSubstr("'m' is missing"));
  EXPECT_THAT(error_of("def forward(n: int) -> int:\n  if n:\n    return n"),
              HasSubstr("must return int on every path"));
  EXPECT_THAT(error_of("def other(): pass"), HasSubstr("no function 'forward'; it has other"));
}

TEST(SourceError, BoundsEveryKindOfNesting) {
  constexpr int many = 20'000;
  for (const std::string& expression :
       {repeated("(", many) + "n" + repeated(")", many), repeated("-", many) + "n",
        "n" + repeated(" + n", many), "n" + repeated(" < n", many), "n" + repeated(".a", many),
        repeated("n if n else ", many) + "n", "[n" + repeated(" for i in 'a'", many) + "]"}) {
    EXPECT_THAT(error_in("  return " + expression), HasSubstr("nested too deeply"));
  }
  EXPECT_THAT(error_in("  if n: pass\n" + repeated("  elif n: pass\n", many)),
              HasSubstr("nested too deeply"));
  EXPECT_THAT(error_of("A = B\nB = A\ndef forward(): return A"), HasSubstr("nested too deeply"));
  EXPECT_THAT(error_in(repeated("  n = [n]\n", many)), HasSubstr("type is too large"));
  EXPECT_THAT(error_in(repeated("  n = n, n\n", many)), HasSubstr("type is too large"));
}

TEST(SourceError, BoundsInlining) {
  std::string doubling = "def f0(n: int): return n + 1\n";
  for (int level = 1; level <= 60; ++level) {
    doubling += fmt::format("def f{0}(n: int): return f{1}(f{1}(n))\n", level, level - 1);
  }
  EXPECT_THAT(error_of(doubling + "def forward(): return f60(1)"), HasSubstr("too large once"));
}

TEST(SourceError, ADamagedProgramCompilesOrFailsCleanly) {
  const std::string intact = R"(
class Pair(NamedTuple):
  a: int
  b: Optional[Tensor] = None
def forward(x, items: List[Pair], table: Dict[str, int]) -> Tuple[Tensor, str]:
  for i, (a, b) in enumerate(items):
    if b is None or not isinstance(b, Tensor):
      continue
    while a > 0:
      x[i, ..., 1:] += b * table["k"] if a % 2 else 1 - b
      a, *_ = a - 1, f"{a}", [j for j in range(a) if j]
    assert Pair(a=i).a in (1, 2), 'text'
  return x, str(len(table))
)";
  ASSERT_EQ(error_of(intact), "");
  std::mt19937 random(1);
  int failures = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string damaged = intact;
    const std::string piece = intact.substr(random() % intact.size(), random() % 8);
    damaged.replace(random() % intact.size(), random() % 8, piece);
    failures += error_of(damaged).empty() ? 0 : 1;
  }
  EXPECT_GT(failures, 1000);
}

}  // namespace
}  // namespace relight
