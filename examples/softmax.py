import torch
from torch import Tensor


def forward(x: Tensor) -> Tensor:
    return torch.softmax(x * 0.5, dim=1)
