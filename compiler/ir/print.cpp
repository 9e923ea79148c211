#include <algorithm>
#include <unordered_map>

#include <fmt/core.h>

#include "compiler/ir/speculation.h"
#include "compiler/ir/text.h"
#include "runtime/containers.h"
#include "runtime/support/overloaded.h"
#include "runtime/value_text.h"

namespace relight {
namespace {

constexpr int64_t most_printed_elements = 64;

template <class Items, class Show>
std::string joined(const Items& items, Show show) {
  std::string text;
  for (const char* separator = ""; const auto& item : items) {
    text += std::exchange(separator, ", ") + std::string(std::invoke(show, item));
  }
  return text;
}

std::string joined(const std::vector<std::string>& parts) { return joined(parts, std::identity()); }

std::string number_text(int64_t number) { return std::to_string(number); }

std::string layout_text(const SymLayout& layout) {
  std::vector<std::string> parts;
  for (const SymInt& size : layout.sizes) parts.push_back(size.str());
  const std::optional<DimOrder> order = dense_order(layout);
  if (!order || !std::ranges::is_sorted(*order)) {
    parts.push_back("strides=[" + joined(layout.strides, &SymInt::str) + "]");
  }
  if (!identical(layout.offset, 0)) parts.push_back("offset=" + layout.offset.str());
  if (layout.is_on_host) parts.emplace_back("on_host=1");
  return fmt::format("{}({})", scalar_type_name(layout.dtype), joined(parts));
}

std::string type_text(const Var* var) {
  if (const SymLayout* layout = var->layout()) return layout_text(*layout);
  if (const auto* integer = std::get_if<SymInt>(&var->fact())) return "int(" + integer->str() + ")";
  return var->type->str();
}

bool is_spelled_out(const Value& value) {
  if (value.is(Value::Tag::tuple)) return std::ranges::all_of(value.as_tuple(), is_spelled_out);
  if (value.is(Value::Tag::list)) return std::ranges::all_of(value.as_list().items, is_spelled_out);
  return value.is_none() || value.is_number() || value.is(Value::Tag::string);
}

/// A constant that can be spelled out is written where it is used.
bool is_inline_constant(const Node* node) {
  return node->is(NodeKind::constant) && is_spelled_out(node->get<Value>());
}

std::string value_text(const Value& value) {
  if (is_spelled_out(value) || value.is(Value::Tag::device)) return to_literal(value);
  if (!value.is_tensor()) return "<" + value.type()->str() + ">";
  const Tensor& tensor = value.as_tensor();
  const bool is_small = tensor.numel() <= most_printed_elements;
  return fmt::format("{}({})[{}]", scalar_type_name(tensor.dtype()),
                     joined(tensor.sizes(), number_text),
                     is_small ? joined(tensor_elements(tensor), to_literal) : "...");
}

std::string spread_text(const Spread& spread) {
  if (!spread.varies()) return number_text(spread.min);
  return fmt::format("{}..{} ~{}", spread.min, spread.max, spread.typical);
}

std::string tensor_guess_text(const TensorGuess& guess) {
  std::vector<std::string> parts;
  parts.reserve(guess.sizes.size() + 1);
  for (const Spread& size : guess.sizes) parts.push_back(spread_text(size));
  if (!guess.order) {
    parts.push_back("strides=[" + joined(guess.strides, spread_text) + "]");
  } else if (!std::ranges::is_sorted(*guess.order)) {
    parts.push_back("order=[" + joined(*guess.order, number_text) + "]");
  }
  return fmt::format("{}({})", scalar_type_name(guess.dtype), joined(parts));
}

/// Collects the `name=value` entries of an attribute.
struct AttributePrinter {
  void operator()(std::monostate /*nothing*/) {}
  void operator()(const Value& value) { add("value", value_text(value)); }
  void operator()(const std::string& name) { add("name", string_literal(name)); }
  void operator()(const TypePtr& type) { add("types", "[" + type->str() + "]"); }
  void operator()(const Guess& guess) {
    std::visit(Overloaded{
                   [](std::monostate) {},
                   [&](const Value& value) { add("always", value_text(value)); },
                   [&](const Spread& spread) { add("seen", spread_text(spread)); },
                   [&](const TensorGuess& tensor) { add("seen", tensor_guess_text(tensor)); },
                   [&](Unreached) { add("reached", "False"); },
               },
               guess);
  }
  void operator()(const Resume& resume) {
    add("index", number_text(resume.index));
    add_list("exposed", resume.exposed, number_text);
  }
  void operator()(const Check& check) {
    std::visit(Overloaded{
                   [&](const Matches& matches) {
                     add_list("binds", matches.binds,
                              [](const Symbol* symbol) { return SymInt(*symbol).str(); });
                   },
                   [&](const Equals& equals) { add("equals", value_text(equals.value)); },
                   [&](const Condition& condition) { add("holds", condition.str()); },
                   [&](const Unchanged& unchanged) {
                     add_list("unchanged", unchanged.attributes, string_literal);
                   },
                   [&](Unreached) { add("reached", "False"); },
               },
               check);
  }
  void operator()(const Exit& exit) {
    (*this)(exit.check);
    (*this)(exit.resume);
  }

