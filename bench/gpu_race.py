#!/usr/bin/env python3
"""Times relight beside PyTorch on a GPU, and a large pointwise kernel beside a copy.

Compiling takes far longer than timing. So each workload has a process that prepares its peers while
the others do, and then waits for its turn on an idle GPU. A peer that fails shows "-".
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import race
import torch
from race import Runner
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only
from workloads import Calls

COPIED_ELEMENTS_PER_SCALE = 2**22


def cuda_graphs(module: nn.Module, calls: Calls) -> tuple[Runner, Calls]:
    # A graph's inputs are copied into it, unless they are known to stay where they are.
    tree_map_only(Tensor, torch._dynamo.mark_static_address, calls)
    options = {"freezing": True, "triton.cudagraphs": True}
    if not hasattr(module, "step"):
        return torch.compile(module, options=options), calls
    step = torch.compile(module.step, options=options)
    del module.step
    # The next replay overwrites the results that the loop carries.
    module.step = lambda *arguments: tree_map_only(Tensor, Tensor.clone, step(*arguments))
    return module, calls


PEERS = {peer.__name__: peer for peer in (race.eager, race.torchscript, race.inductor, cuda_graphs)}


def best_time(run: Runner, calls: Calls, options: argparse.Namespace) -> float:
    """Waits for the GPU after each call, as `relight bench` does for all but the shortest."""

    def run_and_wait(*arguments: Any) -> None:
        run(*arguments)
        if options.peer_device == "cuda":
            torch.cuda.synchronize()

    rounds = range(options.rounds)
    return min(race.median_pass(run_and_wait, calls, options.seconds) for _ in rounds)


def prepare_peer(name: str, peer: str, options: argparse.Namespace) -> tuple[Runner, Calls] | None:
    try:
        run, calls = PEERS[peer](*race.set_up(name, options.scale, options.peer_device))
        race.check_result(run(*calls[0]), race.set_up(name, options.scale, options.peer_device))
        for _ in range(3):
            run(*calls[0])
    except Exception as error:
        print(f"{name}, {peer}: {error}"[:300], file=sys.stderr)
        return None
    return run, calls


def serve(name: str, options: argparse.Namespace) -> None:
    words = [*race.export(name, options.folder, options.scale), "--device", "cuda"]
    race.check_relight(name, words, race.set_up(name, options.scale, options.peer_device), options)
    peers = [prepare_peer(name, peer, options) for peer in PEERS]
    print("ready", flush=True)
    sys.stdin.readline()
    times = [peer and best_time(*peer, options) for peer in peers]
    print(json.dumps([times, race.time_relight(words, options)]))


def compare_bandwidth(options: argparse.Namespace) -> None:
    count = COPIED_ELEMENTS_PER_SCALE * options.scale
    source = torch.ones(count, device=options.peer_device)
    copy = best_time(torch.empty_like(source).copy_, [(source,)], options)
    model = Path(options.folder, "pointwise.py")
    model.write_text("def forward(x):\n    return x * 2 + 1\n")
    own = race.time_relight([str(model), f"f32[{count}]", "--device", "cuda"], options)
    print(f"a copy moves {8e-9 * count / copy:.0f} GB/s, and x * 2 + 1 {copy / own:.0%} of that")


def race_all(names: list[str], options: argparse.Namespace) -> int:
    """Returns the number of workloads that relight failed."""
    command = [sys.executable, __file__, *sys.argv[1:], "--serve"]
    pipe = subprocess.PIPE
    servers = {
        name: subprocess.Popen([*command, name], stdin=pipe, stdout=pipe, text=True)
        for name in names
    }
    for server in servers.values():
        assert server.stdout is not None
        server.stdout.readline()
    table = race.Table(list(PEERS))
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
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = parser.parse_args()
    torch.set_grad_enabled(False)
    if options.serve:
        serve(options.serve, options)
        return
    failures = race_all(race.chosen_workloads(options), options)
    compare_bandwidth(options)
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
