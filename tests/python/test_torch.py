"""What needs PyTorch: live modules, state dicts and torch.compile."""

import io
import warnings
from typing import List, NamedTuple

import pytest

import relight

torch = pytest.importorskip("torch")
nn = torch.nn
assert_close = torch.testing.assert_close


class Peak(NamedTuple):
    height: torch.Tensor
    place: torch.Tensor


torch.utils._pytree._register_namedtuple(Peak, serialized_type_name="tests.Peak")


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.GELU())
        self.scale = torch.tensor(2.0)

    def forward(self, x: torch.Tensor) -> List[Peak]:
        height, place = (self.layers(x) * self.scale).max(1)
        return [Peak(height, place)]


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.manual_seed(0)
    torch.compiler.reset()
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "relight leaves")
        yield


def compiled(function, **options):
    return torch.compile(function, backend="relight", options={"jit": "blocking"}, **options)


@pytest.mark.parametrize(
    "capture", [torch.jit.script, lambda model: torch.export.export(model, (torch.ones(3, 4),))]
)
def test_a_live_module_loads_with_its_names_and_its_state(capture):
    model, other, x = Network().eval(), Network().eval(), torch.randn(3, 4)
    module = relight.load(capture(model))
    (peak,) = module(x)
    assert (type(peak).__name__, peak._fields) == ("Peak", ("height", "place"))
    assert_close(peak.height, model(x)[0].height)
    assert_close(module.state_dict(), dict(model.state_dict()))

    assert module.load_state_dict(other.state_dict()) == ([], [])
    assert_close(module(x)[0].height, other(x)[0].height)
    model.load_state_dict(module.state_dict())
    assert_close(model(x), other(x))


def test_a_module_that_was_not_captured_is_refused():
    with pytest.raises(TypeError, match="script or export"):
        relight.load(Network())
    saved = io.BytesIO(torch.jit.script(Network()).save_to_buffer())
    assert relight.load(saved).methods() == ["forward"]


@torch.no_grad()
def test_compile_follows_sizes_and_weights():
    model = nn.Sequential(nn.Conv2d(3, 16, 3), nn.ReLU(), nn.Flatten(2), nn.LazyLinear(5))
    model(torch.ones(1, 3, 8, 8))
    fast = compiled(model)
    for batch in (1, 2, 2, 2, 2, 5, 3, 3):
        x = torch.randn(batch, 3, 8, 8)
        assert_close(fast(x), model(x))
        # Not even the tensor's version counts this write.
        model[0].weight.data.mul_(-1.1)


def test_compile_trains_as_pytorch_does():
    def build():
        torch.manual_seed(1)
        encoder = nn.TransformerEncoderLayer(8, 2, 16, dropout=0, batch_first=True)
        return nn.Sequential(
            nn.Conv1d(3, 4, 3, padding=1), nn.BatchNorm1d(4), encoder, nn.Dropout(0.3)
        ).double()

    def train(model, run):
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        for batch in (2, 2, 2, 2, 3, 5):
            optimizer.zero_grad()
            run(torch.randn(batch, 3, 8, dtype=torch.float64)).sin().mean().backward()
            optimizer.step()
        return model.state_dict()

    model = build()
    expected = train(model, model)
    model = build()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        assert_close(train(model, compiled(model)), expected)


def test_compile_keeps_views_writes_and_strides_across_a_break():
    def function(x, total):
        total += x.sum()
        turned = x.t() * 2
        torch._dynamo.graph_break()
        return x[1:], turned, turned[1:, 2], turned.sin().as_strided((2, 2), (1, 3), 1), 1 - x

    fast = compiled(function)
    for rows in (3, 3, 3, 3, 4):
        x, total, expected_total = torch.randn(rows, 4), torch.zeros(()), torch.zeros(())
        results = fast(x, total)
        assert_close(results, function(x, expected_total), check_stride=True)
        assert_close(total, expected_total)
        assert results[0].data_ptr() == x[1].data_ptr()
        assert results[2].data_ptr() == results[1][1:, 2].data_ptr()


def test_compile_leaves_to_pytorch_what_relight_lacks():
    @torch.library.custom_op("tests::halves", mutates_args=())
    def halves(x: torch.Tensor, factor: float) -> list[torch.Tensor]:
        return [half * factor for half in x.chunk(2)]

    halves.register_fake(lambda x, factor: [half.clone() for half in x.chunk(2)])

    def function(x):
        first, second = halves(x.sin(), 3.0)
        return first * second + torch.linalg.inv(torch.complex(x, x.cos())).abs().sum()

    fast = compiled(function)
    with pytest.warns(UserWarning, match="relight leaves") as caught:
        for _ in range(4):
            x = torch.randn(4, 4)
            assert_close(fast(x), function(x))
    named = [str(each.message).split()[2] for each in caught if "relight" in str(each.message)]
    assert named == ["tests.halves.default", "aten.linalg_inv_ex.default"]


def test_compile_raises_what_pytorch_does_and_goes_on():
    fast = compiled(lambda x, index: x[index] + 1)
    x = torch.arange(4.0)
    with pytest.raises(IndexError):
        fast(x, torch.tensor([1, 9]))
    assert fast(x, torch.tensor([1, 3])).tolist() == [2, 4]
