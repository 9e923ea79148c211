#include "tests/fake_cuda/ptx/instructions/families.h"
#include "tests/fake_cuda/ptx/instructions/floats.h"

namespace fake_cuda {
namespace {

/// The outcomes for which a comparison holds.
struct Outcomes {
  bool less = false;
  bool equal = false;
  bool greater = false;
  bool unordered = false;

  template <class T>
  bool include(T a, T b) const {
    if (a < b) return less;
    if (a > b) return greater;
    return a == b ? equal : unordered;
  }
};

Outcomes take_outcomes(Statement& statement) {
  static constexpr struct {
    std::string_view name;
    std::string_view or_unordered;
    Outcomes outcomes;
  } comparisons[] = {
      {"eq", "equ", {.equal = true}},   {"ne", "neu", {.less = true, .greater = true}},
      {"lt", "ltu", {.less = true}},    {"le", "leu", {.less = true, .equal = true}},
      {"gt", "gtu", {.greater = true}}, {"ge", "geu", {.equal = true, .greater = true}},
  };
  for (auto [name, or_unordered, outcomes] : comparisons) {
    outcomes.unordered = statement.take(or_unordered);
    if (outcomes.unordered || statement.take(name)) return outcomes;
  }
  const std::string_view name = statement.take_one({"num", "nan", "lo", "ls", "hi", "hs"});
  if (name == "num") return {.less = true, .equal = true, .greater = true};
  if (name == "nan") return {.unordered = true};
  return {.less = name[0] == 'l', .equal = name[1] == 's', .greater = name[0] == 'h'};
}

Operation comparison(Type type, Outcomes outcomes) {
  if (!type.is_float()) {
    return [=](Bits a, Bits b) { return outcomes.include(type.rank(a), type.rank(b)); };
  }
  if (type.width == 32) return [=](float a, float b) { return outcomes.include(a, b); };
  return [=](double a, double b) { return outcomes.include(a, b); };
}

void decode_set_predicate(Statement& statement) {
  const FloatMode mode = {.type = statement.take_type(), .flushes = statement.take("ftz")};
  const Operation test = comparison(mode.type, take_outcomes(statement));
  const auto assign = [&](Register result, Registers sources) {
    for (Register& source : sources) {
      source = read_float(statement, mode, source);
      if (mode.type.is_small_float()) source = statement.derive(widening(mode.type), {source});
    }
    statement.assign(result, test, sources);
  };

  const Register result = statement.destination();
  const std::optional<Register> upper_result = statement.second_destination();
  if (upper_result.has_value() != mode.type.is_pair) statement.refuse("wrong number of results");
  const Registers sources = statement.remaining_sources();
  assign(result, sources);
  if (upper_result) assign(*upper_result, upper_halves(statement, sources));
}

}  // namespace

bool decode_comparison(Statement& statement) {
  if (statement.name() == "setp") {
    decode_set_predicate(statement);
  } else if (statement.name() == "selp") {
    statement.take_type();
    statement.compute([](Bits a, Bits b, bool first) { return first ? a : b; });
  } else {
    return false;
  }
  return true;
}

}  // namespace fake_cuda
