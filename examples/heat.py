import torch
from torch import Tensor


def forward(temperature: Tensor, rate: float) -> Tensor:
    """One step of heat flowing through a plate whose edges are insulated."""
    around = torch.nn.functional.pad(temperature[None], [1, 1, 1, 1], mode="replicate")[0]
    neighbours = around[:-2, 1:-1] + around[2:, 1:-1] + around[1:-1, :-2] + around[1:-1, 2:]
    return temperature + rate * (neighbours - 4 * temperature)


def roughness(temperature: Tensor) -> Tensor:
    return (temperature.diff(dim=0).square().sum() + temperature.diff(dim=1).square().sum()) / 2
