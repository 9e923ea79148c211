#pragma once

#include <cstdint>
#include <vector>

#include "compiler/ir/guess.h"

namespace relight {

/// What the interpreter saw at each site of one method, in its baseline graph and in all its
/// continuations. The code after a failed guard thus widens the guess that failed.
class Profile {
 public:
  void record(uint32_t site, const Value& value);
  Guess guess(uint32_t site) const;

  /// Notes that a guard made for this site failed often enough to cost a recompilation.
  void blame(uint32_t site);
  int blames(uint32_t site) const { return site < sites_.size() ? sites_[site].blames : 0; }

 private:
  struct Site {
    /// One for each kind of value, such as each dtype and rank, with the latest last.
    std::vector<Guess> kinds;
    int kind_changes = 0;
    int blames = 0;
  };

  Site& at(uint32_t site);

  std::vector<Site> sites_;
};

}  // namespace relight
