"""Operators that ONNX Runtime can run, but that PyTorch's exporter lacks or gets wrong."""

from typing import Any

import torch
from torch.onnx.symbolic_helper import parse_args

OPSET = 18


def constant(graph: Any, value: int) -> Any:
    return graph.op("Constant", value_t=torch.tensor([value]))


def index_add(graph: Any, target: Any, dim: int, index: Any, source: Any, alpha: float) -> Any:
    if (dim, alpha) != (0, 1):
        raise NotImplementedError("index_add is exported only for whole rows")
    rows = graph.op("Unsqueeze", index, constant(graph, 1))
    return graph.op("ScatterND", target, rows, source, reduction_s="add")


def scatter_reduce(
    graph: Any, target: Any, dim: int, index: Any, source: Any, how: str, include_self: bool
) -> Any:
    reduction = {"amax": "max", "amin": "min", "sum": "add"}.get(how)
    if not (reduction and include_self):
        raise NotImplementedError("ONNX has no such scatter")
    return graph.op("ScatterElements", target, index, source, axis_i=dim, reduction_s=reduction)


def sort(graph: Any, x: Any, dim: int, descending: bool) -> Any:
    size = graph.op("Gather", graph.op("Shape", x), constant(graph, dim))
    length = graph.op("Reshape", size, constant(graph, 1))
    return graph.op("TopK", x, length, axis_i=dim, largest_i=descending, outputs=2)


def argsort(graph: Any, x: Any, dim: int, descending: bool) -> Any:
    return sort(graph, x, dim, descending)[1]


def linalg_inv(graph: Any, matrix: Any) -> Any:
    return graph.op("com.microsoft::Inverse", matrix).setType(matrix.type())


def linalg_solve(graph: Any, matrix: Any, right: Any, left: Any) -> Any:
    return graph.op("MatMul", linalg_inv(graph, matrix), right)


def teach_onnx_exporter() -> None:
    argument_kinds: dict[Any, str] = {
        index_add: "vivvf",
        scatter_reduce: "vivvsb",
        sort: "vib",
        argsort: "vib",
        linalg_inv: "v",
        linalg_solve: "vvv",
    }
    for symbolic, kinds in argument_kinds.items():
        name = f"aten::{symbolic.__name__}"
        torch.onnx.register_custom_op_symbolic(name, parse_args(*kinds)(symbolic), OPSET)
