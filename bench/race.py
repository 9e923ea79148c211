#!/usr/bin/env python3
"""Times relight beside PyTorch and ONNX Runtime on the CPU, each engine in a process of its own.

Prints the median time of a call in each engine's best round, since noise only adds time, and
relight's speed-up over the fastest peer. An engine that fails or gives another result shows "-".
"""

import argparse
import copy
import io
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.utils._pytree import tree_leaves, tree_map_only
from workloads import WORKLOADS, Calls, Setup

Runner = Callable[..., Any]

# Spares the peers a page fault for each fresh page, as a tuned deployment's allocator would.
PEER_ENVIRONMENT = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**32)}
# Inductor from conda-forge cannot link vector code without this.
if (SLEEF := Path(sys.prefix, "lib", "libsleef.so")).exists():
    PEER_ENVIRONMENT["LD_PRELOAD"] = str(SLEEF)


def eager(module: nn.Module, calls: Calls) -> tuple[Runner, Calls]:
    return module, calls


def torchscript(module: nn.Module, calls: Calls) -> tuple[Runner, Calls]:
    return torch.jit.freeze(torch.jit.script(module)), calls


def inductor(module: nn.Module, calls: Calls, cuda_graphs: bool = False) -> tuple[Runner, Calls]:
    options = {"freezing": True, "triton.cudagraphs": cuda_graphs}
    if not hasattr(module, "step"):
        return torch.compile(module, options=options), calls
    module.step = torch.compile(module.step, options=options)
    return module, calls


def onnxruntime(module: nn.Module, calls: Calls) -> tuple[Runner, Calls]:
    import onnxruntime as ort

    names = [f"input{index}" for index in range(len(calls[0]))]
    saved = io.BytesIO()
    example = copy.deepcopy(calls[0])
    torch.onnx.export(torch.jit.script(module), example, saved, dynamo=False, input_names=names)
    settings = ort.SessionOptions()
    settings.intra_op_num_threads = torch.get_num_threads()
    session = ort.InferenceSession(saved.getvalue(), settings, ["CPUExecutionProvider"])
    arrays = ([torch.as_tensor(value).numpy() for value in call] for call in calls)
    return session.run, [(None, dict(zip(names, call, strict=True))) for call in arrays]


Peer = Callable[[nn.Module, Calls], tuple[Runner, Calls]]
ALL_PEERS: list[Peer] = [eager, torchscript, inductor, onnxruntime]
PEERS = {peer.__name__: peer for peer in ALL_PEERS}


def set_up(name: str, scale: int = 1, device: str = "cpu") -> Setup:
    torch.manual_seed(0)
    group, make = WORKLOADS[name]
    module, calls = make(scale) if group == "fusion" else make()
    return module.eval().to(device), tree_map_only(torch.Tensor, lambda x: x.to(device), calls)


def check_result(result: Any, setup: Setup) -> None:
    module, calls = setup
    for got, want in zip(tree_leaves(result), tree_leaves(module(*calls[0])), strict=True):
        torch.testing.assert_close(torch.as_tensor(got).to(want.device), want, rtol=1e-3, atol=1e-2)


def median_pass(run: Runner, calls: Calls, seconds: float) -> float:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        for call in calls:
            run(*call)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def time_peer_here(name: str, peer: str, options: argparse.Namespace) -> float:
    run, calls = PEERS[peer](*set_up(name))
    check_result(run(*calls[0]), set_up(name))
    return min(median_pass(run, calls, options.seconds) for _ in range(options.rounds + 1))


def time_peer(name: str, peer: str) -> float | None:
    command = [sys.executable, __file__, *sys.argv[1:], "--serve", name, peer]
    environment = os.environ | PEER_ENVIRONMENT
    done = subprocess.run(command, capture_output=True, env=environment, check=False)
    return float(done.stdout.split()[-1]) if done.returncode == 0 else None


