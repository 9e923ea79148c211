#include "compiler/frontend/export/assumptions.h"

#include <map>

#include "compiler/frontend/export/affine_size.h"
#include "compiler/frontend/export/conditions.h"
#include "compiler/frontend/export/scope.h"

namespace relight::exported {
namespace {

class Assumptions {
 public:
  Assumptions(Script& script, const Json& program)
      : script_(script),
        graph_(program["graph_module"]["graph"]),
        ranges_(program["range_constraints"]) {}

  void require_of(const UserInput& input) {
    const Code type = type_of(*input.declared);
    const Json* name = name_of(*input.declared);
    if (name == nullptr) {
      if (type == "NoneType") return;
      const Code literal = Scope().code(*input.declared);
      require(literal == "nan" ? fmt::format("math.isnan({})", input.variable)
                               : fmt::format("{} == {}", input.variable, literal),
              {input.variable, input.path}, literal);
    } else if (type == "Tensor") {
      require_sizes(input, graph_["tensor_values"][name->as_string()]["sizes"].items());
    } else if (type == "int") {
      require_size({input.variable, input.path}, graph_["sym_int_values"][name->as_string()]);
    }
  }

 private:
  struct Quantity {
    Code code;
    std::string description;
  };

  void require(std::string_view condition, const Quantity& given, std::string_view wanted) {
    const std::string start = fmt::format("{} must be {}, but is ", given.description, wanted);
    script_.require(condition, fmt::format("{} + str({})", string_code(start), given.code));
  }

  void require_sizes(const UserInput& input, std::span<const Json> sizes) {
    const Quantity rank = {input.variable + ".dim()", "the rank of " + input.path};
    require(fmt::format("{} == {}", rank.code, sizes.size()), rank, std::to_string(sizes.size()));
    for (size_t dim = 0; dim < sizes.size(); ++dim) {
      require_size({fmt::format("{}.size({})", input.variable, dim),
                    fmt::format("{}.size({})", input.path, dim)},
                   sizes[dim]);
    }
  }

  void require_size(const Quantity& size, const Json& declared) {
    if (const Json* fixed = declared.find("as_int")) {
      require(fmt::format("{} == {}", size.code, fixed->as_int()), size,
              std::to_string(fixed->as_int()));
      return;
    }
    // Any other expression was found by tracing, and so is among the program's conditions.
    const auto affine = AffineSize::parse(declared["as_expr"]["expr_str"].as_string());
    if (!affine) return;
    if (affine->name() != affine->symbol) require_range(size, ranges_.find(affine->name()));
    const auto [entry, is_first] = symbols_.try_emplace(affine->symbol);
    Quantity& symbol = entry->second;
    if (is_first) {
      symbol = {solved(*affine, size.code), solved(*affine, size.description)};
      require_range(symbol, ranges_.find(affine->symbol));
    }
    const Code expected = applied(*affine, symbol.code);
    if (expected != size.code) {
      require(fmt::format("{} == {}", size.code, expected), size,
              applied(*affine, symbol.description));
    }
  }

  void require_range(const Quantity& size, const Json* range) {
    if (range == nullptr) return;
    // Tracing takes every size to be at least 2, but PyTorch lets 0 and 1 through all the same.
    if (const Json* least = range->find("min_val"); least != nullptr && least->as_int() > 2) {
      require(fmt::format("{} >= {}", size.code, least->as_int()), size,
              fmt::format("at least {}", least->as_int()));
    }
    if (const Json* most = range->find("max_val")) {
      require(fmt::format("{} <= {}", size.code, most->as_int()), size,
              fmt::format("at most {}", most->as_int()));
    }
  }

  static Code applied(const AffineSize& affine, Code symbol) {
    if (affine.scale != 1) symbol = fmt::format("{} * {}", affine.scale, symbol);
    return affine.shift == 0 ? symbol : fmt::format("{} + {}", symbol, affine.shift);
  }

  static Code solved(const AffineSize& affine, Code size) {
    if (affine.shift != 0) size = fmt::format("({} - {})", size, affine.shift);
    return affine.scale == 1 ? size : fmt::format("({} // {})", size, affine.scale);
  }

  Script& script_;
  const Json& graph_;
  const Json& ranges_;
  /// Each symbol in terms of the first size that has it.
  std::map<std::string, Quantity> symbols_;
};

}  // namespace

void require_assumptions(Script& script, const Json& program, std::span<const UserInput> inputs) {
  Assumptions assumptions(script, program);
  for (const UserInput& input : inputs) assumptions.require_of(input);
  if (const Json* conditions = program.find("guards_code"))
    require_conditions(script, conditions->items(), inputs);
}

}  // namespace relight::exported
