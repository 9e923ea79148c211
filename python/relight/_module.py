from __future__ import annotations

import operator
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

from relight import _native
from relight._named_tuples import with_names
from relight._sources import File, contents_of

_JIT_MODES = ("background", "blocking", "off")
_DEVICES = ("cpu", "cuda")


def load(
    source: Any,
    *,
    jit: Literal["background", "blocking", "off"] = "background",
    threads: int = 0,
    copy_weights: bool = False,
    device: str = "cpu",
    cuda_stream: int = 0,
    cache_folder: str | os.PathLike[str] | None = None,
    memory_limit: int = 0,
    time_limit: float = 0,
    tensor_cores: bool = False,
    defer_index_errors: bool = False,
    operators: Mapping[str, Callable[..., Any]] | None = None,
    precompiled: str | os.PathLike[str] | None = None,
) -> Module:
    """Loads what torch.jit.save or torch.export.save wrote, or TorchScript source.

    source: a path, the file's contents, an open binary file, a ScriptModule or an ExportedProgram.
    jit: whether another thread compiles, the calling one, or none.
    threads: for one kernel, the caller included. 0 for one for each usable core.
    copy_weights: whether no weight stays in the file's pages.
    device: "cpu", "cuda", or a name such as "cuda:1".
    cuda_stream: for the module's own work. Each call is also ordered with torch's current stream.
    cache_folder: for compiled kernels. None for the usual one, and "" for none.
    memory_limit: in bytes, for the tensors of the module and its clones. 0 for none.
    time_limit: in seconds, for each call, and for the scripts that loading runs. 0 for none.
    tensor_cores: whether relight's own kernels use them for 16-bit floats.
    defer_index_errors: whether a bad index on a GPU raises only when something next waits.
    operators: a function for each schema, such as "audio::gate(Tensor x, float floor) -> Tensor".
    precompiled: a pack that `relight compile` has made for this model.
    """
    if min(threads, cuda_stream, memory_limit) < 0:
        raise ValueError("threads, cuda_stream and memory_limit cannot be negative")
    kind, _, index = str(device).partition(":")
    if index and not (kind == "cuda" and index.isascii() and index.isdigit() and len(index) < 4):
        raise ValueError(f"there is no device {device!r}")
    options: dict[str, Any] = {
        "jit": _code("jit", jit, _JIT_MODES),
        "threads": threads,
        "copy_weights": copy_weights,
        "device": _code("device", kind, _DEVICES),
        "cuda_stream": cuda_stream,
        "cache_folder": None if cache_folder is None else os.fsencode(cache_folder),
        "memory_limit": memory_limit,
        "time_limit": time_limit,
        "cuda_device": int(index or 0),
        "tensor_cores": tensor_cores,
        "defer_index_errors": defer_index_errors,
        "operators": dict(operators or {}),
    }
    # A pickle holds the options, and may be opened where the pack is missing or does not fit.
    pack = os.fsencode(precompiled or "")
    if not isinstance(source, str | os.PathLike):
        contents = contents_of(source)
        return Module(_native.load(contents, False, **options, precompiled=pack), contents, options)
    file = File.at(source)
    return Module(
        _native.load(os.fsencode(source), True, **options, precompiled=pack), file, options
    )


def manual_seed(seed: int) -> None:
    """This thread's calls then draw what PyTorch's CPU kernels draw after `torch.manual_seed`."""
    _native.manual_seed(operator.index(seed) % 2**64)


def trim_gpu_memory() -> None:
    """Gives back the memory on GPUs that modules keep for their later calls."""
    _native.trim_gpu_memory()


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]


