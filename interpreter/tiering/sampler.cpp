#include "interpreter/tiering/sampler.h"

#include <algorithm>
#include <bit>
#include <set>

namespace relight {
namespace {

constexpr size_t window_runs = 16;
/// This many of a window's runs make one call dominant. Two kinds of request that take turns are
/// then both dominant.
constexpr int64_t dominant_runs = 6;
/// Settled code is sampled in one run of eight.
constexpr int64_t longest_rest = 7 * window_runs;
/// A schedule suits the sizes within this factor of those that it was chosen for.
constexpr int64_t distant_factor = 8;

bool is_distant(int64_t value, const Symbol& symbol) {
  const auto [low, high] = std::minmax(value, symbol.hint);
  return low >= 0 && high / distant_factor >= std::max<int64_t>(low, 2);
}

/// A range around the value, which is the same for its neighbours, so that their heat adds up.
Interval range_around(int64_t value) {
  const int64_t power_of_four = int64_t{1} << (std::bit_width<uint64_t>(value | 1) - 1) / 2 * 2;
  return {power_of_four / 2, power_of_four * 8 - 1};
}

bool is_in_loop(const Node* node) {
  return node != nullptr && (node->is(NodeKind::loop) || is_in_loop(node->owner()));
}

}  // namespace

Sampler::Sampler(const Graph& optimized, const Track& track)
    : track_(track.key),
      folded_settings_(track.settings_id),
      symbol_count_(optimized.symbols()->size()) {
  std::vector<const Symbol*> in_sizes;
  std::set<const Symbol*> bound_in_loops;
  for_each_within(optimized.body(), [&](const Node* node) {
    reads_attributes_ = reads_attributes_ || node->is(NodeKind::get_attribute);
    if (const auto* matches = node->check<Matches>(); matches != nullptr && is_in_loop(node))
      bound_in_loops.insert(matches->binds.begin(), matches->binds.end());
    for (const Var* output : node->outputs()) {
      if (output->layout() == nullptr) continue;
      for (const SymInt& size : output->layout()->sizes) size.collect_symbols(in_sizes);
    }
  });
  const std::set<const Symbol*> sizes(in_sizes.begin(), in_sizes.end());

  const Speculation& speculation = optimized.speculation();
  // The copies of an unrolled loop share a profile, so no one of them can be made a constant.
  std::multiset<uint32_t> guarded_sites;
  for (const auto& [site, fact] : speculation.facts) guarded_sites.insert(site);
  // A family leaves it to its classes to follow their sizes.
  for (size_t index = 0; index < symbol_count_ && !track.is_family; ++index) {
    const Symbol* symbol = &(*optimized.symbols())[index];
    // Scheduling adds symbols of its own, which no guard binds.
    const auto origin = speculation.origins.find(symbol);
    if (origin == speculation.origins.end()) continue;
    const auto& [site, seen, probe] = origin->second;
    const Watched watched = {symbol, probe ? &*probe : nullptr, sizes.contains(symbol),
                             !bound_in_loops.contains(symbol) && guarded_sites.count(site) == 1};
    if (probe && watched.is_bound_once) {
      of_arguments_.push_back(watched);
    } else if (watched.is_size) {
      inner_.push_back(watched);
    }
  }

  if (of_arguments_.empty() && inner_.empty() && !reads_attributes_) {
    next_run_ = INT64_MAX;
  } else {
    window_.assign(window_runs, {std::vector<int64_t>(symbol_count_)});
  }
}

void Sampler::read_arguments(std::span<const Value> arguments, SymbolValues& symbols) const {
  symbols.clear();
  for (const Watched& watched : of_arguments_)
    symbols.push_back(watched.probe->read(arguments).value_or(unbound_symbol));
}

std::optional<Proposal> Sampler::add(int64_t run, const SymbolValues& of_arguments,
                                     const SymbolValues& bound, const AttributeSettings* settings) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock.owns_lock()) return std::nullopt;
  Sample& sample = window_[filled_++];
  std::copy_n(bound.begin(), symbol_count_, sample.symbols.begin());
  for (size_t index = 0; index < of_arguments_.size(); ++index)
    sample.symbols[of_arguments_[index].symbol->index] = of_arguments[index];
  const AttributeSettings* foldable = reads_attributes_ ? foldable_part(settings) : nullptr;
  sample.settings_id = foldable != nullptr ? foldable->id : 0;
  if (foldable != nullptr) sample.settings = foldable->weak_from_this();
  if (filled_ < window_runs) return std::nullopt;

  filled_ = 0;
  std::optional<Proposal> proposal = for_dominant_call();
  if (!proposal) proposal = for_argument_ranges();
  if (!proposal) proposal = for_inner_symbols();
  if (!proposal) rest(run);
  return proposal;
}

const AttributeSettings* Sampler::foldable_part(const AttributeSettings* settings) {
  if (settings == nullptr || settings->id == folded_settings_) return nullptr;
  const AttributeSettings* lasting = settings->lasting.get();
  if (lasting == nullptr || lasting->id == folded_settings_) return settings;
  // Once the rest has been seen to change around the lasting part, that is folded first.
  const auto [all_before, lasting_before] =
      std::exchange(latest_settings_, {settings->id, lasting->id});
  if (lasting_before == lasting->id && all_before != settings->id)
    outlasting_settings_ = lasting->id;
  return outlasting_settings_ == lasting->id ? lasting : settings;
}

