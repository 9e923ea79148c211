// Values that are equal for a while, and that the optimizer must still keep apart.

#include <gtest/gtest.h>

#include "interpreter/module.h"
#include "runtime/value_text.h"

namespace relight {
namespace {

/// What `body` returns when `rarely` first holds, in code that was optimized for when it does not.
/// It may use `x`, which is `[1., 2.]`, and `log`, a write to which makes a resume point.
std::string after_warm_up(const std::string& body) {
  const std::string source =
      "def ramp(): return torch.tensor([1., 2.])\n"
      "def forward(x, log: List[int], rarely: bool):" +
      body;
  Module module(Source{"test.py", source}, {.jit = JitMode::blocking, .verify = true});
  CallStats stats;
  Value result;
  for (const bool rarely : {false, false, false, true}) {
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

}  // namespace
}  // namespace relight
