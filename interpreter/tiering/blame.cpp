#include "interpreter/tiering/blame.h"

#include <algorithm>
#include <set>

namespace relight {
namespace {

/// A site that has been blamed this often has no guess, and its call assumes nothing.
constexpr int most_blames = 2;
/// This many erratic sites make a stretch of code on data, whose other sizes would follow one by
/// one.
constexpr size_t erratic_sites_of_a_stretch = 2;

}  // namespace

void blame_condition(const Version& version, const Condition& condition,
                     std::span<const int64_t> symbols) {
  using Scrutiny = Caution::Scrutiny;
  const Speculation& speculation = version.graph->speculation();
  Caution& caution = version.track->profile.caution;
  const std::vector<const Symbol*> involved = symbols_in(condition);
  const bool is_about_arguments = speculation.is_about_arguments(condition);
  if (is_about_arguments) caution.splits_calls = false;

  // A value at the edge of the profile refutes this condition, and all others that it would break.
  if (involved.size() == 1) {
    const Spread& seen = speculation.origins.at(involved.front()).seen;
    const int64_t value = symbols[involved.front()->index];
    const bool is_tried = value == seen.min || value == seen.max || value == 1;
    if (value < seen.min || value > seen.max ||
        (is_tried && speculation.caution.scrutiny == Scrutiny::none)) {
      caution.scrutiny = std::max(caution.scrutiny, Scrutiny::single_symbols);
      return;
    }
  }
  // Where a size from data breaks ranks with an argument's, the code for the argument is not at
  // fault.
  for (const Symbol* symbol : involved) {
    const SymbolOrigin& origin = speculation.origins.at(symbol);
    if (is_about_arguments || !origin.probe) caution.erratic_sites.insert(origin.site);
  }
  if (!speculation.caution.erratic_sites.empty() &&
      caution.erratic_sites.size() >= erratic_sites_of_a_stretch) {
    caution.scrutiny = Scrutiny::all_conditions;
  }
}

bool blame_unchanged_guesses(const Version& version) {
  Profile& profile = version.track->profile;
  std::set<uint32_t> unchanged;
  bool may_improve = false;
  for (const Instruction& instruction : version.code.instructions) {
    if (instruction.opcode != Opcode::guard ||
        version.exits[instruction.immediate] != Version::ExitState::failed) {
      continue;
    }
    const Node* guard = version.code.origin(instruction).node;
    const bool is_of_a_guess =
        guard->check<Condition>() == nullptr && guard->check<Unchanged>() == nullptr;
    if (is_of_a_guess && !profile.has_changed_since(guard->site, version.profile_revision)) {
      unchanged.insert(guard->site);
    } else {
      may_improve = true;
    }
  }
  for (const uint32_t site : unchanged) {
    may_improve = may_improve || profile.blames(site) < most_blames;
    profile.blame(site);
  }
  return may_improve || unchanged.empty();
}

}  // namespace relight
