#include "compiler/frontend/export/assumptions.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "compiler/frontend/export/scope.h"
#include "runtime/error.h"

namespace relight::exported {
namespace {

/// `scale * symbol + shift`, the only way in which one dynamic size can be derived from another.
struct Affine {
  std::string symbol;
  int64_t scale = 1;
  int64_t shift = 0;
};

bool consume(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

/// Reads as in `, Integer(2))`.
bool consume_integer(std::string_view& text, std::string_view before, int64_t& value,
                     std::string_view after) {
  if (!consume(text, before)) return false;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  text = {end, text.end()};
  return error == std::errc() && consume(text, after);
}

/// From SymPy's notation: `Add(Mul(Integer(2), Symbol('s0', integer=True)), Integer(1))`.
std::optional<Affine> parse_affine(std::string_view text) {
  Affine affine;
  const bool is_shifted = consume(text, "Add(");
  const bool is_scaled = consume(text, "Mul(");
  if (is_scaled && !consume_integer(text, "Integer(", affine.scale, "), ")) return std::nullopt;
  if (!consume(text, "Symbol('")) return std::nullopt;
  affine.symbol = text.substr(0, text.find('\''));
  text.remove_prefix(std::min(text.find(')'), text.size()));
  if (!consume(text, is_scaled ? "))" : ")")) return std::nullopt;
  if (is_shifted && !consume_integer(text, ", Integer(", affine.shift, "))")) return std::nullopt;
  if (!text.empty() || affine.scale < 1) return std::nullopt;
  return affine;
}

void replace_all(std::string& text, std::string_view old_part, std::string_view new_part) {
  for (size_t at = 0; (at = text.find(old_part, at)) != std::string::npos; at += new_part.size())
    text.replace(at, old_part.size(), new_part);
}

/// The ways in which a condition may name an input: `L['batch']['mask']`, and where `forward` takes
/// `*args` or `**kwargs`, also `L['args'][0]` and `L['kwargs']['batch']['mask']`.
std::vector<std::string> spellings(const UserInput& input, size_t position) {
  const std::string name = input.path.substr(0, input.path.find_first_of("[."));
  const std::string rest = input.path.substr(name.size());
  std::vector all = {fmt::format("L['{}']{}", name, rest),
                     fmt::format("L['kwargs']['{}']{}", name, rest),
                     fmt::format("L['flat_args'][{}]", position)};
  if (const size_t cut = name.rfind('_'); cut != std::string::npos)
    all.push_back(fmt::format("L['{}'][{}]{}", name.substr(0, cut), name.substr(cut + 1), rest));
  return all;
}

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

  /// `condition` is Python over the inputs' sizes and strides, and so TorchScript too.
  void require_condition(std::string condition, std::span<const UserInput> inputs) {
    std::ranges::replace_if(condition, [](unsigned char letter) { return letter < ' '; }, ' ');
    std::string shown = condition;
    for (size_t position = 0; position < inputs.size(); ++position) {
      for (const std::string& spelling : spellings(inputs[position], position)) {
        replace_all(condition, spelling, inputs[position].variable);
        replace_all(shown, spelling, inputs[position].path);
      }
    }
    check(condition.find("L[") == std::string::npos, "the condition {} is about no input", shown);
    script_.require(condition, string_code("the program was exported only for " + shown));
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
    const auto affine = parse_affine(declared["as_expr"]["expr_str"].as_string());
    if (!affine) return;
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

  void require_range(const Quantity& symbol, const Json* range) {
    if (range == nullptr) return;
    // Tracing takes every size to be at least 2, but PyTorch lets 0 and 1 through all the same.
    if (const Json* least = range->find("min_val"); least != nullptr && least->as_int() > 2) {
      require(fmt::format("{} >= {}", symbol.code, least->as_int()), symbol,
              fmt::format("at least {}", least->as_int()));
    }
    if (const Json* most = range->find("max_val")) {
      require(fmt::format("{} <= {}", symbol.code, most->as_int()), symbol,
              fmt::format("at most {}", most->as_int()));
    }
  }

  static Code applied(const Affine& affine, Code symbol) {
    if (affine.scale != 1) symbol = fmt::format("{} * {}", affine.scale, symbol);
    return affine.shift == 0 ? symbol : fmt::format("{} + {}", symbol, affine.shift);
  }

  static Code solved(const Affine& affine, Code size) {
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
  if (const Json* conditions = program.find("guards_code")) {
    for (const Json& condition : conditions->items())
      assumptions.require_condition(condition.as_string(), inputs);
  }
}

}  // namespace relight::exported
