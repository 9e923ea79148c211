#include "interpreter/profile.h"

#include <algorithm>
#include <ranges>

#include "compiler/ir/graph.h"
#include "runtime/containers.h"

namespace relight {
namespace {

/// A site may go to another kind and come back. Beyond that it is taken to have no usual one.
constexpr int most_kind_changes = 2;

void widen(Spread& spread, int64_t value) {
  spread.min = std::min(spread.min, value);
  spread.max = std::max(spread.max, value);
  if (value > 1 || spread.typical <= 1) spread.typical = value;
}

bool is_dense_in(const DimOrder& order, const Layout& layout) {
  int64_t expected = 1;
  for (const auto dim : order | std::views::reverse) {
    if (layout.sizes[dim] > 1 && layout.strides[dim] != expected) return false;
    expected *= layout.sizes[dim];
  }
  return true;
}

void widen(TensorGuess& guess, const Layout& layout) {
  const bool is_empty = element_count(layout.sizes) == 0;
  if (guess.order && !is_empty && !is_dense_in(*guess.order, layout)) guess.order.reset();
  for (int64_t dim = 0; dim < layout.rank(); ++dim) {
    if (!is_empty && layout.sizes[dim] > 1) {
      const bool stride_has_mattered = guess.sizes[dim].max > 1;
      if (!stride_has_mattered) guess.strides[dim] = Spread::of(layout.strides[dim]);
      widen(guess.strides[dim], layout.strides[dim]);
    }
    widen(guess.sizes[dim], layout.sizes[dim]);
  }
}

Guess first_guess(const Value& value) {
  if (value.is(Value::Tag::integer)) return Spread::of(value.as_int());
  if (!value.is_tensor()) {
    // What belongs to a call is no guess at the next, and must not be kept alive.
    const bool is_model = value.is(Value::Tag::object) && value.as_object().was_ever_constant();
    return value.is_reference() && !is_model ? Guess() : value;
  }
  const Layout& layout = value.as_tensor().layout();
  TensorGuess guess{.dtype = layout.dtype, .order = dense_order(layout)};
  std::ranges::transform(layout.sizes, std::back_inserter(guess.sizes), Spread::of);
  std::ranges::transform(layout.strides, std::back_inserter(guess.strides), Spread::of);
  return guess;
}

/// Widens the guess to cover the value, if that is of its kind.
bool absorb(Guess& guess, const Value& value) {
  if (auto* tensor = std::get_if<TensorGuess>(&guess); tensor != nullptr && value.is_tensor()) {
    const Layout& layout = value.as_tensor().layout();
    if (tensor->dtype != layout.dtype || tensor->sizes.size() != layout.sizes.size()) return false;
    widen(*tensor, layout);
    return true;
  }
  if (auto* spread = std::get_if<Spread>(&guess);
      spread != nullptr && value.is(Value::Tag::integer)) {
    widen(*spread, value.as_int());
    return true;
  }
  if (value.is_tensor() || std::holds_alternative<TensorGuess>(guess)) return false;
  const auto* only = std::get_if<Value>(&guess);
  if (only == nullptr || !only->is_same(value)) guess = {};
  return true;
}

}  // namespace

Profile::Site& Profile::at(uint32_t site) {
  if (site >= sites_.size()) sites_.resize(site + 1);
  return sites_[site];
}

void Profile::record(uint32_t site, const Value& value) {
  auto& [kinds, kind_changes, blames] = at(site);
  if (kind_changes > most_kind_changes) return;
  if (!kinds.empty() && absorb(kinds.back(), value)) return;

  if (!kinds.empty()) ++kind_changes;
  const auto known = std::ranges::find_if(kinds, [&](Guess& kind) { return absorb(kind, value); });
  if (known == kinds.end()) {
    kinds.push_back(first_guess(value));
  } else {
    std::iter_swap(known, kinds.end() - 1);
  }
}

void Profile::blame(uint32_t site) {
  if (site != Node::no_site) ++at(site).blames;
}

Guess Profile::guess(uint32_t site) const {
  if (site >= sites_.size()) return {};
  const auto& [kinds, kind_changes, blames] = sites_[site];
  const bool is_unsettled = kind_changes > most_kind_changes || (kind_changes > 1 && blames > 1);
  return kinds.empty() || is_unsettled ? Guess() : kinds.back();
}

}  // namespace relight
