#include "compiler/kernel/tracer.h"

#include <algorithm>

#include "compiler/analysis/facts.h"
#include "runtime/operator/block_map.h"
#include "runtime/operator/pointwise.h"

namespace relight {
namespace {

Formula combining(const std::function<Expr(Expr, Expr)>& combine, DType dtype) {
  FormulaBuilder builder;
  const Expr total = builder.input(0, dtype);
  const Expr combined = combine(total, builder.input(1, dtype));
  return builder.finish({&combined, 1});
}

Bundle bundle_of(const Node* contraction) {
  if (contraction->output()->layout()->dtype != DType::int32) return Bundle::none;
  if (contraction->input(1)->layout()->dtype == DType::int16) return Bundle::pairs;
  if (contraction->name() == "relight::sum_signed_products") return Bundle::signed_quads;
  return contraction->name() == "relight::sum_small_products" ? Bundle::small_quads : Bundle::quads;
}

Expr product_of(Expr inputs, Expr weights, Bundle bundle) {
  if (bundle == Bundle::none) return inputs * weights;
  const DType byte = bundle == Bundle::signed_quads ? DType::int8 : DType::uint8;
  const DType narrow = bundle == Bundle::pairs ? DType::int16 : byte;
  const auto part = [](Expr whole, int index, DType dtype) {
    return cast(cast(whole >> static_cast<int>(8 * item_size(dtype) * index), dtype), DType::int32);
  };
  Expr sum = literal(inputs, 0);
  for (int index = 0; index < 4 / item_size(narrow); ++index)
    sum = sum + part(inputs, index, narrow) * part(weights, index, DType::int8);
  return sum;
}

/// Evaluates members at symbolic indices, from the stored values back to the loads.
class Tracer {
 public:
  Tracer(const Block* members, std::vector<Var*>& inputs, std::span<Var* const> handed_on)
      : members_(members), inputs_(inputs), handed_on_(handed_on) {
    std::ranges::copy_if(members->nodes(), std::back_inserter(writes_), is_write);
  }

  SymKernel trace(std::span<const Piece> pieces) {
    for (const SymInt& extent : pieces.front().extents_of(pieces.front().parallel)) {
      kernel_.parallel.push_back(kernel_.add_axis(extent));
    }
    std::vector<Expr> stored;
    for (const Piece& piece : pieces) stored.push_back(store(piece));
    std::ranges::copy(store_lookup_, std::back_inserter(stored));
    finish(std::move(stored));
    return std::move(kernel_);
  }

 private:
  /// A formula input: a load, or the result of a reduction. `needs` is the load's lookup, or the
  /// reduction's term.
  struct Source {
    std::variant<SymAccess, Reduction> what;
    std::vector<Expr> needs;
  };

  bool is_member(const Var* var) const { return var->node()->parent() == members_; }

  Expr store(const Piece& piece) {
    const Dims looped = varying_dims(piece.extents) & ~piece.parallel;
    std::optional<uint32_t> loop;
    if (looped != 0) loop = loop_over(piece.extents_of(looped));
    IndexMap at;
    for (size_t dim = 0, parallel = 0, inner = 0; dim < piece.extents.size(); ++dim) {
      const SymInt& start = piece.starts[dim];
      if (contains(piece.parallel, dim)) {
        at.push_back({start});
        at.back().set_step(kernel_.parallel[parallel++], piece.step(dim));
      } else {
        at.push_back(contains(looped, dim)
                         ? AffineIndex::along(kernel_.loops[*loop][inner++], start)
                         : AffineIndex{start});
      }
    }
    SymAccess& access = kernel_.stores.emplace_back(SymAccess{
        piece.kind, piece.index, piece.place.dtype, storage_index(piece.place, at), loop});
    const Node* node = piece.value->node();
    if (is_member(piece.value) && node->has_form(Form::scatter))
      return scatter(node, at, piece.place, access);
    if (is_member(piece.value) && node->has_form(Form::scan)) return scan(node, at, access);
    return cast(element(piece.value, at, members_->tail()), piece.place.dtype);
  }

