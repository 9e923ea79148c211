#!/usr/bin/env python3
"""Serves pretrained models their usual mix of calls, each from one module.

    pip install torch transformers .
    bench/serving.py --relight build/relight

For each, it prints how far the optimized results are from PyTorch's, and the share of the settled
time that `relight explain` finds in generated kernels.
"""

import argparse
import random
import re
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.export import Dim
from torch.utils._pytree import tree_leaves

import relight

sys.path.append(str(Path(__file__).parent.parent / "examples"))
import chat
import minilm

Call = tuple[Any, ...]
Served = tuple[Any, Path, list[Call]]


def conversation(folder: Path) -> Served:
    """Four turns, each a prompt on top of the cache and then up to 12 single tokens."""
    step, calls = chat.Step().eval(), []
    chat.export(step, folder / "chat.pt")

    def recorded(*arguments: Any) -> Any:
        calls.append(arguments)
        return step(*arguments)

    talk = chat.Conversation(recorded, step.blank_cache(0))
    for question in chat.QUESTIONS:
        talk.answer(question, 12)
    return step, folder / "chat.pt", calls


class WhisperStep(torch.nn.Module):
    """Takes the decoder's own cache, and the keys and values of the audio."""

    def __init__(self) -> None:
        super().__init__()
        whisper = transformers.WhisperForConditionalGeneration.from_pretrained(
            "openai/whisper-tiny"
        )
        self.decoder, self.head = whisper.model.decoder, whisper.proj_out

    def forward(
        self, tokens: Tensor, positions: Tensor, audio: Tensor, past: Any, crossed: Any
    ) -> tuple[Tensor, list[Tensor]]:
        own, cross = transformers.DynamicCache(), transformers.DynamicCache()
        for layer in range(len(past) // 2):
            own.update(past[2 * layer], past[2 * layer + 1], layer)
            cross.update(crossed[2 * layer], crossed[2 * layer + 1], layer)
        hidden = self.decoder(
            input_ids=tokens,
            position_ids=positions,
            encoder_hidden_states=audio,
            past_key_values=transformers.EncoderDecoderCache(own, cross),
            use_cache=True,
        ).last_hidden_state
        cache = [part for layer in own.layers for part in (layer.keys, layer.values)]
        return self.head(hidden[:, -1]), cache


def whisper_decoder(folder: Path) -> Served:
    """Three windows of audio, each with a prompt of four tokens and then 20 single ones."""
    step = WhisperStep().eval()
    audio = torch.randn(1, 1500, 384)
    crossed = [
        project(audio).view(1, 1500, 6, 64).transpose(1, 2).contiguous()
        for layer in step.decoder.layers
        for project in (layer.encoder_attn.k_proj, layer.encoder_attn.v_proj)
    ]

    def arguments(tokens: list[int], past: list[Tensor]) -> Call:
        positions = past[0].size(2) + torch.arange(len(tokens))[None]
        return torch.tensor([tokens]), positions, audio, past, crossed

    length = {1: Dim.AUTO}
    program = torch.export.export(
        step,
        arguments([1, 2, 3], [torch.zeros(1, 6, 4, 64) for _ in crossed]),
        dynamic_shapes=(length, length, None, [{2: Dim.AUTO}] * 8, [None] * 8),
    )
    torch.export.save(program, folder / "whisper.pt2")
    calls = []
    for language in (50259, 50261, 50262):
        tokens, past = [50258, language, 50359, 50363], [torch.zeros(1, 6, 0, 64) for _ in crossed]
        for _ in range(21):
            calls.append(arguments(tokens, past))
            scores, past = step(*calls[-1])
            tokens = [int(scores.argmax())]
    return step, folder / "whisper.pt2", calls


def sentence_batches(folder: Path) -> Served:
    """Batches of 1 to 32 padded sentences, of 2 to 128 tokens."""
    dice = random.Random(0)

    def request(batch: int, length: int) -> Call:
        lengths = torch.tensor([length] + [dice.randint(1, length) for _ in range(batch - 1)])
        mask = torch.arange(length) < lengths[:, None]
        return torch.randint(1000, 30000, (batch, length)), mask.long()

    encoder = minilm.SentenceEncoder().eval()
    torch.jit.trace(encoder, request(8, 20), check_trace=False).save(folder / "minilm.pt")
    calls = [request(round(32 ** dice.random()), round(2 * 64 ** dice.random())) for _ in range(40)]
    return encoder, folder / "minilm.pt", calls


MODELS = {model.__name__: model for model in (conversation, whisper_decoder, sentence_batches)}


def largest_error(model: Any, path: Path, calls: list[Call]) -> float:
    """Over a third pass, by which every class has code, and relative to each result's magnitude."""
    module = relight.load(path, jit="blocking")
    for call in calls * 2:
        module(*call)
    return max(
        float((got - want).abs().max() / want.abs().max())
        for call in calls
        for got, want in zip(tree_leaves(module(*call)), tree_leaves(model(*call)), strict=True)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", default=list(MODELS), help=", ".join(MODELS))
    parser.add_argument("--relight", default="build/relight", help="the command")
    parser.add_argument("--folder", type=Path, help="keeps the models, calls and reports there")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)

    for name in options.models:
        torch.manual_seed(0)
        with tempfile.TemporaryDirectory() as scratch:
            folder = options.folder or Path(scratch)
            model, path, calls = MODELS[name](folder)
            torch.save(calls, path.with_suffix(".calls"))
            error = largest_error(model, path, calls)
            command = [options.relight, "explain", path, "--calls", path.with_suffix(".calls")]
            report = subprocess.run(command, check=True, capture_output=True, text=True).stdout
            path.with_suffix(".txt").write_text(report)
        compilations, share = re.findall(r"after (\d+) comp.*?([\d.]+%)", report, re.DOTALL)[0]
        print(f"{name:18}error {error:.1e}, {compilations} compilations, {share} in kernels")


if __name__ == "__main__":
    main()
