#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/frontend/conversion.h"
#include "compiler/frontend/typing.h"

namespace relight::frontend {

/// How the arguments of a call fit a schema. Both must outlive it.
class Match {
 public:
  /// If the arguments do not fit, it gives nothing and tells `reason` why.
  static std::optional<Match> find(const Schema& schema, const CallArguments& arguments,
                                   std::string* reason = nullptr);

  int cost() const { return cost_; }
  /// One value for each of the schema's arguments, converted or by default, and then any extras.
  std::vector<Var*> emit_arguments(Emitter& emit) const;
  TypePtr result_type(size_t index) const;

 private:
  /// Where one of the schema's arguments comes from.
  struct Filling {
    enum class Kind : uint8_t { by_default, given, repeated, gathered };

    Kind kind = Kind::by_default;
    Var* value = nullptr;
    Conversion conversion;
  };

  explicit Match(const Schema& schema) : schema_(&schema) {}

  bool fill(const Parameter& parameter, Var* value);
  bool gather(const Parameter& parameter, std::span<Var* const> values);
  Var* emit_argument(Emitter& emit, const Parameter& parameter, const Filling& filling) const;

  const Schema* schema_;
  std::vector<Filling> fillings_;
  /// What the last parameter gathers, as in `x.view(2, 3)`, or what a schema's `...` takes.
  std::span<Var* const> rest_;
  Substitution substitution_;
  int cost_ = 0;
};

struct Choice {
  const Operator* op = nullptr;
  std::optional<Match> match;
};

/// The overload that fits at the least cost, and among equals the first.
Choice choose_overload(std::span<const Operator* const> overloads, const CallArguments& arguments);

}  // namespace relight::frontend
