"""Large tensors, where memory traffic dominates. A scale multiplies the number of points."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .registry import Setup, random_boxes, workload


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