def export(name: str, folder: Path, scale: int = 1) -> list[str]:
    """Returns the words that give `relight` the model and its calls."""
    module, calls = set_up(name, scale)
    folder.mkdir(parents=True, exist_ok=True)
    model, calls_file = folder / f"{name}.pt", folder / f"{name}.calls"
    torch.jit.script(module).save(model)
    torch.save(calls, calls_file)
    return [str(model), "--calls", str(calls_file)]


def check_relight(name: str, words: list[str], setup: Setup, options: argparse.Namespace) -> None:
    """Checks the first call twice: interpreted, and then optimized."""
    results = options.folder / f"{name}.results"
    repeats = ["--jit", "blocking", "--hot-after", "1", "--repeat", "2"]
    subprocess.run([options.relight, "run", *words, *repeats, "--out", results], check=True)
    for result in torch.load(results)[:2]:
        check_result(result, setup)
    results.unlink()


def time_relight(words: list[str], options: argparse.Namespace) -> float:
    command = [options.relight, "bench", *words, "--seconds", str(options.seconds), "--json"]
    reports = (json.loads(subprocess.check_output(command)) for _ in range(options.rounds))
    return min(float(report["pass_seconds"]) for report in reports)


def common_options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", help="workloads or groups; all by default")
    parser.add_argument("--relight", default="build/relight")
    parser.add_argument("--folder", type=Path, default=Path("build/workloads"), help="for models")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.3, help="the length of one round")
    return parser


def chosen_workloads(options: argparse.Namespace) -> list[str]:
    wanted = set(options.names or WORKLOADS)
    names = [name for name, (group, _) in WORKLOADS.items() if {name, group} & wanted]
    if not names:
        sys.exit(f"the workloads are {', '.join(WORKLOADS)}")
    return names


class Table:
    """Prints each row as it comes, and then each group's speed-ups over the peers."""

    def __init__(self, peers: list[str]) -> None:
        self.peers = peers
        self.speed_ups: dict[tuple[str, str], list[float]] = {}
        self.print_row("microseconds", [*peers, "relight", "speed-up"])

    @staticmethod
    def print_row(name: str, cells: list[str]) -> None:
        print(f"{name:<20}", *(f"{cell:>12}" for cell in cells), flush=True)

    def add(self, name: str, peers: list[float | None], own: float) -> None:
        cells = [f"{seconds * 1e6:.1f}" if seconds else "-" for seconds in [*peers, own]]
        finished = {peer: seconds for peer, seconds in zip(self.peers, peers) if seconds}
        if finished:
            finished["the fastest"] = min(finished.values())
            cells.append(f"{finished['the fastest'] / own:.2f}")
        for peer, seconds in finished.items():
            self.speed_ups.setdefault((WORKLOADS[name][0], peer), []).append(seconds / own)
        self.print_row(name, cells)

    def finish(self) -> None:
        for (group, peer), ratios in self.speed_ups.items():
            mean = statistics.geometric_mean(ratios)
            print(f"{group} over {peer}: geometric mean {mean:.2f}, lowest {min(ratios):.2f}")


def parse_options() -> argparse.Namespace:
    parser = common_options(__doc__)
    parser.add_argument("--export-only", action="store_true", help="write the models and stop")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--serve", nargs=2, help=argparse.SUPPRESS)
    return parser.parse_args()


def race(names: list[str], options: argparse.Namespace) -> None:
    table = Table(options.peers)
    for name in names:
        peers = [time_peer(name, peer) for peer in options.peers]
        words = [*export(name, options.folder), "--threads", str(options.threads)]
        check_relight(name, words, set_up(name), options)
        table.add(name, peers, time_relight(words, options))
    table.finish()


def main() -> None:
    options = parse_options()
    torch.set_num_threads(options.threads)
    torch.set_grad_enabled(False)
    names = chosen_workloads(options)
    if options.serve:
        print(time_peer_here(options.serve[0], options.serve[1], options))
    elif options.export_only:
        for name in names:
            export(name, options.folder)
    else:
        race(names, options)


if __name__ == "__main__":
    main()
