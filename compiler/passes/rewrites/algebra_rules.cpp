#include <cmath>

#include <fmt/core.h>

#include "compiler/analysis/facts.h"
#include "compiler/passes/rewrites/rewrite_rules.h"
#include "compiler/passes/rewrites/rewriter.h"

namespace relight {
namespace {

using Test = bool (*)(const Match&);

bool always(const Match& /*match*/) { return true; }

std::optional<double> constant_number(const Var* var) {
  const Value* value = var->constant();
  return value != nullptr && value->is_number() ? std::optional(value->to_double()) : std::nullopt;
}

/// The result is fresh, and `x` may stand in for it only if nobody could tell.
bool x_can_stand_for_y(const Match& match) {
  const AliasDb& aliases = match.aliases();
  return same_fact(match["x"]->fact(), match["y"]->fact()) && !aliases.escapes(match["y"]) &&
         aliases.may_stand_for(match["x"], match["y"]);
}

/// `statements` compute `%y` from `%x`, and perhaps from one number `%n`.
Rewrite identity(std::string_view statements, Test test = always, std::string_view n_type = "") {
  const std::string n = n_type.empty() ? "" : fmt::format(", %n : {}", n_type);
  return {fmt::format("graph(%x{}): {} return (%y)", n, statements),
          fmt::format("graph(%x{}): return (%x)", n),
          [test](const Match& match) { return x_can_stand_for_y(match) && test(match); }};
}

bool n_is_one(const Match& match) { return constant_number(match["n"]) == 1; }

/// `-0. + 0.` is `0.`, so for floats only the zero that is subtracted is neutral.
bool n_is_positive_zero(const Match& match) {
  const std::optional<double> n = constant_number(match["n"]);
  return n == 0 && !std::signbit(*n);
}

bool adds_zero_to_integers(const Match& match) {
  return n_is_positive_zero(match) && !is_floating(match.layout("x").dtype);
}

/// The reciprocal of a moderate power of two is exact in every dtype that the division could be
/// computed in.
bool divides_floats_by_power_of_two(const Match& match) {
  const std::optional<double> n = constant_number(match["n"]);
  int exponent = 0;
  return n && is_floating(match.layout("x").dtype) && std::abs(std::frexp(*n, &exponent)) == 0.5 &&
         std::abs(exponent) < 64;
}

}  // namespace

Rule simplify_algebra() {
  static const Rule rule = rewriter({
      identity("%y = aten::mul(%x, %n)", n_is_one, "Scalar"),
      identity("%y = aten::div(%x, %n)", n_is_one, "Scalar"),
      identity("%y = aten::sub(%x, %n, 1)", n_is_positive_zero, "Scalar"),
      identity("%y = aten::add(%x, %n, 1)", adds_zero_to_integers, "Scalar"),
      identity("%negated = aten::neg(%x) %y = aten::neg(%negated)"),
      identity("%y = relight::convert(%x, %n)", always, "int"),
      identity("%y = relight::compact(%x)"),
      // A cache starts as an empty tensor, to which the past is joined.
      {"graph(%x, %nothing, %dim : int): %parts : Tensor[] = prim::ListConstruct(%nothing, %x) "
       "%y = aten::cat(%parts, %dim) return (%y)",
       "graph(%x, %nothing, %dim : int): return (%x)", x_can_stand_for_y},
      {"graph(%x, %n : Scalar): %y = aten::div(%x, %n) return (%y)",
       "def forward(x, n: number): return x * (1. / float(n))", divides_floats_by_power_of_two},
  });
  return rule;
}

}  // namespace relight
