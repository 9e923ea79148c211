#include "tools/cli/wording.h"

#include <algorithm>
#include <cctype>
#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "compiler/analysis/fusion_group.h"
#include "compiler/ir/speculation.h"
#include "runtime/support/overloaded.h"
#include "runtime/value_text.h"
#include "tools/cli/short_dtype.h"

namespace relight {
namespace {

constexpr size_t widest_source_line = 88;
constexpr std::string_view archive_code = "code/__torch__/";
constexpr std::string_view library_code = "code/__torch__/torch/nn/";

std::string size_text(int64_t size) { return std::to_string(size); }
std::string size_text(const SymInt& size) { return size.str(); }
std::string size_text(const Spread& size) {
  return size.varies() ? fmt::format("{}..{}", size.min, size.max) : size_text(size.min);
}

template <class Items>
std::string bracketed(const Items& sizes) {
  std::string text;
  for (const auto& size : sizes) text += (text.empty() ? "" : ",") + size_text(size);
  return "[" + text + "]";
}

template <class Size>
std::string layout_text(const LayoutOf<Size>& layout) {
  const std::optional<DimOrder> order = dense_order(layout);
  const bool is_contiguous = order && std::ranges::is_sorted(*order);
  return short_dtype_name(layout.dtype) + bracketed(layout.sizes) +
         (is_contiguous ? "" : " with strides " + bracketed(layout.strides));
}

std::string value_text(const Value& value) {
  if (value.is_tensor()) return layout_text(value.as_tensor().layout());
  return value.is_reference() ? value.type()->str() : to_literal(value);
}

/// The guard's symbols, each once, in the order of their numbers.
std::vector<const Symbol*> symbols_of(const Node* guard) {
  if (const auto* condition = guard->check<Condition>()) return symbols_in(*condition);
  std::vector<const Symbol*> symbols;
  if (const SymLayout* layout = guard->output()->layout()) {
    for (const SymInt& size : layout->sizes) size.collect_symbols(symbols);
    for (const SymInt& stride : layout->strides) stride.collect_symbols(symbols);
  } else {
    std::get<SymInt>(guard->output()->fact()).collect_symbols(symbols);
  }
  std::ranges::sort(symbols, {}, &Symbol::index);
  symbols.erase(std::unique(symbols.begin(), symbols.end()), symbols.end());
  return symbols;
}

/// The values of the symbols that earlier guards have bound.
std::string bindings_text(const Node* guard, const int64_t* values) {
  const auto* matches = guard->check<Matches>();
  std::vector<std::string> bindings;
  for (const Symbol* symbol : symbols_of(guard)) {
    if (matches != nullptr && std::ranges::count(matches->binds, symbol) > 0) continue;
    bindings.push_back(fmt::format("{} = {}", SymInt(*symbol).str(), values[symbol->index]));
  }
  return fmt::to_string(fmt::join(bindings, ", "));
}

std::string_view short_name(const Node* node) {
  const std::string_view name = node->name();
  return name.substr(name.rfind(':') + 1);
}

/// The node itself, or the operators in a group.
std::vector<const Node*> members_of(const Node* node) {
  if (!node->is(NodeKind::fusion_group)) return {node};
  std::vector<const Node*> members;
  for (const Node* member : node->block()->nodes_recursively()) {
    if (member->is(NodeKind::call)) members.push_back(member);
  }
  return members;
}

SourceLine line_at(const Location* location) {
  while (location->caller && location->source->name.starts_with(library_code)) {
    location = location->caller.get();
  }
  std::string_view file = location->source->name;
  file.remove_prefix(file.starts_with(archive_code) ? archive_code.size() : file.rfind('/') + 1);

  const std::string_view source = location->source->text;
  const std::string_view before = source.substr(0, location->offset);
  std::string_view line = source.substr(before.rfind('\n') + 1);
  line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
  line = line.substr(0, line.find_first_of("\r\n"));

  std::string text = fmt::format("{:.{}}", line, widest_source_line);
  if (text.size() < line.size()) text += "...";
  // A terminal would obey them.
  std::ranges::replace_if(
      text, [](unsigned char letter) { return std::iscntrl(letter) != 0; }, ' ');
  return {fmt::format("{}:{}", file, std::ranges::count(before, '\n') + 1), std::move(text)};
}

}  // namespace

std::string duration_text(double seconds) {
  if (seconds < 1e-3) return fmt::format("{:.2f} us", seconds * 1e6);
  return seconds < 1 ? fmt::format("{:.2f} ms", seconds * 1e3) : fmt::format("{:.2f} s", seconds);
}

double seconds_between(Event::Clock::time_point begin, Event::Clock::time_point end) {
  return std::chrono::duration<double>(end - begin).count();
}

std::string counted(int64_t count, std::string_view noun) {
  const std::string_view ending = noun.ends_with('s') ? "es" : "s";
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : ending);
}

