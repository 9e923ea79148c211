"""Blocks of audio, filters, and loops on single elements."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from .registry import Setup, calibrated, workload


class Amplifier(nn.Module):
    """A guitar amplifier: an LSTM that takes one step for each sample."""

    def __init__(self) -> None:
        super().__init__()
        self.lstm, self.out = nn.LSTM(1, 40), nn.Linear(40, 1)

    def forward(self, block: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        hidden, (h, c) = self.lstm(block, (h, c))
        return block + self.out(hidden), h, c


@workload("streaming")
def amplifier_lstm() -> Setup:
    return Amplifier(), [(torch.randn(512, 1, 1), torch.rand(1, 1, 40), torch.rand(1, 1, 40))]


States = tuple[Tensor, ...]


class WaveNet(nn.Module):
    """Gated dilated convolutions. Each layer's state is the end of its last input."""

    def __init__(self, dilations: list[int]) -> None:
        super().__init__()
        self.first, self.last = nn.Conv1d(1, 24, 1), nn.Conv1d(24, 1, 1)
        self.dilated = nn.ModuleList(nn.Conv1d(24, 48, 3, dilation=each) for each in dilations)
        self.mixes = nn.ModuleList(nn.Conv1d(24, 24, 1) for _ in dilations)

    def forward(self, block: Tensor, states: States) -> tuple[Tensor, States]:
        x, kept = self.first(block), []
        skips: Any = 0
        for dilated, mix, state in zip(self.dilated, self.mixes, states):
            history = torch.cat([state, x], 2)
            kept.append(history[:, :, -2 * dilated.dilation[0] :])
            signal, gate = dilated(history).chunk(2, 1)
            gated = signal.tanh() * gate.sigmoid()
            x, skips = x + mix(gated), skips + gated
        return self.last(skips.relu()), tuple(kept)


@workload("streaming", form="trace")
def causal_wavenet() -> Setup:
    dilations = [2**layer for layer in range(9)]
    states = tuple(torch.randn(1, 24, 2 * each) for each in dilations)
    return WaveNet(dilations), [(torch.randn(1, 1, 128), states)]


class KeywordSpotter(nn.Module):
    """A second of sound, to a log-mel spectrogram, to separable convolutions and a GRU."""

    def __init__(self) -> None:
        super().__init__()
        edges, bins = torch.logspace(0.5, math.log10(256), 42)[:, None], torch.arange(257)
        rising = (bins - edges[:-2]) / (edges[1:-1] - edges[:-2])
        falling = (edges[2:] - bins) / (edges[2:] - edges[1:-1])
        self.register_buffer("mel", torch.minimum(rising, falling).clamp(min=0))
        self.register_buffer("window", torch.hann_window(512))
        layers = [nn.Conv1d(40, 64, 5, 2, 2), nn.BatchNorm1d(64), nn.ReLU()]
        for taps in 13, 15, 17:
            layers += [nn.Conv1d(64, 64, taps, padding=taps // 2, groups=64)]
            layers += [nn.Conv1d(64, 64, 1), nn.BatchNorm1d(64), nn.ReLU()]
        self.body = nn.Sequential(*layers)
        self.gru, self.head = nn.GRU(64, 64, batch_first=True), nn.Linear(64, 12)

    def forward(self, sound: Tensor) -> Tensor:
        spectrum = torch.stft(sound, 512, 160, window=self.window, return_complex=False)
        features = (self.mel @ spectrum.pow(2).sum(-1) + 1e-6).log()
        return self.head(self.gru(self.body(features).transpose(1, 2))[0][:, -1])


@workload("streaming", form="trace")
def keyword_spotter() -> Setup:
    return calibrated(KeywordSpotter(), torch.randn(4, 16000)), [(torch.randn(1, 16000),)]


class KalmanStep(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("motion", torch.eye(6) + torch.diag(torch.full((3,), 0.1), 3))
        self.register_buffer("sensor", torch.eye(3, 6) + 0.05 * torch.randn(3, 6))
        self.register_buffer("drift", 0.01 * torch.eye(6))
        self.register_buffer("noise", 0.2 * torch.eye(3))

    def forward(self, mean: Tensor, spread: Tensor, seen: Tensor) -> tuple[Tensor, Tensor]:
        mean = self.motion @ mean
        spread = self.motion @ spread @ self.motion.t() + self.drift
        cross = spread @ self.sensor.t()
        gain = cross @ torch.linalg.inv(self.sensor @ cross + self.noise)
        return mean + gain @ (seen - self.sensor @ mean), spread - gain @ self.sensor @ spread


class Kalman(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.step = KalmanStep()

    def forward(self, mean: Tensor, spread: Tensor, seen: Tensor) -> tuple[Tensor, Tensor]:
        track: list[Tensor] = []
        for t in range(seen.size(0)):
            mean, spread = self.step(mean, spread, seen[t])
            track.append(mean)
        return torch.stack(track), spread


@workload("streaming")
def kalman_tracker() -> Setup:
    return Kalman(), [(torch.zeros(6, 1), torch.eye(6), torch.randn(50, 3, 1).cumsum(0))]


class TimeWarp(nn.Module):
    """Dynamic time warping as it is written by hand: cell by cell, and then back."""

    def forward(self, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
        distance = (a[:, None] - b[None]).abs().sum(-1)
        rows, columns = a.size(0), b.size(0)
        cost = torch.full((rows + 1, columns + 1), 1e30)
        cost[0, 0] = 0.0
        for i in range(rows):
            for j in range(columns):
                best = min(float(cost[i, j]), min(float(cost[i, j + 1]), float(cost[i + 1, j])))
                cost[i + 1, j + 1] = float(distance[i, j]) + best
        match = torch.zeros(rows, dtype=torch.long)
        row, column = rows - 1, columns - 1
        while row >= 0 and column >= 0:
            match[row] = column
            both, up = float(cost[row, column]), float(cost[row, column + 1])
            left = float(cost[row + 1, column])
            if both <= up and both <= left:
                row, column = row - 1, column - 1
            elif up <= left:
                row -= 1
            else:
                column -= 1
        return cost[rows, columns], match


@workload("streaming")
def time_warping() -> Setup:
    return TimeWarp(), [(torch.randn(24, 13), torch.randn(30, 13)) for _ in range(2)]
