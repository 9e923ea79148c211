#include "tools/cli/explain/explanation.h"

#include <algorithm>
#include <array>
#include <span>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "compiler/ir/speculation.h"
#include "compiler/passes/fusion/why_unfused.h"
#include "tools/cli/wording.h"

namespace relight {
namespace {

constexpr size_t most_rows = 12;
constexpr size_t most_details = 3;
/// Where the text of a step begins, after its figures.
constexpr int step_indent = 30;

/// Steps that read alike, as those of a model's layers do.
struct StepRow {
  std::string title;
  std::string_view reason;
  std::vector<SourceLine> lines;
  StepFindings totals;
};

using GuardRow = std::array<std::string, 4>;

/// Only a loop that is machine code is a step.
bool is_kernel(const Node* node) {
  return node->is(NodeKind::fusion_group) || node->is(NodeKind::loop);
}

bool is_about_the_model(const Node* guard) {
  const auto* equals = guard->check<Equals>();
  return guard->check<Unchanged>() != nullptr ||
         (equals != nullptr && equals->value.is(Value::Tag::object));
}

std::vector<const Node*> guards_in(const Graph& graph) {
  std::vector<const Node*> guards;
  for_each_within(graph.body(), [&](const Node* node) {
    if (node->is(NodeKind::bail_out)) guards.push_back(node);
  });
  return guards;
}

/// A guard on sizes shares its site with whatever needed it, but is not about that value.
const ProfiledValue* profile_of(const Node* guard, const VersionFindings& version) {
  const auto found = version.profile.find(guard->site);
  const bool is_its_own = found != version.profile.end() && guard->check<Condition>() == nullptr;
  return is_its_own ? &found->second : nullptr;
}

std::string subject_of(const Node* guard, const VersionFindings& version) {
  if (is_about_the_model(guard)) return "the model";
  if (guard->check<Condition>() != nullptr) return "sizes";
  const ProfiledValue* value = profile_of(guard, version);
  return value != nullptr ? value->name : "a value";
}

class Report {
 public:
  Report(const Findings& findings, const ExplanationContext& context)
      : findings_(findings), context_(context), seconds_(findings.seconds()) {}

  void print() const {
    print_summary();
    std::set<const Graph*> optimized;
    for (const VersionFindings& version : findings_.versions()) {
      if (version.graph == nullptr) continue;
      optimized.insert(version.graph.get());
      print_version(version);
    }
    const auto is_interpreted = [&](const Node* node) {
      return !optimized.contains(&node->graph());
    };
    if (const std::vector rows = step_rows(is_interpreted); !rows.empty()) {
      print_heading(context_.method + ", interpreted",
                    "Calls still run this without optimized code.");
      print_steps("Operators", rows);
    }
  }

 private:
  void print_summary() const {
    StepFindings kernels, operators;
    for (const auto& [node, step] : findings_.steps())
      add(is_kernel(node) ? kernels : operators, step);
    fmt::print("{} settled after {}: {}.\n", context_.method,
               counted(context_.compiler.compilations, "compilation"),
               kernel_counts_text(context_.compiler));
    if (!context_.compiler.failure.empty()) {
      fmt::print("A compilation failed: {}\n", context_.compiler.failure);
    }
    if (context_.machine != nullptr) {
      fmt::print("The machine's peak is {:.1f} billion multiply-adds a second.\n",
                 context_.machine->peak() / 1e9);
    }
    fmt::print("A pass over {} then takes {}.\n\n", counted(context_.calls_in_a_pass, "call"),
               duration_text(per_pass(seconds_)));
    fmt::print("{}launches of generated kernels\n", figures(kernels.seconds, kernels.launches));
    fmt::print("{}unfused operators\n", figures(operators.seconds, operators.runs));
    fmt::print("{:<{}}guards, views, containers and control flow\n",
               share_and_time(std::max(seconds_ - kernels.seconds - operators.seconds, 0.0)),
               step_indent);
    if (kernels.seconds < seconds_ / 2) {
      fmt::print("\nMost of the time is outside kernels: {}.\n", why_outside_kernels(operators));
    }
  }

  std::string_view why_outside_kernels(const StepFindings& operators) const {
    if (findings_.interpreted_seconds() > seconds_ / 2)
      return "calls are interpreted, as the last section shows";
    if (operators.seconds > seconds_ / 4) return "see the unfused operators below";
    return "the kernels are too small to outweigh what lies between them";
  }

