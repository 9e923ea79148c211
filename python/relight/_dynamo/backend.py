"""Runs the graphs that `torch.compile` captures.

Weights are arguments of each graph, so whatever changes them is seen at the next call. AOTAutograd
makes a graph of the backward pass where gradients are required, and leaves no writes in either.
"""

import re
import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import fx
from torch._decomp import core_aten_decompositions
from torch._dynamo.backends.common import aot_autograd

import relight
from relight._dynamo.effects import remove_tokens
from relight._dynamo.script import Script, Untranslatable, name_of, relight_has
from relight._dynamo.views import split_off_views

_WHOLE_GRAPH = "a whole graph"
_warned: set[str] = set()


def backend(
    graph: fx.GraphModule,
    inputs: list[Any],
    options: dict[str, Any] | None = None,
    mode: Any = None,
) -> Any:
    """`options` are those of `relight.load`. The modes are Inductor's, and change nothing."""
    compiler = partial(CompiledGraph, options=options or {})
    return aot_autograd(fw_compiler=compiler, decompositions=_decompositions())(graph, inputs)


@cache
def _decompositions() -> dict[Any, Callable[..., Any]]:
    """PyTorch spells out what relight lacks, in terms of operators that it may have."""
    return {
        op: decomposition
        for op, decomposition in core_aten_decompositions().items()
        if isinstance(op, torch._ops.OpOverload)
        and not relight_has(op)
        and not op._schema.is_mutable
        and torch.Tag.nondeterministic_seeded not in op.tags
    }


def _warn_once(what: str, why: str) -> None:
    if (subject := what if what != _WHOLE_GRAPH else why) not in _warned:
        _warned.add(subject)
        warnings.warn(f"relight leaves {what} to PyTorch: {why}", stacklevel=1)


class CompiledGraph:
    """Takes the list of a graph's arguments, and gives its results."""

    def __init__(self, graph: fx.GraphModule, _: list[Any], options: dict[str, Any]) -> None:
        # PyTorch reads this from the instance, to know that it takes its arguments in one list.
        self._boxed_call = True
        remove_tokens(graph)
        self._eager = graph
        self._core, self._take_views = split_off_views(graph)
        self._options: dict[str, Any] = {"threads": torch.get_num_threads()} | options
        self._refused: set[fx.Node] = set()
        # It is None once the whole graph has been left to PyTorch.
        self._loaded: tuple[Script, relight.Module] | None = None
        self._load()

    def __call__(self, arguments: list[Any]) -> Any:
        given = tuple(arguments)
        arguments.clear()
        loaded = self._loaded
        if loaded is None:
            return self._eager(*given)
        script, module = loaded
        try:
            results = module._native.call(None, (*given, *script.constants), True)
        except (relight.Interrupted, relight.OutOfMemory):
            raise
        except relight.Error as error:
            refusal = str(error)
        else:
            return self._take_views(*given, *results)
        # If the fault is the program's, this raises what PyTorch would have.
        results = self._eager(*given)
        self._learn_from(script, refusal)
        return results

    def _load(self) -> None:
        try:
            script = Script(self._core, self._refused)
        except Untranslatable as reason:
            return self._give_up(str(reason))
        for name in script.lacking:
            _warn_once(name, "it has no such operator")
        module = relight.load(
            script.text.encode(), device=script.device, operators=script.operators, **self._options
        )
        self._loaded = script, module

    def _learn_from(self, script: Script, refusal: str) -> None:
        """Leaves the operator that failed to PyTorch from now on, or else the whole graph."""
        reason = refusal.partition("\n")[0]
        line = re.search(r"<memory>:(\d+)", refusal)
        node = script.nodes_by_line.get(int(line[1])) if line else None
        if node is None or node in self._refused:
            return self._give_up(reason)
        _warn_once(name_of(node), reason)
        self._refused.add(node)
        self._load()

    def _give_up(self, reason: str) -> None:
        _warn_once(_WHOLE_GRAPH, reason)
        self._loaded = None
