"""PyTorch passes a token from effect to effect to keep their order, which a script has anyway."""

import torch
from torch import fx


def remove_tokens(module: fx.GraphModule) -> None:
    """Makes plain calls of the effects. The graph still takes and gives each token, as None."""
    graph = module.graph
    for node in graph.find_nodes(op="call_function", target=torch.ops.higher_order.with_effects):
        token, node.target, *arguments = node.args
        node.args = tuple(arguments)
        if token is not None:
            token.meta["val"] = None
        results = node.meta["val"][1:]
        node.meta["val"] = results[0] if len(results) == 1 else results or None
        for item in list(node.users):
            if item.args[1] > 0 and len(results) > 1:
                item.update_arg(1, item.args[1] - 1)
            else:
                item.replace_all_uses_with(node if item.args[1] > 0 else None)
                graph.erase_node(item)
    module.recompile()
