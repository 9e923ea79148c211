#include "compiler/passes/join_in_place.h"

#include <algorithm>
#include <optional>

#include "compiler/analysis/facts.h"
#include "compiler/analysis/fusion_group.h"
#include "compiler/ir/speculation.h"
#include "compiler/passes/collapse_views.h"
#include "compiler/passes/constants.h"
#include "runtime/operator/registry.h"
#include "runtime/shape/dims.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

constexpr std::string_view marked_append = "relight::append_part";

/// The result is allocated before the loop, which may yet end early, so it must not be huge. A
/// larger part costs little to keep in a list.
constexpr int64_t most_parts = int64_t{1} << 20;
constexpr int64_t largest_part = int64_t{1} << 16;
constexpr int64_t largest_result = int64_t{1} << 24;

/// A list that starts empty, gets one item in each iteration of a loop, and is then joined.
struct Collection {
  Var* list;
  Node* append;
  Node* loop;
  Node* join;

  static std::optional<Collection> of(Node* append) {
    Var* list = append->input(0);
    const Node* maker = list->node();
    Node* loop = append->owner();
    if (!maker->is(NodeKind::make_list) || !maker->inputs().empty() || append->has_uses() ||
        loop == nullptr || !loop->is(NodeKind::loop) || loop->parent() != maker->parent()) {
      return std::nullopt;
    }
    std::vector<Use> others = list->uses();
    std::erase_if(others, [&](const Use& use) {
      return use.node == append || use.node->is(NodeKind::resume_point);
    });
    if (others.size() != 1) return std::nullopt;
    Node* join = others.front().node;
    if (!join->has_form(Form::concatenation) || join->parent() != loop->parent() ||
        !loop->is_before(join)) {
      return std::nullopt;
    }
    return Collection{list, append, loop, join};
  }

  Var* part() const { return append->input(1); }
};

std::vector<Collection> collections(const Graph& graph, std::string_view append_name) {
  std::vector<Collection> found;
  for (Node* node : graph.body()->nodes_recursively()) {
    if (node->name() != append_name) continue;
    if (const std::optional<Collection> collection = Collection::of(node))
      found.push_back(*collection);
  }
  return found;
}

/// The number of iterations, if nothing else ends the loop.
std::optional<SymInt> trip_count(const Node* loop) {
  if (!runs_to_its_limit(loop)) return std::nullopt;
  if (const Value* limit = loop->input(0)->constant()) return SymInt(limit->as_int());
  const auto* limit = std::get_if<SymInt>(&loop->input(0)->fact());
  return limit != nullptr ? std::optional(*limit) : std::nullopt;
}

/// The resume point with which each iteration starts, or null.
Node* first_resume_point(const Node* loop) {
  Node* node = loop->block()->head()->next();
  while (node->op() != nullptr && node->op()->traits.serves_exits) node = node->next();
  return node->is(NodeKind::resume_point) ? node : nullptr;
}

Var* call_with_fact(Builder& builder, std::string_view name, Vars arguments, SymLayout layout) {
  Var* result = builder.call(name, arguments);
  result->set_fact(std::move(layout));
  return result;
}

class Joiner {
 public:
  Joiner(Editor& editor, const Collection& collection) : editor_(editor), found_(collection) {}

  void run() {
    if (!plan()) return;
    Var* parts = allocate();
    Node* start = first_resume_point(found_.loop);
    Var* counter = found_.loop->block()->parameters().front();
    const SymInt position = bind(counter, start->next());

    for (const auto& [user, index] : std::vector(found_.list->uses())) {
      if (!user->is(NodeKind::resume_point) || user->is_before(start)) continue;
      Var* so_far = editor_.insert(user, [&](Builder& builder) {
        const bool is_inside = user->ancestor_in(found_.loop->parent()) == found_.loop;
        Var* count = !is_inside                       ? found_.loop->input(0)
                     : user->is_before(found_.append) ? counter
                                                      : materialize(builder, position + 1);
        return builder.call("relight::first_slices", {parts, builder.constant(dim_), count});
      });
      editor_.set_input(user, index, so_far);
    }
    editor_.insert(found_.append, [&](Builder& builder) {
      SymLayout place = without_dim(stacked_, dim_);
      place.offset = position * stacked_.strides[dim_];
      Var* target = view_of(builder, parts, place);
      place.offset = 0;
      call_with_fact(builder, "aten::copy_", {target, found_.part()}, place);
    });
    editor_.erase(found_.append);
    editor_.rebuild(found_.join,
                    [&](Builder& builder) { return view_of(builder, parts, joined_); });
  }

