#include "compiler/passes/fusion/cost_model.h"

#include <algorithm>
#include <map>

#include "compiler/analysis/code_size.h"
#include "compiler/analysis/devices.h"
#include "compiler/analysis/effects.h"
#include "compiler/analysis/index_map.h"

namespace relight {
namespace {

/// Bounds the time that planning a group takes, and how long its inputs are kept alive.
constexpr size_t most_deferred = 128;
constexpr size_t most_parts = 64;
/// A kernel has few pieces, since each has its own copy of the formula.
constexpr size_t most_pieces = 8;
/// A kernel has few contractions, since each has a buffer on the stack.
constexpr size_t most_contractions = 4;
/// What a launch with its buffer costs, and what storing an element and loading it again does. The
/// unit is one operator on one element.
constexpr double launch_cost = 2048;
constexpr double memory_cost = 6;
/// At most this many operators are inlined where they may be copied: behind a view or a broadcast,
/// or unrolled.
constexpr int64_t most_inlined = 64;
/// A loop over more elements is not left to the one thread that a single row would give it.
constexpr int64_t longest_single_row = 32768;

/// An ordered kernel that has no use for vectors computes at most this much code for its operands.
constexpr int64_t largest_scalar_operand = 8;
/// A GPU gives at most a warp to each loop of a scan. Few long ones are better cut into pieces.
constexpr int64_t short_scan = 4096;
constexpr int64_t many_scans = 256;

double elements_of(const Var* tensor) {
  return static_cast<double>(std::max<int64_t>(typical_count(tensor), 1));
}

bool has_usable_layouts(const Node* node) {
  const auto is_usable = [](const Var* var) {
    return var->layout() == nullptr || var->layout()->rank() < most_fused_dims;
  };
  return !may_fail(node) && !touches_host(node) && node->output()->layout() != nullptr &&
         is_usable(node->output()) && std::ranges::all_of(node->inputs(), is_usable);
}

/// How often a kernel would evaluate an operand that is broadcast to `result`. Copies along a tiny
/// dimension are unrolled, and so shared.
int64_t evaluations_for(const Var* operand, const Var* result) {
  const SymSizes& sizes = sizes_of(result);
  const Dims own = varying_dims(sizes_of(operand)) << (sizes.size() - sizes_of(operand).size());
  int64_t count = 1;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    if (contains(own, dim) || !is_tiny(sizes[dim])) count *= sizes[dim].hint();
  }
  return count;
}

bool only_moves_unit_dims(const Node* view) {
  const auto squeezed = [](const SymLayout& layout) {
    SymLayout result;
    for (int64_t dim = 0; dim < layout.rank(); ++dim) {
      if (identical(layout.sizes[dim], 1)) continue;
      result.sizes.push_back(layout.sizes[dim]);
      result.strides.push_back(layout.strides[dim]);
    }
    return result;
  };
  return same_shape_and_strides(squeezed(*view->input()->layout()),
                                squeezed(*view->output()->layout()));
}

}  // namespace

bool is_fusible_computation(const Node* node) {
  return (node->has_form(Form::pointwise) || node->has_form(Form::gather) ||
          node->has_form(Form::positions) || node->has_form(Form::margins) || is_core(node) ||
          traced_reduction(node) != nullptr) &&
         has_usable_layouts(node);
}

bool is_fusible_concatenation(const Node* node) {
  if (!node->has_form(Form::concatenation) || !has_usable_layouts(node)) return false;
  const Node* list = node->input()->node();
  return list->is(NodeKind::make_list) && list->parent() == node->parent() &&
         list->output()->uses().size() == 1 && list->inputs().size() <= most_parts &&
         std::ranges::all_of(list->inputs(), &Var::layout);
}

bool is_fusible_padding(const Node* node) {
  return node->has_form(Form::padding) && has_usable_layouts(node) &&
         std::ranges::all_of(node->inputs().subspan(1), &Var::constant) &&
         places_in(*node->output()->layout(), node);
}

bool is_fusible_in_order(const Node* node, const Target& target) {
  if (!is_ordered(node) || node->output()->layout() == nullptr || touches_host(node)) return false;
  const SymLayout& result = *node->output()->layout();
  const auto has_its_rank = [&](const Var* input) {
    return input->layout() == nullptr || input->layout()->rank() == result.rank();
  };
  if (result.rank() == 0 || result.rank() >= most_fused_dims || !ordered_dim(node) ||
      !std::ranges::all_of(node->inputs(), has_its_rank) || typical_count(points_of(node)) == 0) {
    return false;
  }
  // The interpreter rounds totals of these only once.
  const bool is_narrow = widened(result.dtype) != result.dtype || result.dtype == DType::boolean;
  if (is_narrow && node->op()->accumulation.combine != nullptr) return false;
  if (node->has_form(Form::scatter)) {
    const auto is_target = [&](Var* input) { return root_of(input) == root_of(node->input()); };
    if (node->has_uses() || std::ranges::any_of(node->inputs().subspan(1), is_target)) return false;
  }
  const int64_t length = sizes_of(points_of(node))[*ordered_dim(node)].hint();
  // A GPU sums a long line in pieces, but the product of a piece could overflow by itself.
  const bool is_product = node->op()->accumulation.identity != 0;
  return target.is_cpu() || node->has_form(Form::scatter) || is_product || length <= short_scan ||
         typical_count(points_of(node)) / length >= many_scans;
}

