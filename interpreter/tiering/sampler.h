#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "interpreter/bytecode/interpreter.h"
#include "interpreter/tiering/track.h"

namespace relight {

/// Code that would suit a version's recent runs better than the version does.
struct Proposal {
  enum class Ground : uint8_t {
    /// Sizes, integers or settings that the version takes to vary have kept one value.
    steady_values,
    /// The sizes are far from those that its kernels were scheduled for.
    distant_sizes,
  };

  Ground ground;
  /// The runs that the code is for. It is empty if the code is for all of them, because what has
  /// changed is computed inside the method, and the arguments do not show it.
  std::optional<Fork> niche;
  /// The symbols of a run that is typical of the runs that the code is for, and the ones to become
  /// constants.
  std::vector<int64_t> symbols;
  std::vector<const Symbol*> pinned;
  /// How many of the sampled runs would have gained.
  int64_t runs = 0;
  /// The settings that the niche names, if any.
  std::weak_ptr<const AttributeSettings> settings;
};

/// Ages a version's profile. It watches the symbols in *windows* of consecutive runs, which cost
/// the runs no interpretation, and proposes better code where the traffic has narrowed or moved.
class Sampler {
 public:
  Sampler(const Graph& optimized, const Track& track);

  /// Whether to sample the version's run with this number.
  bool wants(int64_t run) const { return run >= next_run_.load(std::memory_order_relaxed); }

  /// Reads the symbols that are parts of arguments, since a run consumes those and does not bind
  /// the integers that it has no use for.
  void read_arguments(std::span<const Value> arguments, SymbolValues& symbols) const;

  /// Adds a run that has returned, unless another thread is adding one. At the end of a window it
  /// may give a proposal, and then starts the next window at once, so that the evidence can grow.
  std::optional<Proposal> add(int64_t run, const SymbolValues& of_arguments,
                              const SymbolValues& bound, const AttributeSettings* settings);
  /// Leaves the next runs alone, as their proposal has been taken up.
  void rest(int64_t run);

 private:
  struct Watched {
    const Symbol* symbol;
    /// The way to read the symbol, or null if it is no part of an argument.
    const ArgumentProbe* probe;
    /// Whether it is part of a tensor's size, and so may decide a schedule.
    bool is_size;
    /// Whether a run binds it once, so that its last value is its only one.
    bool is_bound_once;
  };
  struct Sample {
    std::vector<int64_t> symbols;
    /// The id of the run's settings, or 0 unless the version reads attributes that could be folded.
    int64_t settings_id = 0;
    std::weak_ptr<const AttributeSettings> settings;
  };

  std::optional<Proposal> for_dominant_call() const;
  std::optional<Proposal> for_argument_ranges() const;
  std::optional<Proposal> for_inner_symbols();
  /// The part of the settings that another version could fold, or null if there are none or this
  /// one has folded them all.
  const AttributeSettings* foldable_part(const AttributeSettings* settings);
  const Sample& heaviest() const;
  bool is_steady(const Watched& watched) const;

  const ClassKey track_;
  const int64_t folded_settings_;
  bool reads_attributes_ = false;
  size_t symbol_count_;
  std::vector<Watched> of_arguments_;
  std::vector<Watched> inner_;

  std::atomic<int64_t> next_run_ = 0;
  std::mutex mutex_;
  std::vector<Sample> window_;
  size_t filled_ = 0;
  /// The ids of the latest settings and of their lasting part, and of a part that outlasted a
  /// change.
  std::pair<int64_t, int64_t> latest_settings_;
  int64_t outlasting_settings_ = 0;
  /// The inner symbols that were steady in the latest windows, and for how many runs.
  std::vector<std::pair<const Symbol*, int64_t>> steady_inner_;
  int64_t steady_inner_runs_ = 0;
};

}  // namespace relight
