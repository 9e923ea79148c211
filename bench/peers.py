"""The engines that relight is timed against.

A peer has several routes by which a model can reach it, and takes the first that gives PyTorch's
results. A route returns a function, and the calls in the form that the function takes.
"""

import copy
import io
import warnings
from collections.abc import Callable
from typing import Any

import torch
from onnx_operators import teach_onnx_exporter
from torch import Tensor, nn
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten
from workloads import Calls, Setup

Runner = Callable[..., Any]
Route = Callable[[nn.Module, Calls], tuple[Runner, Calls]]


def tensors_of(call: tuple[Any, ...]) -> tuple[Tensor, ...]:
    return tuple(leaf for leaf in tree_leaves(call) if isinstance(leaf, Tensor))


class Flat(nn.Module):
    """Takes and returns tensors alone, for a tracer. The other arguments are the example's."""

    def __init__(self, module: nn.Module, example: tuple[Any, ...]) -> None:
        super().__init__()
        self.module, (self.leaves, self.structure) = module, tree_flatten(example)
        self.eval()

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        given = iter(inputs)
        leaves = [next(given) if isinstance(leaf, Tensor) else leaf for leaf in self.leaves]
        with warnings.catch_warnings():
            # A trace that baked in a decision on data would win by doing less.
            warnings.filterwarnings("error", "Converting a tensor", module="workloads")
            return tuple(tree_leaves(self.module(*tree_unflatten(leaves, self.structure))))


def scripted(module: nn.Module, calls: Calls) -> Setup:
    return torch.jit.script(module), [tuple(map(torch.as_tensor, call)) for call in calls]


def flattened(module: nn.Module, calls: Calls) -> Setup:
    return Flat(module, calls[0]), [tensors_of(call) for call in calls]


def sizes_of(calls: Calls) -> list[list[int]]:
    """Gives each input's sizes, with -1 for those that differ between calls."""
    by_input = (zip(*(tensor.shape for tensor in column)) for column in zip(*calls))
    return [[seen[0] if len(set(seen)) == 1 else -1 for seen in axes] for axes in by_input]


def require_unwritten_arguments(module: nn.Module, calls: Calls) -> None:
    """ONNX Runtime and OpenVINO would leave such a write out."""
    call = copy.deepcopy(calls[0])
    versions = [tensor._version for tensor in tensors_of(call)]
    module(*call)
    if versions != [tensor._version for tensor in tensors_of(call)]:
        raise NotImplementedError("the model writes to its arguments")


def as_onnx(module: nn.Module, example: tuple[Any, ...], calls: Calls) -> bytes:
    teach_onnx_exporter()
    axes = {
        f"input{index}": [axis for axis, size in enumerate(sizes) if size < 0]
        for index, sizes in enumerate(sizes_of(calls))
    }
    saved = io.BytesIO()
    torch.onnx.export(module, example, saved, dynamo=False, input_names=[*axes], dynamic_axes=axes)
    return saved.getvalue()


def scripted_to_onnx(module: nn.Module, calls: Calls) -> tuple[bytes, Calls]:
    require_unwritten_arguments(module, calls)
    script, inputs = scripted(module, calls)
    return as_onnx(script, calls[0], inputs), inputs


def traced_to_onnx(module: nn.Module, calls: Calls) -> tuple[bytes, Calls]:
    require_unwritten_arguments(module, calls)
    flat, inputs = flattened(module, calls)
    return as_onnx(flat, inputs[0], inputs), inputs


def eager(module: nn.Module, calls: Calls) -> tuple[Runner, Calls]:
    return module, calls


def torchscript(module: nn.Module, calls: Calls) -> tuple[Runner, Calls]:
    return torch.jit.freeze(torch.jit.script(module)), calls


def torchscript_traced(module: nn.Module, calls: Calls) -> tuple[Runner, Calls]:
    return torch.jit.freeze(torch.jit.trace(module, calls[0], check_trace=False)), calls


