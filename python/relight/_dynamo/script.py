"""Writes a graph of ATen operators as TorchScript, with a statement for each node."""

import json
import math
import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import fx
from torch.utils._pytree import tree_leaves

from relight import _native
from relight._dynamo.views import base_of

_aten = torch.ops.aten
_CODES = {
    **{torch.uint8: 0, torch.int8: 1, torch.int16: 2, torch.int32: 3, torch.int64: 4},
    **{torch.float16: 5, torch.float32: 6, torch.float64: 7, torch.bfloat16: 15, torch.bool: 11},
    **{torch.complex64: 9, torch.complex128: 10},
    **{torch.uint16: 27, torch.uint32: 28, torch.uint64: 29},
    **{torch.strided: 0, torch.contiguous_format: 0, torch.preserve_format: 1},
    **{torch.channels_last: 2, torch.channels_last_3d: 3},
}
# What a graph does with its sizes, and with the results of an operator that has several.
_PYTHON: dict[Any, str] = {
    **{operator.add: "{} + {}", operator.sub: "{} - {}", operator.mul: "{} * {}"},
    **{operator.floordiv: "{} // {}", operator.truediv: "{} / {}", operator.mod: "{} % {}"},
    **{operator.eq: "{} == {}", operator.ne: "{} != {}", operator.neg: "-{}"},
    **{operator.lt: "{} < {}", operator.le: "{} <= {}"},
    **{operator.gt: "{} > {}", operator.ge: "{} >= {}"},
    **{operator.and_: "{} & {}", operator.or_: "{} | {}", operator.getitem: "{}[{}]"},
    **{math.floor: "int(math.floor({}))", math.ceil: "int(math.ceil({}))", math.trunc: "int({})"},
    **{torch.sym_max: "max({}, {})", torch.sym_min: "min({}, {})", torch.sym_sum: "sum({})"},
    **{torch.sym_float: "float({})", torch.sym_int: "int({})", torch.sym_not: "not {}"},
    torch.ops.prims.convert_element_type.default: "{}.to({}, False, True)",
    # The graph writes nothing, so a copy is as good as a view, and needs no particular strides.
    **dict.fromkeys((_aten.view.default, _aten._unsafe_view.default), "{}.reshape({})"),
}


class Untranslatable(Exception):
    pass


@cache
def _operator_names() -> frozenset[str]:
    return frozenset(schema.partition("(")[0].partition(".")[0] for schema in _native.operators())


def relight_has(op: Any) -> bool:
    return isinstance(op, torch._ops.OpOverload) and op._schema.name in _operator_names()


def name_of(node: fx.Node) -> str:
    """A custom operator that writes comes wrapped in another, which takes it as an argument."""
    wrapped = [each for each in node.args if isinstance(each, torch._ops.OpOverload)]
    return str(wrapped[0] if wrapped else node.target)


def _type_of(value: Any) -> str:
    kinds = {
        "Tensor": torch.Tensor,
        "bool": bool | torch.SymBool,
        "int": int | torch.SymInt,
        "float": float | torch.SymFloat,
        "NoneType": type(None),
    }
    for name, kind in kinds.items():
        if isinstance(value, kind):
            return name
    raise Untranslatable(f"it has a {type(value).__name__}")


def _code(value: Any) -> str:
    if isinstance(value, fx.Node):
        return f"v_{value.name}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_code, value))}]"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if value is None or isinstance(value, int | float):
        return f"({value!r})"
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, torch.device):
        return f'torch.device("{value}")'
    if isinstance(value, torch.dtype | torch.layout | torch.memory_format) and value in _CODES:
        return str(_CODES[value])
    raise Untranslatable(f"it has {value}")


def _as_traced(node: fx.Node) -> str:
    """The node's value, with its dimensions in the order that PyTorch has them in memory."""
    value = node.meta.get("val")
    if not isinstance(value, torch.Tensor) or node.op != "call_function":
        return _code(node)
    order = list(value.dim_order())
    back = [order.index(dim) for dim in range(len(order))]
    if order == sorted(order):
        return f"{_code(node)}.contiguous()"
    return f"{_code(node)}.permute({order}).contiguous().permute({back})"


