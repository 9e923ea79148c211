#include "interpreter/bytecode/scalars.h"

#include <functional>
#include <unordered_map>

#include "runtime/operator/binding.h"
#include "runtime/shape/dims.h"

namespace relight {
namespace {

struct Entry {
  ScalarFunction function;
  /// The function leaves out the operator's check for zero.
  bool divides = false;
};
using Table = std::unordered_map<std::string, Entry>;

template <class Number, class Operation>
ScalarFunction on(Operation /*operation*/) {
  return [](Value& result, const Value& a, const Value& b) {
    constexpr binding::As<Number> type;
    result = Operation()(binding::read(a, type), binding::read(b, type));
  };
}

template <class Operation>
void add_on_floats(Table& table, const std::string& name, Operation operation) {
  for (const char* overload : {".float", ".int_float", ".float_int"}) {
    table[name + overload] = {on<double>(operation)};
  }
}

template <class Compare>
void add_comparison(Table& table, const std::string& name, Compare compare) {
  table[name + ".int"] = {on<int64_t>(compare)};
  add_on_floats(table, name, compare);
}

Table make_table() {
  Table table = {
      {"aten::add.int", {on<int64_t>([](auto a, auto b) { return wrapping_add(a, b); })}},
      {"aten::sub.int", {on<int64_t>([](auto a, auto b) { return wrapping_sub(a, b); })}},
      {"aten::mul.int", {on<int64_t>([](auto a, auto b) { return wrapping_mul(a, b); })}},
      {"aten::floordiv.int", {on<int64_t>([](auto a, auto b) { return floor_div(a, b); }), true}},
      {"aten::remainder.int", {on<int64_t>([](auto a, auto b) { return floor_mod(a, b); }), true}},
      {"aten::div.int", {on<double>(std::divides())}},
      {"aten::div.float", {on<double>(std::divides())}},
      {"aten::Float.int", {on<double>([](double a, double) { return a; })}},
      {"aten::__not__", {on<bool>([](bool a, bool) { return !a; })}},
      {"aten::__and__.bool", {on<bool>(std::logical_and())}},
      {"aten::__or__.bool", {on<bool>(std::logical_or())}},
  };
  add_on_floats(table, "aten::add", std::plus());
  add_on_floats(table, "aten::sub", std::minus());
  add_on_floats(table, "aten::mul", std::multiplies());
  add_comparison(table, "aten::eq", std::equal_to());
  add_comparison(table, "aten::ne", std::not_equal_to());
  add_comparison(table, "aten::lt", std::less());
  add_comparison(table, "aten::le", std::less_equal());
  add_comparison(table, "aten::gt", std::greater());
  add_comparison(table, "aten::ge", std::greater_equal());
  return table;
}

}  // namespace

ScalarFunction find_scalar_function(const Operator& op, const Value* last_argument) {
  const std::vector<Parameter>& results = op.schema.results;
  if (results.size() != 1 || results.front().type->is(Type::Kind::tensor)) return nullptr;
  static const Table table = make_table();
  const auto found = table.find(op.schema.qualified_name());
  if (found == table.end()) return nullptr;
  const bool may_be_zero = last_argument == nullptr || last_argument->is_same(0);
  return found->second.divides && may_be_zero ? nullptr : found->second.function;
}

}  // namespace relight
