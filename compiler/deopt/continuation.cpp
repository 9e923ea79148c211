#include "compiler/deopt/continuation.h"

#include "compiler/deopt/baseline.h"
#include "compiler/ir/builder.h"

namespace relight {
namespace {

class Cutter {
 public:
  std::unique_ptr<Graph> cut(const Node* resume_point) {
    enter(resume_point);
    std::vector<Var*> results = finish_block(resume_point);
    for (const Node* owner = resume_point->owner(); owner != nullptr; owner = owner->owner()) {
      if (owner->is(NodeKind::loop)) results = remaining_iterations(owner, results);
      cloner_.map(owner->outputs(), results);
      results = finish_block(owner);
    }
    for (Var* result : results) graph_->body()->add_result(result);
    return std::move(graph_);
  }

 private:
  void enter(const Node* resume_point) {
    for (const Var* live : resume_point->inputs()) {
      Var* parameter = graph_->body()->add_parameter(live->type);
      parameter->name = live->name;
      cloner_.map(live, parameter);
    }
    cloner_.clone(resume_point, builder_);
    for (Var* live : resume_point->inputs()) {
      cloner_.map(live, profile_value(builder_, cloner_.lookup(live, *graph_), live));
    }
  }

  /// Copies what follows `done` in its block, and returns the block's results.
  std::vector<Var*> finish_block(const Node* done) {
    const Node* node = done->next();
    for (; !node->is(NodeKind::results); node = node->next()) cloner_.clone(node, builder_);
    return cloner_.lookup(node->inputs(), *graph_);
  }

  /// `state` is the condition and the carried values after the iteration that was under way.
  std::vector<Var*> remaining_iterations(const Node* loop, std::vector<Var*> state) {
    const Block* body = loop->block();
    builder_.location = loop->location;
    Var* counter = cloner_.lookup(body->parameters().front(), *graph_);
    Var* done = builder_.call("aten::add.int", {counter, builder_.constant(1)});
    Var* remaining =
        builder_.call("aten::sub.int", {cloner_.lookup(loop->input(0), *graph_), done});
    done->name = "done";
    remaining->name = "remaining";
    state.insert(state.begin(), remaining);

    Node* rest = builder_.node(NodeKind::loop, state);
    Builder inside(rest->add_block());
    std::vector<Var*> arguments;
    for (const Var* parameter : body->parameters()) {
      arguments.push_back(rest->block()->add_parameter(parameter->type));
      arguments.back()->name = parameter->name;
    }
    arguments.front() = inside.call("aten::add.int", {arguments.front(), done});
    arguments.front()->name = counter->name;
    for (Var* result : cloner_.inline_block(body, arguments, inside))
      rest->block()->add_result(result);
    for (const Var* output : loop->outputs()) rest->add_output(output->type)->name = output->name;
    return {rest->outputs().begin(), rest->outputs().end()};
  }

  std::unique_ptr<Graph> graph_ = std::make_unique<Graph>();
  Builder builder_{graph_->body()};
  Cloner cloner_;
};

}  // namespace

std::vector<const Node*> resume_points(const Graph& baseline) {
  std::vector<const Node*> points;
  for_each_within(baseline.body(), [&](const Node* node) {
    if (node->is(NodeKind::resume_point)) points.push_back(node);
  });
  return points;
}

std::unique_ptr<Graph> build_continuation(const Node* resume_point) {
  return Cutter().cut(resume_point);
}

}  // namespace relight
