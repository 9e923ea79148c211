"""The installed package. The tests of torch tensors are skipped where there is no torch."""

import copy
import gc
import pickle
import shutil
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import relight

FIXTURES = Path(__file__).parents[1] / "fixtures"
MLP = FIXTURES / "models/gated_mlp/model.pt"
KEEPER = FIXTURES / "archives/keeper.pt"
SAME = b"def forward(x): return x"
BUMP = b"def forward(x): return x.add_(1)"
INTEGERS = [f"{sign}int{bits}" for sign in ["", "u"] for bits in [8, 16, 32, 64]]
DTYPES = ["bool", *INTEGERS, "float16", "float32", "float64", "complex64", "complex128"]


@pytest.fixture(autouse=True)
def no_cache(monkeypatch):
    monkeypatch.setenv("RELIGHT_CACHE_DIR", "off")


def floats(*numbers):
    return numpy.array(numbers, numpy.float32)


def run_python(source):
    done = subprocess.run([sys.executable, "-c", source], capture_output=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, b"")


def test_both_tiers_agree_with_numpy():
    module = relight.load(MLP)
    weights = module.attributes()
    x = numpy.random.default_rng(0).normal(size=(5, 6)).astype(numpy.float32)

    def linear(name, x):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    expected = linear("down", numpy.tanh(linear("up", x)) / (1 + numpy.exp(-linear("gate", x))))
    assert_allclose(module(x), expected, atol=1e-6)
    module.warm_up("forward", x)
    assert_allclose(module.forward(x), expected, atol=1e-6)
    statistics = module.statistics()
    (version,) = statistics.pop("versions")
    assert version["compile_seconds"] <= statistics.pop("compile_seconds")
    assert (version["method"], version["class"]) == ("forward", "x: float32[*,*]")
    assert (version["why_built"], version["why_freed"]) == ("its class was hot", None)
    assert statistics == {
        "compilations": 1,
        "failed_compilations": 0,
        "interpreted_calls": 1,
        "bailouts": 0,
    }


@pytest.mark.parametrize("dtype", DTYPES)
def test_arrays_are_shared_both_ways(dtype):
    x = numpy.arange(12).astype(dtype).reshape(3, 4).T[::2]
    y = relight.load(SAME)(x)
    assert (y.dtype, y.strides, y.ctypes.data) == (x.dtype, x.strides, x.ctypes.data)


def test_an_array_lives_as_long_as_a_view_of_it():
    x = floats(1, 2)
    watched = weakref.ref(x)
    y = relight.load(BUMP)(x)
    del x
    assert_array_equal(watched(), [2, 3])
    del y
    gc.collect()
    assert watched() is None


class OnlyDLPack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def test_bfloat16_arrays_are_shared():
    x = floats(1, 256).astype(ml_dtypes.bfloat16)
    assert relight.load(BUMP)(x).tolist() == x.tolist() == [2, 256]


def test_a_host_that_forbids_executable_memory_is_served_quietly():
    run_python(f"""
import ctypes, numpy, relight
deny_write_execute = 65
is_denied = ctypes.CDLL(None).prctl(deny_write_execute, 1, 0, 0, 0) == 0
module = relight.load({b"def forward(x): return x * 2 + 1"}, jit="blocking")
for _ in range(5):
    assert module(numpy.ones(2)).tolist() == [3, 3]
assert (module.statistics()["failed_compilations"] > 0) == is_denied
""")


def test_awkward_arrays_are_read_but_never_written():
    frozen = numpy.frombuffer(floats(1, 2).tobytes(), numpy.float32)
    unaligned = numpy.frombuffer(bytearray(b"x" + frozen.tobytes()), numpy.float32, offset=1)
    field = numpy.array([(1, 0), (2, 0)], "f4,u1")["f0"]
    swapped, backwards = floats(1, 2).astype(">f4"), floats(2, 1)[::-1]
    for x in frozen, unaligned, field, swapped, backwards, OnlyDLPack(backwards):
        y = relight.load(SAME)(x)
        assert y.tolist() == [1, 2] and not y.flags.writeable
        with pytest.raises(relight.Error, match="read-only"):
            relight.load(BUMP)(x)


