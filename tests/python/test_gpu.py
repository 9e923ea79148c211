"""The package on the stand-in driver, with makers of arrays that tell what they are asked."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

STAND_IN = Path(__file__).parents[2] / "build/fake-cuda"

# Its arrays are on the GPU, and are written on a stream of its own. `read` waits only for that one.
PRELUDE = """
import ctypes, sys, types
from ctypes import POINTER, byref, c_float, c_int32, c_int64, c_size_t, c_uint8, c_uint16, c_void_p

import relight

cuda = ctypes.CDLL("libcuda.so.1")
context, stream, event = c_void_p(), c_void_p(), c_void_p()
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(byref(context), 0)
cuda.cuCtxPushCurrent_v2(context)
cuda.cuStreamCreate(byref(stream), 1)
cuda.cuEventCreate(byref(event), 0)


class Managed(ctypes.Structure):
    _fields_ = [
        ("data", c_void_p), ("kind", c_int32), ("device", c_int32), ("rank", c_int32),
        ("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16), ("sizes", POINTER(c_int64)),
        ("strides", c_void_p), ("offset", c_int64), ("owner", c_void_p), ("deleter", c_void_p),
    ]


class Array:
    def __init__(self, number):
        data = c_void_p()
        cuda.cuMemAlloc_v2(byref(data), c_size_t(4))
        cuda.cuMemcpyHtoDAsync_v2(data, byref(c_float(number)), c_size_t(4), stream)
        self.managed = Managed(data, 2, 0, 1, 2, 32, 1, (c_int64 * 1)(1))

    def capsule(self):
        make = ctypes.pythonapi.PyCapsule_New
        make.restype = ctypes.py_object
        return make(byref(self.managed), b"dltensor", None)


def read(capsule):
    pointer = ctypes.pythonapi.PyCapsule_GetPointer
    pointer.restype = POINTER(Managed)
    data, number = pointer(ctypes.py_object(capsule), b"dltensor")[0].data, c_float()
    cuda.cuMemcpyDtoHAsync_v2(byref(number), c_void_p(data), c_size_t(4), stream)
    return number.value


module = relight.load(b"def forward(x): return x * 2", device="cuda")
"""


def run_on_stand_in(source):
    if not STAND_IN.exists():
        pytest.skip("needs the stand-in driver")
    environment = os.environ | {"LD_LIBRARY_PATH": str(STAND_IN), "RELIGHT_CACHE_DIR": "off"}
    command = [sys.executable, "-c", PRELUDE + source]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_call_is_ordered_with_the_current_stream_of_torch():
    run_on_stand_in("""
class Tensor(Array):
    requires_grad = False
    resolve_conj = resolve_neg = lambda self: self

current = types.SimpleNamespace(cuda_stream=stream.value)
sys.modules["torch"] = types.SimpleNamespace(
    Tensor=Tensor, to_dlpack=Tensor.capsule, from_dlpack=read,
    cuda=types.SimpleNamespace(is_initialized=lambda: True, current_stream=lambda device: current),
)
tensors = [Tensor(number) for number in range(8)]
assert [module(tensor) for tensor in tensors] == [2 * number for number in range(8)]
""")


def test_the_maker_of_another_array_is_told_the_stream():
    run_on_stand_in("""
class Foreign(Array):
    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, stream=-1):
        if stream != -1:
            cuda.cuEventRecord(event, globals()["stream"])
            cuda.cuStreamWaitEvent(c_void_p(stream), event, 0)
        return self.capsule()

array = Foreign(21)
assert module(array).tolist() == [42]
""")


def test_a_module_runs_on_the_gpu_that_is_named_and_keeps_it_in_a_pickle():
    run_on_stand_in("""
import numpy, pickle
second = relight.load(b"def forward(x): return str(x.device)", device="cuda:1")
assert pickle.loads(pickle.dumps(second))(numpy.ones(1)) == "cuda:1"
relight.trim_gpu_memory()
""")