std::string kernel_counts_text(const CompilerStats& stats) {
  return fmt::format("{} compiled, {} from the cache", counted(stats.kernels_compiled, "kernel"),
                     stats.kernels_cached);
}

std::string code_name(std::string_view method, CodeId code) {
  std::string name(method);
  if (code.resume_point != nullptr) {
    name += fmt::format(" from resume point {}", code.resume_point->get<Resume>().index);
  }
  return name + (code.version == 0 ? ", interpreted" : fmt::format(", version {}", code.version));
}

std::string operators_text(const Node* node) {
  if (node->is(NodeKind::loop)) return "native loop";
  std::vector<std::string_view> names;
  for (const Node* member : members_of(node)) names.push_back(short_name(member));
  std::vector<std::string> parts;
  for (auto name = names.begin(); name != names.end(); ++name) {
    if (std::find(names.begin(), name, *name) != name) continue;
    const auto count = std::ranges::count(names, *name);
    parts.push_back(count == 1 ? std::string(*name) : fmt::format("{} {}", count, *name));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

std::string shape_text(const SymLayout& layout) {
  return short_dtype_name(layout.dtype) + bracketed(layout.sizes);
}

std::string fact_text(const Var* var) {
  if (const SymLayout* layout = var->layout()) return layout_text(*layout);
  const auto* integer = std::get_if<SymInt>(&var->fact());
  return integer != nullptr ? integer->str() : var->type->str();
}

std::string results_text(const Node* node) {
  std::vector<const Var*> results(node->outputs().begin(), node->outputs().end());
  for (const Node* member : members_of(node)) {
    if (member != node && writes_in_place(member)) results.push_back(member->input());
  }
  std::vector<std::string> shapes;
  for (const Var* result : results) {
    if (const SymLayout* layout = result->layout()) shapes.push_back(shape_text(*layout));
  }
  const bool are_alike =
      shapes.size() > 2 && std::ranges::count(shapes, shapes[0]) == std::ssize(shapes);
  return are_alike ? fmt::format("{} {}", shapes.size(), shapes[0])
                   : fmt::to_string(fmt::join(shapes, ", "));
}

std::string guess_text(const Guess& guess) {
  const auto tensor_text = [](const TensorGuess& tensor) {
    const bool is_contiguous = tensor.order && std::ranges::is_sorted(*tensor.order);
    return short_dtype_name(tensor.dtype) + bracketed(tensor.sizes) +
           (is_contiguous ? "" : " with strides " + bracketed(tensor.strides));
  };
  return std::visit(Overloaded{[](std::monostate) { return std::string(); },
                               [](const Value& value) { return value_text(value); },
                               [](const Spread& spread) { return size_text(spread); }, tensor_text,
                               [](Unreached) { return std::string("never computed"); }},
                    guess);
}

std::string expectation_text(const Node* guard) {
  if (const auto* equals = guard->check<Equals>()) return value_text(equals->value);
  if (const auto* condition = guard->check<Condition>()) return condition->str();
  if (guard->check<Unreached>() != nullptr) return "no call to get here";
  const auto* matches = guard->check<Matches>();
  if (matches == nullptr) return "no write since loading";
  std::string text = fact_text(guard->output());
  for (const Symbol* symbol : matches->binds) {
    if (symbol->bounds.min <= 0) continue;
    text += fmt::format(", {} >= {}", SymInt(*symbol).str(), symbol->bounds.min);
  }
  return text;
}

std::string sighting_text(const Event::BailedOut& bailout) {
  const Node* guard = bailout.guard;
  if (bailout.is_forced) return "just that (--fail-guard-every)";
  if (guard->check<Unchanged>() != nullptr) return "a write";
  if (guard->check<Unreached>() != nullptr) return "a call";
  if (guard->check<Equals>() != nullptr) return value_text(*bailout.operand);
  std::string bindings = bindings_text(guard, bailout.symbols);
  if (guard->check<Condition>() != nullptr) return bindings;
  return value_text(*bailout.operand) + (bindings.empty() ? "" : " where " + bindings);
}

std::vector<SourceLine> source_lines(const Node* node) {
  std::vector<SourceLine> lines;
  for (const Node* member : members_of(node)) {
    if (member->location == nullptr) continue;
    SourceLine line = line_at(member->location.get());
    if (std::ranges::count(lines, line) == 0) lines.push_back(std::move(line));
  }
  return lines;
}

std::string source_text(const Node* node) {
  std::vector<std::string> lines;
  for (const auto& [place, text] : source_lines(node)) {
    lines.push_back(fmt::format("{}  {}", place, text));
  }
  return fmt::to_string(fmt::join(lines, "\n"));
}

std::string place_of(const Node* node) {
  const std::vector<SourceLine> lines = source_lines(node);
  return lines.empty() ? "" : lines.front().place;
}

}  // namespace relight
