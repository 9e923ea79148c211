// The expected results are those of PyTorch 2.13.

#include <gtest/gtest.h>

#include "tests/ops/expressions.h"

namespace relight {
namespace {

TEST(Numbers, FollowTorchScript) {
  expect_results({
      {"-7 // 2", "-4"},
      {"-7 % 2", "1"},
      {"7 % -2", "-1"},
      {"divmod(-7, 2)", "(-4, 1)"},
      {"7 / 2", "3.5"},
      {"2 ** 3", "8"},
      {"-9 >> 1", "-5"},
      {"5 ^ 3", "6"},
      {"-3.5 // 2", "-2"},
      {"-3.5 % 2", "0.5"},
      {"round(2.5)", "2"},
      {"round(3.5)", "4"},
      {"int(-2.7)", "-2"},
      {"1 / 0.", "inf"},
      {"min(1, 2.5)", "1"},
      {"abs(-3)", "3"},
      {"x = 9223372036854775807; x + 1", "-9223372036854775808"},
      {"x = 9223372036854775807; x * 2", "-2"},
      {"x = 9223372036854775807; x == x - 1", "False"},
      {"torch.floor(-2.5)", "-3"},
      {"torch.ceil(2.1)", "3"},
      {"torch.gcd(-12, 18)", "6"},
      {"torch.log(8, 2)", "3"},
      {"torch.modf(2.75)", "(0.75, 2)"},
      {"[i for i in range(5, -1, -2)]", "[5, 3, 1]"},
      {"[i for i in range(3, 3)]", "[]"},
      {"a(3).sum().item() * 2", "6"},
  });
}

TEST(Strings, FollowTorchScript) {
  expect_results({
      {R"(" a b,,c ".split())", "['a', 'b,,c']"},
      {R"("a,,b".split(","))", "['a', '', 'b']"},
      {R"("a,b,c".split(",", 1))", "['a', 'b,c']"},
      {R"("-".join(["a", "b"]))", "'a-b'"},
      {R"(s = "banana"; s.find("an"))", "1"},
      {R"(s = "banana"; s.rfind("an"))", "3"},
      {R"(s = "banana"; s.count("a"))", "3"},
      {R"(s = "banana"; s.find("a", 2, 3))", "-1"},
      {R"(s = "banana"; s.endswith("na"))", "True"},
      {R"(s = "banana"; s[::2])", "'bnn'"},
      {R"(s = "banana"; s[-1])", "'a'"},
      {R"(s = "banana"; s.replace("a", "o", 2))", "'bonona'"},
      {R"(s = "banana"; s.strip("ab"))", "'nan'"},
      {R"(s = "banana"; s.upper().rjust(7, "."))", "'.BANANA'"},
      {R"("{} of {}".format(1, [2]))", "'1 of [2]'"},
      {R"("%d%% %s" % (3, "x"))", "'3% x'"},
      {R"(int("-12"))", "-12"},
      {R"(float("1e2"))", "100"},
      {"hex(-255)", "'-0xff'"},
      {"oct(8)", "'0o10'"},
  });
}

TEST(Lists, FollowTorchScript) {
  expect_results({
      {"x = [3, 1, 2]; x.insert(-1, 8); x.extend(x); x.remove(1); x.pop(0), x, x.count(2), "
       "x.index(2)",
       "(3, [8, 2, 3, 1, 8, 2], 2, 1)"},
      {"x = [3, 1, 2]; x[::-1]", "[2, 1, 3]"},
      {"x = [3, 1, 2]; x[-2:100]", "[1, 2]"},
      {"x = [3, 1, 2]; x[2:1]", "[]"},
      {"x = [3, 1, 2]; x * 2", "[3, 1, 2, 3, 1, 2]"},
      {"x = [3, 1, 2]; sorted(x)", "[1, 2, 3]"},
      {"x = [3, 1, 2]; max(x)", "3"},
      {"x = [3, 1, 2]; sum(x)", "6"},
      {"x = [3, 1, 2]; 2 in x", "True"},
      {R"(x = [(2, "b"), (1, "z"), (2, "a")]; x.sort(); x)", "[(1, 'z'), (2, 'a'), (2, 'b')]"},
      {R"(["a"] == ["a"])", "True"},
      {"[0.5] != [0.5]", "False"},
  });
}

TEST(Dicts, KeepTheirOrder) {
  expect_results({
      {R"(d = {"b": 1, "a": 2}; d["b"] = d.pop("b") + 5; d.update({"c": 3}); d.items(), )"
       R"(d.get("x"), d.popitem())",
       "([('a', 2), ('b', 6), ('c', 3)], None, ('a', 2))"},
      {R"(d = {1: "x"}; d.setdefault(1, "y"), d.setdefault(2, "z"), d.pop(7, "w"), len(d), )"
       "2 in d",
       "('x', 'z', 'w', 2, True)"},
  });
}

TEST(Dicts, MayStartEmptyAndGatherTensors) {
  expect_results({
      {R"(d = torch.dict(); d["x"] = a(2); d["x"])", "int64[2] 0 1"},
      {"len(torch.dict())", "0"},
  });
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
      {R"("aB c1d".title())", "'Ab C1D'"},
      {R"("aB".swapcase())", "'Ab'"},
      {R"("Ab Cd".istitle())", "True"},
      {R"("AB".istitle())", "False"},
      {R"("a\n".isprintable())", "False"},
      {R"("a1".isidentifier())", "True"},
      {R"("1a".isidentifier())", "False"},
      {R"("".isidentifier())", "False"},
      {R"("_a".isidentifier())", "False"},
      {R"("ab".center(5, "."))", "'..ab.'"},
      {R"("a".center(4, "."))", "'.a..'"},
      {R"("abc".center(2))", "'abc'"},
      {R"("a\tbcd\te".expandtabs(3))", "'a  bcd   e'"},
      {R"("a,b,c".rsplit(",", 1))", "['a,b', 'c']"},
      {R"("a  b".rsplit())", "['a', '', 'b']"},
      {R"("a,b,c".rpartition(","))", "('a,b', ',', 'c')"},
      {R"("a".rpartition(","))", "('', '', 'a')"},
      {R"("a\n\nb\n".splitlines())", "['a', '', 'b']"},
      {R"(len("a\nb".splitlines(True)))", "3"},
      {R"("a\015\nb".splitlines())", "['a', '', 'b']"},
      {"hash(3)", "3"},
      {"hash(True)", "1"},
      {"hash((1, 2))", "175247769363"},
      {R"(hash("a") == hash("a"))", "True"},
      {"hash(0.) == hash(-0.)", "True"},
      {"torch.lgamma(4)", "1.792"},
      {"torch.mathremainder(5, 3)", "-1"},
      {"max([1, 2], [1, 3])", "[1, 3]"},
      {"min([1., 2.], [1.])", "[1]"},
  });
}

}  // namespace
}  // namespace relight