def inductor(module: nn.Module, calls: Calls, cuda_graphs: bool = False) -> tuple[Runner, Calls]:
    options = {"freezing": True, "triton.cudagraphs": cuda_graphs}
    if not hasattr(module, "step"):
        return torch.compile(module, options=options), calls
    module.step = torch.compile(module.step, options=options)
    return module, calls


def is_float64(calls: Calls) -> bool:
    return any(tensor.dtype == torch.float64 for tensor in tensors_of(calls[0]))


def in_onnxruntime(model: bytes, inputs: Calls) -> tuple[Runner, Calls]:
    import onnxruntime as ort

    settings = ort.SessionOptions()
    settings.intra_op_num_threads = torch.get_num_threads()
    # This rewrite makes an operator that has no float64 kernel.
    unwanted = ["QuickGeluFusion"] if is_float64(inputs) else []
    providers = ["CPUExecutionProvider"]
    session = ort.InferenceSession(model, settings, providers, disabled_optimizers=unwanted)
    used = {each.name: int(each.name.removeprefix("input")) for each in session.get_inputs()}
    feeds = [{name: call[index].numpy() for name, index in used.items()} for call in inputs]
    return session.run, [(None, feed) for feed in feeds]


def onnxruntime(module: nn.Module, calls: Calls) -> tuple[Runner, Calls]:
    return in_onnxruntime(*scripted_to_onnx(module, calls))


def onnxruntime_traced(module: nn.Module, calls: Calls) -> tuple[Runner, Calls]:
    return in_onnxruntime(*traced_to_onnx(module, calls))


def in_openvino(source: bytes | nn.Module, inputs: Calls) -> tuple[Runner, Calls]:
    import openvino as ov

    if is_float64(inputs):
        raise NotImplementedError("OpenVINO computes float64 in float32")
    core = ov.Core()
    if isinstance(source, bytes):
        model = core.read_model(source)
    else:
        sizes = [ov.PartialShape(each) for each in sizes_of(inputs)]
        model = ov.convert_model(source, example_input=inputs[0], input=sizes)
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
        # Without these two, it takes fewer threads than it is given, and computes in bfloat16.
        "ENABLE_HYPER_THREADING": True,
        "INFERENCE_PRECISION_HINT": "f32",
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()

    def infer(feed: dict[int, Any], owners: tuple[Tensor, ...]) -> Any:
        return request.infer(feed, share_outputs=True).to_tuple()

    def feed_of(call: tuple[Tensor, ...]) -> dict[int, Any]:
        return dict(enumerate(ov.Tensor(x.numpy(), shared_memory=x.dim() > 0) for x in call))

    return infer, [(feed_of(call), call) for call in inputs]


def openvino(module: nn.Module, calls: Calls) -> tuple[Runner, Calls]:
    require_unwritten_arguments(module, calls)
    return in_openvino(*scripted(module, calls))


def openvino_traced(module: nn.Module, calls: Calls) -> tuple[Runner, Calls]:
    require_unwritten_arguments(module, calls)
    flat, inputs = flattened(module, calls)
    return in_openvino(torch.jit.trace(flat, inputs[0], check_trace=False), inputs)


def openvino_by_onnx(module: nn.Module, calls: Calls) -> tuple[Runner, Calls]:
    return in_openvino(*scripted_to_onnx(module, calls))


def openvino_by_traced_onnx(module: nn.Module, calls: Calls) -> tuple[Runner, Calls]:
    return in_openvino(*traced_to_onnx(module, calls))


ROUTES: dict[str, list[Route]] = {
    "eager": [eager],
    "torchscript": [torchscript, torchscript_traced],
    "inductor": [inductor],
    "onnxruntime": [onnxruntime, onnxruntime_traced],
    "openvino": [openvino_traced, openvino, openvino_by_onnx, openvino_by_traced_onnx],
}
SCRIPTING_ROUTES: list[Route] = [torchscript, onnxruntime, openvino, openvino_by_onnx]


def routes(peer: str, is_scriptable: bool) -> list[Route]:
    return [route for route in ROUTES[peer] if is_scriptable or route not in SCRIPTING_ROUTES]
