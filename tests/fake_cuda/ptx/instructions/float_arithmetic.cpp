#include <cmath>

#include "tests/fake_cuda/ptx/instructions/families.h"
#include "tests/fake_cuda/ptx/instructions/floats.h"

namespace fake_cuda {
namespace {

template <class Function>
FloatOperation of(Function function) {
  return FloatOperation::of(function);
}

/// Takes -0 to be less than +0.
FloatOperation extremum(bool is_maximum, bool propagates_nan) {
  return of([=](auto a, auto b) {
    if (std::isnan(a)) return propagates_nan ? a : b;
    if (std::isnan(b)) return propagates_nan ? b : a;
    const bool a_is_less = a == b ? std::signbit(a) : a < b;
    return a_is_less == is_maximum ? b : a;
  });
}

std::optional<FloatOperation> find_exact(Statement& statement) {
  const std::string_view name = statement.name();
  if (name == "add") return of([](auto a, auto b) { return a + b; });
  if (name == "sub") return of([](auto a, auto b) { return a - b; });
  if (name == "mul") return of([](auto a, auto b) { return a * b; });
  if (name == "fma" || name == "mad") {
    return of([](auto a, auto b, auto c) { return std::fma(a, b, c); });
  }
  if (name == "neg") return of([](auto a) { return -a; });
  if (name == "abs") return of([](auto a) { return std::abs(a); });
  if (name == "min" || name == "max") return extremum(name == "max", statement.take("NaN"));
  return std::nullopt;
}

/// The approximate forms are as accurate as the host's library, which is better than a GPU's.
std::optional<FloatOperation> find_approximable(std::string_view name) {
  if (name == "div") return of([](auto a, auto b) { return a / b; });
  if (name == "rcp") return of([](auto a) { return 1 / a; });
  if (name == "sqrt") return of([](auto a) { return std::sqrt(a); });
  if (name == "rsqrt") return of([](auto a) { return 1 / std::sqrt(a); });
  if (name == "ex2") return of([](auto a) { return std::exp2(a); });
  if (name == "lg2") return of([](auto a) { return std::log2(a); });
  if (name == "sin") return of([](auto a) { return std::sin(a); });
  if (name == "cos") return of([](auto a) { return std::cos(a); });
  if (name == "tanh") return of([](auto a) { return std::tanh(a); });
  return std::nullopt;
}

}  // namespace

bool decode_float_arithmetic(Statement& statement) {
  std::optional<FloatOperation> operation = find_exact(statement);
  if (!operation) {
    operation = find_approximable(statement.name());
    if (!operation) return false;
    statement.take_any({"approx", "full"});
  }
  const FloatMode mode = FloatMode::take(statement, statement.take_type());
  const Register result = statement.destination();
  assign_float(statement, mode, result, *operation, statement.remaining_sources());
  return true;
}

}  // namespace fake_cuda