  /// The points are those of the index, and the store finds its own way along one dimension.
  Expr scatter(const Node* node, IndexMap at, const SymLayout& target, SymAccess& store) {
    const size_t dim = ordered_dim(node).value();
    const Expr term = element(node->input(3), at, node);
    store_lookup_ = {offset_along(target, dim, element(node->input(2), at, node))};
    store.lookup = 1;
    at[dim] = {};
    store.position = storage_index(target, at);
    if (const auto combine = node->op()->accumulation.combine)
      store.accrual = {combining(combine, target.dtype)};
    return term;
  }

  /// Totals are kept in 64 bits, as the interpreter keeps them.
  Expr scan(const Node* node, const IndexMap& at, SymAccess& store) {
    const auto [combine, identity] = node->op()->accumulation;
    const Expr term = cast(cast(element(node->input(), at, node), store.dtype),
                           is_floating(store.dtype) ? DType::float64 : DType::int64);
    const Expr initial = literal(term, identity);
    if (!store.loop) return cast(combine(initial, term), store.dtype);
    store.accrual = {combining(combine, term.dtype()), initial.constant_bits()};
    return term;
  }

  /// An index is checked before its kernel runs, but another thread could still change it.
  Expr offset_along(const SymLayout& layout, size_t dim, Expr index) {
    const Expr last = integer(layout.sizes[dim] - 1);
    return minimum(maximum(cast(index, DType::int64), 0), last) * integer(layout.strides[dim]);
  }

  /// Loops of the same extents are one, so that they share their loads and their work.
  uint32_t loop_over(const SymSizes& extents) {
    for (uint32_t loop = 0; loop < kernel_.loops.size(); ++loop) {
      if (identical(kernel_.extents_of(kernel_.loops[loop]), extents)) return loop;
    }
    Axes axes;
    for (const SymInt& extent : extents) axes.push_back(kernel_.add_axis(extent));
    kernel_.loops.push_back(std::move(axes));
    return kernel_.loops.size() - 1;
  }

  std::optional<uint32_t> loop_of(const IndexMap& at) const {
    for (uint32_t loop = 0; loop < kernel_.loops.size(); ++loop) {
      for (const size_t axis : kernel_.loops[loop]) {
        if (std::ranges::any_of(at, [&](const auto& index) { return index.varies_along(axis); }))
          return loop;
      }
    }
    return std::nullopt;
  }

  /// The element of a tensor that `at` picks, as `reader` finds it.
  Expr element(Var* tensor, const IndexMap& at, const Node* reader) {
    if (!is_member(root_of(tensor))) {
      const auto write = std::find_if(writes_.rbegin(), writes_.rend(), [&](const Node* each) {
        return each->is_before(reader) && are_same_elements(each->input(0), tensor);
      });
      if (write != writes_.rend()) return element((*write)->output(), at, reader);
      return read(access_to(tensor, at));
    }
    for (const auto& [earlier, expr] : elements_[tensor]) {
      if (identical(earlier, at)) return expr;
    }
    const Expr expr = compute(tensor->node(), at);
    elements_[tensor].emplace_back(at, expr);
    return expr;
  }

  Expr operand(const Node* node, size_t index, const IndexMap& at) {
    Var* var = node->input(index);
    if (var->layout() != nullptr) return element(var, broadcast_map(at, sizes_of(var)), node);
    if (var->constant() != nullptr) return formula_.constant(*var->constant());
    return read({SlotSource::Kind::input_number, input_number(inputs_, var), dtype_in_kernel(var)});
  }

  Expr compute(const Node* node, const IndexMap& at) {
    const SymLayout& layout = *node->output()->layout();
    if (node->is(NodeKind::view)) {
      const IndexMap into_base = view_index_map(*node->input()->layout(), layout).value();
      return element(node->input(), compose(into_base, at), node);
    }
    if (is_write(node)) return cast(operand(node, 1, at), layout.dtype);
    if (node->has_form(Form::reduction)) return reduce(node, at);
    if (node->has_form(Form::contraction)) return contract(node, at);
    if (node->has_form(Form::block_map)) return element_of_block(node, at);
    if (node->has_form(Form::gather)) return gather(node, at);
    if (node->has_form(Form::margins)) return within_margins(node, at);
    if (node->has_form(Form::positions)) return own_index(at.front());
    if (node->has_form(Form::concatenation)) return cast(element_of_part(node, at), layout.dtype);

    const Pointwise& pointwise = *node->op()->pointwise;
    std::vector<Expr> operands;
    while (pointwise.is_operand(operands.size()))
      operands.push_back(operand(node, operands.size(), at));
    return pointwise.trace(local_facts(node), operands);
  }

