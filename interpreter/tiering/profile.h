#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "compiler/ir/speculation.h"

namespace relight {

/// What the interpreter saw at each site of a method during one class of calls, and what failed
/// guards have shown since. Continuations have the baseline's sites, so the code after a failed
/// guard widens the guess that failed.
class Profile {
 public:
  void record(uint32_t site, const Value& value);
  Guess guess(uint32_t site) const;

  /// Grows whenever a guess changes so that it would give another guard.
  int64_t revision() const { return revision_; }
  bool has_changed_since(uint32_t site, int64_t revision) const;

  /// Notes that a guard made for this site failed, and that recording did not change the guess.
  /// After a second time, the site has no guess.
  void blame(uint32_t site);
  int blames(uint32_t site) const { return site < sites_.size() ? sites_[site].blames : 0; }

  /// Whether tensors of several dtypes or ranks take turns at the site.
  bool has_rival_kinds(uint32_t site) const;
  /// Takes the latest kind at each site for its only one, until others come back.
  void forget_rival_kinds();

  /// Records the values that optimized code found at the sites that it guarded, as if the
  /// interpreter had seen them. Sizes whose symbols are all `pinned` forget their earlier values.
  void record_symbols(const Speculation& speculation, std::span<const int64_t> symbols,
                      std::span<const Symbol* const> pinned = {});

  void edit_guesses(const std::function<void(Guess&)>& edit);
  /// Saves or loads it, for a pack.
  void serialize(auto& archive) { archive(sites_, revision_, caution, follows_latest); }

  Caution caution;
  /// Whether the latest values become the typical ones. These decide which conditions are assumed,
  /// so while they stay, a new version accepts all calls that the one before did.
  bool follows_latest = true;

 private:
  struct Site {
    void serialize(auto& archive) { archive(kinds, kind_changes, blames, revision); }

    /// A guess for each kind of value, such as each dtype and rank, with the latest last.
    std::vector<Guess> kinds;
    int kind_changes = 0;
    int blames = 0;
    int64_t revision = 0;
  };

  Site& at(uint32_t site);

  std::vector<Site> sites_;
  int64_t revision_ = 0;
};

}  // namespace relight
