#include "interpreter/tiering/profile.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "compiler/ir/graph.h"
#include "interpreter/bytecode/interpreter.h"
#include "interpreter/tiering/call_class.h"
#include "runtime/autograd/tape.h"
#include "runtime/containers.h"

namespace relight {
namespace {

/// A site may go to another kind for good. One that changes again has no usual kind.
constexpr int changes_of_rival_kinds = 2;
/// A rank can take many values, and the kinds that are older than these are forgotten.
constexpr size_t most_kinds = 8;

/// Each `widen` returns whether the guard for the guess changes.
bool widen(Spread& spread, int64_t value, bool is_typical) {
  const bool changes =
      spread.varies() ? value < std::min<int64_t>(spread.min, 2) : value != spread.min;
  if (value != spread.latest)
    spread.history = with_feature(with_feature(spread.history, spread.latest), value);
  spread.latest = value;
  spread.min = std::min(spread.min, value);
  spread.max = std::max(spread.max, value);
  if (is_typical && (value > 1 || spread.typical <= 1)) spread.typical = value;
  return changes;
}

bool is_dense_in(const DimOrder& order, const Layout& layout) {
  int64_t expected = 1;
  for (const auto dim : order | std::views::reverse) {
    if (layout.sizes[dim] > 1 && layout.strides[dim] != expected) return false;
    expected *= layout.sizes[dim];
  }
  return true;
}

bool widen(TensorGuess& guess, const Layout& layout, bool is_typical) {
  const bool is_empty = element_count(layout.sizes) == 0;
  bool changes = guess.order && !is_empty && !is_dense_in(*guess.order, layout);
  if (changes) guess.order.reset();
  for (int64_t dim = 0; dim < layout.rank(); ++dim) {
    if (!is_empty && layout.sizes[dim] > 1) {
      const bool stride_has_mattered = guess.sizes[dim].max > 1;
      if (!stride_has_mattered) guess.strides[dim] = Spread::of(layout.strides[dim]);
      changes |= widen(guess.strides[dim], layout.strides[dim], is_typical) && !guess.order;
    }
    changes |= widen(guess.sizes[dim], layout.sizes[dim], is_typical);
  }
  return changes;
}

GradientRole role_in_this_call(const Tensor& tensor) {
  return Tape::current() != nullptr ? role_of(tensor, Tape::current()->number())
                                    : GradientRole::none;
}

Guess first_guess(const Value& value) {
  if (value.is(Value::Tag::integer)) return Spread::of(value.as_int());
  if (!value.is_tensor()) {
    // What belongs to a call is no guess at the next, and must not be kept alive.
    const bool is_model = value.is(Value::Tag::object) && value.as_object().was_ever_constant();
    return value.is_reference() && !is_model ? Guess() : value;
  }
  const Layout& layout = value.as_tensor().layout();
  TensorGuess guess{.dtype = layout.dtype,
                    .order = dense_order(layout),
                    .is_on_host = stays_on_host(value.as_tensor()),
                    .role = role_in_this_call(value.as_tensor())};
  std::ranges::transform(layout.sizes, std::back_inserter(guess.sizes), Spread::of);
  std::ranges::transform(layout.strides, std::back_inserter(guess.strides), Spread::of);
  return guess;
}

bool is_of_kind(const Guess& guess, const Value& value) {
  const auto* tensor = std::get_if<TensorGuess>(&guess);
  if (tensor == nullptr || !value.is_tensor()) return tensor == nullptr && !value.is_tensor();
  return tensor->dtype == value.as_tensor().dtype() &&
         std::ssize(tensor->sizes) == value.as_tensor().rank() &&
         tensor->is_on_host == stays_on_host(value.as_tensor());
}

/// `value` is of the guess's kind.
bool widen(Guess& guess, const Value& value, bool is_typical) {
  if (auto* tensor = std::get_if<TensorGuess>(&guess)) {
    tensor->role = role_in_this_call(value.as_tensor());
    return widen(*tensor, value.as_tensor().layout(), is_typical);
  }
  if (auto* spread = std::get_if<Spread>(&guess);
      spread != nullptr && value.is(Value::Tag::integer)) {
    return widen(*spread, value.as_int(), is_typical);
  }
  const auto* only = std::get_if<Value>(&guess);
  if (only != nullptr && only->is_same(value)) return false;
  return !std::holds_alternative<std::monostate>(std::exchange(guess, {}));
}

/// Calls `visit(spread, expression)` for each integer that both the guess and the fact tell of.
template <class Visit>
void for_each_integer(Guess& guess, const Fact& fact, const Visit& visit) {
  auto* tensor = std::get_if<TensorGuess>(&guess);
  const auto* layout = std::get_if<SymLayout>(&fact);
  if (tensor != nullptr && layout != nullptr && std::ssize(tensor->sizes) == layout->rank()) {
    for (int64_t dim = 0; dim < layout->rank(); ++dim) {
      visit(tensor->sizes[dim], layout->sizes[dim]);
      visit(tensor->strides[dim], layout->strides[dim]);
    }
  } else if (std::holds_alternative<Spread>(guess) && std::holds_alternative<SymInt>(fact)) {
    visit(std::get<Spread>(guess), std::get<SymInt>(fact));
  }
}

}  // namespace

Profile::Site& Profile::at(uint32_t site) {
  if (site >= sites_.size()) sites_.resize(site + 1);
  return sites_[site];
}

void Profile::record(uint32_t site, const Value& value) {
  auto& [kinds, kind_changes, blames, revision] = at(site);
  if (!kinds.empty() && is_of_kind(kinds.back(), value)) {
    if (widen(kinds.back(), value, follows_latest)) revision = ++revision_;
    return;
  }

  revision = ++revision_;
  if (!kinds.empty()) kind_changes = std::min(kind_changes + 1, changes_of_rival_kinds);
  const auto known =
      std::ranges::find_if(kinds, [&](const Guess& kind) { return is_of_kind(kind, value); });
  if (known != kinds.end()) {
    std::rotate(known, known + 1, kinds.end());
    widen(kinds.back(), value, follows_latest);
    return;
  }
  if (kinds.size() == most_kinds) kinds.erase(kinds.begin());
  kinds.push_back(first_guess(value));
}

Guess Profile::guess(uint32_t site) const {
  if (site >= sites_.size()) return Unreached();
  const auto& [kinds, kind_changes, blames, revision] = sites_[site];
  if (blames > 1) return {};
  if (kinds.empty()) return Unreached();
  if (kind_changes < changes_of_rival_kinds) return kinds.back();
  // Where a tensor takes turns with `None`, the program's own test tells the two apart.
  if (!has_rival_kinds(site)) return {};
  TensorGuess latest = std::get<TensorGuess>(kinds.back());
  latest.has_rivals = true;
  return latest;
}

bool Profile::has_changed_since(uint32_t site, int64_t revision) const {
  return site < sites_.size() && sites_[site].revision > revision;
}

void Profile::blame(uint32_t site) {
  if (site != Node::no_site) ++at(site).blames;
}

bool Profile::has_rival_kinds(uint32_t site) const {
  return site < sites_.size() && sites_[site].kind_changes == changes_of_rival_kinds &&
         std::ranges::all_of(
             sites_[site].kinds,
             [](const Guess& kind) { return std::holds_alternative<TensorGuess>(kind); });
}

void Profile::forget_rival_kinds() {
  for (Site& site : sites_) site.kind_changes = 0;
}

void Profile::edit_guesses(const std::function<void(Guess&)>& edit) {
  for (Site& site : sites_) std::ranges::for_each(site.kinds, edit);
}

void Profile::record_symbols(const Speculation& speculation, std::span<const int64_t> symbols,
                             std::span<const Symbol* const> pinned) {
  const auto is_bound = [&](const Symbol* symbol) {
    return symbols[symbol->index] != unbound_symbol;
  };
  const auto is_pinned = [&](const Symbol* symbol) {
    return std::ranges::count(pinned, symbol) > 0;
  };
  // An unrolled loop has several facts for one site, and the site's spread must cover them all.
  std::set<const Spread*> reset;
  for (const auto& [site, fact] : speculation.facts) {
    if (site >= sites_.size() || sites_[site].kinds.empty()) continue;
    for_each_integer(sites_[site].kinds.back(), fact, [&](Spread& spread, const SymInt& integer) {
      std::vector<const Symbol*> mentioned;
      integer.collect_symbols(mentioned);
      if (mentioned.empty() || !std::ranges::all_of(mentioned, is_bound)) return;
      const int64_t value = integer.evaluate(symbols.data());
      if (std::ranges::all_of(mentioned, is_pinned) && reset.insert(&spread).second)
        spread = Spread::of(value);
      widen(spread, value, follows_latest);
    });
  }
}

}  // namespace relight