  /// Pieces are cut at the boundaries, so the part is the one in which the index starts.
  Expr element_of_part(const Node* concatenation, IndexMap at) {
    const size_t dim = joined_dim(concatenation).value();
    for (Var* part : parts_of(concatenation)) {
      const SymInt& length = sizes_of(part)[dim];
      if (at[dim].start.hint() < length.hint())
        return element(part, broadcast_map(at, sizes_of(part)), concatenation);
      at[dim].start -= length;
    }
    throw std::logic_error("a piece lies outside its concatenation");
  }

  Expr gather(const Node* node, const IndexMap& at) {
    Var* source = node->input(0);
    SymLayout rows = layout_in_root(source);
    const std::span<Var* const> indices = indices_of(node);
    const size_t first = rows.sizes.size() - indices.size();
    Expr offset = offset_along(rows, first, operand(node, 1, at));
    for (size_t number = 1; number < indices.size(); ++number)
      offset = offset + offset_along(rows, first + number, operand(node, 1 + number, at));
    rows.sizes.resize(first);
    rows.strides.resize(first);
    SymAccess access =
        source_of(root_of(source), storage_index(rows, broadcast_map(at, rows.sizes)));
    access.loop = loop_of(at);
    return read(std::move(access), {offset});
  }

  /// The access has the strides of the tensor, as if it went on into the margins. Its lookup steps
  /// back from there to an element that exists.
  Expr within_margins(const Node* node, IndexMap at) {
    Var* source = node->input(0);
    const SymLayout layout = layout_in_root(source);
    const std::optional<uint32_t> loop = loop_of(at);
    const std::span<Var* const> margins = node->inputs().subspan(2);
    Expr is_inside = formula_.constant(true);
    IndexMap moved(at.size());
    SymInt shift = 0;
    for (size_t pair = 0; pair < std::min(margins.size() / 2, at.size()); ++pair) {
      const int64_t before = margins[2 * pair]->constant()->as_int();
      if (before == 0 && margins[2 * pair + 1]->constant()->as_int() == 0) continue;
      const size_t dim = at.size() - 1 - pair;
      at[dim].start -= before;
      const Expr index = own_index(at[dim]);
      is_inside = is_inside & (index >= 0) & (index < integer(layout.sizes[dim]));
      shift += std::exchange(at[dim].start, 0) * layout.strides[dim];
      moved[dim] = at[dim];
    }
    AffineIndex reach = storage_index(layout, moved);
    reach.start = 0;
    SymAccess access = source_of(root_of(source), storage_index(layout, at));
    access.loop = loop;
    const Expr element =
        read(std::move(access), {where(is_inside, integer(shift), -own_index(reach))});
    const Expr margin = cast(formula_.constant(*node->input(1)->constant()), layout.dtype);
    const DType wide = widened(layout.dtype);
    return cast(where(is_inside, cast(element, wide), cast(margin, wide)), layout.dtype);
  }

  Expr reduce(const Node* node, const IndexMap& at) {
    const std::unique_ptr<TracedReduction> reduction = traced_reduction(node);
    const SymSizes& sizes = sizes_of(node->input());
    IndexMap inner(sizes.size());
    DimOrder reduced;
    SymSizes extents;
    for (size_t dim = 0, result_dim = 0; dim < sizes.size(); ++dim) {
      if (!reduction->is_reduced[dim]) {
        inner[dim] = at[result_dim];
      } else if (!identical(sizes[dim], 1)) {
        reduced.push_back(dim);
        extents.push_back(sizes[dim]);
      }
      if (!reduction->is_reduced[dim] || reduction->keeps_dims) ++result_dim;
    }
    const auto term = [&] { return reduction->start(element(node->input(), inner, node)); };

    const SymInt count = element_count(extents);
    Expr total = reduction->initial(formula_);
    if (is_tiny(count)) {
      for (int64_t position = 0; position < count.hint(); ++position) {
        for (int64_t rest = position; const int64_t dim : reduced) {
          inner[dim].start = std::exchange(rest, rest / sizes[dim].hint()) % sizes[dim].hint();
        }
        total = reduction->combine(total, term());
      }
    } else {
      const uint32_t loop = loop_over(extents);
      for (size_t index = 0; index < reduced.size(); ++index) {
        inner[reduced[index]] = AffineIndex::along(kernel_.loops[loop][index]);
      }
      total = reduce_in_loop(reduction->combine, loop, total, term());
    }
    return reduction->finish(total, integer(count));
  }

