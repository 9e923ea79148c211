"""Indexing, sorting and masks."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .registry import Setup, mlp, workload


class MessagePassing(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.message, self.update = mlp(2 * width, width, width), mlp(3 * width, width, width)
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor, source: Tensor, target: Tensor, degree: Tensor) -> Tensor:
        sent = self.message(torch.cat([x.index_select(0, source), x.index_select(0, target)], 1))
        mean = torch.zeros_like(x).index_add_(0, target, sent) / degree
        most = torch.zeros_like(x).scatter_reduce(0, target[:, None].expand_as(sent), sent, "amax")
        return self.norm(x + self.update(torch.cat([x, mean, most], 1)))


class GraphNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encode, self.decode = nn.Linear(16, 64), nn.Linear(64, 3)
        self.layers = nn.ModuleList(MessagePassing(64) for _ in range(3))

    def forward(self, nodes: Tensor, edges: Tensor) -> Tensor:
        source, target, x = edges[0], edges[1], self.encode(nodes)
        degree = torch.zeros(x.size(0)).scatter_add(0, target, torch.ones(target.size(0)))
        for layer in self.layers:
            x = layer(x, source, target, degree.clamp(min=1.0)[:, None])
        return self.decode(x)


@workload("irregular")
def graph_network() -> Setup:
    return GraphNetwork(), [(torch.randn(2000, 16), torch.randint(2000, (2, 12000)))]


class ClickModel(nn.Module):
    """DLRM: bags of embeddings, their dot products in pairs, and a network at each end."""

    def __init__(self) -> None:
        super().__init__()
        self.bags = nn.ModuleList(nn.EmbeddingBag(20000, 32, mode="sum") for _ in range(12))
        self.bottom, self.top = mlp(13, 128, 32), mlp(32 + 78, 256, 128, 1)
        rows, columns = torch.tril_indices(13, 13, -1)
        self.register_buffer("pairs", rows * 13 + columns)

    def forward(self, dense: Tensor, indices: Tensor, offsets: Tensor) -> Tensor:
        x = self.bottom(dense)
        pooled = [bag(indices[table], offsets[table]) for table, bag in enumerate(self.bags)]
        features = torch.stack([x, *pooled], 1)
        products = torch.bmm(features, features.transpose(1, 2)).flatten(1)[:, self.pairs]
        return self.top(torch.cat([x, products / 32], 1)).sigmoid()


@workload("irregular", form="trace")
def click_model() -> Setup:
    offsets = torch.randint(2560, (12, 128)).sort().values
    offsets[:, 0] = 0
    return ClickModel(), [(torch.randn(128, 13), torch.randint(20000, (12, 2560)), offsets)]


class NucleusSampler(nn.Module):
    """A repetition penalty, a temperature, top-p and a draw, with the likeliest five tokens."""

    def forward(self, logits: Tensor, history: Tensor, draw: Tensor) -> tuple[Tensor, Tensor]:
        used = logits.gather(1, history)
        logits = logits.scatter(1, history, torch.where(used < 0, used * 1.2, used / 1.2)) / 0.8
        ranked, order = logits.sort(dim=-1, descending=True)
        chances = ranked.softmax(-1)
        outside = chances.cumsum(-1) - chances > 0.9
        below = ranked.masked_fill(outside, -math.inf).softmax(-1).cumsum(-1) < draw
        token = order.gather(1, below.sum(-1, keepdim=True))
        return token, logits.log_softmax(-1).topk(5).values


@workload("irregular")
def nucleus_sampling() -> Setup:
    history = torch.stack([torch.randperm(32000)[:200] for _ in range(2)])
    return NucleusSampler(), [(torch.randn(2, 32000) * 4, history, torch.rand(2, 1))]


class Keypoints(nn.Module):
    """What follows SuperPoint's network: peaks above a threshold, and their descriptors."""

    def forward(self, cells: Tensor, descriptors: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        heat = F.pixel_shuffle(cells.softmax(1)[:, :64], 8)
        peaks = ((heat == F.max_pool2d(heat, 9, 1, 4)) & (heat > 0.3))[0, 0]
        points, scores = peaks.nonzero().flip(1).float(), heat[0, 0][peaks]
        x, y = points[:, 0], points[:, 1]
        inside = (x >= 4) & (x < 316) & (y >= 4) & (y < 236)
        points, scores = points[inside], scores[inside]
        grid = torch.stack([points[:, 0] / 159.5 - 1, points[:, 1] / 119.5 - 1], 1)
        sampled = F.grid_sample(descriptors, grid[None, None], align_corners=True)
        return points, scores, F.normalize(sampled[0, :, 0].t(), p=2.0, dim=1)


@workload("irregular")
def keypoint_selection() -> Setup:
    calls = [(torch.randn(1, 65, 30, 40) * 2, torch.randn(1, 256, 30, 40)) for _ in range(2)]
    return Keypoints(), calls