 private:
  bool plan() {
    const std::optional<SymInt> count = trip_count(found_.loop);
    const SymLayout* part = found_.part()->layout();
    if (!count || part == nullptr || part->is_on_host ||
        found_.join->input(1)->constant() == nullptr ||
        !editor_.is_in_scope(local_fact(found_.part()), found_.loop) ||
        editor_.aliases().may_be_reshaped(found_.join->output()) ||
        first_resume_point(found_.loop) == nullptr) {
      return false;
    }
    const Assumptions assumptions(*editor_.graph().symbols());
    const SymInt elements = element_count(part->sizes);
    if (*count < 2 || *count > most_parts || elements < 1 || elements > largest_part ||
        *count * elements > largest_result || !lay_out(*part, *count)) {
      return false;
    }
    conditions_ = assumptions.conditions();
    return std::ranges::all_of(conditions_, [&](const Condition& condition) {
      return editor_.graph().speculation().may_assume(condition);
    });
  }

  /// Asks the operator what it makes of two parts, which shows whether it adds a dimension.
  bool lay_out(const SymLayout& part, const SymInt& count) {
    const Value& dim = *found_.join->input(1)->constant();
    const std::array<Fact, 2> arguments = {
        list_fact(found_.list, Vars{found_.part(), found_.part()}), dim};
    try {
      joined_ = std::get<SymLayout>(found_.join->op()->infer(arguments).front());
    } catch (const NotInferable&) {
      return false;
    } catch (const Error&) {
      return false;
    }
    if (!same_shape_and_strides(joined_, contiguous_layout(part.dtype, joined_.sizes)) ||
        !is_contiguous(part)) {
      return false;
    }
    dim_ = wrap_dim(dim.as_int(), joined_.rank());
    SymSizes sizes = part.sizes;
    sizes.insert(sizes.begin() + dim_, count);
    stacked_ = contiguous_layout(part.dtype, sizes);
    if (joined_.rank() == part.rank()) {
      sizes = part.sizes;
      sizes[dim_] *= count;
    }
    joined_ = contiguous_layout(part.dtype, sizes);
    return true;
  }

  Var* allocate() {
    return editor_.insert(found_.loop, [&](Builder& builder) {
      for (const Condition& condition : conditions_)
        builder.node(NodeKind::guard, {}, Check(condition));
      const DType dtype = stacked_.dtype;
      Var* zero = call_with_fact(builder, "relight::scalar_tensor",
                                 {builder.constant(0), builder.constant(dtype)}, {dtype});
      Var* zeros = view_of(builder, zero, {dtype, stacked_.sizes, SymSizes(stacked_.rank(), 0)});
      return call_with_fact(builder, "relight::compact", {zeros}, stacked_);
    });
  }

  /// The guard cannot fail, and only gives the counter a symbol.
  SymInt bind(Var* counter, Node* anchor) {
    const int64_t typical = stacked_.sizes[dim_].hint() - 1;
    const Symbol& symbol = editor_.graph().symbols()->add(typical, {0, most_parts});
    editor_.insert(anchor, [&](Builder& builder) {
      builder.value(NodeKind::guard, {counter}, Type::integer(), Check(Matches{{&symbol}}))
          ->set_fact(SymInt(symbol));
    });
    return SymInt(symbol);
  }

  Editor& editor_;
  const Collection found_;
  std::vector<Condition> conditions_;
  /// The parts lie along a dimension of their own in `stacked_`, which a `cat` merges with the
  /// next.
  int64_t dim_ = 0;
  SymLayout stacked_;
  SymLayout joined_;
};

}  // namespace

void mark_appended_parts(Graph& baseline) {
  std::vector<Collection> found = collections(baseline, "aten::append");
  if (found.empty()) return;
  const AliasDb aliases(baseline);
  std::erase_if(found, [&](const Collection& each) {
    return aliases.is_written_between(each.part(), each.loop->previous(), each.join);
  });
  for (const Collection& each : found) {
    Builder(each.append)
        .call(Registry::builtin().get(marked_append), {each.list, each.part()})
        ->output()
        ->type = each.list->type;
    each.append->erase();
  }
}

void join_in_place(Editor& editor) {
  for (const Collection& collection : collections(editor.graph(), marked_append))
    Joiner(editor, collection).run();
}

}  // namespace relight
