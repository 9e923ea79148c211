#include <algorithm>

#include "tests/fake_cuda/driver/driver.h"

namespace fake_cuda {
namespace {

/// CU_USER_OBJECT_NO_DESTRUCTOR_SYNC and CU_GRAPH_USER_OBJECT_MOVE.
constexpr unsigned destructor_without_waiting = 1;
constexpr unsigned move_references = 1;

std::shared_ptr<const Work> kernel_work(Context& context, const KernelParameters* parameters) {
  require(parameters != nullptr, Status::invalid_value, "the parameters are null");
  return std::make_shared<Work>(context.prepare(*parameters));
}

}  // namespace

Status cuGraphCreate(Handle* graph, unsigned flags) {
  return enter(__func__, [&](Context& context) {
    require(flags == 0, Status::invalid_value, "the flags must be 0");
    output(graph) = context.graphs.add({});
  });
}

Status cuGraphAddKernelNode(Handle* node, Handle graph, const Handle* dependencies, size_t count,
                            const KernelParameters* parameters) {
  return enter(__func__, [&](Context& context) {
    std::vector<Graph::Node>& nodes = context.graphs[graph].nodes;
    require(nodes.empty() ? count == 0 : count == 1 && *dependencies == nodes.back().handle,
            Status::not_supported, "the stand-in runs only chains of nodes");
    nodes.push_back({fresh_handle(), kernel_work(context, parameters), true});
    output(node) = nodes.back().handle;
  });
}

Status cuUserObjectCreate(Handle* object, void* pointer, void (*destroy)(void*),
                          unsigned references, unsigned flags) {
  return enter(__func__, [&](Context& context) {
    require(destroy != nullptr && flags == destructor_without_waiting, Status::invalid_value,
            "a user object needs a destructor that nothing waits for");
    require(references == 1, Status::not_supported, "the stand-in has only single references");
    output(object) = context.user_objects.add(std::shared_ptr<void>(pointer, destroy));
  });
}

Status cuGraphRetainUserObject(Handle graph, Handle object, unsigned references, unsigned flags) {
  return enter(__func__, [&](Context& context) {
    require(references == 1 && flags == move_references, Status::not_supported,
            "the stand-in only moves a single reference");
    context.graphs[graph].user_objects.push_back(context.user_objects[object]);
    context.user_objects.remove(object);
  });
}

Status cuGraphInstantiateWithFlags(Handle* executable, Handle graph, unsigned long long flags) {
  return enter(__func__, [&](Context& context) {
    require(flags == 0, Status::not_supported, "the stand-in knows no flags");
    output(executable) =
        context.executables.add({graph, std::make_shared<Graph>(context.graphs[graph])});
  });
}

Status cuGraphExecKernelNodeSetParams(Handle executable, Handle node,
                                      const KernelParameters* parameters) {
  return enter(__func__, [&](Context& context) {
    auto& [source, graph] = context.executables[executable];
    require(context.graphs.contains(source), Status::invalid_value,
            "the node's graph has been destroyed");
    if (graph.use_count() > 1) graph = std::make_shared<Graph>(*graph);
    const auto found = std::ranges::find(graph->nodes, node, &Graph::Node::handle);
    require(found != graph->nodes.end(), Status::invalid_value, "the graph has no such node");
    found->work = kernel_work(context, parameters);
    ++driver().counters.node_updates;
  });
}

Status cuGraphLaunch(Handle executable, Handle stream) {
  return enter(__func__, [&](Context& context) {
    if (std::optional<Capture>& capture = context.stream(stream).capture) {
      capture->invalidate(Status::capture_unsupported, "a graph's launch cannot be captured");
    }
    const std::shared_ptr<Graph>& graph = context.executables[executable].graph;
    driver().counters.commands += std::ranges::count_if(graph->nodes, &Graph::Node::is_command);
    ++driver().counters.graph_launches;
    if (driver().settings->stubs_launches) return;
    context.submit(stream, [graph] {
      for (const Graph::Node& node : graph->nodes) (*node.work)();
    });
  });
}

Status cuGraphDestroy(Handle graph) {
  return enter(__func__, [&](Context& context) { context.graphs.remove(graph); });
}

Status cuGraphExecDestroy(Handle executable) {
  return enter(__func__, [&](Context& context) { context.executables.remove(executable); });
}

}  // namespace fake_cuda
