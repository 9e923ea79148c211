// `linear(cat([x[i], y], -1), w)` is `linear(x, w1)[i] + linear(y, w2)`, where `w1` and `w2` are
// the columns of `w` that meet each part.

#include <algorithm>

#include "compiler/analysis/facts.h"
#include "compiler/analysis/fusion_group.h"
#include "compiler/passes/rewrites/rewrite_rules.h"
#include "runtime/shape/dims.h"

namespace relight {
namespace {

/// A gather must repeat each row so often, and spare so many multiplications, to repay a kernel.
constexpr int64_t fewest_repeats = 2;
constexpr int64_t fewest_spared = int64_t{1} << 16;
constexpr size_t most_parts = 4;

/// The tensor that a node picks with, if it takes whole rows of its first operand.
Var* row_indices(const Node* node, const AliasDb& aliases) {
  const SymLayout* table = node->inputs().empty() ? nullptr : node->input()->layout();
  if (table == nullptr || table->rank() < 2) return nullptr;
  if (node->name() == "aten::embedding") return node->input(1);
  if (node->name() == "aten::index_select") {
    const Value* dim = node->input(1)->constant();
    const bool keeps_rows =
        dim != nullptr && wrap_dim(dim->as_int(), table->rank()) != table->rank() - 1;
    return keeps_rows ? node->input(2) : nullptr;
  }
  if (node->name() != "aten::index" || aliases.has_writers(node->input(1))) return nullptr;
  const auto items = known_items(node->input(1), node, aliases);
  const SymLayout* index = items && items->size() == 1 ? items->front()->layout() : nullptr;
  return index != nullptr && index->dtype == DType::int64 ? items->front() : nullptr;
}

class GatheredProduct {
 public:
  GatheredProduct(Editor& editor, Node* linear)
      : editor_(editor), aliases_(editor.aliases()), linear_(linear), weight_(linear->input(1)) {}

  void rewrite() {
    const std::vector<Var*> parts = parts_of_input();
    if (std::ranges::none_of(parts, [&](const Var* part) { return is_worth_moving(part); })) return;
    editor_.rebuild(linear_, [&](Builder& builder) {
      Var* sum = nullptr;
      for (int64_t first = 0; Var * part : parts) {
        const int64_t end = first + sizes_of(part).back().hint();
        Var* columns = builder.call(
            "aten::slice.Tensor",
            {weight_, builder.constant(1), builder.constant(first), builder.constant(end)});
        Var* bias = sum == nullptr ? linear_->input(2) : builder.constant({});
        Var* product = multiply(builder, part, columns, bias);
        sum = sum == nullptr ? product : builder.call("aten::add.Tensor", {sum, product});
        first = end;
      }
      Var* result = builder.value(NodeKind::guard, {builder.call("relight::compact", {sum})},
                                  Type::tensor(), Check(Matches()));
      result->set_fact(local_fact(linear_->output()));
      return result;
    });
  }

 private:
  /// Gives none unless they all have the input's dtype and rank, and a constant width.
  std::vector<Var*> parts_of_input() const {
    Var* input = linear_->input(0);
    if (input->uses().size() != 1) return {};
    std::vector<Var*> parts = {input};
    const Node* join = input->node();
    if (join->has_form(Form::concatenation)) {
      const auto items = known_items(join->input(), join, aliases_);
      if (!items || items->size() > most_parts) return {};
      parts.assign(items->begin(), items->end());
    }
    const SymLayout& whole = *input->layout();
    const auto lies_beside_the_others = [&](const Var* part) {
      if (part->layout() == nullptr || part->layout()->dtype != whole.dtype ||
          part->layout()->rank() != whole.rank() || !sizes_of(part).back().is_constant()) {
        return false;
      }
      SymSizes sizes = sizes_of(part);
      sizes.back() = whole.sizes.back();
      return identical(sizes, whole.sizes) && !aliases_.is_written_between(part, join, linear_);
    };
    if (!std::ranges::all_of(parts, lies_beside_the_others)) return {};
    int64_t width = 0;
    for (const Var* part : parts) width += sizes_of(part).back().hint();
    const bool is_unchanged = !aliases_.is_written_between(input, join, linear_);
    return is_unchanged && identical(whole.sizes.back(), width) ? parts : std::vector<Var*>();
  }

  bool is_worth_moving(const Var* part) const {
    const Node* gather = part->node();
    const Var* indices = row_indices(gather, aliases_);
    if (indices == nullptr || gather->parent() != linear_->parent()) return false;
    const int64_t all = typical_count(part);
    const int64_t distinct = typical_count(gather->input());
    const auto is_written = [&](const Var* var) {
      return aliases_.is_written_between(var, gather, linear_);
    };
    return all >= fewest_repeats * distinct &&
           (all - distinct) * sizes_of(weight_).front().hint() >= fewest_spared &&
           !is_written(indices) && !is_written(gather->input()) && !is_written(part);
  }

  /// The old gather stays until only its check of the indices is left.
  Var* multiply(Builder& builder, Var* part, Var* columns, Var* bias) const {
    if (!is_worth_moving(part)) return builder.call("aten::linear", {part, columns, bias});
    const Node* gather = part->node();
    std::vector<Var*> operands(gather->inputs().begin(), gather->inputs().end());
    operands.front() = builder.call("aten::linear", {operands.front(), columns, bias});
    return builder.call(*gather->op(), operands)->output();
  }

  Editor& editor_;
  const AliasDb& aliases_;
  Node* linear_;
  Var* weight_;
};

}  // namespace

void multiply_before_gathering(Editor& editor, Node* node) {
  if (node->name() != "aten::linear" || node->output()->layout() == nullptr) return;
  const SymLayout* bias = node->input(2)->layout();
  // Sums of 16-bit floats would be rounded once for each part.
  const DType dtype = node->output()->layout()->dtype;
  if (!is_floating(dtype) || widened(dtype) != dtype || sizes_of(node->input(1)).size() != 2 ||
      (bias != nullptr && bias->rank() != 1)) {
    return;
  }
  GatheredProduct(editor, node).rewrite();
}

}  // namespace relight