  void add(std::string_view name, std::string_view text) {
    entries.push_back(fmt::format("{}={}", name, text));
  }
  template <class Items, class Show>
  void add_list(std::string_view name, const Items& items, Show show) {
    if (!items.empty()) add(name, "[" + joined(items, show) + "]");
  }

  std::vector<std::string> entries;
};

class Printer {
 public:
  std::string print(const Graph& graph) {
    if (const std::string& reason = graph.speculation().reason_for_tape; !reason.empty())
      line(0, "# It records on a tape, because " + reason);
    for (size_t index = 0; index < graph.symbols()->size(); ++index) {
      print_symbol((*graph.symbols())[index]);
    }
    line(0, "graph(" + definitions(graph.body()->parameters()) + "):");
    print_nodes(graph.body(), 1);
    line(1, "return (" + operands(graph.body()->results()) + ")");
    return std::move(text_);
  }

 private:
  void print_symbol(const Symbol& symbol) {
    const bool is_bounded = symbol.declared.min != Interval().min;
    line(0, fmt::format("symbol s{}{} ~{}", symbol.index,
                        is_bounded ? " >= " + number_text(symbol.declared.min) : "", symbol.hint));
  }

  void print_nodes(const Block* block, int depth) {
    for (const Node* node : block->nodes()) {
      if (is_inline_constant(node)) continue;
      const std::string outputs = definitions(node->outputs());
      line(depth, fmt::format("{}{}{}{}({})", outputs, outputs.empty() ? "" : " = ", node->name(),
                              print_attribute(node->attribute), operands(node->inputs())));
      for (int index = 0; const Block* nested : node->blocks()) {
        line(depth + 1, fmt::format("block{}({}):", index++, definitions(nested->parameters())));
        print_nodes(nested, depth + 2);
        line(depth + 2, "-> (" + operands(nested->results()) + ")");
      }
    }
  }

  std::string definitions(std::span<Var* const> vars) {
    return joined(vars, [&](const Var* var) { return name_of(var) + " : " + type_text(var); });
  }

  std::string operands(std::span<Var* const> vars) {
    return joined(vars, [&](const Var* var) {
      return is_inline_constant(var->node()) ? to_literal(*var->constant()) : name_of(var);
    });
  }

  const std::string& name_of(const Var* var) {
    std::string& name = names_[var];
    if (name.empty()) {
      const int earlier = name_counts_[var->name]++;
      name = "%" + var->name;
      if (var->name.empty() || earlier > 0)
        name += (var->name.empty() ? "" : ".") + number_text(earlier);
    }
    return name;
  }

  void line(int depth, std::string_view text) {
    text_.append(static_cast<size_t>(depth) * 2, ' ').append(text).push_back('\n');
  }

  std::string text_;
  std::unordered_map<const Var*, std::string> names_;
  std::unordered_map<std::string, int> name_counts_;
};

}  // namespace

std::string print_attribute(const Attribute& attribute) {
  AttributePrinter printer;
  std::visit(printer, attribute);
  return printer.entries.empty() ? "" : "[" + joined(printer.entries) + "]";
}

std::string print_graph(const Graph& graph) { return Printer().print(graph); }

}  // namespace relight
