#include "interpreter/tiering/version.h"

#include <algorithm>

#include "compiler/ir/builder.h"
#include "compiler/passes/constants.h"
#include "compiler/pipeline.h"
#include "interpreter/tiering/engine.h"
#include "runtime/device.h"
#include "runtime/stand_ins.h"

namespace relight {
namespace {

/// Estimates of the memory for a node with its variable and its instruction, and for a launch with
/// its machine code.
constexpr size_t bytes_per_node = 512;
constexpr size_t bytes_per_launch = 8192;

/// A second copy of more weights than this costs more in memory than packing gains in time.
constexpr int64_t most_copied_weights = int64_t{1} << 25;

/// Looks into nothing that a call could be changing.
int64_t count_weights(const Value& constant) {
  if (constant.is_tensor()) return stored_elements(constant.as_tensor());
  int64_t count = 0;
  if (constant.is(Value::Tag::tuple)) {
    for (const Value& item : constant.as_tuple()) count += count_weights(item);
  }
  return count;
}

/// A frozen model has its weights as constants.
int64_t count_weights(const Graph& graph, const Engine& engine) {
  int64_t count = engine.weight_count;
  for_each_within(graph.body(), [&](const Node* node) {
    if (node->is(NodeKind::constant)) count += count_weights(node->get<Value>());
  });
  return count;
}

std::unique_ptr<Graph> optimized_graph(const Order& order, Engine& engine) {
  const Options& options = engine.options;
  const DeviceScope scope = engine.device_scope();
  const cuda::Aside aside(engine.backend.stream);
  const auto profiled = [&] { return with_guesses(*order.track->unit.graph, order.profile); };
  std::unique_ptr<Graph> graph = profiled();
  graph->speculation().settings = order.settings;
  graph->speculation().keeps_one_copy = count_weights(*graph, engine) > most_copied_weights;
  report(engine.observer(),
         Event::BeganCompiling{{order.track->unit.resume_point, order.report.number}, graph.get()});

  const auto after_pass = [&, start = Event::Clock::now()](std::string_view pass,
                                                           const Graph&) mutable {
    report(engine.observer(), Event::RanPass{pass}, start);
    engine.compiler.check_not_stopping();
    start = Event::Clock::now();
  };
  const bool is_packed = order.packed != nullptr;
  optimize(*graph, {.target = is_packed ? order.packed->target : engine.backend.target,
                    .disabled = is_packed ? std::vector<std::string>() : options.disabled_passes,
                    .verify = options.verify,
                    .after_pass = after_pass,
                    .check_facts = options.check_facts && !is_packed,
                    .poll = [&] { engine.compiler.check_not_stopping(); },
                    .make_again = profiled});
  compact_graph(*graph);
  // Code must not keep settings alive, as their end is what tells that it is of no more use.
  graph->speculation().settings = nullptr;
  return graph;
}

CompiledKernel compile_kernel(const Kernel& kernel, Engine& engine) {
  engine.compiler.check_not_stopping();
  const KernelCache& cache = engine.cache;
  const int64_t hits = cache.hits();
  const int64_t misses = cache.misses();
  const Event::Clock::time_point start = Event::Clock::now();
  CompiledKernel compiled = engine.backend.compile(kernel);
  if (const bool was_cached = cache.hits() > hits; was_cached || cache.misses() > misses) {
    report(engine.observer(), Event::LoadedKernel{&kernel, was_cached}, start);
  }
  return compiled;
}

Backend backend_for(const Order& order, Engine& engine) {
  Backend backend = order.packed != nullptr ? *order.packed : engine.backend;
  backend.constants = engine.backend.constants;
  if (order.packed != nullptr) return backend;
  backend.compile = [&](const Kernel& kernel) { return compile_kernel(kernel, engine); };
  backend.stresses_guards = engine.stress.is_on();
  if (std::ranges::count(engine.options.disabled_passes, native_loops_pass) > 0)
    backend.compile_region = nullptr;
  return backend;
}

Bytecode assemble(const Graph& optimized, const Order& order, Engine& engine,
                  const StandIns& stand_ins) {
  const DeviceScope scope = engine.device_scope();
  const cuda::Aside aside(engine.backend.stream);
  Bytecode code = compile_optimized(optimized, backend_for(order, engine));
  for (Value& constant : code.constants) constant = stand_ins.original_of(constant);
  return code;
}

}  // namespace

std::unique_ptr<Graph> with_guesses(const Graph& graph, const Profile& profile) {
  std::unique_ptr<Graph> copy = clone_graph(graph);
  copy->speculation().caution = profile.caution;
  for (Node* node : copy->body()->nodes_recursively()) {
    node->is_blamed = profile.blames(node->site) > 0;
    if (node->is(NodeKind::profile)) node->attribute = profile.guess(node->site);
    if (node->is(NodeKind::constant)) node->attribute = StandIns::of(node->get<Value>());
  }
  return copy;
}

Version::Version(Order order, Engine& engine)
    : Version(order, engine, Event::Clock::now(), StandIns()) {}

Version::Version(Order& order, Engine& engine, Event::Clock::time_point start,
                 const StandIns& stand_ins)
    : track(order.track),
      profile_revision(order.profile.revision()),
      report(order.report),
      graph(optimized_graph(order, engine)),
      code(assemble(*graph, order, engine, stand_ins)),
      own_bytes(graph->node_count() * bytes_per_node),
      sampler(*graph, *track),
      exits(code.exit_count()) {
  own_bytes += code.native_loops.size() * bytes_per_launch;
  for (const CompiledGroup& group : code.groups) {
    own_bytes += group.launch_count() * bytes_per_launch;
    for (const Tensor& packed : group.constants())
      shared_constants.push_back(packed.storage().get());
  }
  for_each_within(graph->body(), [&](const Node* node) {
    if (const Tensor* folded = folded_tensor(node))
      shared_constants.push_back(folded->storage().get());
  });
  if (engine.options.interference != nullptr) engine.options.interference->meet(graph);
  report.compile_seconds = std::chrono::duration<double>(Event::Clock::now() - start).count();
  relight::report(engine.observer(), Event::Compiled{id(), graph, &report}, start);
}

bool Version::is_outdated() const {
  return std::ranges::any_of(code.checks, [](const GuardCheck& check) {
    int64_t no_symbol = 0;
    return check.is_about_constants() && !check.holds({}, &no_symbol);
  });
}

}  // namespace relight
