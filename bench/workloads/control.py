"""Small tensors and loops, where overhead dominates."""

import torch
from torch import Tensor, nn

from .registry import Setup, random_boxes, workload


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


@workload("control")
def box_suppression() -> Setup:
    return Suppress(), [(random_boxes(300), torch.rand(300))]
