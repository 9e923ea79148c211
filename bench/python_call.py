#!/usr/bin/env python3
"""Times a call from Python into relight and into ONNX Runtime, in alternating rounds of one run."""

import argparse
import statistics
import time
import warnings
from collections.abc import Callable
from functools import partial

import torch
from peers import onnxruntime
from race import check_result, set_up
from workloads import WORKLOADS

import relight


def microseconds(call: Callable[[], object], repeats: int) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", nargs="?", default="robot_policy", choices=WORKLOADS)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--calls", type=int, default=100, help="in each round")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)

    setup = model, calls = set_up(options.workload)
    run, ((outputs, feeds), *_) = onnxruntime(model, calls)
    module = relight.load(torch.jit.script(model).save_to_buffer(), threads=1)
    module.warm_up("forward", *calls[0])
    arrays = [value.numpy() if torch.is_tensor(value) else value for value in calls[0]]
    engines = {
        "ONNX Runtime": partial(run, outputs, feeds),
        "relight, NumPy arrays": partial(module, *arrays),
        "relight, torch tensors": partial(module, *calls[0]),
    }
    for call in engines.values():
        check_result(call(), setup)

    rounds = [
        [microseconds(call, options.calls) for call in engines.values()]
        for _ in range(options.rounds)
    ]
    medians = [statistics.median(times) for times in zip(*rounds)]
    for name, median in zip(engines, medians):
        print(f"{name:24}{median:8.2f} us{medians[0] / median:8.2f}x")


if __name__ == "__main__":
    main()
