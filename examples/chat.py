#!/usr/bin/env python3
"""Holds a conversation with SmolLM2-135M-Instruct, from its export to its text.

    pip install torch transformers .
    examples/chat.py
    examples/chat.py "What is a cache?" "Give an example."

PyTorch downloads the model and traces one step of it. One relight module then serves every step:
the first prompt, each later prompt on top of the cache, and each single token.
"""

import argparse
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

import relight

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTIONS = [
    "What is the capital of France?",
    "Name one thing to see there.",
    "Why is it famous?",
    "When is a good time to go?",
]


class Step(torch.nn.Module):
    """Takes new tokens and the cache so far. Gives the next token's scores and the longer cache."""

    def __init__(self) -> None:
        super().__init__()
        self.model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)

    def forward(
        self, tokens: Tensor, mask: Tensor, positions: Tensor, past: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        cache = DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        scores = self.model(
            input_ids=tokens,
            attention_mask=mask,
            position_ids=positions,
            past_key_values=cache,
            logits_to_keep=1,
        ).logits
        return scores, [part for layer in cache.layers for part in (layer.keys, layer.values)]

    def blank_cache(self, length: int) -> list[Tensor]:
        config = self.model.config
        sizes = (1, config.num_key_value_heads, length, config.head_dim)
        return [torch.zeros(sizes) for _ in range(2 * config.num_hidden_layers)]


def arguments(tokens: list[int], past: list[Tensor]) -> tuple[Any, ...]:
    cached, total = past[0].size(2), past[0].size(2) + len(tokens)
    mask = torch.ones(1, total, dtype=torch.int64)
    return torch.tensor([tokens]), mask, torch.arange(cached, total)[None], past


def export(step: Step, path: Path) -> None:
    # With several new tokens and several cached ones, the trace keeps the causal mask.
    example = arguments([1, 2, 3], step.blank_cache(4))
    torch.jit.trace(step, example, check_trace=False).save(path)


class Conversation:
    """`model` is anything that can be called like a `Step`."""

    def __init__(self, model: Any, cache: list[Tensor]) -> None:
        self.model, self.cache = model, cache
        self.tokenizer = AutoTokenizer.from_pretrained(MODEL)
        self.messages: list[dict[str, str]] = []
        self.cached_text = ""

    def answer(self, question: str, most_tokens: int) -> str:
        self.messages.append({"role": "user", "content": question})
        text = self.tokenizer.apply_chat_template(
            self.messages, tokenize=False, add_generation_prompt=True
        )
        pending = self.tokenizer(text.removeprefix(self.cached_text)).input_ids
        reply: list[int] = []
        while True:
            scores, self.cache = self.model(*arguments(pending, self.cache))
            pending = [int(scores.argmax())]
            if pending == [self.tokenizer.eos_token_id] or len(reply) == most_tokens:
                break
            reply += pending
        answer = str(self.tokenizer.decode(reply))
        self.messages.append({"role": "assistant", "content": answer})
        self.cached_text = text + answer
        return answer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("questions", nargs="*", default=QUESTIONS)
    parser.add_argument("--tokens", type=int, default=48, help="the most in one answer")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)

    step = Step().eval()
    with tempfile.TemporaryDirectory() as folder:
        export(step, Path(folder, "step.pt"))
        module = relight.load(Path(folder, "step.pt"))

    conversation = Conversation(module, step.blank_cache(0))
    for question in options.questions:
        start = time.perf_counter()
        answer = conversation.answer(question, options.tokens)
        print(f"> {question}\n{answer}  [{time.perf_counter() - start:.1f} s]\n")
    for version in module.statistics()["versions"]:
        print(f"Version {version['number']} ran {version['calls']} times: {version['class']}")


if __name__ == "__main__":
    main()
