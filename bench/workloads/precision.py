"""A model in float64."""

import torch
from torch import Tensor, nn

from .registry import Setup, mlp, workload


class Surrogate(nn.Module):
    """Stands in for a simulation's chemistry, in each cell of a block of the mesh."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.randn(12))
        self.register_buffer("scale", torch.rand(12) + 0.5)
        self.net = mlp(12, 128, 128, 128, 10, activation=nn.Tanh)

    def forward(self, cells: Tensor) -> Tensor:
        return cells[:, :10] * self.net((cells.log() - self.mean) / self.scale).exp()


@workload("precision")
def float64_surrogate() -> Setup:
    return Surrogate().double(), [(torch.rand(2048, 12, dtype=torch.float64) + 0.01,)]
