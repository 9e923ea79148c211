"""Two ways to divide each row by its peak. Only the second becomes one kernel."""

from torch import Tensor


def with_max(x: Tensor) -> Tensor:
    peak, _ = x.abs().max(dim=1, keepdim=True)
    return x / peak


def with_amax(x: Tensor) -> Tensor:
    return x / x.abs().amax(dim=1, keepdim=True)
