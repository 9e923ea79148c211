#!/usr/bin/env python3
"""Times single layers over many shapes and layouts, to find where relight falls off a cliff.

Each row gives the share that relight reaches of the machine's peak arithmetic, or of the bandwidth
of a copy, whichever is larger. It counts only the multiply-adds that the layer's definition needs,
so Winograd's method can pass 100%. The worst rows come last.
"""

import argparse
import fnmatch
import json
import os
import re
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import torch
import torch.nn.functional as F
from race import SECONDS_BETWEEN_TURNS, median_pass
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves


class Row(NamedTuple):
    name: str
    model: nn.Module
    arguments: tuple[Tensor, ...]
    multiply_adds: int


class Formula(nn.Module):
    def __init__(self, function: Callable[..., Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *arguments: Tensor) -> Tensor:
        return self.function(*arguments)


def text(sizes: tuple[int, ...]) -> str:
    return "x".join(map(str, sizes))


def convolution(
    sizes: tuple[int, ...],
    filters: int,
    taps: int | tuple[int, ...],
    is_transposed: bool = False,
    dtype: torch.dtype = torch.float32,
    **settings: int,
) -> Iterator[Row]:
    kind = f"Conv{'Transpose' * is_transposed}{len(sizes) - 2}d"
    layer = getattr(nn, kind)(sizes[1], filters, taps, **settings).to(dtype)
    x = torch.randn(sizes, dtype=dtype)
    places = x if is_transposed else layer(x)
    work = places.numel() // places.size(1) * layer.weight.numel()
    options = "".join(f" {key}={value}" for key, value in settings.items())
    name = f"{kind} {text(sizes)} to {filters} taps={taps}{options}"
    yield Row(name + " float64" * (dtype == torch.float64), layer, (x,), work)
    if len(sizes) == 4 and dtype == torch.float32:
        last = x.contiguous(memory_format=torch.channels_last)
        yield Row(name + " channels last", layer, (last,), work)


def convolutions() -> Iterator[Row]:
    for channels, length in (1, 16000), (16, 8000), (24, 128), (256, 1000), (512, 50):
        for taps, dilation in (1, 1), (3, 1), (3, 16), (11, 1):
            filters = max(channels, 32)
            yield from convolution((1, channels, length), filters, taps, dilation=dilation)
    for taps in 3, 31:
        yield from convolution((1, 256, 1000), 256, taps, groups=256, padding=taps // 2)
    for batch, channels, side in (1, 16, 128), (1, 64, 56), (1, 512, 7), (8, 64, 28), (1, 100, 19):
        for taps, stride in (1, 1), (3, 1), (3, 2):
            sizes = batch, channels, side, side
            yield from convolution(sizes, channels, taps, stride=stride, padding=taps // 2)
    yield from convolution((1, 3, 224, 224), 32, 3, stride=2, padding=1)
    yield from convolution((1, 3, 224, 224), 192, 16, stride=16)
    yield from convolution((1, 32, 128, 128), 3, 3, padding=1)
    yield from convolution((1, 64, 40, 40), 64, 3, padding=4, dilation=4)
    yield from convolution((1, 32, 40, 40), 32, 3, dtype=torch.float64, padding=1)
    for groups in 4, 12, 24, 48, 96:
        yield from convolution((1, 192, 28, 28), 192, 3, groups=groups, padding=1)
    for taps in 3, 7, 13, 31:
        yield from convolution((1, 96, 56, 56), 96, taps, groups=96, padding=taps // 2)
    yield from convolution((1, 32, 56, 56), 64, 3, groups=32, padding=1)
    yield from convolution((1, 128, 400), 64, 16, True, stride=8, padding=4)
    yield from convolution((1, 256, 1000), 1, 16, True, stride=8)
    for taps, padding in (2, 0), (3, 1), (4, 1):
        yield from convolution((1, 64, 40, 40), 32, taps, True, stride=2, padding=padding)
    for window in (3, 3, 3), (1, 3, 3), (3, 1, 1):
        yield from convolution((1, 32, 8, 32, 32), 64, window)


def products() -> Iterator[Row]:
    for dtype in torch.float32, torch.float64:
        suffix = " float64" * (dtype == torch.float64)
        for rows, terms, columns in [
            (1, 512, 512), (3, 768, 768), (9, 300, 300), (128, 384, 1536), (1000, 1024, 1024),
            (12000, 128, 64), (4096, 13, 128), (4096, 256, 3), (77, 1001, 333),
        ]:  # fmt: skip
            x, work = torch.randn(rows, terms, dtype=dtype), rows * terms * columns
            layer = nn.Linear(terms, columns).to(dtype)
            sizes = text((rows, terms, columns)) + suffix
            yield Row(f"Linear {sizes}", layer, (x,), work)
            weight = layer.weight.detach()
            yield Row(f"Linear {sizes} weights given", Formula(F.linear), (x, weight), work)
            yield Row(f"Linear {sizes} mm", Formula(torch.mm), (x, weight.t().contiguous()), work)
    for batch, side in (4096, 4), (512, 13), (64, 64):
        pair = torch.randn(batch, side, side), torch.randn(batch, side, side)
        yield Row(f"bmm {text((batch, side, side))}", Formula(torch.bmm), pair, batch * side**3)


def attention() -> Iterator[Row]:
    for sizes in (1, 8, 128, 64), (1, 4, 1024, 64), (64, 3, 49, 32), (8, 12, 61, 26):
        batch, heads, length, width = sizes
        operands = tuple(torch.randn(sizes) for _ in range(3))
        work = 2 * batch * heads * length * length * width
        layer = Formula(F.scaled_dot_product_attention)
        yield Row(f"attention {text(sizes)}", layer, operands, work)
        mask = torch.rand(batch, 1, length, length) < 0.8
        yield Row(f"attention {text(sizes)} masked", layer, (*operands, mask), work)


def recurrences() -> Iterator[Row]:
    for kind in nn.LSTM, nn.GRU:
        for batch, width in (1, 16), (1, 40), (1, 256), (16, 128):
            layer, steps = kind(width, width), 200
            work = steps * batch * (layer.weight_ih_l0.numel() + layer.weight_hh_l0.numel())
            x = torch.randn(steps, batch, width)
            yield Row(f"{kind.__name__} {text(x.shape)}", layer, (x,), work)


def pooling() -> Iterator[Row]:
    x = torch.randn(1, 64, 56, 56)
    last = x.contiguous(memory_format=torch.channels_last)
    for name, layer in {
        "AvgPool2d 2": nn.AvgPool2d(2),
        "AvgPool2d 3 stride=1": nn.AvgPool2d(3, 1, 1),
        "AvgPool2d adaptive 1": nn.AdaptiveAvgPool2d(1),
        "AvgPool2d adaptive 6": nn.AdaptiveAvgPool2d(6),
        "MaxPool2d 3 stride=2": nn.MaxPool2d(3, 2, 1),
        "Upsample nearest": nn.Upsample(scale_factor=2),
        "Upsample bilinear": nn.Upsample(scale_factor=2, mode="bilinear"),
    }.items():
        yield Row(f"{name} {text(x.shape)}", layer, (x,), 0)
        yield Row(f"{name} {text(x.shape)} channels last", layer, (last,), 0)


class Machine(NamedTuple):
    peak: float
    """Multiply-adds of float32 a second."""
    bandwidths: dict[int, float]
    """The bytes a second of copies, by the bit length of the bytes that they touch."""


def copy_bandwidth(byte_count: int) -> float:
    source = torch.ones(byte_count // 8)
    return byte_count / median_pass(torch.empty_like(source).copy_, [(source,)], 0.05)


def relight(command: str, words: list[str], options: argparse.Namespace) -> str:
    settings = ["--threads", str(options.threads), "--seconds", str(options.seconds)]
    return subprocess.check_output([options.relight, command, *words, *settings], text=True)


def measure_machine(folder: Path, options: argparse.Namespace) -> Machine:
    program = folder / "nothing.py"
    program.write_text("def forward(x):\n    return x + 1\n")
    report = relight("explain", [str(program), "f32[1]"], options)
    peak = float(re.findall(r"peak is ([\d.]+) billion", report)[0]) * 1e9
    torch.set_num_threads(options.threads)
    bandwidths = {bits: copy_bandwidth(2 ** (bits - 1)) for bits in range(8, 28)}
    # PyTorch's other threads would keep spinning beside relight's.
    torch.set_num_threads(1)
    time.sleep(SECONDS_BETWEEN_TURNS)
    return Machine(peak, bandwidths)


def measure(
    row: Row, machine: Machine, folder: Path, options: argparse.Namespace
) -> tuple[float, str]:
    model, calls = folder / "model.pt", folder / "calls.pt"
    torch.jit.trace(row.model.eval(), row.arguments, check_trace=False).save(model)
    torch.save([row.arguments], calls)
    report = relight("bench", [str(model), "--calls", str(calls), "--json"], options)
    seconds = json.loads(report)["pass_seconds"]

    touched = [*row.arguments, *row.model.parameters(), *tree_leaves(row.model(*row.arguments))]
    byte_count = sum(tensor.nbytes for tensor in touched)
    width = row.arguments[0].element_size() // 4
    shares = {
        "peak": row.multiply_adds * width / seconds / machine.peak,
        "bandwidth": byte_count / seconds / machine.bandwidths[byte_count.bit_length()],
    }
    limit = max(shares, key=shares.__getitem__)
    return shares[limit], f"{seconds * 1e6:10.1f} us {shares[limit]:5.0%} of {limit:<10}{row.name}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="globs for the rows' names")
    parser.add_argument("--relight", default="build/relight")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--seconds", type=float, default=0.1, help="to time each row for")
    parser.add_argument("--worst", type=int, default=20, help="the number of rows to repeat")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    torch.set_grad_enabled(False)

    results = []
    with tempfile.TemporaryDirectory() as folder:
        machine = measure_machine(Path(folder), options)
        print(f"The peak is {machine.peak / 1e9:.1f} billion multiply-adds a second.")
        for family in convolutions, products, attention, recurrences, pooling:
            for row in family():
                if any(fnmatch.fnmatch(row.name, pattern) for pattern in options.patterns):
                    results.append(measure(row, machine, Path(folder), options))
                    print(results[-1][1], flush=True)
    results.sort()
    if results:
        print(f"\nThe median of {len(results)} rows is {results[len(results) // 2][0]:.0%}.")
    for _, line in reversed(results[: options.worst]):
        print(line)


if __name__ == "__main__":
    main()