  void print_version(const VersionFindings& version) const {
    const VersionReport& report = version.report;
    std::string about = fmt::format("For {}\nCompiled in {}, because {}.", report.call_class,
                                    duration_text(report.compile_seconds), report.why_built);
    if (const Node* start = version.code.resume_point; start && !place_of(start).empty()) {
      about += fmt::format(" It continues a call from {}.", place_of(start));
    }
    if (version.graph != nullptr && !version.graph->speculation().reason_for_tape.empty()) {
      about += fmt::format("\nIt records on a tape and fuses nothing, because {}.",
                           version.graph->speculation().reason_for_tape);
    }
    about +=
        fmt::format("\nIt ran {}.", report.calls == 1 ? "once" : counted(report.calls, "time"));
    if (!report.why_freed.empty()) {
      about += fmt::format(" It was freed because {}.", report.why_freed);
    } else if (!findings_.runs_when_settled(version.code)) {
      about += " Settled calls no longer run it.";
    }
    print_heading(code_name(context_.method, version.code), about);

    print_guards(version);
    const auto among_its = [&](bool kernels) {
      return [&version, kernels](const Node* node) {
        return &node->graph() == version.graph.get() && is_kernel(node) == kernels;
      };
    };
    print_steps("Kernels", step_rows(among_its(true)));
    print_steps("Unfused", step_rows(among_its(false), why_unfused));
    print_bailouts(version);
  }

  static void print_heading(const std::string& title, std::string_view about) {
    fmt::print("\n{}\n{:-<{}}\n{}\n", title, "", title.size(), about);
  }

  void print_guards(const VersionFindings& version) const {
    std::vector<GuardRow> rows;
    std::set<const ProfiledValue*> guarded;
    int64_t constants = 0;
    for (const Node* guard : guards_in(*version.graph)) {
      if (guard->check<Unchanged>() != nullptr) constants += std::ssize(guard->inputs());
      if (is_about_the_model(guard)) continue;
      const ProfiledValue* value = profile_of(guard, version);
      guarded.insert(value);
      GuardRow row = {subject_of(guard, version), value != nullptr ? value->guess : "",
                      expectation_text(guard), place_of(guard)};
      if (std::ranges::count(rows, row) == 0) rows.push_back(std::move(row));
    }
    for (const auto& [site, value] : version.profile) {
      if (!value.is_argument || guarded.contains(&value)) continue;
      rows.push_back({value.name, value.guess.empty() ? "no one kind" : value.guess, "none", ""});
    }

    if (!rows.empty()) print_table({"Value", "Profiled", "Guard", ""}, rows);
    if (constants > 0) {
      fmt::print("\n  Constant until written: {} of the model's weights and attributes.\n",
                 constants);
    }
  }

  void print_table(const GuardRow& heading, std::span<const GuardRow> rows) const {
    std::vector<GuardRow> lines = {heading};
    std::ranges::copy(shown(rows, most_rows), std::back_inserter(lines));
    std::array<size_t, 3> widths = {};
    for (const GuardRow& line : lines) {
      for (size_t column = 0; column < widths.size(); ++column) {
        widths[column] = std::max(widths[column], line[column].size());
      }
    }
    fmt::print("\n");
    for (const GuardRow& line : lines) {
      const std::string text = fmt::format("  {:<{}}  {:<{}}  {:<{}}  {}", line[0], widths[0],
                                           line[1], widths[1], line[2], widths[2], line[3]);
      fmt::print("{}\n", text.substr(0, text.find_last_not_of(' ') + 1));
    }
    print_omission(2, rows.size() + 1 - lines.size(), "value");
  }

  /// The slowest steps come first.
  template <class Predicate>
  std::vector<StepRow> step_rows(const Predicate& is_wanted,
                                 std::string_view (*reason_for)(const Node*) = nullptr) const {
    std::vector<const Node*> nodes;
    for (const auto& [node, step] : findings_.steps()) {
      if (is_wanted(node)) nodes.push_back(node);
    }
    std::ranges::sort(nodes, {}, &Node::id);

    std::vector<StepRow> rows;
    std::map<std::pair<std::string, std::string_view>, size_t> positions;
    for (const Node* node : nodes) {
      const std::string results = results_text(node);
      const std::string title = operators_text(node) + (results.empty() ? "" : " -> " + results);
      const std::string_view reason = reason_for != nullptr ? reason_for(node) : "";
      const auto [position, is_new] = positions.try_emplace({title, reason}, rows.size());
      StepRow& row = is_new ? rows.emplace_back(StepRow{title, reason}) : rows[position->second];
      add(row.totals, findings_.steps().at(node));
      for (SourceLine& line : source_lines(node)) {
        if (std::ranges::count(row.lines, line) == 0) row.lines.push_back(std::move(line));
      }
    }
    std::ranges::sort(rows, std::greater(), [](const StepRow& row) { return row.totals.seconds; });
    return rows;
  }

