import torch
from torch import Tensor


def forward(angle: Tensor, speed: Tensor, steps: int) -> Tensor:
    """Swings damped pendulums in steps of 10 ms, and returns the energy that each has left."""
    for _ in range(steps):
        speed = speed - 0.01 * (9.81 * torch.sin(angle) + 0.5 * speed)
        angle = angle + 0.01 * speed
    return 0.5 * speed * speed + 9.81 * (1 - torch.cos(angle))