// Young code rests less, as the calls that it was made for may have been a warm-up.
void Sampler::rest(int64_t run) { next_run_ = run + std::min(run / 4, longest_rest); }

std::optional<Proposal> Sampler::for_dominant_call() const {
  const auto count_like = [&](const Sample& one) {
    return std::ranges::count_if(window_, [&](const Sample& other) {
      return one.settings_id == other.settings_id &&
             std::ranges::all_of(of_arguments_, [&](const Watched& watched) {
               return one.symbols[watched.symbol->index] == other.symbols[watched.symbol->index];
             });
    });
  };
  const Sample& commonest = *std::ranges::max_element(window_, {}, count_like);
  const int64_t runs = count_like(commonest);
  if (runs < dominant_runs) return std::nullopt;

  std::vector<Fork::Bound> bounds;
  std::vector<const Symbol*> pinned;
  for (const Watched& watched : of_arguments_) {
    const int64_t value = commonest.symbols[watched.symbol->index];
    if (value == unbound_symbol) continue;
    bounds.push_back({*watched.probe, {value, value}});
    pinned.push_back(watched.symbol);
  }
  if (pinned.empty() && commonest.settings_id == 0) return std::nullopt;
  return Proposal{Proposal::Ground::steady_values,
                  Fork::niche(track_, std::move(bounds), commonest.settings_id),
                  commonest.symbols,
                  std::move(pinned),
                  runs,
                  commonest.settings};
}

std::optional<Proposal> Sampler::for_argument_ranges() const {
  const Sample& typical = heaviest();
  const bool has_steady_settings = std::ranges::all_of(
      window_, [&](const Sample& sample) { return sample.settings_id == typical.settings_id; });
  const int64_t settings_id = has_steady_settings ? typical.settings_id : 0;

  auto ground = Proposal::Ground::steady_values;
  std::vector<Fork::Bound> bounds;
  std::vector<const Symbol*> bounded;
  std::vector<const Symbol*> pinned;
  for (const Watched& watched : of_arguments_) {
    const int64_t value = typical.symbols[watched.symbol->index];
    if (is_steady(watched)) {
      bounds.push_back({*watched.probe, {value, value}});
      pinned.push_back(watched.symbol);
    } else if (watched.is_size && is_distant(value, *watched.symbol)) {
      bounds.push_back({*watched.probe, range_around(value)});
      ground = Proposal::Ground::distant_sizes;
    } else {
      continue;
    }
    bounded.push_back(watched.symbol);
  }
  if (bounds.empty() && settings_id == 0) return std::nullopt;

  const int64_t runs = std::ranges::count_if(window_, [&](const Sample& sample) {
    return std::ranges::equal(bounds, bounded, [&](const Fork::Bound& bound, const Symbol* symbol) {
      return bound.values.contains(sample.symbols[symbol->index]);
    });
  });
  return Proposal{ground,
                  Fork::niche(track_, std::move(bounds), settings_id),
                  typical.symbols,
                  std::move(pinned),
                  runs,
                  typical.settings};
}

std::optional<Proposal> Sampler::for_inner_symbols() {
  const Sample& typical = heaviest();
  // The last value in a loop may be its smallest, and then says nothing of the others.
  const auto has_moved = [&](const Watched& watched) {
    return std::ranges::all_of(window_, [&](const Sample& sample) {
      const int64_t value = sample.symbols[watched.symbol->index];
      return value > 1 && is_distant(value, *watched.symbol) &&
             (watched.is_bound_once || value > watched.symbol->hint);
    });
  };
  if (std::ranges::any_of(inner_, has_moved))
    return Proposal{Proposal::Ground::distant_sizes, {}, typical.symbols, {}, window_runs};

  std::vector<std::pair<const Symbol*, int64_t>> steady;
  for (const Watched& watched : inner_) {
    if (watched.is_bound_once && is_steady(watched))
      steady.emplace_back(watched.symbol, typical.symbols[watched.symbol->index]);
  }
  steady_inner_runs_ = (steady == steady_inner_ ? steady_inner_runs_ : 0) + std::ssize(window_);
  steady_inner_ = std::move(steady);
  if (steady_inner_.empty()) return std::nullopt;
  Proposal proposal = {
      Proposal::Ground::steady_values, {}, typical.symbols, {}, steady_inner_runs_};
  for (const auto& [symbol, value] : steady_inner_) proposal.pinned.push_back(symbol);
  return proposal;
}

// The largest runs take most of the time, so it is their schedule that matters.
const Sampler::Sample& Sampler::heaviest() const {
  return *std::ranges::max_element(window_, {}, [&](const Sample& sample) {
    double weight = 1;
    for (const Watched& watched : of_arguments_) {
      if (watched.is_size)
        weight *= static_cast<double>(std::max<int64_t>(sample.symbols[watched.symbol->index], 1));
    }
    return weight;
  });
}

bool Sampler::is_steady(const Watched& watched) const {
  const int64_t first = window_.front().symbols[watched.symbol->index];
  return first != unbound_symbol && std::ranges::all_of(window_, [&](const Sample& sample) {
           return sample.symbols[watched.symbol->index] == first;
         });
}

}  // namespace relight