  void print_steps(std::string_view heading, std::span<const StepRow> rows) const {
    if (rows.empty()) return;
    fmt::print("\n  {}\n", heading);
    const std::span listed = shown(rows, most_rows);
    for (const auto& [title, reason, lines, totals] : listed) {
      const int64_t launches = totals.launches / totals.runs;
      fmt::print("{}{}{}\n", figures(totals.seconds, totals.runs), title,
                 launches > 1 ? fmt::format(", in {} launches", launches) : "");
      if (context_.machine != nullptr && totals.demand.bytes > 0)
        fmt::print("{:{}}{}\n", "", step_indent, efficiency_text(totals));
      if (!reason.empty()) fmt::print("{:{}}because {}\n", "", step_indent, reason);
      const std::span places = shown(std::span(lines), most_details);
      for (const auto& [place, text] : places) {
        fmt::print("{:{}}  {}  {}\n", "", step_indent, place, text);
      }
      print_omission(step_indent + 2, lines.size() - places.size(), "line");
    }
    StepFindings others;
    for (const StepRow& row : rows.subspan(listed.size())) add(others, row.totals);
    if (others.runs > 0) {
      fmt::print("{}and {} more (--all lists them)\n", figures(others.seconds, others.runs),
                 rows.size() - listed.size());
    }
  }

  /// Names whichever of the machine's two limits the kernel comes nearer to.
  std::string efficiency_text(const StepFindings& step) const {
    const auto [operations, bytes] = step.demand;
    const double seconds = std::max(step.seconds, 1e-9);
    const double of_peak = operations / seconds / context_.machine->peak();
    const double of_bandwidth =
        bytes / seconds / context_.machine->bandwidth(bytes / static_cast<double>(step.runs));
    return fmt::format("at {:.0f}% of {}", 100 * std::max(of_peak, of_bandwidth),
                       of_peak > of_bandwidth ? "peak arithmetic" : "a copy's bandwidth");
  }

  void print_bailouts(const VersionFindings& version) const {
    std::vector<const Node*> guards = guards_in(*version.graph);
    std::erase_if(guards,
                  [&](const Node* guard) { return !findings_.failed_guards().contains(guard); });
    if (guards.empty()) return;
    fmt::print("\n  Bailouts\n");
    for (const Node* guard : guards) {
      const auto& [sightings, settled_failures] = findings_.failed_guards().at(guard);
      fmt::print("    {}: expected {}\n", subject_of(guard, version), expectation_text(guard));
      const std::span listed = shown(std::span(sightings), most_details);
      for (const auto& [text, call, count] : listed) {
        fmt::print("      saw {} {}, first in call {}\n", text,
                   count == 1 ? "once" : counted(count, "time"), call);
      }
      print_omission(6, sightings.size() - listed.size(), "value");
      if (settled_failures > 0) {
        fmt::print("      still fails once settled: {:.3g} times a pass\n",
                   per_pass(static_cast<double>(settled_failures)));
      }
      for (const auto& [place, text] : source_lines(guard)) {
        fmt::print("      {}  {}\n", place, text);
      }
    }
  }

  static void print_omission(int indent, size_t count, std::string_view noun) {
    if (count == 0) return;
    fmt::print("{:{}}and {}\n", "", indent,
               counted(static_cast<int64_t>(count), fmt::format("more {}", noun)));
  }

  template <class Item>
  std::span<const Item> shown(std::span<const Item> items, size_t limit) const {
    // Saying that one is left out would take as much room.
    return context_.shows_all || items.size() <= limit + 1 ? items : items.first(limit);
  }

  static void add(StepFindings& sum, const StepFindings& step) {
    sum.runs += step.runs;
    sum.launches += step.launches;
    sum.seconds += step.seconds;
    sum.demand.operations += step.demand.operations;
    sum.demand.bytes += step.demand.bytes;
  }

  double per_pass(double total) const { return total / static_cast<double>(findings_.passes()); }

  std::string share_and_time(double seconds) const {
    return fmt::format("{:7.1f}% {:>10}", 100 * seconds / seconds_,
                       duration_text(per_pass(seconds)));
  }

  /// The text is as wide as `step_indent`.
  std::string figures(double seconds, int64_t count) const {
    const double often = per_pass(static_cast<double>(count));
    return fmt::format("{} {:>6.{}f} x  ", share_and_time(seconds), often,
                       count > 0 && often < 1 ? 2 : 0);
  }

  const Findings& findings_;
  const ExplanationContext& context_;
  const double seconds_;
};

}  // namespace

void print_explanation(const Findings& findings, const ExplanationContext& context) {
  Report(findings, context).print();
}

}  // namespace relight
