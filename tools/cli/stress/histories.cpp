#include "tools/cli/stress/histories.h"

#include <algorithm>

#include <fmt/core.h>

#include "tools/cli/stress/dice.h"
#include "tools/cli/stress/variations.h"
#include "tools/cli/wording.h"

namespace relight::stress {
namespace {

/// A history has few scenes, since each costs compilations again and again.
constexpr size_t most_scenes = 8;
constexpr int bursts_in_a_history = 16;
/// A long burst is enough for its sizes to get a niche.
constexpr int long_burst = 48;
constexpr int longest_short_burst = 5;
constexpr int thread_count = 3;

/// The first call, and some of its variations that the interpreter accepts.
std::vector<Scene> varied_scenes(Duel& duel, const Subject& subject, Dice& dice) {
  std::vector<Scene> scenes = {duel.next_scene()};
  std::vector<Variation> variations;
  for (const auto vary : {vary_sizes, vary_strides, vary_numbers})
    std::ranges::move(vary(subject.calls.front()), std::back_inserter(variations));
  while (!variations.empty() && scenes.size() < most_scenes) {
    const auto chosen = variations.begin() + dice.below(static_cast<int>(variations.size()));
    std::optional<Scene> scene = duel.scene_if_brief(
        fmt::format("{}, with {}", scenes.front().name, chosen->name), chosen->arguments);
    if (scene && !scene->expected.error) scenes.push_back(*std::move(scene));
    variations.erase(chosen);
  }
  return scenes;
}

History random_history(std::span<const Scene> scenes, Dice& dice, int bursts, int64_t most_calls) {
  History history;
  for (int burst = 0; burst < bursts; ++burst) {
    const int calls = dice.one_in(4) ? long_burst : dice.between(1, longest_short_burst);
    history.insert(history.end(), calls, &scenes[dice.below(static_cast<int>(scenes.size()))]);
  }
  history.resize(std::min<size_t>(history.size(), most_calls));
  return history;
}

std::string summary(const Duel& duel, size_t scenes) {
  const std::vector<VersionReport> versions = duel.versions();
  // The highest number also counts a pack's versions, which no compilation has made.
  const int64_t built =
      versions.empty() ? 0 : std::ranges::max(versions, {}, &VersionReport::number).number;
  const int64_t kept = std::ranges::count(versions, "", &VersionReport::why_freed);
  return fmt::format("{} of {}; {} built, {} freed", counted(duel.tally().trials, "call"),
                     counted(static_cast<int64_t>(scenes), "kind"), counted(built, "version"),
                     built - kept);
}

}  // namespace

void keep_few_versions(Options& engine) { engine.most_versions = 2; }

std::string try_histories(Duel& duel, const Subject& subject) {
  Dice dice(subject.seed);
  const std::vector<Scene> scenes = varied_scenes(duel, subject, dice);
  for (const Scene* scene : random_history(scenes, dice, bursts_in_a_history, subject.most_trials))
    duel.attempt(*scene, {}, fmt::format(", as call {} of a history", duel.tally().trials + 1));
  return summary(duel, scenes.size());
}

std::string try_threads(Duel& duel, const Subject& subject) {
  if (!duel.may_race()) return "not tried, as the model writes constants that all threads share";
  Dice dice(subject.seed);
  const std::vector<Scene> scenes = varied_scenes(duel, subject, dice);
  std::vector<History> histories(thread_count);
  for (History& history : histories) {
    history = random_history(scenes, dice, bursts_in_a_history / thread_count + 1,
                             subject.most_trials / thread_count);
  }
  duel.race(histories);
  return fmt::format("{} threads made {}", thread_count, summary(duel, scenes.size()));
}

}  // namespace relight::stress