bool is_list_of_parts(const Node* node) {
  return node->is(NodeKind::make_list) && node->has_uses() &&
         is_fusible_concatenation(node->output()->uses().front().node);
}

bool is_fusible_write(const Node* node) {
  if (!is_write(node) || !has_usable_layouts(node) || node->has_uses()) return false;
  const SymLayout* source = node->input(1)->layout();
  return source != nullptr && source->rank() <= node->input(0)->layout()->rank();
}

bool is_transparent_view(const Node* node) {
  return node->is(NodeKind::view) && node->output()->layout()->rank() < most_fused_dims &&
         view_index_map(*node->input()->layout(), *node->output()->layout()).has_value();
}

bool must_be_stored(const Var* var) {
  return std::ranges::any_of(var->uses(), [&](const Use& use) {
    const Node* user = use.node;
    if (user->parent() != var->node()->parent()) return true;
    if (is_transparent_view(user)) return must_be_stored(user->output());
    if (is_fusible_write(user)) return use.index == 0;
    if (user->has_form(Form::gather) || user->has_form(Form::margins)) return use.index == 0;
    if (user->has_form(Form::scatter)) return use.index != 3;
    if (user->has_form(Form::scan)) return false;
    return is_core(user) ||
           !(is_fusible_computation(user) || is_list_of_parts(user) || is_fusible_padding(user));
  });
}

RowFinder DeferredValues::row_finder() const {
  return RowFinder([this](const Var* var) { return contains(var); });
}

Nodes DeferredValues::closure(const Nodes& roots) const {
  Nodes members = roots;
  std::vector<const Node*> unvisited(roots.begin(), roots.end());
  while (!unvisited.empty()) {
    const Node* node = unvisited.back();
    unvisited.pop_back();
    for (const Var* input : node->inputs()) {
      const bool is_member = contains(input) || input->node()->is(NodeKind::view);
      if (is_member && members.insert(input->node()).second) unvisited.push_back(input->node());
    }
  }
  return members;
}

Nodes DeferredValues::cores_behind(const Var* var) const {
  if (!contains(var) || std::ranges::none_of(nodes, is_core)) return {};
  Nodes cores = closure({var->node()});
  std::erase_if(cores, std::not_fn(is_core));
  return cores;
}

bool DeferredValues::has_concatenation(const Var* var) const {
  const auto is_concatenation = [](const Node* node) {
    return node->has_form(Form::concatenation);
  };
  return contains(var) && std::ranges::any_of(nodes, is_concatenation) &&
         std::ranges::any_of(closure({var->node()}), is_concatenation);
}

int64_t DeferredValues::code_size_of(const Nodes& members) const {
  int64_t total = 0;
  for (const Node* member : members) {
    const auto [known, is_new] = code_sizes_.try_emplace(member);
    if (is_new) known->second = code_size(member);
    total += known->second;
  }
  return total;
}

bool DeferredValues::is_full() const {
  return nodes.size() >= most_deferred || code_size_of(nodes) >= largest_group;
}

/// The concatenations behind the operands cut a kernel into boxes, each with a copy of its code.
bool DeferredValues::is_cut_too_often(std::span<Var* const> operands) const {
  Nodes roots;
  for (const Var* operand : operands) {
    if (contains(operand)) roots.insert(operand->node());
  }
  std::map<size_t, std::set<int64_t>> cuts;
  const Nodes members = closure(roots);
  for (const Node* node : members) {
    if (node->has_form(Form::concatenation)) cuts[joined_dim(node).value()].merge(part_ends(node));
  }
  size_t count = 1;
  for (const auto& [dim, ends] : cuts) count *= ends.size();
  return count > most_pieces ||
         static_cast<int64_t>(count) * code_size_of(members) > largest_unrolled;
}

