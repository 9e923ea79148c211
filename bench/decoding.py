#!/usr/bin/env python3
"""Times the tokens of SmolLM2-135M-Instruct in four widths, against reading its weights once.

    pip install torch transformers
    bench/decoding.py --threads 2

This process loads no library, since a child's peak memory would count from its parent's.
"""

import argparse
import json
import os
import statistics
import sys
import time
import warnings
from pathlib import Path
from typing import Any

from pretrained import Report, measure

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
WIDTHS = ("float32", "bfloat16", "int8", "int4")
GROUP = 32
CACHED = 64
STEPS = 2


def in_four_bits(weight: Any) -> Any:
    import torch

    class Layer(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            groups = weight.float().unflatten(1, (-1, GROUP))
            least = groups.amin(2, keepdim=True)
            scales = ((groups.amax(2, keepdim=True) - least) / 15).clamp(min=1e-8)
            levels = ((groups - least) / scales).round().int().flatten(1)
            pairs = torch.cat([scales, least + 8 * scales], 2).transpose(0, 1)
            self.levels = torch.nn.Buffer(torch._convert_weight_to_int4pack_for_cpu(levels, 1))
            self.pairs = torch.nn.Buffer(pairs.bfloat16().contiguous())

        def forward(self, x: torch.Tensor) -> torch.Tensor:
            rows = x.flatten(0, 1).contiguous()
            y = torch._weight_int4pack_mm_for_cpu(rows, self.levels, GROUP, self.pairs)
            return y.view(x.size(0), x.size(1), -1)

    return Layer()


def export(width: str, options: argparse.Namespace) -> Report:
    """Writes the model and its calls. Gives the bytes of the weights that a token reads."""
    import torch
    from transformers import AutoModelForCausalLM, DynamicCache

    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)
    dtype = torch.bfloat16 if width in ("bfloat16", "int4") else torch.float32
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=dtype).eval()
    linears = [each for each in model.modules() if isinstance(each, torch.nn.Linear)]
    bytes_each = {"float32": 4, "bfloat16": 2, "int8": 1, "int4": 1 / 2 + 4 / GROUP}[width]
    read = bytes_each * sum(linear.weight.numel() for linear in linears)
    if width == "int8":
        model = torch.ao.quantization.quantize_dynamic(model, {torch.nn.Linear})
    for parent in list(model.modules()) if width == "int4" else []:
        for name, child in parent.named_children():
            if child in linears:
                setattr(parent, name, in_four_bits(child.weight))

    class Step(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, tokens: Any, mask: Any, positions: Any, past: Any) -> Any:
            cache = DynamicCache()
            for layer in range(len(past) // 2):
                cache.update(past[2 * layer], past[2 * layer + 1], layer)
            scores = self.model(tokens, mask, positions, cache, logits_to_keep=1).logits
            return scores, [part for layer in cache.layers for part in (layer.keys, layer.values)]

    def call(batch: int, new: int, cached: int) -> tuple[Any, ...]:
        config = model.config
        sizes = (batch, config.num_key_value_heads, cached, config.head_dim)
        past = [torch.randn(sizes).to(dtype) for _ in range(2 * config.num_hidden_layers)]
        positions = torch.arange(cached, cached + new).repeat(batch, 1)
        mask = torch.ones(batch, cached + new, dtype=torch.int64)
        return torch.randint(config.vocab_size, (batch, new)), mask, positions, past

    stem = options.folder / width
    torch.jit.trace(Step().eval(), call(2, 3, 4), check_trace=False, strict=False).save(
        f"{stem}.pt"
    )
    for batch in 1, 4:
        torch.save([call(batch, 1, CACHED + step) for step in range(STEPS)], f"{stem}.{batch}")
    return {"read": read}


def bandwidth(_: str, options: argparse.Namespace) -> Report:
    """The better of two ways to read far more than the caches hold."""
    import torch

    torch.set_num_threads(options.threads)
    matrix, vector = torch.ones(32768, 4096), torch.ones(4096)

    def seconds(read: Any) -> float:
        start = time.perf_counter()
        read()
        return time.perf_counter() - start

    ways = matrix.sum, lambda: matrix @ vector
    least = min(statistics.median(seconds(way) for _ in range(15)) for way in ways)
    return {"bytes_a_second": matrix.nbytes / least}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--widths", nargs="+", choices=WIDTHS, default=WIDTHS)
    parser.add_argument("--relight", default="build/relight")
    parser.add_argument("--folder", type=Path, default=Path("build/decoding"), help="for models")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--job", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job:
        work = {"export": export, "bandwidth": bandwidth}[options.job[0]]
        print(json.dumps(work(options.job[1], options)))
        return

    def job(name: str, width: str) -> Report:
        return measure([sys.executable, __file__, *sys.argv[1:], "--job", name, width])

    def bench(stem: Path, batch: int) -> Report:
        command = [options.relight, "bench", f"{stem}.pt", "--calls", f"{stem}.{batch}", "--json"]
        return measure([*command, "--threads", str(options.threads), "--seconds", "2"])

    options.folder.mkdir(parents=True, exist_ok=True)
    for width in options.widths:
        stem, read = options.folder / width, job("export", width)["read"]
        os.sync()
        one, four = bench(stem, 1), bench(stem, 4)
        speed = job("bandwidth", width)["bytes_a_second"]
        token = one["pass_seconds"] / STEPS
        print(
            f"{width:<9}{token * 1e3:6.2f} ms a token, {token * speed / read:.2f} readings"
            f" at {speed / 1e9:.1f} GB/s;"
            f" four sequences {four['pass_seconds'] / STEPS * 1e3:.2f} ms;"
            f" {one['megabytes']:.0f} MiB for a file of {Path(f'{stem}.pt').stat().st_size >> 20}",
            flush=True,
        )


if __name__ == "__main__":
    main()
