// What depends on a value's type at run time, with the results that PyTorch gives.

#include <gmock/gmock.h>

#include "runtime/support/error.h"
#include "runtime/value_text.h"
#include "tests/support/script.h"

namespace relight {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

/// The result of `forward(n)`, which must stay the same once it is optimized.
std::string run(const std::string& source, int n = 0) {
  Module module(Source{"test.py", source}, {.jit = JitMode::blocking, .verify = true});
  std::string first = to_text(module.call("forward", {n}));
  for (int round = 0; round < 3; ++round) EXPECT_EQ(to_text(module.call("forward", {n})), first);
  return first;
}

const std::string terms = R"(
@torch.jit.interface
class Term:
  def value(self, x: int) -> int:
    pass

class Scaled:
  def __init__(self, factor: int):
    self.factor = factor
  def value(self, x: int) -> int:
    return self.factor * x

class Negated:
  def __init__(self, inner: Term):
    self.inner = inner
  def value(self, x: int) -> int:
    return -self.inner.value(x)

class Unrelated:
  def __init__(self):
    self.word = "no"
  def value(self, x: str) -> str:
    return x
)";

TEST(Interfaces, CallTheMethodOfTheObjectsOwnClass) {
  EXPECT_EQ(run(terms + R"(
def forward(n: int):
  all: List[Term] = [Scaled(2), Negated(Scaled(3)), Negated(Negated(Scaled(4)))]
  return [term.value(x=n) for term in all])",
                5),
            "[10, -15, 20]");
}

TEST(Interfaces, AreRefinedToAClass) {
  EXPECT_EQ(run(terms + R"(
def factor(term: Optional[Term]) -> int:
  if term is None:
    return -1
  return term.factor if isinstance(term, Scaled) else term.value(1)
def forward(n: int):
  return factor(None), factor(Scaled(n)), factor(Negated(Scaled(n))))",
                7),
            "(-1, 7, -7)");
}

TEST(Interfaces, RefuseWhatTheyCannotCall) {
  const std::string nested = terms + R"(
def forward(n: int):
  term: Term = Scaled(1)
  for _ in range(n):
    term = Negated(term)
  return term.value(1))";
  EXPECT_EQ(run(nested, 3), "-1");
  EXPECT_THAT([&] { run(nested, 4); }, ThrowsMessage<Error>(HasSubstr("at most 4 calls")));
  EXPECT_THAT([] { run(terms + "def forward(n: int):\n  return Negated(Unrelated()).value(n)"); },
              ThrowsMessage<Error>(HasSubstr("not expected behind __torch__.Term")));
  EXPECT_THAT([] { run(terms + "def forward(n: int):\n  return Negated(Scaled(1)).inner.size()"); },
              ThrowsMessage<Error>(HasSubstr("Term has no method 'size'")));
}

TEST(IsInstance, TellsContainersApartThatTheirItemsDoNot) {
  EXPECT_EQ(
      run(R"(
def forward(n: int):
  floats: List[float] = []
  maybe: List[Optional[int]] = [n]
  emptied = [n]
  emptied.pop()
  values: List[Any] = [floats, floats[:], maybe, emptied, (floats, n), annotate(Dict[int, int], {})]
  wanted = [isinstance(v, (List[int], Tuple[List[int], int], Dict[str, int])) for v in values]
  return wanted, [isinstance(v, List[float]) for v in values])"),
      "([False, False, False, True, False, False], [True, True, False, False, False, False])");
  EXPECT_EQ(run(R"(
def forward(n: int):
  words: List[str] = []
  either: Union[List[int], List[str]] = words
  if n > 0:
    either = [n]
  words.append("shared")
  words.clear()
  return 1 if isinstance(either, List[int]) else 2)"),
            "2");
}

TEST(IsInstance, FindsAListOrATupleOfAnythingInAnAny) {
  EXPECT_EQ(run(R"(
def forward(n: int):
  values: List[Any] = [n, ["a", "b"], (n, n), None]
  return [len(v) if isinstance(v, list) else -1 for v in values], [isinstance(v, (tuple, int)) for v in values])"),
            "([-1, 2, -1, -1], [True, False, True, False])");
}

TEST(Classes, AreAugmentedInPlaceAndEnumsPrintTheirNames) {
  EXPECT_EQ(run(R"(
class Color(Enum):
  RED = 1
class Total:
  def __init__(self):
    self.sum = 0
  def __iadd__(self, n: int):
    self.sum += n
    return self
def forward(n: int):
  total = Total()
  same = total
  total += n
  return same.sum, str(Color.RED))",
                3),
            "(3, Enum<Color.RED>)");
}

TEST(Annotations, CoverFuturesAwaitsAndBroadcastingLists) {
  EXPECT_EQ(run(R"(
def pair(sizes: BroadcastingList2[int]):
  return sizes
def forward(n: int):
  later: Await[List[int]] = torch.jit._awaitable(pair, n)
  return torch.jit._awaitable_wait(later), torch.jit.fork(pair, [1, 2]).wait())",
                3),
            "([3, 3], [1, 2])");
}

}  // namespace
}  // namespace relight