class FirstDlpack:
    """Has the form of DLPack that cannot say read-only, as JAX's arrays do."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **_):
        return self.array.__dlpack__()

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def test_an_array_is_written_only_if_it_says_that_it_may_be():
    x = floats(1, 2)
    array = FirstDlpack(x)
    assert relight.load(SAME)(array).ctypes.data == x.ctypes.data
    with pytest.raises(relight.Error, match="read-only"):
        relight.load(BUMP)(array)
    assert_array_equal(x, [1, 2])

    array.__array_interface__ = x.__array_interface__
    relight.load(BUMP)(array)
    relight.load(BUMP)(x.view(numpy.recarray))
    assert_array_equal(x, [3, 4])


def test_empty_and_scalar_arrays_keep_their_shapes():
    for shape in (), (0,), (2, 0, 3):
        assert relight.load(BUMP)(numpy.zeros(shape)).shape == shape


def test_other_values_go_in_and_come_out():
    module = relight.load(b"def forward(x: Any): return x")
    value = (None, True, -(2**63), 0.5, "größe \udcff", [1, 2], {"a": (1.5,)})
    assert repr(module(value)) == repr(value)
    assert repr(module([numpy.int32(3), numpy.float32(0.5), numpy.True_])) == "[3, 0.5, True]"


def test_what_a_script_cannot_take_is_named():
    module = relight.load(b"def forward(x: Any): return x")
    endless = []
    endless.append(endless)
    for value, error, text in [
        ({1}, TypeError, "set"),
        (numpy.zeros(2, "longdouble"), TypeError, "float128"),
        (numpy.array(["a"]), TypeError, "U1"),
        (2**63, OverflowError, "too big"),
        (endless, RecursionError, "converting"),
    ]:
        with pytest.raises(error, match=text):
            module(value)


def test_keywords_skip_over_defaults():
    module = relight.load(b"def forward(a: int, b: int = 2, *, self: int = 3): return a, b, self")
    assert module(1, self=4) == module.forward(self=4, a=1) == (1, 2, 4)
    with pytest.raises(TypeError, match="no parameter 'a'"):
        module(1, a=1)
    with pytest.raises(TypeError, match="missing the argument 'a'"):
        module(b=1)


def test_errors_name_their_cause():
    with pytest.raises(relight.Error, match=r"out of range[\s\S]*at <memory>:1:.*x\[5\]"):
        relight.load(b"def forward(x): return x[5]")(floats(1))
    with pytest.raises(relight.Error, match="absent.pt: No such file"):
        relight.load("absent.pt")
    with pytest.raises(relight.OutOfMemory, match="limit of 100"):
        relight.load(MLP, memory_limit=100)(numpy.zeros((9, 6), numpy.float32))
    with pytest.raises(ValueError, match="jit must be one of"):
        relight.load(MLP, jit="on")
    assert not hasattr(relight.load(MLP), "backward")


def test_kernels_are_cached_where_the_options_say(tmp_path, monkeypatch):
    monkeypatch.setenv("RELIGHT_CACHE_DIR", str(tmp_path / "usual"))
    for folder, used in [("", []), (tmp_path / "own", ["own"]), (None, ["own", "usual"])]:
        relight.load(BUMP, cache_folder=folder).warm_up("forward", floats(1, 2))
        assert sorted({entry.parts[-3] for entry in tmp_path.glob("*/*/*")}) == used


def test_a_pack_is_loaded_but_not_pickled(tmp_path):
    model, pack = tmp_path / "model.py", tmp_path / "model.pack"
    model.write_text("def forward(x):\n    return x * x + 1\n")
    command = Path(__file__).parents[2] / "build" / "relight"
    subprocess.run([command, "compile", model, "f32[2]", "--out", pack], check=True)
    module = relight.load(model, precompiled=pack)
    assert "relight-pack" in Path("/proc/self/maps").read_text()
    with pytest.raises(relight.Error, match="made for another model"):
        relight.load(MLP, precompiled=pack)
    pack.unlink()
    for each in [module, pickle.loads(pickle.dumps(module))]:
        assert each(floats(1, 2)).tolist() == [2, 5]


def test_attributes_and_extra_files():
    module = relight.load(KEEPER)
    assert not module.get("weight").flags.writeable
    module.set("weight", floats(5, 6))
    assert_array_equal(module.weights(), [5, 6])
    assert relight.load(FIXTURES / "archives/assorted.ptl").extra_files() == {
        "labels.txt": b"cat\ndog\n"
    }


@pytest.mark.parametrize("copier", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_copy_goes_on_from_the_same_state(copier):
    module = relight.load(KEEPER)
    module.set("gain", 2)
    module(floats(1, 1))
    other = copier(module)
    for _ in range(3):
        assert_array_equal(other(floats(1, 1)), module(floats(1, 1)))
    assert other.get("history") == [1, 2, 3, 4]


def test_a_pickle_of_the_first_release_still_opens():
    module = pickle.loads((FIXTURES / "released/keeper.pickle").read_bytes())
    assert_array_equal(module(floats(1, 1)), [22, 42])
    assert module.get("history") == [1, 2]


@pytest.mark.parametrize("copier", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_copy_stays_in_eval_mode(copier):
    module = copier(relight.load(FIXTURES / "archives/in_training.pt").eval())
    x = floats([1, 2], [3, 6])
    assert_allclose(module(x), x, rtol=1e-6)


@pytest.mark.parametrize("seed", [7, numpy.int64(7), 7 - 2**32])
def test_a_seed_gives_the_numbers_of_pytorch(seed):
    module = relight.load(b"def forward(): return torch.rand([2])")
    relight.manual_seed(seed)
    assert module().tolist() == [0.5349225401878357, 0.19880318641662598]


def test_a_pickle_needs_no_file_but_pickling_does(tmp_path):
    path = Path(shutil.copy(KEEPER, tmp_path))
    module = relight.load(path)
    pickled = pickle.dumps(module)
    path.unlink()
    assert_array_equal(pickle.loads(pickled)(floats(1, 1)), [1, 2])
    with pytest.raises(relight.Error, match="not as it was at loading"):
        pickle.dumps(module)


def test_a_call_releases_the_gil():
    module = relight.load(
        b"""
