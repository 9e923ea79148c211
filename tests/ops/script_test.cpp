// The expected results are those of PyTorch 2.13.

#include <gtest/gtest.h>

#include "tests/ops/expressions.h"

namespace relight {
namespace {

TEST(Numbers, FollowTorchScript) {
  expect_results({
      {"-7 // 2, -7 % 2, 7 % -2, divmod(-7, 2), 7 / 2, 2 ** 3, -9 >> 1, 5 ^ 3",
       "(-4, 1, -1, (-4, 1), 3.5, 8, -5, 6)"},
      {"-3.5 // 2, -3.5 % 2, round(2.5), round(3.5), int(-2.7), 1 / 0., min(1, 2.5), abs(-3)",
       "(-2, 0.5, 2, 4, -2, inf, 1, 3)"},
      {"x = 9223372036854775807; x + 1, x * 2, x == x - 1", "(-9223372036854775808, -2, False)"},
      {"torch.floor(-2.5), torch.ceil(2.1), torch.gcd(-12, 18), torch.log(8, 2), torch.modf(2.75)",
       "(-3, 3, 6, 3, (0.75, 2))"},
      {"[i for i in range(5, -1, -2)], [i for i in range(3, 3)], a(3).sum().item() * 2",
       "([5, 3, 1], [], 6)"},
  });
}

TEST(Strings, FollowTorchScript) {
  expect_results({
      {"\" a b,,c \".split(), \"a,,b\".split(\",\"), \"a,b,c\".split(\",\", 1), \"-\".join([\"a\", "
       "\"b\"])",
       "(['a', 'b,,c'], ['a', '', 'b'], ['a', 'b,c'], 'a-b')"},
      {"s = \"banana\"; s.find(\"an\"), s.rfind(\"an\"), s.count(\"a\"), s.find(\"a\", 2, 3), "
       "s.endswith(\"na\")",
       "(1, 3, 3, -1, True)"},
      {"s = \"banana\"; s[::2], s[-1], s.replace(\"a\", \"o\", 2), s.strip(\"ab\"), "
       "s.upper().rjust(7, \".\")",
       "('bnn', 'a', 'bonona', 'nan', '.BANANA')"},
      {"\"{} of {}\".format(1, [2]), \"%d%% %s\" % (3, \"x\"), int(\"-12\"), float(\"1e2\"), "
       "hex(-255), oct(8)",
       "('1 of [2]', '3% x', -12, 100, '-0xff', '0o10')"},
  });
}

TEST(Lists, FollowTorchScript) {
  expect_results({
      {"x = [3, 1, 2]; x.insert(-1, 8); x.extend(x); x.remove(1); x.pop(0), x, x.count(2), "
       "x.index(2)",
       "(3, [8, 2, 3, 1, 8, 2], 2, 1)"},
      {"x = [3, 1, 2]; x[::-1], x[-2:100], x[2:1], x * 2, sorted(x), max(x), sum(x), 2 in x",
       "([2, 1, 3], [1, 2], [], [3, 1, 2, 3, 1, 2], [1, 2, 3], 3, 6, True)"},
      {"x = [(2, \"b\"), (1, \"z\"), (2, \"a\")]; x.sort(); x, [\"a\"] == [\"a\"], [0.5] != [0.5]",
       "([(1, 'z'), (2, 'a'), (2, 'b')], True, False)"},
  });
}

TEST(Dicts, KeepTheirOrder) {
  expect_results({
      {"d = {\"b\": 1, \"a\": 2}; d[\"b\"] = d.pop(\"b\") + 5; d.update({\"c\": 3}); d.items(), "
       "d.get(\"x\"), d.popitem()",
       "([('a', 2), ('b', 6), ('c', 3)], None, ('a', 2))"},
      {"d = {1: \"x\"}; d.setdefault(1, \"y\"), d.setdefault(2, \"z\"), d.pop(7, \"w\"), len(d), 2 "
       "in d",
       "('x', 'z', 'w', 2, True)"},
  });
}

TEST(Dicts, MayStartEmptyAndGatherTensors) {
  expect_results(
      {{"d = torch.dict(); d[\"x\"] = a(2); d[\"x\"], len(torch.dict())", "(int64[2] 0 1, 0)"}});
}

TEST(Builtins, FailClearly) {
  expect_errors({
      {"1 // len(a(0))", "ZeroDivisionError"},
      {"[1, 2][len(a(2))]", "list index out of range"},
      {"{\"a\": 1}[\"b\"]", "KeyError: b"},
      {"int(\"1x\")", "could not convert"},
      {"bool(a(2))", "ambiguous"},
      {"a(2).item()", "cannot be converted to Scalar"},
  });
}

TEST(Builtins, FollowTorchScript) {
  expect_results({
      {"\"aB c1d\".title(), \"aB\".swapcase(), \"Ab Cd\".istitle(), \"AB\".istitle(), "
       "\"a\\n\".isprintable()",
       "('Ab C1D', 'Ab', True, False, False)"},
      {R"("a1".isidentifier(), "1a".isidentifier(), "".isidentifier(), "_a".isidentifier())",
       "(True, False, False, False)"},
      {R"("ab".center(5, "."), "a".center(4, "."), "abc".center(2), "a\tbcd\te".expandtabs(3))",
       "('..ab.', '.a..', 'abc', 'a  bcd   e')"},
      {"\"a,b,c\".rsplit(\",\", 1), \"a  b\".rsplit(), \"a,b,c\".rpartition(\",\"), "
       "\"a\".rpartition(\",\")",
       "(['a,b', 'c'], ['a', '', 'b'], ('a,b', ',', 'c'), ('', '', 'a'))"},
      {R"("a\n\nb\n".splitlines(), len("a\nb".splitlines(True)), "a\015\nb".splitlines())",
       "(['a', '', 'b'], 3, ['a', '', 'b'])"},
      {R"(hash(3), hash(True), hash((1, 2)), hash("a") == hash("a"), hash(0.) == hash(-0.))",
       "(3, 1, 175247769363, True, True)"},
      {"torch.lgamma(4), torch.mathremainder(5, 3), max([1, 2], [1, 3]), min([1., 2.], [1.])",
       "(1.792, -1, [1, 3], [1])"},
  });
}

}  // namespace
}  // namespace relight
