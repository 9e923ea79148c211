"""Writes the examples' models with PyTorch. They are committed, so the examples run without it."""

import subprocess
import sys
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile, ZipInfo

import torch
from torch import Tensor, nn


class SwingUp(nn.Module):
    """Gives the torque for a pendulum whose motor is too weak to lift it at once."""

    def __init__(self) -> None:
        super().__init__()
        self.balance = nn.Linear(2, 1, bias=False)
        self.balance.weight.data = torch.tensor([[-40.0, -10.0]])
        self.most_torque = 3.0

    def forward(self, observation: Tensor) -> Tensor:
        """Each row has an angle from upright, and its speed."""
        angle, speed = observation.chunk(2, 1)
        angle = torch.atan2(angle.sin(), angle.cos())
        energy = 0.5 * speed * speed + 9.81 * (angle.cos() - 1)
        upright = self.balance(torch.cat([angle, speed], 1))
        torque = torch.where(angle.abs() < 0.3, upright, -2 * energy * speed)
        return torque.clamp(-self.most_torque, self.most_torque)


class LowPass(nn.Module):
    """Filters a signal in blocks, and keeps the end of each for the next."""

    def __init__(self) -> None:
        super().__init__()
        window = torch.hann_window(33, periodic=False)
        self.register_buffer("taps", window / window.sum())
        self.register_buffer("tail", torch.zeros(32))
        self.gain = 1.0

    def forward(self, block: Tensor) -> tuple[Tensor, float]:
        """Also gives the block's peak."""
        signal = torch.cat([self.tail, block])
        self.tail.copy_(signal[-32:])
        filtered = (signal.unfold(0, 33, 1) * self.taps).sum(1) * self.gain
        return filtered, float(filtered.abs().max())


def write_without_debug_records(archive: bytes, path: Path) -> None:
    """The debug records hold the paths of the machine that saves, so they are not committed."""
    with ZipFile(BytesIO(archive)) as saved, ZipFile(path, "w") as kept:
        for member in saved.namelist():
            if not member.endswith(".debug_pkl"):
                kept.writestr(ZipInfo(member), saved.read(member))


def save(model: nn.Module, name: str) -> None:
    archive = torch.jit.script(model.eval()).save_to_buffer()
    write_without_debug_records(archive, Path(__file__).parent / name)


def save_tutorial_model() -> None:
    path = Path(__file__).parent / "../tutorial/classifier.pt"
    subprocess.run([sys.executable, "save_model.py"], cwd=path.parent, check=True)
    write_without_debug_records(path.read_bytes(), path)


if __name__ == "__main__":
    save(SwingUp(), "swing_up.pt")
    save(LowPass(), "low_pass.pt")
    save_tutorial_model()