class Script:
    """Its function takes the graph's arguments and then `constants`.

    What relight lacks becomes one of `operators`, which calls PyTorch. So does each node that is
    `refused`, and whatever draws random numbers, since those must come from PyTorch's generator.
    """

    def __init__(self, graph: fx.GraphModule, refused: set[fx.Node]) -> None:
        self._graph = graph
        self._refused = refused
        self.operators: dict[str, Callable[..., Any]] = {}
        self.lacking: list[str] = []
        self.nodes_by_line: dict[int, fx.Node] = {}

        nodes = list(graph.graph.nodes)
        self._strided = self._find_strided(nodes)
        tensors = [
            node
            for node in nodes
            if node.op == "get_attr" and isinstance(self._attribute(node), torch.Tensor)
        ]
        self.constants = [self._attribute(node) for node in tensors]
        self.device = self._find_device(
            [*self.constants, *(node.meta.get("val") for node in nodes)]
        )
        parameters = [
            f"{_code(node)}: {_type_of(self._value(node))}"
            for node in (*graph.graph.find_nodes(op="placeholder"), *tensors)
        ]
        lines = [f"def forward({', '.join(parameters)}):"]
        lines += self._sizes_from_tensors(graph.graph.find_nodes(op="placeholder"))
        for node in nodes:
            if node.op == "call_function":
                lines.append(f"  {_code(node)} = {self._expression(node)}")
                self.nodes_by_line[len(lines)] = node
            if node in self._strided:
                lines.append(f"  {_code(node)} = {_as_traced(node)}")
        results = "".join(f"{_as_traced(node)}, " for node in graph.graph.output_node().args[0])
        self.text = "\n".join([*lines, f"  return ({results})\n"])

    def _attribute(self, node: fx.Node) -> Any:
        return operator.attrgetter(node.target)(self._graph)

    def _value(self, node: fx.Node) -> Any:
        return self._attribute(node) if node.op == "get_attr" else node.meta.get("val")

    @staticmethod
    def _sizes_from_tensors(arguments: list[fx.Node]) -> list[str]:
        """A size that varies comes as an argument too, and relight must know that they are one."""
        sizes = {
            str(size): f"{_code(node)}.size({dim})"
            for node in reversed(arguments)
            if isinstance(node.meta.get("val"), torch.Tensor)
            for dim, size in enumerate(node.meta["val"].shape)
        }
        return [
            f"  {_code(node)} = {sizes[str(value)]}"
            for node in arguments
            if isinstance(value := node.meta.get("val"), torch.SymInt) and str(value) in sizes
        ]

    @staticmethod
    def _find_device(values: list[Any]) -> str:
        tensors = [each for each in tree_leaves(values) if isinstance(each, torch.Tensor)]
        for tensor in tensors:
            _code([tensor.dtype, tensor.layout])
        devices = {str(tensor.device) for tensor in tensors} or {"cpu"}
        if len(devices) > 1 or not min(devices).startswith(("cpu", "cuda")):
            raise Untranslatable(f"it has tensors on {' and '.join(sorted(devices))}")
        return devices.pop()

    @staticmethod
    def _find_strided(nodes: list[fx.Node]) -> set[fx.Node]:
        """The tensors whose memory is read by strides that were worked out from PyTorch's."""
        bases = {base_of(node.args[0]) for node in nodes if "as_strided" in str(node.target)}
        offsets = [base.meta["val"].storage_offset() for base in bases if "val" in base.meta]
        if not all(isinstance(offset, int) and offset == 0 for offset in offsets):
            raise Untranslatable("it uses as_strided on a view that it is given")
        return bases

    def _expression(self, node: fx.Node) -> str:
        is_random = torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
        if node in self._refused or (is_random and not self._draws_nothing(node)):
            return self._call_of_pytorch(node)
        try:
            if node.target in _PYTHON:
                return _PYTHON[node.target].format(*map(_code, node.args))
            if relight_has(node.target):
                return self._call(node)
        except Untranslatable:
            pass
        self.lacking.append(name_of(node))
        return self._call_of_pytorch(node)

    @staticmethod
    def _draws_nothing(node: fx.Node) -> bool:
        """Attention counts as random even without its dropout."""
        names = [parameter.name for parameter in node.target._schema.arguments]
        given = dict(zip(names, node.args)) | node.kwargs
        return "dropout_p" in names and not given.get("dropout_p")

    @staticmethod
    def _call(node: fx.Node) -> str:
        """The frontend picks an overload by the types of the arguments."""
        schema = node.target._schema
        arguments: list[str] = []
        for parameter, value in zip(schema.arguments, node.args):
            code = _code(value)
            given = value.meta.get("val") if isinstance(value, fx.Node) else value
            needs_tensor = parameter.name == "self" and str(parameter.type) == "Tensor"
            if needs_tensor and not isinstance(given, torch.Tensor):
                # PyTorch lets a number stand for a tensor, as in `sub.Tensor(1, x)`.
                code = f"torch.scalar_tensor({code}, dtype={_code(node.meta['val'].dtype)})"
            # A dtype is an int, so that `view(x, 6)` would ask for a size.
            arguments.append(
                f"dtype={code}" if node.target is _aten.view.dtype and arguments else code
            )
        arguments += [f"{name}={_code(value)}" for name, value in node.kwargs.items()]
        return f"ops.{schema.name.replace('::', '.')}({', '.join(arguments)})"

    def _call_of_pytorch(self, node: fx.Node) -> str:
        fixed = {
            each: self._attribute(each) for each in node.all_input_nodes if each.op == "get_attr"
        }
        operands = [each for each in node.all_input_nodes if each not in fixed]

        def run(*values: Any) -> Any:
            given = fixed | dict(zip(operands, values))
            arguments, keywords = fx.node.map_arg((node.args, node.kwargs), given.__getitem__)
            result = node.target(*arguments, **keywords)
            return tuple(result) if is_several else result

        value = node.meta.get("val")
        is_several = isinstance(value, list | tuple)
        results = f"(({', '.join(map(_type_of, value))}))" if is_several else _type_of(value)
        parameters = [f"{_type_of(self._value(each))} {_code(each)}" for each in operands]
        name = f"call_{len(self.operators)}"
        self.operators[f"pytorch::{name}({', '.join(parameters)}) -> {results}"] = run
        return f"ops.pytorch.{name}({', '.join(map(_as_traced, operands))})"
