#!/usr/bin/env python3
"""Measures whether a module's past traffic slows its present traffic.

    pip install torch .
    bench/traffic.py histories   # after random histories, against a fresh module
    bench/traffic.py churn       # 100,000 calls of ever new classes

Both use the default background compiler and no kernel cache, and take turns between the modules
that they compare.
"""

import argparse
import os
import random
import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import Any, List, Optional  # noqa: UP035  (TorchScript reads these spellings.)

import numpy as np
import torch
from torch import Tensor, nn

import relight

Call = tuple[Any, ...]
FLOATS = [np.float32, np.float32, np.float64, np.float16]


def array(dice: random.Random, sizes: list[int], dtype: Any = np.float32) -> Any:
    """Contiguous more often than not, and otherwise transposed, with gaps or stretched."""
    values = np.random.default_rng(dice.getrandbits(32))
    layout = dice.choice(["dense"] * 4 + ["transposed", "gaps", "stretched"])
    if layout == "transposed":
        return values.standard_normal(sizes[::-1]).astype(dtype).T
    if layout == "gaps":
        return values.standard_normal([*sizes[:-1], 2 * sizes[-1]]).astype(dtype)[..., ::2]
    dense = values.standard_normal(sizes).astype(dtype)
    return np.broadcast_to(dense[:1], sizes) if layout == "stretched" else dense


def size(dice: random.Random, largest: int) -> int:
    """Every magnitude is as likely as another, so 1 is common."""
    return int(largest ** dice.random())


