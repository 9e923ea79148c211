#!/usr/bin/env python3
"""Times relight beside PyTorch, ONNX Runtime and OpenVINO on the CPU.

Each engine has a process of its own, and they take turns. Prints the median time of a pass over a
workload's calls in each engine's best round, since noise only adds time, and relight's speed-up
over the fastest peer. A peer that fails or gives another result shows "-".
"""

import argparse
import copy
import json
import os
import statistics
import subprocess
import sys
import time
import traceback
from pathlib import Path
from typing import Any

import peers
import torch
from peers import Runner
from torch.utils._pytree import tree_leaves, tree_map_only
from workloads import WORKLOADS, Calls, Setup

# The threads of the engine that ran last keep spinning for a while.
SECONDS_BETWEEN_TURNS = 0.25

# Spares the peers a page fault for each fresh page, as a tuned deployment's allocator would.
PEER_ENVIRONMENT = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**32)}
# Inductor from conda-forge cannot link vector code without this.
if (SLEEF := Path(sys.prefix, "lib", "libsleef.so")).exists():
    PEER_ENVIRONMENT["LD_PRELOAD"] = str(SLEEF)


def set_up(name: str, scale: int = 1, device: str = "cpu", narrow: bool = False) -> Setup:
    """`narrow` puts bfloat16 in the place of float32."""

    def placed(tensor: torch.Tensor) -> torch.Tensor:
        is_narrowed = narrow and tensor.dtype == torch.float32
        return tensor.to(device, torch.bfloat16 if is_narrowed else None)

    torch.manual_seed(0)
    group, make, _ = WORKLOADS[name]
    module, calls = make(scale) if group == "fusion" else make()
    module = module.eval().requires_grad_(False).to(device)
    return module.bfloat16() if narrow else module, tree_map_only(torch.Tensor, placed, calls)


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


def warmed_up(name: str, peer: str) -> tuple[Runner, Calls]:
    for route in peers.routes(peer, WORKLOADS[name].form == "script"):
        try:
            run, calls = route(*set_up(name))
            check_result(run(*calls[0]), set_up(name))
            median_pass(run, calls, 0)
            return run, calls
        except Exception:
            traceback.print_exc()
    sys.exit(f"{peer} cannot run {name}")


def serve(name: str, peer: str, options: argparse.Namespace) -> None:
    """Answers each line of the standard input with the time of one round."""
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    # What a peer prints must not pass for an answer.
    os.dup2(2, 1)
    run, calls = warmed_up(name, peer)
    for _ in sys.stdin:
        print(median_pass(run, calls, options.seconds), file=answers)


class PeerProcess:
    def __init__(self, name: str, peer: str, is_verbose: bool) -> None:
        self.process = subprocess.Popen(
            [sys.executable, __file__, *sys.argv[1:], "--serve", name, peer],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if is_verbose else subprocess.DEVNULL,
            env=os.environ | PEER_ENVIRONMENT,
            bufsize=0,
        )
        self.times: list[float] = []
        # The first round ends the warm-up, and does not count.
        self.time_round()
        self.times.clear()

    def time_round(self) -> None:
        assert self.process.stdin and self.process.stdout
        if self.process.poll() is not None:
            return
        time.sleep(SECONDS_BETWEEN_TURNS)
        self.process.stdin.write(b"\n")
        if answer := self.process.stdout.readline():
            self.times.append(float(answer))
        else:
            self.process.wait()

    def finish(self) -> float | None:
        self.process.communicate()
        return min(self.times, default=None)


def save_model(name: str, setup: Setup, model: Path) -> None:
    module, calls = setup
    example = copy.deepcopy(calls[0])
    match WORKLOADS[name].form:
        case "script":
            torch.jit.script(module).save(model)
        case "trace":
            torch.jit.trace(module, example, check_trace=False).save(model)
        case "export":
            with model.open("wb") as file:
                torch.export.save(torch.export.export(module, example), file)


def export(name: str, folder: Path) -> list[str]:
    """Returns the words that give `relight` the model and its calls."""
    module, calls = set_up(name)
    folder.mkdir(parents=True, exist_ok=True)
    model, calls_file = folder / f"{name}.pt", folder / f"{name}.calls"
    torch.save(calls, calls_file)
    save_model(name, (module, calls), model)
    return [str(model), "--calls", str(calls_file)]


