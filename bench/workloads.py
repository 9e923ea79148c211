"""The workloads that race.py times.

`control` is small tensors and loops, where overhead dominates. `fusion` is large tensors, where
memory traffic does. A module's `step` is what a user of torch.compile would compile, leaving the
loop around it in Python. A `fusion` workload takes a scale, by which its points are multiplied.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Calls = list[tuple[Any, ...]]
Setup = tuple[nn.Module, Calls]
Maker = Callable[..., Setup]

WORKLOADS: dict[str, tuple[str, Maker]] = {}


def workload(group: str) -> Callable[[Maker], Maker]:
    def register(make: Maker) -> Maker:
        WORKLOADS[make.__name__] = group, make
        return make

    return register


# control


class Policy(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.randn(48))
        self.register_buffer("std", torch.rand(48) + 0.5)
        self.net = nn.Sequential(
            nn.Linear(48, 256), nn.ELU(), nn.Linear(256, 128), nn.ELU(),
            nn.Linear(128, 64), nn.ELU(), nn.Linear(64, 12),
        )  # fmt: skip

    def forward(self, observation: Tensor) -> Tensor:
        scaled = ((observation - self.mean) / self.std).clamp(-5.0, 5.0)
        return self.net(scaled).tanh() * 0.25


@workload("control")
def robot_policy() -> Setup:
    return Policy(), [(torch.randn(1, 48),)]


class LstmStep(nn.Module):
    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.from_input = nn.Linear(inputs, 4 * hidden)
        self.from_hidden = nn.Linear(hidden, 4 * hidden)

    def forward(self, x: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        i, f, g, o = (self.from_input(x) + self.from_hidden(h)).chunk(4, 1)
        c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        return o.sigmoid() * c.tanh(), c


class LstmLoop(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.step = LstmStep(32, 64)

    def forward(self, xs: Tensor, h: Tensor, c: Tensor) -> Tensor:
        outputs: list[Tensor] = []
        for t in range(xs.size(0)):
            h, c = self.step(xs[t], h, c)
            outputs.append(h)
        return torch.stack(outputs)


@workload("control")
def lstm_loop() -> Setup:
    return LstmLoop(), [(torch.randn(100, 1, 32), torch.zeros(1, 64), torch.zeros(1, 64))]


class PendulumStep(nn.Module):
    def slope(self, angle: Tensor, speed: Tensor) -> tuple[Tensor, Tensor]:
        return speed, -angle.sin() - 0.1 * speed

    def forward(self, a: Tensor, s: Tensor) -> tuple[Tensor, Tensor]:
        dt = 0.02
        a1, s1 = self.slope(a, s)
        a2, s2 = self.slope(a + dt / 2 * a1, s + dt / 2 * s1)
        a3, s3 = self.slope(a + dt / 2 * a2, s + dt / 2 * s2)
        a4, s4 = self.slope(a + dt * a3, s + dt * s3)
        return a + dt / 6 * (a1 + 2 * a2 + 2 * a3 + a4), s + dt / 6 * (s1 + 2 * s2 + 2 * s3 + s4)


class Integrator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.step = PendulumStep()

    def forward(self, angle: Tensor, speed: Tensor, steps: int) -> tuple[Tensor, Tensor]:
        for _ in range(steps):
            angle, speed = self.step(angle, speed)
        return angle, speed


@workload("control")
def runge_kutta() -> Setup:
    return Integrator(), [(torch.rand(64) * 2 - 1, torch.rand(64) - 0.5, 200)]


class TransducerStep(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(128, 64)
        self.cell = LstmStep(64, 64)
        self.joint = nn.Linear(64, 128)
        self.joint.bias.data[0] = 0.8  # token 0 is the blank

    def forward(
        self, frame: Tensor, token: Tensor, h: Tensor, c: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        h, c = self.cell(self.embed(token), h, c)
        return self.joint((frame + h).tanh()).argmax(1), h, c


class Transducer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.step = TransducerStep()

    def forward(self, frames: Tensor) -> Tensor:
        token = frames.new_zeros(1, dtype=torch.long)
        h, c = frames.new_zeros(1, 64), frames.new_zeros(1, 64)
        tokens = [token]
        for t in range(frames.size(0)):
            emitted = 0
            while emitted < 3:
                guess, next_h, next_c = self.step(frames[t], token, h, c)
                if int(guess) == 0:
                    emitted = 3
                else:
                    token, h, c = guess, next_h, next_c
                    tokens.append(token)
                    emitted += 1
        return torch.cat(tokens)


@workload("control")
def greedy_transducer() -> Setup:
    return Transducer(), [(torch.randn(60, 1, 64),)]


class SuppressStep(nn.Module):
    def forward(self, boxes: Tensor, areas: Tensor, order: Tensor) -> Tensor:
        best, rest = order[:1], order[1:]
        low = torch.maximum(boxes[best][:, :2], boxes[rest][:, :2])
        high = torch.minimum(boxes[best][:, 2:], boxes[rest][:, 2:])
        sides = (high - low).clamp(min=0.0)
        shared = sides[:, 0] * sides[:, 1]
        return rest[shared / (areas[best] + areas[rest] - shared) <= 0.3]


class Suppress(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.step = SuppressStep()

    def forward(self, boxes: Tensor, scores: Tensor) -> Tensor:
        areas = (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
        order = scores.argsort(descending=True)
        kept: list[Tensor] = []
        while order.size(0) > 0:
            kept.append(order[:1])
            order = self.step(boxes, areas, order)
        return torch.cat(kept)


def random_boxes(count: int) -> Tensor:
    corner = torch.rand(count, 2) * 100
    return torch.cat([corner, corner + 10 + torch.rand(count, 2) * 30], 1)


@workload("control")
def box_suppression() -> Setup:
    return Suppress(), [(random_boxes(300), torch.rand(300))]


# fusion


class GeluResidualNorm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.randn(768))
        self.norm = nn.LayerNorm(768)

    def forward(self, x: Tensor, residual: Tensor) -> Tensor:
        return self.norm(F.gelu(x + self.bias) + residual)


@workload("fusion")
def gelu_residual_norm(scale: int) -> Setup:
    sizes = 4 * scale, 256, 768
    return GeluResidualNorm(), [(torch.randn(sizes), torch.randn(sizes))]


class MaskedSoftmax(nn.Module):
    def forward(self, scores: Tensor, padding: Tensor) -> Tensor:
        return (scores * 0.125).masked_fill(padding[:, None, None, :], -1e9).softmax(-1)


@workload("fusion")
def masked_softmax(scale: int) -> Setup:
    batch = 4 * scale
    return MaskedSoftmax(), [(torch.randn(batch, 12, 192, 192) * 8, torch.rand(batch, 192) < 0.2)]


class BoxOverlap(nn.Module):
    def area(self, boxes: Tensor) -> Tensor:
        return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])

    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        low = torch.maximum(a[:, None, :2], b[:, :2])
        high = torch.minimum(a[:, None, 2:], b[:, 2:])
        sides = (high - low).clamp(min=0.0)
        shared = sides[:, :, 0] * sides[:, :, 1]
        return shared / (self.area(a)[:, None] + self.area(b) - shared)


@workload("fusion")
def box_overlap(scale: int) -> Setup:
    return BoxOverlap(), [(random_boxes(1000 * scale), random_boxes(1000))]


class BlackScholes(nn.Module):
    def normal_cdf(self, x: Tensor) -> Tensor:
        return 0.5 + 0.5 * torch.erf(x * 0.7071067811865476)

    def forward(self, price: Tensor, strike: Tensor, years: Tensor) -> tuple[Tensor, Tensor]:
        spread = 0.3 * years.sqrt()
        d1 = ((price / strike).log() + 0.065 * years) / spread
        discounted = strike * (-0.02 * years).exp()
        call = price * self.normal_cdf(d1) - discounted * self.normal_cdf(d1 - spread)
        return call, call - price + discounted


@workload("fusion")
def black_scholes(scale: int) -> Setup:
    count = 1_000_000 * scale
    prices = torch.rand(count) * 25 + 5, torch.rand(count) * 50 + 1, torch.rand(count) * 9 + 0.25
    return BlackScholes(), [prices]


class AdamUpdate(nn.Module):
    def forward(self, weight: Tensor, grad: Tensor, mean: Tensor, square: Tensor) -> Tensor:
        mean.mul_(0.9).add_(grad, alpha=0.1)
        square.mul_(0.999).addcmul_(grad, grad, value=0.001)
        weight.mul_(0.9999).addcdiv_(mean, square.sqrt() + 1e-8, value=-0.001)
        return weight


@workload("fusion")
def adam_in_place(scale: int) -> Setup:
    count = 1_000_000 * scale
    state = torch.randn(count), torch.randn(count), torch.zeros(count), torch.ones(count)
    return AdamUpdate(), [state]


class PairForces(nn.Module):
    def forward(self, position: Tensor) -> tuple[Tensor, Tensor]:
        offset = position[:, None, :] - position[None, :, :]
        inverse = ((offset * offset).sum(-1) + 0.01).rsqrt()
        return (offset * (inverse * inverse * inverse)[:, :, None]).sum(1), inverse.sum(1)


@workload("fusion")
def pair_forces(scale: int) -> Setup:
    return PairForces(), [(torch.randn(round(1024 * scale**0.5), 3),)]


class SplitRotary(nn.Module):
    def rotate(self, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        x = x.view(x.size(0), x.size(1), -1, 64).transpose(1, 2)
        x = x * (x.pow(2).mean(-1, keepdim=True) + 1e-6).rsqrt()
        first, second = x.split(32, -1)
        return x * cos + torch.cat([-second, first], -1) * sin

    def forward(self, qk: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
        parts = qk.split(512, -1)
        return self.rotate(parts[0], cos, sin), self.rotate(parts[1], cos, sin)


@workload("fusion")
def split_rotary(scale: int) -> Setup:
    angle = torch.rand(256, 64) * 6
    return SplitRotary(), [(torch.randn(4 * scale, 256, 1024), angle.cos(), angle.sin())]
