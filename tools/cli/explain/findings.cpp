#include "tools/cli/explain/findings.h"

#include <algorithm>
#include <limits>

#include "runtime/support/overloaded.h"
#include "tools/cli/wording.h"

namespace relight {
namespace {

double time_a_tick() {
  constexpr int attempts = 100;
  double least = std::numeric_limits<double>::infinity();
  for (int attempt = 0; attempt < attempts; ++attempt) {
    const Event::Clock::time_point start = Event::Clock::now();
    least = std::min(least, seconds_between(start, Event::Clock::now()));
  }
  return least;
}

std::string name_of(const Node* profile) {
  const Var* value = profile->input();
  while (value->node()->is(NodeKind::profile)) value = value->node()->input();
  const Node* source = value->node();
  if (source->is(NodeKind::get_attribute)) return "." + source->get<std::string>();
  if (!value->name.empty()) return value->name;
  for (const auto& [user, index] : profile->output()->uses()) {
    if (user->is(NodeKind::branch)) return "the condition";
    if (user->is(NodeKind::loop) && index == 0) return "the trip count";
  }
  return source->is(NodeKind::call) ? operators_text(source) + "()" : "a value";
}

std::map<uint32_t, ProfiledValue> profile_in(const Graph& graph) {
  std::map<uint32_t, ProfiledValue> profile;
  for_each_within(graph.body(), [&](const Node* node) {
    if (!node->is(NodeKind::profile) || node->input()->type->is(Type::Kind::object)) return;
    const bool is_argument = node->input()->node() == graph.body()->head();
    profile.try_emplace(node->site,
                        ProfiledValue{name_of(node), guess_text(node->get<Guess>()), is_argument});
  });
  return profile;
}

}  // namespace

Findings::Findings() : tick_seconds_(time_a_tick()) {}

void Findings::observe(const Event& event) {
  const double seconds = seconds_between(event.begin, event.end);
  std::visit(Overloaded{
                 [&](const Event::Ran& run) {
                   if (passes_ == 0) return;
                   settled_code_.insert(run.code);
                   running_seconds_ += seconds - tick_seconds_;
                   if (run.code.version == 0) interpreted_seconds_ += seconds;
                 },
                 [&](const Event::Stepped& step) { add_step(step, event); },
                 [&](const Event::BailedOut& bailout) { add_bailout(bailout); },
                 [&](const Event::BeganCompiling& began) {
                   versions_.push_back({.code = began.code, .profile = profile_in(*began.graph)});
                 },
                 [&](const Event::Compiled& compiled) {
                   versions_.back().graph = compiled.graph;
                   versions_.back().report = *compiled.report;
                 },
                 [&](const Event::Freed& freed) {
                   VersionReport& report =
                       std::ranges::find(versions_, freed.code, &VersionFindings::code)->report;
                   report.why_freed = freed.reason;
                   report.calls = freed.calls;
                 },
                 [](const auto&) {},
             },
             event.what);
}

void Findings::update(std::span<const VersionReport> reports) {
  for (VersionFindings& version : versions_) {
    const auto report = std::ranges::find(reports, version.code.version, &VersionReport::number);
    if (report != reports.end()) version.report = *report;
  }
}

void Findings::add_step(const Event::Stepped& step, const Event& event) {
  if (passes_ == 0) return;
  StepFindings& totals = steps_[step.node];
  ++totals.runs;
  totals.launches += step.launches;
  if (step.node->is(NodeKind::fusion_group)) {
    const Demand demand =
        demands_.try_emplace(step.node, step.node).first->second.evaluate(step.symbols);
    totals.demand.operations += demand.operations;
    totals.demand.bytes += demand.bytes;
  }
  // The clock is read three times for a step, and each span between two readings holds one.
  totals.seconds += std::max(seconds_between(event.begin, event.end) - tick_seconds_, 0.0);
  observing_seconds_ += seconds_between(event.end, Event::Clock::now()) + 2 * tick_seconds_;
}

void Findings::add_bailout(const Event::BailedOut& bailout) {
  auto& [sightings, settled_failures] = guards_[bailout.guard];
  if (passes_ > 0) ++settled_failures;
  if (passes_ > 0 && !sightings.empty()) return;
  std::string text = sighting_text(bailout);
  auto known = std::ranges::find(sightings, text, &GuardFindings::Sighting::text);
  if (known == sightings.end()) known = sightings.insert(known, {std::move(text), call_});
  ++known->count;
}

double Findings::seconds() const {
  double in_steps = 0;
  for (const auto& [node, totals] : steps_) in_steps += totals.seconds;
  return std::max({running_seconds_ - observing_seconds_, in_steps, 1e-9});
}

}  // namespace relight