class Policy(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layers = [nn.Linear(48, 128), nn.ELU(), nn.Linear(128, 64), nn.ELU(), nn.Linear(64, 12)]
        self.layers = nn.Sequential(*layers)

    def forward(self, x: Tensor, squash: bool) -> Tensor:
        action: Tensor = self.layers(x.float())
        return action.tanh() if squash else action.clamp(-1, 1)

    @staticmethod
    def request(dice: random.Random) -> Call:
        batch = [size(dice, 24) for _ in range(dice.choice([0, 1, 1, 2]))]
        return array(dice, [*batch, 48], dice.choice(FLOATS)), dice.random() < 0.5


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.TransformerEncoderLayer(32, 4, 64, batch_first=True)

    def forward(self, x: Tensor, bias: Optional[Tensor]) -> Tensor:  # noqa: UP045
        hidden: Tensor = self.layer(x.float(), bias)
        return hidden.mean(1)

    @staticmethod
    def request(dice: random.Random) -> Call:
        length = size(dice, 48)
        bias = array(dice, [length, length]) if dice.random() < 0.3 else None
        return array(dice, [size(dice, 8), length, 32], dice.choice(FLOATS)), bias


class Mixer(nn.Module):
    def forward(self, tracks: List[Tensor], normalize: bool) -> Tensor:  # noqa: UP006
        total = torch.zeros_like(tracks[0])
        for track in tracks:
            total = 0.8 * total + track.tanh()
        if normalize:
            total = total / (total.abs().amax(-1, keepdim=True) + 1)
        return total.softmax(-1)

    @staticmethod
    def request(dice: random.Random) -> Call:
        sizes = [size(dice, 6) for _ in range(dice.randrange(3))] + [size(dice, 2000)]
        dtype = dice.choice(FLOATS)
        return [array(dice, sizes, dtype) for _ in range(size(dice, 7))], dice.random() < 0.5


class Springs(nn.Module):
    def forward(self, x: Tensor, steps: int, damped: bool) -> Tensor:
        v = torch.zeros_like(x)
        for _ in range(steps):
            v = v - 0.01 * (x - x.mean(-1, keepdim=True)).sin()
            if damped:
                v = 0.99 * v
            x = x + 0.01 * v
        return x

    @staticmethod
    def request(dice: random.Random) -> Call:
        sizes = [size(dice, 40) for _ in range(dice.randint(1, 2))]
        return array(dice, sizes, dice.choice(FLOATS)), size(dice, 60), dice.random() < 0.5


class Filter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layers = [nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.Conv2d(8, 3, 1)]
        self.layers = nn.Sequential(*layers)

    def forward(self, image: Tensor) -> Tensor:
        batch = image.float() if image.dim() == 4 else image.float()[None]
        change: Tensor = self.layers(batch)
        return (batch + change).sigmoid()

    @staticmethod
    def request(dice: random.Random) -> Call:
        batch = [size(dice, 4)] * dice.randrange(2)
        return (array(dice, [*batch, 3, size(dice, 48), size(dice, 48)], dice.choice(FLOATS)),)


@dataclass
class Program:
    name: str
    archive: bytes
    request: Callable[[random.Random], Call]

    def load(self) -> relight.Module:
        return relight.load(self.archive, threads=1, cache_folder="")


def programs() -> Iterator[Program]:
    for kind in (Policy, Encoder, Mixer, Springs, Filter):
        torch.manual_seed(0)
        scripted = torch.jit.script(kind().eval())
        yield Program(kind.__name__.lower(), scripted.save_to_buffer(), kind.request)


def serve(module: relight.Module, calls: list[Call]) -> None:
    """Lets each compilation end before the next call, as if requests came at a modest rate."""
    for call in calls:
        module(*call)
        module.allow_compilation(False)
        module.allow_compilation(True)


def seconds(module: relight.Module, calls: list[Call]) -> float:
    start = time.perf_counter()
    for call in calls:
        module(*call)
    return time.perf_counter() - start


def slowdown(program: Program, seed: int) -> tuple[float, int]:
    """The time of a module with a history over a fresh one's, and the former's compilations."""
    dice = random.Random(seed)
    bursts = [[program.request(dice)] * size(dice, 64) for _ in range(dice.randint(10, 60))]
    present = [program.request(dice), program.request(dice)]
    veteran, fresh = program.load(), program.load()
    serve(veteran, [call for burst in bursts for call in burst])
    for module in (veteran, fresh):
        serve(module, present * 500)
        module.allow_compilation(False)
    rounds = [[seconds(module, present * 5) for module in (veteran, fresh)] for _ in range(15)]
    old, new = (min(times) for times in zip(*rounds, strict=True))
    np.testing.assert_allclose(veteran(*present[0]), fresh(*present[0]), rtol=1e-2, atol=1e-3)
    return old / new, veteran.statistics()["compilations"]


def histories(options: argparse.Namespace) -> None:
    ratios: list[float] = []
    print(f"{'':10}{'geometric mean':>16}{'worst':>8}{'its seed':>10}{'compilations':>14}")
    for program in programs():
        seeds = range(options.seed, options.seed + options.histories)
        own, compilations = zip(*(slowdown(program, seed) for seed in seeds), strict=True)
        ratios += own
        print(
            f"{program.name:10}{statistics.geometric_mean(own):16.2f}{max(own):8.2f}"
            f"{seeds[own.index(max(own))]:10}{statistics.mean(compilations):14.1f}",
            flush=True,
        )
    print(f"{'all':10}{statistics.geometric_mean(ratios):16.2f}{max(ratios):8.2f}")


def new_classes(seed: int) -> Iterator[Call]:
    """Requests for the mixer that differ in dtype, rank, strides, sizes of 1 or length."""
    dice = random.Random(seed)
    seen = set()
    for _ in count():
        sizes = [dice.choice([1, 1, 2, 3]) for _ in range(dice.randint(1, 9))] + [16]
        order = dice.sample(range(len(sizes)), len(sizes))
        dtype, length = dice.choice(FLOATS), dice.randint(1, 12)
        moving = [dim for dim in order if sizes[dim] > 1]
        kind = (tuple(extent > 1 for extent in sizes), tuple(moving), dtype, length)
        if kind not in seen:
            seen.add(kind)
            track = np.ones([sizes[dim] for dim in order], dtype).transpose(np.argsort(order))
            yield [track] * length, dice.random() < 0.5


def resident_mebibytes() -> float:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGESIZE") / 2**20


def churn(options: argparse.Namespace) -> None:
    mixer = next(program for program in programs() if program.name == "mixer")
    print(f"{'calls a class':>13}{'compilations':>14}{'compiling':>11}  MiB after each quarter")
    for repeats in (1, 3, 10):
        calls = list(islice(new_classes(options.seed), options.calls // repeats))
        module, spent, resident = mixer.load(), 0.0, []
        for quarter in range(4):
            part = calls[quarter * len(calls) // 4 : (quarter + 1) * len(calls) // 4]
            spent += sum(seconds(module, [call] * repeats) for call in part)
            resident.append(f"{resident_mebibytes():.1f}")
        module.allow_compilation(False)
        counts = module.statistics()
        share = counts["compile_seconds"] / spent
        print(f"{repeats:13}{counts['compilations']:14}{share:11.1%}  {' '.join(resident)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["histories", "churn"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--histories", type=int, default=8, help="for each program")
    parser.add_argument("--calls", type=int, default=100_000, help="of ever new classes")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    {"histories": histories, "churn": churn}[options.what](options)


if __name__ == "__main__":
    main()
