"""The list of workloads, and the parts that several groups share."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor, nn

Calls = list[tuple[Any, ...]]
Setup = tuple[nn.Module, Calls]
Maker = Callable[..., Setup]
Form = Literal["script", "trace", "export"]


class Workload(NamedTuple):
    group: str
    make: Maker
    form: Form
    """How the model is saved for relight."""


WORKLOADS: dict[str, Workload] = {}


def workload(group: str, form: Form = "script") -> Callable[[Maker], Maker]:
    def register(make: Maker) -> Maker:
        WORKLOADS[make.__name__] = Workload(group, make, form)
        return make

    return register


def mlp(*widths: int, activation: Callable[[], nn.Module] = nn.ReLU) -> nn.Module:
    layers = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), activation()]
    return nn.Sequential(*layers[:-1])


def calibrated(model: nn.Module, *arguments: Tensor) -> nn.Module:
    """Gives the batch norms the statistics of one run, which keeps activations near one."""
    model.eval()
    for module in model.modules():
        if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d | nn.BatchNorm3d):
            module.train().momentum = 1.0
    model(*arguments)
    return model.eval()


def classifier(model: nn.Module, *sizes: int) -> Setup:
    return calibrated(model, torch.randn(2, *sizes)), [(torch.randn(1, *sizes),)]


def random_boxes(count: int) -> Tensor:
    corner = torch.rand(count, 2) * 100
    return torch.cat([corner, corner + 10 + torch.rand(count, 2) * 30], 1)
