#!/usr/bin/env python3
"""Finds the sentence that answers a question, with all-MiniLM-L6-v2 running under relight.

    pip install torch transformers
    examples/minilm.py build/relight

PyTorch downloads the model and saves it as TorchScript, relight runs that file, and the two
results are compared.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import torch
from transformers import AutoModel, AutoTokenizer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
QUESTION = "How does a program get faster while it runs?"
SENTENCES = [
    "A just-in-time compiler optimizes the code that is executed most often.",
    "The ferry leaves at dawn.",
    "Bread rises because yeast gives off gas.",
]


class SentenceEncoder(torch.nn.Module):
    """The mean of a sentence's token vectors, scaled to length 1."""

    def __init__(self) -> None:
        super().__init__()
        self.transformer = AutoModel.from_pretrained(MODEL)

    def forward(self, tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        vectors = self.transformer(input_ids=tokens, attention_mask=mask).last_hidden_state
        return torch.nn.functional.normalize((vectors * mask.unsqueeze(-1)).sum(1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("relight", nargs="?", default="relight", help="the command to run")
    relight = parser.parse_args().relight

    torch.set_grad_enabled(False)
    encoder = SentenceEncoder().eval()
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    batches = [
        tokenizer(texts, padding=True, return_tensors="pt") for texts in (SENTENCES, QUESTION)
    ]
    calls = [(batch.input_ids, batch.attention_mask) for batch in batches]

    with tempfile.TemporaryDirectory() as folder:
        # The traced batch has padding, so that the trace keeps the use of the mask.
        torch.jit.trace(encoder, calls[0]).save(Path(folder, "minilm.pt"))
        torch.save(calls, Path(folder, "calls.pt"))
        files = [
            f"{folder}/minilm.pt",
            "--calls",
            f"{folder}/calls.pt",
            "--out",
            f"{folder}/out.pt",
        ]
        subprocess.run([relight, "run", *files], check=True)
        results = torch.load(Path(folder, "out.pt"))

    sentences, question = results
    print(QUESTION)
    for similarity, sentence in zip(sentences @ question[0], SENTENCES, strict=True):
        print(f"{similarity:6.2f}  {sentence}")
    torch.testing.assert_close(results, [encoder(*call) for call in calls])
    print("relight's vectors match PyTorch's.")


if __name__ == "__main__":
    main()
