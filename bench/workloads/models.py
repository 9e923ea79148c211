"""Transformers and image classifiers, and an encoder whose every call has another length."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .registry import Setup, classifier, workload


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)

    def by_head(self, x: Tensor) -> Tensor:
        return x.view(x.size(0), x.size(1), self.heads, -1).transpose(1, 2)

    def attend(self, x: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        mixed = F.scaled_dot_product_attention(self.by_head(self.query(x)), keys, values)
        x = self.norm1(x + self.out(mixed.transpose(1, 2).flatten(2)))
        return self.norm2(x + self.down(F.gelu(self.up(x))))

    def forward(self, x: Tensor) -> Tensor:
        return self.attend(x, self.by_head(self.key(x)), self.by_head(self.value(x)))


class Encoder(nn.Module):
    def __init__(self, layers: int, width: int, heads: int) -> None:
        super().__init__()
        self.embed = nn.Embedding(4096, width)
        self.position = nn.Parameter(torch.randn(256, width))
        self.blocks = nn.Sequential(*(Block(width, heads) for _ in range(layers)))

    def forward(self, tokens: Tensor) -> Tensor:
        return self.blocks(self.embed(tokens) + self.position[: tokens.size(1)])


@workload("models")
def sentence_encoder() -> Setup:
    return Encoder(6, 384, 12), [(torch.randint(4096, (1, 128)),)]


class DecoderStep(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed, self.head = nn.Embedding(2048, 256), nn.Linear(256, 2048)
        self.blocks = nn.ModuleList(Block(256, 4) for _ in range(4))

    def forward(self, token: Tensor, cache: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        x = self.embed(token)
        grown: list[Tensor] = []
        for layer, block in enumerate(self.blocks):
            keys = torch.cat([cache[2 * layer], block.by_head(block.key(x))], 2)
            values = torch.cat([cache[2 * layer + 1], block.by_head(block.value(x))], 2)
            x = block.attend(x, keys, values)
            grown.append(keys)
            grown.append(values)
        return self.head(x).argmax(-1), grown


class Generator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.step = DecoderStep()

    def forward(self, token: Tensor, prompt: Tensor, count: int) -> Tensor:
        cache = [prompt[0], prompt[1], prompt[2], prompt[3]]
        cache = cache + [prompt[4], prompt[5], prompt[6], prompt[7]]
        tokens = [token]
        for _ in range(count):
            token, cache = self.step(token, cache)
            tokens.append(token)
        return torch.cat(tokens, 1)


@workload("models")
def token_generation() -> Setup:
    return Generator(), [(torch.tensor([[7]]), torch.randn(8, 1, 4, 16, 64), 32)]


def from_torchvision(name: str) -> Setup:
    import torchvision

    return classifier(torchvision.models.get_model(name), 3, 224, 224)


@workload("models")
def resnet18() -> Setup:
    return from_torchvision("resnet18")


@workload("models")
def mobilenet_v3() -> Setup:
    return from_torchvision("mobilenet_v3_small")


@workload("churn")
def encoder_any_length() -> Setup:
    lengths = (torch.randperm(100) + 4).tolist()
    return Encoder(2, 128, 4), [(torch.randint(4096, (1, length)),) for length in lengths]
