#pragma once

// Random arguments for any schema: first as the optimizer knows them, over a few symbols, and then
// as values for any choice of those symbols.

#include <array>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "runtime/operator/operator.h"

namespace relight {

class RandomCalls {
 public:
  static constexpr size_t symbol_count = 3;
  using Valuation = std::array<int64_t, symbol_count>;

  /// From this seed on, most tensors are complex.
  static constexpr uint32_t first_complex_seed = 1 << 20;

  explicit RandomCalls(uint32_t seed);

  bool is_mostly_complex() const { return is_complex(usual_dtype_); }
  SymbolTable& symbols() { return symbols_; }
  Valuation hints() const;
  Valuation other_valuation();

  /// Empty where the schema has a type that cannot be drawn.
  std::optional<std::vector<Fact>> facts(const Schema& schema);
  /// Tensors get storages of their own, which hold small numbers.
  Value instantiate(const Fact& fact, const Valuation& valuation);
  /// Arguments for any schema without objects. Its type variables stand for integers, tensors or
  /// lists, and some of those come up more than once.
  std::optional<std::vector<Value>> values(const Schema& schema);

 private:
  int64_t below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }
  std::optional<Fact> fact(const Type& type, std::string_view name);
  std::optional<Value> value(const Type& type, std::string_view name);
  Value item(const Type& variable);
  SymInt size();
  SymInt integer(std::string_view name);
  SymLayout layout(std::string_view name);
  Tensor tensor(const SymLayout& layout, const Valuation& valuation);

  std::mt19937 random_;
  SymbolTable symbols_;
  /// Most tensors of a call share these, or few calls would be valid.
  DType usual_dtype_;
  SymSizes usual_sizes_;
  /// The values for each type variable.
  std::map<std::string, std::vector<Value>> items_;
};

Layout evaluate(const SymLayout& layout, const RandomCalls::Valuation& valuation);

}  // namespace relight