const Var* DeferredValues::next_to_store(const Node* node) const {
  if (const Var* operand = for_epilogue(node)) return operand;
  const bool joins = is_placing(node) || is_ordered(node);
  const std::span<Var* const> operands = operands_of(node);
  for (const Var* operand : operands) {
    if (!contains(operand) ||
        (operand->node()->is(NodeKind::view) && !contains(operand->node()->input())))
      continue;
    if (is_core(node) && operand == node->input(0) && is_read_in_place(operand)) continue;
    if (is_core(node) || node->has_form(Form::margins)) return operand;
    // A kernel cuts its loops at a concatenation's boundaries, which works only where they are its
    // own.
    const bool is_aligned =
        node->has_form(Form::pointwise) && identical(sizes_of(operand), sizes_of(node->output()));
    if (has_concatenation(operand) && (!is_aligned || is_cut_too_often(operands))) return operand;
    if (node->has_form(Form::gather) && (operand == node->input(0) || row_finder().rows(operand)))
      return operand;
    if (joins && !is_worth_inlining(operand, typical_count(operand))) return operand;
  }
  if (node->has_form(Form::reduction)) return for_reduction(node);
  if (is_ordered(node)) return for_order(node);
  if (joins || is_core(node) || node->is(NodeKind::view) || node->has_form(Form::margins))
    return nullptr;
  return for_broadcast(node->has_form(Form::gather) ? operands.subspan(1) : operands,
                       node->output());
}

/// A GPU's kernel pads and widens such a value as it loads it, at less cost than that of a copy.
bool DeferredValues::is_read_in_place(const Var* var) const {
  if (target_.is_cpu()) return false;
  const Node* node = var->node();
  if (!contains(var) || node->has_form(Form::margins)) return true;
  const bool widens =
      node->has_form(Form::pointwise) && code_size(node) <= 1 &&
      node->input(0)->layout() != nullptr &&
      item_size(node->input(0)->layout()->dtype) < item_size(var->layout()->dtype) &&
      std::ranges::none_of(node->inputs().subspan(1), &Var::layout);
  return (widens || node->is(NodeKind::view)) && is_read_in_place(node->input(0));
}

const Var* DeferredValues::for_epilogue(const Node* node) const {
  for (const Var* operand : operands_of(node)) {
    const Nodes cores = cores_behind(operand);
    if (cores.empty()) continue;
    if (node->is(NodeKind::view))
      return (*cores.begin())->has_form(Form::block_map) ? operand : nullptr;
    if (operand->node()->is(NodeKind::view) && repeats_a_core(operand)) return operand;
    if (is_placing(node)) continue;
    if (!node->has_form(Form::pointwise) || !identical(sizes_of(operand), sizes_of(node->output())))
      return operand;
    for (const Var* other : node->inputs()) {
      if (contains(other) && !may_share_loops(cores, other)) return other;
    }
  }
  return nullptr;
}

bool DeferredValues::may_share_loops(const Nodes& cores, const Var* other) const {
  Nodes all = cores_behind(other);
  if (all.empty()) return !row_finder().rows(other) && !has_concatenation(other);
  all.insert(cores.begin(), cores.end());
  const auto is_contraction = [](const Node* core) { return core->has_form(Form::contraction); };
  // On a GPU, products share a kernel only where their tiles have the same rows and columns.
  if (!target_.is_cpu()) return all.size() == 1;
  return all.size() == 1 ||
         (all.size() <= most_contractions && std::ranges::all_of(all, is_contraction));
}

/// A group gives only the members that its loops cover, and so none behind a view. Any other user
/// of those would compute them again.
bool DeferredValues::repeats_a_core(const Var* view) const {
  const Var* base = view->node()->input();
  int64_t evaluations = 0;
  for (const auto& [user, index] : base->uses()) {
    const bool is_view = user->is(NodeKind::view);
    evaluations += is_view ? typical_count(user->output()) * std::ssize(user->output()->uses())
                           : typical_count(base);
  }
  const Nodes members = closure({base->node()});
  return evaluations > typical_count(base) || std::ranges::any_of(members, [&](const Node* member) {
           return member != base->node() && !cores_behind(member->output()).empty() &&
                  std::ranges::any_of(member->output()->uses(),
                                      [&](const Use& use) { return !members.contains(use.node); });
         });
}

const Var* DeferredValues::for_broadcast(std::span<Var* const> operands, const Var* result) const {
  RowFinder finder = row_finder();
  Dims all_rows = 0;
  for (const Var* operand : operands) all_rows |= finder.rows(operand, result).value_or(0);
  for (const Var* operand : operands) {
    if (!contains(operand)) continue;
    const std::optional<Dims> rows = finder.rows(operand, result);
    // Its reductions would run again for each of another operand's rows.
    if (rows && (*rows != all_rows || (*rows == 0 && typical_count(result) > longest_single_row))) {
      return source_of_rows(operand, finder);
    }
    // A value for each row stays outside the inner loop.
    const bool is_per_row = rows && finder.rows(operand) == varying_dims(sizes_of(operand));
    if (!is_worth_inlining(
            operand, is_per_row ? typical_count(operand) : evaluations_for(operand, result))) {
      return operand;
    }
  }
  return nullptr;
}