class Module:
    """A loaded model. Call it, or any of its methods by name, as in `module.encode(x)`.

    Results are torch tensors if any argument is one, and otherwise NumPy arrays. Neither way is
    anything copied. Calls release the GIL. Many threads may use one module, and calls of methods
    that write state take turns.
    """

    def __init__(
        self, native: _native.Module, origin: File | bytes, options: dict[str, Any]
    ) -> None:
        """Use `relight.load`."""
        self._native = native
        self._methods = native.methods()
        self._origin = origin
        # These keep the functions of the operators alive.
        self._options = options
        self._named_tuples: dict[str | None, Any] = {}

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        """Runs `forward`, between the module's hooks if it has any."""
        if keywords:
            arguments = self._bind(None, arguments, keywords)
        return self._named(None, self._native.call(None, arguments))

    def call(self, method: str, /, *arguments: Any, **keywords: Any) -> Any:
        return self._named(
            method, self._native.call(method, self._bind(method, arguments, keywords))
        )

    def call_with_gradients(
        self, *arguments: Any, weights: Any = None, method: str | None = None
    ) -> tuple[Any, list[Any]]:
        """Gives the result, and the gradient of its weighted sum by each marked array.

        An array is marked by `relight.Variable`, and a torch tensor also by its `requires_grad`.
        `weights` has the form of the result, with an array or a number for each tensor that counts.
        A result that is one number needs none.
        """
        result, gradients = self._native.call_with_gradients(method, arguments, weights)
        return self._named(method, result), gradients

    def call_with_pullback(
        self, *arguments: Any, method: str | None = None
    ) -> tuple[Any, Callable[..., list[Any]]]:
        """Gives the result, and a function that takes weights and gives the gradients."""
        result, native = self._native.call_with_pullback(method, arguments)
        return self._named(method, result), _Pullback(native, self._options.get("operators"))

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in vars(self).get("_methods", ()):
            raise AttributeError(f"the model has no method '{name}'; get() reads its attributes")
        return partial(self.call, name)

    def warm_up(self, method: str, /, *arguments: Any, **keywords: Any) -> None:
        """Returns once calls like this one run compiled code. Changes no state and no argument."""
        self._native.warm_up(method, self._bind(method, arguments, keywords))

    def allow_compilation(self, allowed: bool) -> None:
        """For the module and its clones."""
        self._native.allow_compilation(allowed)

    def synchronize(self) -> None:
        """Waits for the module's work on a GPU. Raises for a bad index whose error was deferred."""
        self._native.synchronize()

    def cancel(self) -> None:
        """From another thread. The calls that are under way raise `Interrupted`."""
        self._native.cancel()

    def set_time_limit(self, seconds: float) -> None:
        """For later calls and later clones. 0 for none."""
        self._native.set_time_limit(seconds)
        self._options = self._options | {"time_limit": seconds}

    def eval(self) -> Module:
        """Ends training mode for good, in all submodules and later clones. Returns the module."""
        self._native.eval()
        return self

    def clone(self) -> Module:
        """Shares the weights, the compiled code and the options, and copies the state."""
        return Module(self._native.clone(), self._origin, self._options)

    def get(self, name: str) -> Any:
        """By a name such as "encoder.0.weight". A weight is a read-only array."""
        return self._native.get(name, False)

    def set(self, name: str, value: Any) -> None:
        """Copies the value, to every name of a weight. A call under way keeps the old one."""
        self._native.set({name: value})

    def state_dict(self) -> dict[str, Any]:
        """The parameters and the buffers: torch tensors once torch is imported, and else arrays."""
        return {name: self._native.get(name, "torch" in sys.modules) for name in self._weights()}

    def load_state_dict(self, state: Mapping[str, Any], strict: bool = True) -> IncompatibleKeys:
        """Copies the tensors. A call sees all of the change or none."""
        known = dict.fromkeys(self._weights())
        keys = IncompatibleKeys(
            [name for name in known if name not in state],
            [name for name in state if name not in known],
        )
        if strict and (keys.missing_keys or keys.unexpected_keys):
            raise _native.Error(f"the state dict does not fit the model: {keys}")
        self._native.set({name: state[name] for name in known if name in state})
        return keys

    def methods(self) -> list[str]:
        return list(self._methods)

    def parameters(self, method: str) -> list[tuple[Any, ...]]:
        """`(name, type)` or `(name, type, default)` for each of the method's parameters."""
        return self._native.parameters(method)

    def attributes(self) -> dict[str, Any]:
        return self._native.attributes()

    def save_state(self) -> bytes:
        """The attributes that were set or that a method may write, in the format of torch.save."""
        return self._native.save_state()

    def load_state(self, contents: bytes) -> None:
        """Also takes a saved `state_dict`. A call sees all of the change or none."""
        self._native.load_state(contents)

    def extra_files(self) -> dict[str, bytes]:
        files = self._native.extra_files()
        return {name: text.encode(errors="surrogateescape") for name, text in files.items()}

    def statistics(self) -> dict[str, Any]:
        """The counts "compilations", "failed_compilations", "interpreted_calls" and "bailouts".

        Also "compile_seconds", and "versions": for each version of optimized code, a dict with its
        "class" of call, its "calls", "why_built" and "why_freed".
        """
        return self._native.statistics()

    def __reduce__(self) -> tuple[Any, ...]:
        """The whole model travels, with its state, so the other side needs no file."""
        contents = self._origin if isinstance(self._origin, bytes) else self._origin.read()
        return _restore, (contents, self._options | {"cuda_stream": 0}, self.save_state())

    def __deepcopy__(self, memo: dict[int, Any]) -> Module:
        return self.clone()

    def _weights(self) -> list[str]:
        members = self._native.members().items()
        return [name for name, kind in members if kind in ("parameter", "buffer")]

    def _named(self, method: str | None, result: Any) -> Any:
        if method not in self._named_tuples:
            self._named_tuples[method] = self._native.named_tuples(method)
        form = self._named_tuples[method]
        return result if form is None else with_names(result, form)

    def _bind(
        self, method: str | None, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> tuple[Any, ...]:
        if not keywords:
            return arguments
        title = f"{method or 'forward'}()"
        rest = self._native.parameters(method)[len(arguments) :]
        for name in keywords.keys() - {name for name, *_ in rest}:
            raise TypeError(f"{title} has no parameter '{name}' left to fill")
        for name, _, *default in rest:
            if name not in keywords and not default:
                raise TypeError(f"{title} is missing the argument '{name}'")
            arguments += (keywords[name] if name in keywords else default[0],)
        return arguments


@dataclass(frozen=True)
class _Pullback:
    """It keeps the functions of the operators alive, as it may outlive its module."""

    native: _native.Pullback
    operators: object

    def __call__(self, weights: Any = None) -> list[Any]:
        return self.native(weights)


def _code(option: str, choice: str, choices: tuple[str, ...]) -> int:
    if choice not in choices:
        raise ValueError(f"{option} must be one of {choices}, but is {choice!r}")
    return choices.index(choice)


def _restore(contents: bytes, options: dict[str, Any], state: bytes) -> Module:
    """Pickles name this function."""
    module = Module(_native.load(contents, False, **options), contents, options)
    module.load_state(state)
    return module
