"""Sources, state dicts, names of tuples, and the Python code that runs during a call."""

import gc
import io
import os
import pickle
import signal
import threading
import weakref
from pathlib import Path

import numpy as np
import pytest

import relight

HOSTED = Path(__file__).parent.parent / "fixtures" / "archives" / "hosted.pt"
GATE = "audio::gate(Tensor x, float floor=0.5) -> (Tensor, int)"
GATING = b"""
def forward(x):
    gated, count = torch.ops.audio.gate(x * 2)
    return gated + count
"""
SPINNING = b"""
def forward(x, steps: int):
    for _ in range(steps):
        x = (x + 1).sin()
    return x
"""


def gate(x, floor):
    return np.where(x > floor, x, 0), int((x > floor).sum())


def test_an_open_file_loads():
    with HOSTED.open("rb") as file:
        assert relight.load(file).step() == 1
    with pytest.raises(TypeError, match="'rb'"):
        relight.load(io.StringIO("def forward(): pass"))
    with pytest.raises(TypeError, match="from a list"):
        relight.load([])


def test_a_state_dict_changes_all_or_nothing():
    module = relight.load(HOSTED).eval()
    state = {name: np.asarray(value) for name, value in module.state_dict().items()}
    assert list(state) == ["offset", "body.0.weight", "body.0.bias", "body.2.weight"]
    x = np.ones((1, 3), np.float32)
    before = module.forward(x)
    with pytest.raises(relight.Error, match=r"missing_keys=\['offset'\]"):
        module.load_state_dict({name: state[name] * 2 for name in list(state)[1:]})
    with pytest.raises(relight.Error, match="body.2.weight"):
        module.load_state_dict(state | {"offset": state["offset"] + 1, "body.2.weight": x})
    np.testing.assert_array_equal(module.forward(x), before)

    keys = module.load_state_dict({"offset": state["offset"] + 1, "other": x}, strict=False)
    assert (len(keys.missing_keys), keys.unexpected_keys) == (3, ["other"])
    np.testing.assert_allclose(module.forward(x), before + 1, rtol=1e-6)


def test_named_tuples_keep_their_names_in_a_pickle():
    module = relight.load(b"""
class Span(NamedTuple):
    start: int
    stop: int

def forward(n: int) -> Tuple[Dict[str, List[Span]], Optional[Span], Tuple[int, int]]:
    return {"all": [Span(0, n)]}, None, (n, n)
""")
    spans, none, plain = pickle.loads(pickle.dumps(module(3)))
    assert (repr(spans), none, type(plain)) == ("{'all': [Span(start=0, stop=3)]}", None, tuple)


def test_an_operator_runs_in_both_tiers_and_in_a_pickle():
    module = relight.load(GATING, operators={GATE: gate}, jit="blocking")
    for each in (module, module.clone(), pickle.loads(pickle.dumps(module))):
        for _ in range(4):
            assert each(np.array([0.1, 1.0])).tolist() == [1, 3]


def test_what_an_operator_raises_reaches_the_caller():
    module = relight.load(GATING, operators={GATE: lambda x, floor: (x, 1 // len(x[1:]))})
    with pytest.raises(ZeroDivisionError):
        module(np.ones(1))
    assert module(np.ones(2)).tolist() == [3, 3]
    with pytest.raises(relight.Error, match="must return a tuple"):
        relight.load(GATING, operators={GATE: lambda x, floor: x})(np.ones(1))


def test_a_module_is_freed_although_its_operator_refers_to_it():
    class Owner:
        def __init__(self):
            self.module = relight.load(GATING, operators={GATE: self.gate})

        def gate(self, x, floor):
            return x, 0

    owner = weakref.ref(Owner())
    gc.collect()
    assert owner() is None


@pytest.mark.parametrize("jit", ["off", "blocking"])
def test_ctrl_c_ends_a_long_call(jit):
    module = relight.load(SPINNING, jit=jit, time_limit=60)
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        module(np.zeros(2), 2**62)
    assert module(np.zeros(1), 1) == np.sin(1)


def test_a_handler_that_does_not_raise_lets_the_call_go_on():
    module, seen = relight.load(SPINNING, time_limit=60), []

    def note(number, frame):
        seen.append(number)
        if len(seen) == 3:
            module.cancel()

    before = signal.signal(signal.SIGALRM, note)
    signal.setitimer(signal.ITIMER_REAL, 0.15, 0.15)
    try:
        with pytest.raises(relight.Interrupted, match="cancelled"):
            module(np.zeros(2), 2**62)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