def forward(flags):
    flags[0] = 1
    for _ in range(10000000):
        if bool(flags[1]):
            return True
    return False
""",
        jit="off",
    )
    flags = floats(0, 0)

    def answer():
        while not flags[0]:
            time.sleep(0.001)
        flags[1] = 1

    threading.Thread(target=answer, daemon=True).start()
    assert module(flags)


def test_exiting_is_clean_while_threads_call_and_compile():
    run_python(f"""
import sys, threading, time, numpy, relight
module = relight.load({str(MLP)!r})
def call():
    while True:
        module(numpy.zeros((1, 6), numpy.float32))
for _ in range(3):
    threading.Thread(target=call, daemon=True).start()
time.sleep(0.01)
assert "torch" not in sys.modules
""")


def test_bfloat16_reaches_numpy_as_float32():
    result = relight.load(b"def forward(x): return x.t().bfloat16()")(numpy.array([[1.5, -3]]))
    assert (result.dtype, result.tolist()) == (numpy.float32, [[1.5], [-3]])


def test_a_forked_process_goes_on_compiling():
    run_python(f"""
import os, signal, numpy, relight
module = relight.load({str(MLP)!r})
module.warm_up("forward", numpy.zeros((1, 6), numpy.float32))
if os.fork() == 0:
    signal.alarm(60)
    module.warm_up("forward", numpy.zeros((2, 6), numpy.float32))
    assert module.statistics()["compilations"] > 1
else:
    assert os.wait()[1] == 0
""")


def test_torch_tensors_give_torch_tensors():
    torch = pytest.importorskip("torch")
    same = relight.load(SAME)
    for dtype in [*DTYPES, "bfloat16"]:
        x = torch.arange(6).to(getattr(torch, dtype)).view(2, 3).t()
        y = same(x)
        assert (y.dtype, y.stride(), y.data_ptr()) == (x.dtype, x.stride(), x.data_ptr())
    assert same(torch.nn.Parameter(torch.ones(1))).tolist() == [1]
    assert same(torch.tensor([1j]).conj()).tolist() == [-1j]
    assert same(torch.tensor([1j]).conj().imag).tolist() == [-1]

    x = torch.randn(4, 6)
    torch.testing.assert_close(relight.load(MLP)(x), torch.jit.load(MLP)(x))


@pytest.mark.parametrize("imports", ["torch, relight", "relight, torch"])
def test_torch_may_be_imported_before_or_after(imports):
    pytest.importorskip("torch")
    run_python(f"""
import {imports}
module, x = relight.load({str(MLP)!r}), torch.ones(1, 6)
module.warm_up("forward", x)
torch.testing.assert_close(module(x), torch.jit.load({str(MLP)!r})(x))
""")


def test_an_endless_call_ends_at_its_time_limit_or_when_cancelled():
    source = b"def forward(n: int):\n  while n > 0: n += n % 2\n  return n"
    module = relight.load(source, time_limit=0.01)
    with pytest.raises(relight.Interrupted, match="time limit"):
        pickle.loads(pickle.dumps(module))(2)

    module.set_time_limit(0)
    with ThreadPoolExecutor() as pool:
        call = pool.submit(module, 2)
        while not call.done():
            module.cancel()
            time.sleep(0.001)
    with pytest.raises(relight.Interrupted, match="cancelled"):
        call.result()
    assert module(-1) == -1


def test_gradients_of_marked_arrays():
    module = relight.load(b"def forward(x, y): return (x * x * y).sum(), x * y")
    x, y = relight.Variable(floats(1, 2)), floats(3, 4)
    (total, _), (slope,) = module.call_with_gradients(x, y, weights=(1, None))
    assert total == 19
    assert_array_equal(slope, [6, 16])

    _, pullback = module.call_with_pullback(x, relight.Variable(y), method="forward")
    assert_array_equal(pullback((None, floats(1, 0))), [[3, 0], [1, 0]])
    with pytest.raises(relight.Error, match="no argument is marked"):
        module.call_with_gradients(y, y)


def test_a_torch_tensor_keeps_its_mark():
    torch = pytest.importorskip("torch")
    module = relight.load(b"def forward(x): return x.square().sum()")
    _, (slope,) = module.call_with_gradients(torch.tensor([1.0, 2.0], requires_grad=True))
    assert slope.tolist() == [2, 4]
