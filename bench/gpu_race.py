#!/usr/bin/env python3
"""Times relight beside PyTorch on a GPU, and a large pointwise kernel beside a copy.

All engines are called from Python, on the same terms: arguments come at changing addresses, the
caller keeps the latest results, and it waits for the GPU after each call. It needs the `relight`
package.

Compiling takes far longer than timing. So each workload has a process that prepares its engines
while the others do, and then waits for its turn on an idle GPU. A peer that fails shows "-".
"""

import argparse
import copy
import json
import select
import subprocess
import sys
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import peers
import race
import torch
from peers import Route, Runner
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only
from workloads import WORKLOADS, Calls, Setup

import relight

COPIED_ELEMENTS_PER_SCALE = 2**22
COPIES_OF_EACH_CALL = 4
KEPT_RESULTS = 2
WARMING_PASSES = 2
# In bfloat16, an engine may be this much further from the float32 result than eager PyTorch is.
NARROW_ERROR_RATIO = 3


def cuda_graphs(module: nn.Module, calls: Calls) -> tuple[Runner, Calls]:
    def keeping_results(run: Runner) -> Runner:
        # The next replay overwrites them.
        return lambda *arguments: tree_map_only(Tensor, Tensor.clone, run(*arguments))

    run, calls = peers.inductor(module, calls, cuda_graphs=True)
    if not hasattr(module, "step"):
        return keeping_results(run), calls
    step = module.step
    del module.step
    module.step = keeping_results(step)
    return run, calls


def torchscript(module: nn.Module, calls: Calls) -> tuple[Runner, Calls]:
    try:
        return peers.torchscript(module, calls)
    except Exception:
        return peers.torchscript_traced(module, calls)


PEERS: list[Route] = [peers.eager, torchscript, peers.inductor, cuda_graphs]


class Entrant:
    """An engine that is ready to be timed."""

    def __init__(self, run: Runner, calls: Calls, wait: Runner) -> None:
        self.run, self.wait = run, wait
        self.calls = [call for _ in range(COPIES_OF_EACH_CALL) for call in copy.deepcopy(calls)]
        self.results: deque[Any] = deque(maxlen=KEPT_RESULTS)
        for call in self.calls * WARMING_PASSES:
            self(*call)

    def __call__(self, *arguments: Any) -> None:
        self.results.append(self.run(*arguments))
        self.wait()

    def best_time(self, options: argparse.Namespace) -> float:
        passes = (
            race.median_pass(self, self.calls, options.seconds) for _ in range(options.rounds)
        )
        return min(passes) / COPIES_OF_EACH_CALL


def peer_entrant(run: Runner, calls: Calls, options: argparse.Namespace) -> Entrant:
    return Entrant(run, calls, torch.get_device_module(options.peer_device).synchronize)


def load_relight(model: Path | bytes, options: argparse.Namespace) -> tuple[Runner, Runner]:
    """Gives the function to call, and the one that waits."""
    module = relight.load(model, device="cuda", jit="blocking", tensor_cores=options.tensor_cores)
    if options.peer_device == "cuda":
        return module, torch.cuda.synchronize

    # PyTorch cannot hold the stand-in's tensors, but NumPy gets copies of them.
    def run_on_arrays(*arguments: Any) -> Any:
        return module(*tree_map_only(Tensor, Tensor.numpy, arguments))

    return run_on_arrays, module.synchronize


def largest_error(result: Any, exact: Any) -> float:
    pairs = zip(tree_leaves(result), tree_leaves(exact), strict=True)
    return max(float((torch.as_tensor(got) - want).abs().max()) for got, want in pairs)


def check(name: str, run: Runner, options: argparse.Namespace) -> None:
    def set_up(narrow: bool) -> Setup:
        return race.set_up(name, options.scale, options.peer_device, narrow)

    def eager_result(narrow: bool) -> Any:
        module, calls = set_up(narrow)
        return module(*calls[0])

    result = run(*set_up(options.bfloat16)[1][0])
    if not options.bfloat16:
        return race.check_result(result, set_up(False))
    exact = eager_result(False)
    error, usual = largest_error(result, exact), largest_error(eager_result(True), exact)
    assert error <= NARROW_ERROR_RATIO * usual, f"off by {error}, where eager is by {usual}"


@contextmanager
def reporting_failure(name: str, peer: Route) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        print(f"{name}, {peer.__name__}: {error}"[:300], file=sys.stderr)


def serve(name: str, options: argparse.Namespace) -> None:
    def set_up() -> Setup:
        return race.set_up(name, options.scale, options.peer_device, options.bfloat16)

    model = options.folder / f"{name}.pt"
    race.save_model(name, set_up(), model)
    run, wait = load_relight(model, options)
    check(name, run, options)
    own = Entrant(run, set_up()[1], wait)
    check(name, run, options)

    # Two peers share one function's cache, and beyond its limit PyTorch would run it eagerly.
    torch._dynamo.config.recompile_limit = 64
    rivals = {}
    for peer in PEERS:
        with reporting_failure(name, peer):
            run, calls = peer(*set_up())
            check(name, run, options)
            rivals[peer] = peer_entrant(run, calls, options)
    print("ready", flush=True)
    sys.stdin.readline()
    times = {}
    for peer, rival in rivals.items():
        with reporting_failure(name, peer):
            times[peer] = rival.best_time(options)
    print(json.dumps([[times.get(peer) for peer in PEERS], own.best_time(options)]))


def compare_bandwidth(options: argparse.Namespace) -> None:
    dtype = torch.bfloat16 if options.bfloat16 else torch.float32
    count = COPIED_ELEMENTS_PER_SCALE * options.scale
    source = torch.ones(count, dtype=dtype, device=options.peer_device)
    copying = peer_entrant(Tensor.clone, [(source,)], options).best_time(options)
    run, wait = load_relight(b"def forward(x): return x * 2 + 1", options)
    share = copying / Entrant(run, [(source,)], wait).best_time(options)
    speed = 2e-9 * source.nbytes / copying
    print(f"a copy moves {speed:.0f} GB/s, and x * 2 + 1 {share:.0%} of that", flush=True)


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
    parser.set_defaults(folder=Path("build/gpu-workloads"), rounds=2, seconds=0.1)
    parser.add_argument("--bfloat16", action="store_true", help="in place of float32")
    parser.add_argument("--tensor-cores", action="store_true", help="for relight's own kernels")
    parser.add_argument("--scale", type=int, default=16, help="of the fusion workloads")
    parser.add_argument("--peer-device", default="cuda", help="cpu, to try this without a GPU")
    parser.add_argument("--patience", type=float, default=170, help="seconds for preparing")
    parser.add_argument("--serve", choices=WORKLOADS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    options.names = options.names or ["control", "fusion"]
    options.folder.mkdir(parents=True, exist_ok=True)
    torch.set_grad_enabled(False)
    if options.serve:
        serve(options.serve, options)
        return
    compare_bandwidth(options)
    sys.exit(1 if race_all(race.chosen_workloads(options), options) else 0)


if __name__ == "__main__":
    main()
