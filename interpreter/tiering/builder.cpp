#include "interpreter/tiering/builder.h"

namespace relight {
namespace {

/// A class that has had no run while others have had this many has gone out of use.
constexpr int64_t runs_of_others_to_lapse = 256;

CompileBudget half_budget(const Options& options) {
  return {options.compile_share < 1 ? options.compile_share / 2 : 1,
          options.jit == JitMode::blocking};
}

}  // namespace

VersionBuilder::VersionBuilder(std::string method, Engine& engine, Directory& directory,
                               HeatTable& heats)
    : method_(std::move(method)),
      engine_(engine),
      directory_(directory),
      heats_(heats),
      needs_(half_budget(engine.options)),
      refinements_(half_budget(engine.options)) {}

int64_t VersionBuilder::back_off(Account account) const {
  if (account == Account::none) return 0;
  return (account == Account::needs ? needs_ : refinements_).back_off();
}

void VersionBuilder::note_runs(int64_t count) {
  needs_.note_runs(count);
  refinements_.note_runs(count);
}

void VersionBuilder::request(const std::shared_ptr<Track>& track, std::string_view reason,
                             Account account, const std::function<bool()>& prepare) {
  if (!engine_.may_compile) return;
  // A child would wait for ever for an order that was marked but not queued.
  const ForkDelay delay;
  std::unique_lock lock(track->mutex, std::try_to_lock);
  if (!lock.owns_lock() || track->state != Track::State::open || !prepare()) return;
  track->state = Track::State::compiling;
  Order order = {track, track->profile, track->settings.lock()};
  lock.unlock();

  const bool is_outdated = track->is_outdated.exchange(false);
  order.report = first_report(
      *track, is_outdated ? "an attribute that its predecessor had folded was set" : reason);
  heats_.clear(track->key);
  CompileBudget* budget = nullptr;
  if (!is_outdated && account != Account::none)
    budget = account == Account::needs ? &needs_ : &refinements_;
  if (budget != nullptr) budget->begin_compilation();
  dispatch([this, order = std::move(order), budget]() mutable {
    if (budget == nullptr || !has_lapsed(*order.track)) return build(std::move(order), budget);
    budget->forfeit_compilation();
    order.track->state = Track::State::open;
  });
}

void VersionBuilder::request_first(const std::shared_ptr<Track>& track, std::string_view reason,
                                   Account account) {
  request(track, reason, account, [&] { return directory_.find(track->key).version == nullptr; });
}

void VersionBuilder::rebuild(const std::shared_ptr<Track>& track, const Backend* packed) {
  const ThreadPool::Scope threads(engine_.pool.get());
  engine_.compiler.run([&] {
    publish({.track = track,
             .profile = track->profile,
             .report = first_report(*track, "it was in the pack"),
             .packed = packed});
  });
}

void VersionBuilder::publish(Order order) {
  Unit& unit = order.track->unit;
  order.report.number = ++version_count_;
  directory_.publish(std::make_shared<Version>(std::move(order), engine_));
  unit.has_been_compiled = true;
}

VersionReport VersionBuilder::first_report(const Track& track, std::string_view reason) const {
  VersionReport report = {.method = method_, .call_class = track.description, .why_built = reason};
  if (const Node* start = track.unit.resume_point) report.resume_index = start->get<Resume>().index;
  return report;
}

bool VersionBuilder::has_lapsed(const Track& track) const {
  const bool is_first_of_a_class =
      !track.is_family && !track.is_niche && directory_.find(track.key).version == nullptr;
  return is_first_of_a_class && heats_.additions() - track.latest_demand > runs_of_others_to_lapse;
}

void VersionBuilder::build(Order order, CompileBudget* budget) {
  const std::shared_ptr<Track> track = order.track;
  const Event::Clock::time_point start = Event::Clock::now();
  const auto end = [&](Track::State state) {
    if (budget != nullptr) budget->end_compilation(Event::Clock::now() - start);
    track->state = state;
    sweep();
  };
  try {
    publish(std::move(order));
  } catch (...) {
    end(Track::State::closed_for_good);
    throw;
  }
  engine_.compiler.note_compilation(Event::Clock::now() - start);
  end(Track::State::open);
}

void VersionBuilder::request_sweep() {
  dispatch([this] { sweep(); });
}

void VersionBuilder::sweep() {
  directory_.retire_stale(false);
  // The directory hands over its last references, so the versions are freed when this loop ends.
  for (const std::shared_ptr<Version>& version : directory_.take_unused()) {
    report(engine_.observer(),
           Event::Freed{version->id(), version->report.why_freed, version->runs});
  }
  engine_.backend.release_unused();
}

void VersionBuilder::dispatch(CompileQueue::Job job) {
  if (engine_.options.jit == JitMode::blocking) return engine_.compiler.run(job);
  engine_.compiler.submit(std::move(job));
}

}  // namespace relight
