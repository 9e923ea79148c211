#!/usr/bin/env python3
"""Times relight beside PyTorch on a GPU, and a large pointwise kernel beside a copy.

Compiling takes far longer than timing. So each workload has a process that prepares its peers while
the others do, and then waits for its turn on an idle GPU. A peer that fails shows "-".
"""

import argparse
import json
import select
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import peers
import race
import torch
from peers import Route, Runner
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only
from workloads import Calls, Setup

COPIED_ELEMENTS_PER_SCALE = 2**22


def cuda_graphs(module: nn.Module, calls: Calls) -> tuple[Runner, Calls]:
    # A graph's inputs are copied into it, unless they are known to stay where they are.
    tree_map_only(Tensor, torch._dynamo.mark_static_address, calls)
    run, calls = peers.inductor(module, calls, cuda_graphs=True)
    if hasattr(module, "step"):
        step = module.step
        del module.step
        # The next replay overwrites the results that the loop carries.
        module.step = lambda *arguments: tree_map_only(Tensor, Tensor.clone, step(*arguments))
    return run, calls


PEERS: list[Route] = [peers.eager, peers.torchscript, peers.inductor, cuda_graphs]


def best_time(run: Runner, calls: Calls, options: argparse.Namespace) -> float:
    """Waits for the GPU after each call, as `relight bench` does for all but the shortest."""

    def run_and_wait(*arguments: Any) -> None:
        run(*arguments)
        if options.peer_device == "cuda":
            torch.cuda.synchronize()

    rounds = range(options.rounds)
    return min(race.median_pass(run_and_wait, calls, options.seconds) for _ in rounds)


def time_relight(words: list[str], options: argparse.Namespace) -> float:
    return min(race.time_relight_round(words, options) for _ in range(options.rounds))


@contextmanager
def reporting_failure(name: str, peer: Route) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        print(f"{name}, {peer.__name__}: {error}"[:300], file=sys.stderr)


def serve(name: str, options: argparse.Namespace) -> None:
    def set_up() -> Setup:
        return race.set_up(name, options.scale, options.peer_device)

    words = [*race.export(name, options.folder, options.scale), "--device", "cuda"]
    race.check_relight(name, words, set_up(), options)
    # Two peers share one function's cache, and beyond its limit PyTorch would run it eagerly.
    torch._dynamo.config.recompile_limit = 64
    prepared = {}
    for peer in PEERS:
        with reporting_failure(name, peer):
            run, calls = peer(*set_up())
            race.check_result(run(*calls[0]), set_up())
            for _ in range(3):
                run(*calls[0])
            prepared[peer] = run, calls
    print("ready", flush=True)
    sys.stdin.readline()
    times = {}
    for peer, (run, calls) in prepared.items():
        with reporting_failure(name, peer):
            times[peer] = best_time(run, calls, options)
    print(json.dumps([[times.get(peer) for peer in PEERS], time_relight(words, options)]))


def compare_bandwidth(options: argparse.Namespace) -> None:
    count = COPIED_ELEMENTS_PER_SCALE * options.scale
    source = torch.ones(count, device=options.peer_device)
    copy = best_time(torch.empty_like(source).copy_, [(source,)], options)
    options.folder.mkdir(parents=True, exist_ok=True)
    model = Path(options.folder, "pointwise.py")
    model.write_text("def forward(x):\n    return x * 2 + 1\n")
    own = time_relight([str(model), f"f32[{count}]", "--device", "cuda"], options)
    print(f"a copy moves {8e-9 * count / copy:.0f} GB/s, and x * 2 + 1 {copy / own:.0%} of that")


def race_all(names: list[str], options: argparse.Namespace) -> int:
    """Returns the number of workloads that relight failed, or that were not ready in time."""
    command = [sys.executable, __file__, *sys.argv[1:], "--serve"]
    pipe = subprocess.PIPE
    servers = {
        name: subprocess.Popen([*command, name], stdin=pipe, stdout=pipe, text=True)
        for name in names
    }
    deadline = time.monotonic() + options.patience
    for server in servers.values():
        assert server.stdout is not None
        if select.select([server.stdout], [], [], max(deadline - time.monotonic(), 0))[0]:
            server.stdout.readline()
        else:
            server.kill()
    table = race.Table([peer.__name__ for peer in PEERS])
    for name, server in servers.items():
        report = server.communicate("go\n")[0]
        if server.returncode == 0:
            table.add(name, *json.loads(report))
        else:
            table.print_row(name, ["failed"])
    table.finish()
    return sum(server.returncode != 0 for server in servers.values())


def main() -> None:
    parser = race.common_options(__doc__)
    parser.set_defaults(folder=Path("build/gpu-workloads"), rounds=2, seconds=0.2)
    parser.add_argument("--scale", type=int, default=16, help="of the fusion workloads")
    parser.add_argument("--peer-device", default="cuda", help="cpu, to try this without a GPU")
    parser.add_argument("--patience", type=float, default=170, help="seconds for preparing")
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = parser.parse_args()
    options.names = options.names or ["control", "fusion"]
    torch.set_grad_enabled(False)
    if options.serve:
        serve(options.serve, options)
        return
    compare_bandwidth(options)
    sys.exit(1 if race_all(race.chosen_workloads(options), options) else 0)


if __name__ == "__main__":
    main()
