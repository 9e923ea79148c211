"""Two ways to divide each row by its peak. Only the second becomes one kernel."""

from torch import Tensor


def with_sort(x: Tensor) -> Tensor:
    ranked, _ = x.abs().sort(dim=1)
    return x / ranked[:, -1:]


def with_amax(x: Tensor) -> Tensor:
    return x / x.abs().amax(dim=1, keepdim=True)