const Var* DeferredValues::for_order(const Node* node) const {
  const Var* terms = node->has_form(Form::scatter) ? node->input(3) : node->input();
  if (!contains(terms)) return nullptr;
  const bool has_vectors = varying_dims(sizes_of(points_of(node))) >> *ordered_dim(node) > 1;
  const bool is_cheap =
      has_vectors || code_size_of(closure({terms->node()})) <= largest_scalar_operand;
  return is_cheap && !row_finder().rows(terms) ? nullptr : terms;
}

const Var* DeferredValues::for_reduction(const Node* node) const {
  const Var* input = node->input();
  if (!contains(input)) return nullptr;
  const std::unique_ptr<TracedReduction> reduction = traced_reduction(node);
  if (const SymInt count = reduced_count(node, *reduction); is_tiny(count)) {
    Work work;
    add_work(input->node(), 1, work);
    if (work.operators > most_inlined) return input;
  } else {
    // Loops do not nest, so reductions in the operand must have just the rows of this one.
    Dims kept = varying_dims(sizes_of(input));
    for (size_t dim = 0; dim < reduction->is_reduced.size(); ++dim)
      kept &= ~(Dims{reduction->is_reduced[dim]} << dim);
    RowFinder finder = row_finder();
    if (finder.rows(input).value_or(kept) != kept) return source_of_rows(input, finder);
  }
  return is_worth_inlining(input, typical_count(input)) ? nullptr : input;
}

/// The last value on the way from the reductions to `var` that has only one element for each row.
const Var* DeferredValues::source_of_rows(const Var* var, RowFinder& finder) const {
  if (finder.rows(var) == varying_dims(sizes_of(var))) return var;
  const Node* node = var->node();
  const std::span<Var* const> operands = operands_of(node);
  const auto operand = std::ranges::find_if(
      operands, [&](const Var* each) { return finder.rows(each).has_value(); });
  return source_of_rows(*operand, finder);
}

bool DeferredValues::is_worth_inlining(const Var* operand, int64_t evaluations) const {
  if (is_read_in_place(operand)) return true;
  const bool is_view = operand->node()->is(NodeKind::view);
  const Var* computed = is_view ? operand->node()->input() : operand;
  const bool reindexes = is_view && !only_moves_unit_dims(operand->node());
  if (!contains(computed) || (!reindexes && evaluations <= typical_count(computed))) return true;

  if (is_view) {
    bool is_needed_whole = must_be_stored(computed);
    for (const Use& use : computed->uses()) {
      if (!use.node->is(NodeKind::view)) {
        is_needed_whole = true;
      } else if (use.node != operand->node()) {
        evaluations += typical_count(use.node->output());
      }
    }
    if (is_needed_whole) evaluations += typical_count(computed);
  }
  Work work;
  add_work(computed->node(), 1, work);
  const double count = elements_of(computed);
  const double repeated_work = (static_cast<double>(evaluations) / count - 1) * work.total;
  return work.operators <= most_inlined &&
         (!work.reads_memory || repeated_work <= launch_cost + memory_cost * count);
}

/// `share` is the fraction of the root's elements that is asked for.
void DeferredValues::add_work(const Node* root, double share, Work& work) const {
  std::vector<const Node*> reached = {root};
  for (size_t next = 0; next < reached.size() && work.operators <= most_inlined; ++next) {
    const Node* node = reached[next];
    ++work.operators;
    if (node->is(NodeKind::view)) {
      if (contains(node->input())) {
        add_work(node->input()->node(),
                 share * elements_of(node->output()) / elements_of(node->input()), work);
      } else {
        work.reads_memory = true;
      }
      continue;
    }
    const std::unique_ptr<TracedReduction> reduction = traced_reduction(node);
    if (!node->is(NodeKind::make_list))
      work.total += share * elements_of(reduction ? node->input() : node->output());
    if (reduction && contains(node->input()) && is_tiny(reduced_count(node, *reduction))) {
      const int64_t copies = reduced_count(node, *reduction).hint();
      for (int64_t copy = 0; copy < copies; ++copy) {
        add_work(node->input()->node(), share / static_cast<double>(copies), work);
      }
      continue;
    }
    for (const Var* input : node->inputs()) {
      if (!contains(input)) {
        work.reads_memory = work.reads_memory || input->layout() != nullptr;
      } else if (std::ranges::count(reached, input->node()) == 0) {
        reached.push_back(input->node());
      }
    }
  }
}

}  // namespace relight
