#!/usr/bin/env python3
"""Times pretrained models under relight, TorchScript and ONNX Runtime, and weighs each process.

    pip install torch transformers timm onnx onnxruntime
    bench/pretrained.py --threads 2

The engines take turns, each in a fresh process, and the best round of each is printed. This process
loads none of the libraries, since a child's peak memory would count from its parent's.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Report = dict[str, float]


def minilm() -> tuple[Any, tuple[Any, ...]]:
    import torch
    from transformers import AutoModel

    class Encoder(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")

        def forward(self, tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
            return self.model(input_ids=tokens, attention_mask=mask).last_hidden_state

    return Encoder(), (torch.randint(30000, (1, 128)), (torch.arange(128) < 120).long()[None])


def resnet18() -> tuple[Any, tuple[Any, ...]]:
    import timm
    import torch

    return timm.create_model("resnet18.a1_in1k", pretrained=True), (torch.randn(1, 3, 224, 224),)


MODELS = {model.__name__: model for model in (minilm, resnet18)}


def export(name: str, options: argparse.Namespace) -> Report:
    """Writes the model for each engine, and checks relight's optimized result."""
    import numpy as np
    import torch

    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    model, call = MODELS[name]()
    stem = options.folder / name
    torch.jit.trace(model.eval(), call).save(f"{stem}.pt")
    torch.save([call], f"{stem}.calls")
    names = [f"input{index}" for index in range(len(call))]
    torch.onnx.export(model, call, f"{stem}.onnx", dynamo=False, input_names=names)
    np.savez(stem, **{key: tensor.numpy() for key, tensor in zip(names, call, strict=True)})

    command = [options.relight, "run", f"{stem}.pt", "--calls", f"{stem}.calls", "--repeat", "3"]
    subprocess.run([*command, "--jit", "blocking", "--out", f"{stem}.results"], check=True)
    got, want = torch.load(f"{stem}.results")[-1], model(*call)
    torch.testing.assert_close(got, want, rtol=1e-4, atol=1e-4)
    return {"error": float((got - want).abs().max())}


def time_calls(call: Callable[[], object], seconds: float) -> Report:
    def timed() -> float:
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    worst = max(timed() for _ in range(4))
    times = [timed()]
    while sum(times) < seconds:
        times.append(timed())
    return {"worst_call_seconds": worst, "pass_seconds": statistics.median(times)}


def torchscript(name: str, options: argparse.Namespace) -> Report:
    import torch

    torch.set_num_threads(options.threads)
    torch.set_grad_enabled(False)
    model = torch.jit.load(options.folder / f"{name}.pt")
    (call,) = torch.load(options.folder / f"{name}.calls")
    return time_calls(lambda: model(*call), options.seconds)


def onnxruntime(name: str, options: argparse.Namespace) -> Report:
    import numpy as np
    import onnxruntime as ort

    settings = ort.SessionOptions()
    settings.intra_op_num_threads = options.threads
    path = options.folder / f"{name}.onnx"
    session = ort.InferenceSession(path, settings, ["CPUExecutionProvider"])
    feed = dict(np.load(options.folder / f"{name}.npz"))
    return time_calls(lambda: session.run(None, feed), options.seconds)


JOBS = {job.__name__: job for job in (export, torchscript, onnxruntime)}


def measure(command: list[str]) -> Report:
    """The JSON that the command prints last, with its peak memory."""
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen(command, stdout=output)
        _, status, usage = os.wait4(child.pid, 0)
        if status != 0:
            sys.exit(f"this failed: {' '.join(command)}")
        output.seek(0)
        return {**json.loads(output.readlines()[-1]), "megabytes": usage.ru_maxrss / 1024}


def race(name: str, options: argparse.Namespace) -> None:
    def job(which: str) -> list[str]:
        return [sys.executable, __file__, *sys.argv[1:], "--job", which, name]

    print(f"{name}: relight is within {measure(job('export'))['error']:.1e} of PyTorch")
    stem = options.folder / name
    bench = [options.relight, "bench", f"{stem}.pt", "--calls", f"{stem}.calls", "--no-cache"]
    bench += ["--threads", str(options.threads), "--seconds", str(options.seconds), "--json"]
    engines = {"torchscript": job("torchscript"), "onnxruntime": job("onnxruntime")}
    engines["relight"] = bench
    rounds = [[measure(command) for command in engines.values()] for _ in range(options.rounds)]
    for engine, reports in zip(engines, zip(*rounds, strict=True), strict=True):
        call, worst, peak = (
            min(report[key] for report in reports)
            for key in ("pass_seconds", "worst_call_seconds", "megabytes")
        )
        print(f"  {engine:<12}{call * 1e3:7.1f} ms a call,", end="")
        print(f"{worst * 1e3:7.1f} ms at worst,{peak:6.0f} MiB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--relight", default="build/relight")
    parser.add_argument("--folder", type=Path, default=Path("build/pretrained"), help="for models")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=1, help="the length of one round")
    parser.add_argument("--job", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job:
        print(json.dumps(JOBS[options.job[0]](options.job[1], options)))
        return
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.models:
        race(name, options)


if __name__ == "__main__":
    main()