  Expr contract(const Node* node, IndexMap at) {
    const SymSizes& left = sizes_of(node->input(0));
    const SymSizes& right = sizes_of(node->input(1));
    SymSizes extents;
    DimOrder summed;
    for (size_t dim = at.size(), rank = std::max(left.size(), right.size()); dim < rank; ++dim) {
      const auto size_in = [&](const SymSizes& sizes) {
        return rank - dim <= sizes.size() ? sizes[sizes.size() - (rank - dim)] : 1;
      };
      const SymInt extent = identical(size_in(right), 1) ? size_in(left) : size_in(right);
      at.emplace_back();
      if (identical(extent, 1)) continue;
      extents.push_back(extent);
      summed.push_back(dim);
    }
    const auto product = [&] {
      SymAccess weights = access_to(node->input(1), broadcast_map(at, right));
      weights.is_frozen = has_frozen_weights(node);
      const Expr term = element(node->input(0), broadcast_map(at, left), node);
      return std::pair(term, cast(read(std::move(weights)), term.dtype()));
    };
    if (extents.empty()) {
      const auto [term, factor] = product();
      return product_of(term, factor, bundle_of(node));
    }

    const uint32_t loop = loop_over(extents);
    for (size_t index = 0; index < summed.size(); ++index)
      at[summed[index]] = AffineIndex::along(kernel_.loops[loop][index]);
    const auto [term, factor] = product();
    kernel_.has_contraction = true;
    return reduce_in_loop([](Expr a, Expr b) { return a + b; }, loop, literal(term, 0),
                          term * factor, bundle_of(node));
  }

  /// Pieces have one element of each block, so `at` steps by whole blocks from a constant start.
  Expr element_of_block(const Node* node, const IndexMap& at) {
    const BlockMap& map = *node->op()->block_map;
    const auto at_corner = [&](int64_t step, int64_t row, int64_t column) {
      IndexMap moved = at;
      for (const size_t dim : {at.size() - 2, at.size() - 1}) {
        AffineIndex& index = moved[dim];
        index.start = index.start.hint() / map.block * step + (dim + 1 < at.size() ? row : column);
        for (SymInt& each : index.steps) each = each.hint() / map.block * step;
      }
      return moved;
    };
    std::vector<Expr> window;
    window.reserve(map.window * map.window);
    for (int64_t index = 0; index < map.window * map.window; ++index) {
      const IndexMap source = at_corner(map.step, index / map.window, index % map.window);
      window.push_back(read(access_to(node->input(), source)));
    }
    for (int64_t index = 0; const Expr& result : map.trace(window)) {
      elements_[node->output()].emplace_back(
          at_corner(map.block, index / map.block, index % map.block), result);
      ++index;
    }
    return element(node->output(), at, node);
  }

  Expr reduce_in_loop(const std::function<Expr(Expr, Expr)>& combine, uint32_t loop, Expr initial,
                      Expr term, Bundle bundle = Bundle::none) {
    const Reduction reduction{.loop = loop,
                              .dtype = term.dtype(),
                              .initial = initial.constant_bits().value(),
                              .combine = combining(combine, term.dtype()),
                              .bundle = bundle};
    sources_.push_back({reduction, {term}});
    return formula_.input(sources_.size() - 1, term.dtype());
  }

  Expr integer(const SymInt& value) {
    if (value.is_constant()) return formula_.constant(value.hint());
    return read({SlotSource::Kind::integer, 0, DType::int64, {value}});
  }

  Expr own_index(const AffineIndex& index) {
    if (identical(index, AffineIndex{index.start})) return integer(index.start);
    return read({SlotSource::Kind::integer, 0, DType::int64, index, loop_of({index})});
  }

