// Values that are equal for a while, and that the optimizer must still keep apart.

#include <gtest/gtest.h>

#include "interpreter/module/module.h"
#include "runtime/value_text.h"

namespace relight {
namespace {

/// What `body` returns when `rarely` first holds, in code that was optimized for when it does not.
/// It may use `x`, which is `[1., 2.]`, and `log`, a write to which makes a resume point.
/// `rarely` is an int, since a flag would choose another version and leave through no guard.
std::string after_warm_up(const std::string& body) {
  const std::string source =
      "def ramp(): return torch.tensor([1., 2.])\n"
      "def forward(x, log: List[int], rarely: int):" +
      body;
  Module module(Source{"test.py", source}, {.jit = JitMode::blocking, .verify = true});
  CallStats stats;
  Value result;
  for (const int rarely : {0, 0, 0, 1}) {
    result = module.call("forward", {module.call("ramp", {}), Value::list({}), rarely}, &stats);
  }
  EXPECT_TRUE(stats.optimized);
  return to_text(result);
}

TEST(Sharing, ACopyOfAnArgumentOutlastsAWriteAfterAnExit) {
  EXPECT_EQ(after_warm_up(R"(
    y = x * 1
    log.append(1)
    if rarely:
      x.add_(1)
    return int(y.sum()))"),
            "3");
}

TEST(Sharing, ATwinOfAStoredTensorOutlastsAWriteAfterAnExit) {
  EXPECT_EQ(after_warm_up(R"(
    stored = {'x': x}
    stored['a'] = x * 2
    twin = x * 2
    log.append(1)
    if rarely:
      stored['a'].add_(1)
    return int(twin.sum()))"),
            "6");
}

TEST(Sharing, EqualViewsAreReshapedApartAfterAnExit) {
  EXPECT_EQ(after_warm_up(R"(
    a = x[1:]
    b = x[1:]
    log.append(1)
    if rarely:
      a.unsqueeze_(0)
    return (a + 1).dim(), (b + 1).dim())"),
            "(2, 1)");
}

TEST(Sharing, CopiesOfAListOfListsAreWrittenApart) {
  EXPECT_EQ(after_warm_up(R"(
    rows = {1: log, 2: log}
    a = rows.values()
    b = rows.values()
    a.clear()
    return len(a), len(b))"),
            "(0, 2)");
}

TEST(Sharing, ARepeatedListLiteralIsOneList) {
  EXPECT_EQ(after_warm_up(R"(
    rows = [[0]] * 2
    rows[0].append(1)
    return rows)"),
            "[[0, 1], [0, 1]]");
}

TEST(Sharing, EachListOfATensorsElementsIsNew) {
  EXPECT_EQ(after_warm_up(R"(
    y = x.long()
    a: List[int] = y.tolist()
    b: List[int] = y.tolist()
    a.pop()
    return a, b)"),
            "([1], [1, 2])");
}

TEST(Sharing, AViewReadsItsListWhenItIsMade) {
  EXPECT_EQ(after_warm_up(R"(
    log.extend([0, 1])
    y = x.view(1, 2)
    total = y.permute(log).sum(0)
    log.reverse()
    return total.size(), y.permute(log).size())"),
            "([2], [2, 1])");
}

TEST(Sharing, EitherOfTwoListsMayBeTheLarger) {
  EXPECT_EQ(after_warm_up(R"(
    larger = max([len(log)], [5])
    larger.append(7)
    return larger)"),
            "[5, 7]");
}

TEST(Sharing, AllCallsWriteOneDefaultList) {
  EXPECT_EQ(after_warm_up(R"(
    return count(), count(), len(max(shared(), [0]))
def count(calls: List[int] = [0]):
    calls[0] += 1
    max(shared(), [0]).append(1)
    return calls[0]
def shared(items: List[int] = [1]):
    return items)"),
            "(7, 8, 9)");
}

TEST(Sharing, EqualTensorsKeepTheirIdentities) {
  const std::string twins = "\n    a = x + 1\n    b = x + 1\n    return ";
  EXPECT_EQ(after_warm_up(twins + "a is b, a is a, x.clone() is x"), "(False, True, False)");
  EXPECT_EQ(after_warm_up(twins + "x[1:] is not x[1:], hash(a) == hash(b)"), "(True, False)");
  EXPECT_EQ(after_warm_up(twins + "len({a: 1, b: 2})"), "2");
  EXPECT_EQ(after_warm_up(twins + "b in {a: 1}, x * 1 in {x: 1}"), "(False, False)");
}

TEST(Sharing, EqualTensorsKeepTheirIdentitiesAfterAnExit) {
  EXPECT_EQ(after_warm_up(R"(
    a = x + 1
    b = x + 1
    log.append(1)
    return a is b if rarely else True)"),
            "False");
}

TEST(Sharing, AWriteKeepsATensorsIdentity) {
  EXPECT_EQ(after_warm_up(R"(
    a = x + 1
    before = hash(a)
    a += 1
    return hash(a) == before)"),
            "True");
}

TEST(Sharing, ListLiteralsKeepTheirIdentities) {
  EXPECT_EQ(after_warm_up(R"(
    a = [1]
    b = [1]
    return a is a, a is b)"),
            "(True, False)");
}

TEST(Sharing, ACopyStartsItsOwnStorage) {
  const std::string longer = "\n    y = torch.cat([x, x + 2])\n    return ";
  EXPECT_EQ(after_warm_up(longer + "int(y[2:].clone().as_strided([1], [1], 0))"), "3");
  EXPECT_EQ(after_warm_up(longer + "int(torch.view_as_complex(y[1:3].clone()).imag)"), "3");
  EXPECT_EQ(after_warm_up(longer + "(y[1:] * 1).storage_offset()"), "0");
  EXPECT_EQ(after_warm_up(longer + "y[1:3].clone().view(dtype=torch.int64).size()"), "[1]");
}

TEST(Sharing, EachOfTwoMergedLayersStartsItsOwnStorage) {
  EXPECT_EQ(after_warm_up(R"(
    first = torch.linear(x, weights()[0])
    second = torch.linear(x, weights()[1])
    return int(first.sum()), second.storage_offset(), int(second.as_strided([1], [1], 0))
def weights(both: List[Tensor] = [torch.tensor([[1., 1.], [1., 1.]]),
                                  torch.tensor([[1., 0.], [0., 1.]])]):
    return both)"),
            "(6, 0, 1)");
}

}  // namespace
}  // namespace relight
