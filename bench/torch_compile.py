"""Times `torch.compile` with relight beside Inductor and eager PyTorch, and compares their results.

Each engine runs in a fresh process with empty caches. The weights are random.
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
from typing import Any

import torch

ENGINES = ("eager", "inductor", "relight")
# Makes the calls of one pass, and gives their results.
Pass = list[Callable[[], Any]]


def compile_with(engine: str, function: Any) -> Any:
    return function if engine == "eager" else torch.compile(function, backend=engine)


def vision(name: str, engine: str) -> Pass:
    import torchvision

    model = compile_with(engine, torchvision.models.get_model(name).eval())
    image = torch.randn(1, 3, 224, 224)
    return [lambda: model(image)]


def bert(engine: str) -> Pass:
    import transformers

    config = transformers.BertConfig(
        hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536
    )
    model = compile_with(engine, transformers.BertModel(config).eval())

    def call(tokens: Any) -> Callable[[], Any]:
        return lambda: model(tokens, torch.ones_like(tokens)).last_hidden_state

    return [call(torch.randint(1000, (1, length))) for length in (17, 64, 33, 120, 9, 48)]


def llama(engine: str) -> Pass:
    import transformers

    config = transformers.LlamaConfig(
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=8,
        num_attention_heads=9,
        num_key_value_heads=3,
    )
    model = transformers.LlamaForCausalLM(config).eval()
    model.forward = compile_with(engine, model.forward)
    prompt = torch.randint(1000, (1, 12))
    return [lambda: model.generate(prompt, min_new_tokens=24, max_new_tokens=24, do_sample=False)]


def calls_of(model: str, engine: str) -> Pass:
    torch.manual_seed(0)
    return {"bert": bert, "llama": llama}.get(model, lambda _: vision(model, engine))(engine)


def measure(model: str, engine: str, settling: float) -> dict[str, float]:
    torch.set_grad_enabled(False)
    expected = [call() for call in calls_of(model, "eager")]
    calls = calls_of(model, engine)
    start = time.perf_counter()
    calls[0]()
    first = time.perf_counter() - start

    def passes(seconds: float) -> list[float]:
        times: list[float] = []
        while sum(times) < seconds:
            begun = time.perf_counter()
            results = [call() for call in calls]
            times.append(time.perf_counter() - begun)
            torch.testing.assert_close(results, expected, rtol=1e-3, atol=1e-4)
        return times

    passes(1e-9)
    passes(settling if engine == "relight" else 1)
    return {"first": first, "pass": statistics.median(passes(3))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    models = ["resnet18", "mobilenet_v3_large", "convnext_tiny", "bert", "llama"]
    parser.add_argument("models", nargs="*", default=models)
    parser.add_argument("--engines", nargs="+", default=ENGINES, choices=ENGINES)
    parser.add_argument("--settling", type=float, default=10, help="seconds for relight to compile")
    parser.add_argument("--alone", action="store_true", help="measure in this process")
    options = parser.parse_args()
    if options.alone:
        return print(json.dumps(measure(options.models[0], options.engines[0], options.settling)))

    for model in options.models:
        for engine in options.engines:
            with tempfile.TemporaryDirectory() as cache:
                command = [sys.executable, __file__, model, "--alone", "--engines", engine]
                printed = subprocess.check_output(
                    [*command, f"--settling={options.settling}"],
                    env=os.environ | {"TORCHINDUCTOR_CACHE_DIR": cache, "RELIGHT_CACHE_DIR": cache},
                )
            times = json.loads(printed.splitlines()[-1])
            print(
                f"{model:20} {engine:9} first result {times['first']:6.2f} s, "
                f"then {times['pass'] * 1e3:7.1f} ms a pass",
                flush=True,
            )


if __name__ == "__main__":
    main()