def check_relight(name: str, words: list[str], setup: Setup, options: argparse.Namespace) -> None:
    """Checks the first call twice: interpreted, and then optimized."""
    results = options.folder / f"{name}.results"
    repeats = ["--jit", "blocking", "--hot-after", "1", "--repeat", "2"]
    subprocess.run([options.relight, "run", *words, *repeats, "--out", results], check=True)
    for result in torch.load(results)[:2]:
        check_result(result, setup)
    results.unlink()


def time_relight_round(words: list[str], options: argparse.Namespace) -> float:
    command = [options.relight, "bench", *words, "--seconds", str(options.seconds), "--json"]
    return float(json.loads(subprocess.check_output(command))["pass_seconds"])


def common_options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", help="workloads or groups")
    parser.add_argument("--folder", type=Path, default=Path("build/workloads"), help="for models")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.3, help="the length of one round")
    return parser


def chosen_workloads(options: argparse.Namespace) -> list[str]:
    wanted = set(options.names or WORKLOADS)
    names = [name for name, workload in WORKLOADS.items() if {name, workload.group} & wanted]
    if not names:
        sys.exit(f"the workloads are {', '.join(WORKLOADS)}")
    return names


class Table:
    """Prints each row as it comes, and then each group's speed-ups over the peers."""

    def __init__(self, peer_names: list[str]) -> None:
        self.peer_names = peer_names
        self.speed_ups: dict[tuple[str, str], list[float]] = {}
        self.print_row("microseconds", [*peer_names, "relight", "speed-up"])

    @staticmethod
    def print_row(name: str, cells: list[str]) -> None:
        print(f"{name:<22}", *(f"{cell:>12}" for cell in cells), flush=True)

    def add(self, name: str, times: list[float | None], own: float) -> None:
        cells = [f"{seconds * 1e6:.1f}" if seconds else "-" for seconds in [*times, own]]
        finished = {peer: seconds for peer, seconds in zip(self.peer_names, times) if seconds}
        if finished:
            finished["the fastest"] = min(finished.values())
            cells.append(f"{finished['the fastest'] / own:.2f}")
        for peer, seconds in finished.items():
            self.speed_ups.setdefault((WORKLOADS[name].group, peer), []).append(seconds / own)
        self.print_row(name, cells)

    def finish(self) -> None:
        for (group, peer), ratios in self.speed_ups.items():
            mean = statistics.geometric_mean(ratios)
            print(f"{group} over {peer}: geometric mean {mean:.2f}, lowest {min(ratios):.2f}")


def parse_options() -> argparse.Namespace:
    parser = common_options(__doc__)
    parser.add_argument("--relight", default="build/relight")
    parser.add_argument("--export-only", action="store_true", help="write the models and stop")
    parser.add_argument("--peers", nargs="+", choices=peers.ROUTES, default=[*peers.ROUTES])
    parser.add_argument("--verbose", action="store_true", help="show all that the peers print")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--serve", nargs=2, help=argparse.SUPPRESS)
    return parser.parse_args()


def race(names: list[str], options: argparse.Namespace) -> None:
    table = Table(options.peers)
    for name in names:
        words = [*export(name, options.folder), "--threads", str(options.threads)]
        check_relight(name, words, set_up(name), options)
        rivals = [PeerProcess(name, peer, options.verbose) for peer in options.peers]
        own = []
        for _ in range(options.rounds):
            for rival in rivals:
                rival.time_round()
            time.sleep(SECONDS_BETWEEN_TURNS)
            own.append(time_relight_round(words, options))
        table.add(name, [rival.finish() for rival in rivals], min(own))
    table.finish()


def main() -> None:
    options = parse_options()
    torch.set_num_threads(options.threads)
    torch.set_grad_enabled(False)
    names = chosen_workloads(options)
    if options.serve:
        serve(options.serve[0], options.serve[1], options)
    elif options.export_only:
        for name in names:
            export(name, options.folder)
    else:
        race(names, options)


if __name__ == "__main__":
    main()
