"""Leaves to PyTorch the views that a graph returns.

A tensor from relight comes by DLPack, as a storage of its own. So PyTorch would not know that it
is a view of an argument or of another result, nor at what offset.
"""

import operator

import torch
from torch import fx


def is_view(node: fx.Node) -> bool:
    if node.target is operator.getitem:
        return is_view(node.args[0])
    return isinstance(node.target, torch._ops.OpOverload) and bool(node.target.is_view)


def base_of(node: fx.Node) -> fx.Node:
    while is_view(node):
        node = node.args[0]
    return node


def split_off_views(whole: fx.GraphModule) -> tuple[fx.GraphModule, fx.GraphModule]:
    """Gives the core of the graph, and a graph that takes the arguments and the core's results."""
    views = fx.Graph()
    arguments = whole.graph.find_nodes(op="placeholder")
    known = {node: views.placeholder(node.name) for node in arguments}
    output = whole.graph.output_node()

    taken: set[fx.Node] = set()
    results: dict[fx.Node, None] = {}
    waiting = list(output.all_input_nodes)
    while waiting:
        node = waiting.pop()
        if node in known or node in taken:
            continue
        if is_view(node):
            taken.add(node)
            waiting += node.all_input_nodes
        else:
            results[node] = None

    known |= {node: views.placeholder(node.name) for node in results}
    for node in whole.graph.nodes:
        if node in taken or node is output:
            known[node] = views.node_copy(node, known.__getitem__)

    core = fx.Graph()
    copies: dict[fx.Node, fx.Node] = {}
    core.graph_copy(whole.graph, copies)
    core.output(tuple(copies[node] for node in results))
    return fx.GraphModule(whole, core), fx.GraphModule(whole, views)