  /// The access to an element of a tensor that is in memory, and not computed by this kernel.
  SymAccess access_to(Var* tensor, const IndexMap& at) {
    const AffineIndex position = storage_index(layout_in_root(tensor), at);
    SymAccess access = source_of(root_of(tensor), position);
    access.loop = loop_of({position});
    return access;
  }

  SymAccess source_of(Var* root, const AffineIndex& position) {
    const DType dtype = root->layout()->dtype;
    const uint32_t stage = std::ranges::find(handed_on_, root) - handed_on_.begin();
    if (stage < handed_on_.size()) return {SlotSource::Kind::strip_address, stage, dtype, position};
    return {SlotSource::Kind::input_address, input_number(inputs_, root), dtype, position};
  }

  Expr read(SymAccess access, std::vector<Expr> lookup = {}) {
    const auto same = std::ranges::find_if(sources_, [&](const Source& source) {
      const auto* earlier = std::get_if<SymAccess>(&source.what);
      return earlier != nullptr && earlier->kind == access.kind && earlier->index == access.index &&
             earlier->loop == access.loop && identical(earlier->position, access.position) &&
             std::ranges::equal(source.needs, lookup, {}, &Expr::step, &Expr::step);
    });
    const Expr expr = formula_.input(same - sources_.begin(), access.dtype);
    if (same == sources_.end()) sources_.push_back({std::move(access), std::move(lookup)});
    return expr;
  }

  /// Keeps the sources that the stored values depend on, and numbers them as a kernel does.
  void finish(std::vector<Expr> outputs) {
    std::vector<std::optional<uint32_t>> first_need(sources_.size());
    for (size_t known = 0; known != outputs.size();) {
      known = outputs.size();
      kernel_.body = formula_.finish(outputs);
      for (const Step& step : kernel_.body.steps) {
        if (step.primitive != Primitive::input || first_need[step.immediate]) continue;
        first_need[step.immediate] = outputs.size();
        std::ranges::copy(sources_[step.immediate].needs, std::back_inserter(outputs));
      }
    }

    std::vector<uint32_t> numbers(sources_.size());
    for (size_t index = 0; index < sources_.size(); ++index) {
      auto* access = std::get_if<SymAccess>(&sources_[index].what);
      if (access == nullptr || !first_need[index]) continue;
      if (!sources_[index].needs.empty()) access->lookup = first_need[index];
      numbers[index] = kernel_.loads.size();
      kernel_.loads.push_back(std::move(*access));
    }
    for (size_t index = 0; index < sources_.size(); ++index) {
      auto* reduction = std::get_if<Reduction>(&sources_[index].what);
      if (reduction == nullptr || !first_need[index]) continue;
      reduction->term = *first_need[index];
      if (is_floating(reduction->dtype) || reduction->bundle != Bundle::none)
        split_product(*reduction);
      numbers[index] = kernel_.loads.size() + kernel_.reductions.size();
      kernel_.reductions.push_back(std::move(*reduction));
    }
    for (Step& step : kernel_.body.steps) {
      if (step.primitive == Primitive::input) step.immediate = numbers[step.immediate];
    }
  }

  /// A sum of products is a dot product, which for floats may round once for each term.
  void split_product(Reduction& reduction) {
    std::vector<uint32_t>& outputs = kernel_.body.outputs;
    const Step& term = kernel_.body.steps[outputs[reduction.term]];
    const bool is_sum = reduction.combine.steps.back().primitive == Primitive::add;
    if (!is_sum || term.primitive != Primitive::multiply) return;
    outputs[reduction.term] = term.operands[0];
    reduction.factor = outputs.size();
    outputs.push_back(term.operands[1]);
  }

  const Block* members_;
  std::vector<Var*>& inputs_;
  std::span<Var* const> handed_on_;
  std::vector<Node*> writes_;
  FormulaBuilder formula_;
  std::vector<Source> sources_;
  std::unordered_map<const Var*, std::vector<std::pair<IndexMap, Expr>>> elements_;
  /// A scatter has a kernel to itself, so there is at most one of these.
  std::vector<Expr> store_lookup_;
  SymKernel kernel_;
};

}  // namespace

SymKernel trace_kernel(const Block* members, std::span<const Piece> pieces,
                       std::vector<Var*>& inputs, std::span<Var* const> handed_on) {
  return Tracer(members, inputs, handed_on).trace(pieces);
}

}  // namespace relight
