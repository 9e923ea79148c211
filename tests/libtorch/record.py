"""Rewrites hosted.pt, and records in expected.txt what this folder's program prints with libtorch.

It needs PyTorch, whose wheel has libtorch, and a built relight.
"""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Dict, List, Optional, Tuple

import torch
from torch import Tensor, nn
from torch.utils import cpp_extension
from write_operator_calls import HERE, RECORDING, all_calls, source

ROOT = HERE.parent.parent
MODEL = HERE.parent / "fixtures" / "archives" / "hosted.pt"
SCRATCH = ROOT / "build" / "recording"
COMPILE = ["ccache", "clang++-19", "-std=c++20", "-w", f"-I{ROOT}"]
COMPILE += [f"-I{folder}" for folder in cpp_extension.include_paths()]
# Under conda, what libtorch itself needs is in the environment's own folder.
FOLDERS = [*cpp_extension.library_paths(), f"{sys.prefix}/lib"]
LIBRARIES = [f"{flag}{folder}" for folder in FOLDERS for flag in ("-L", "-Wl,-rpath,")]
LIBRARIES += ["-Wl,--disable-new-dtags", "-ltorch_cpu", "-lc10"]


def add_one(module, inputs: Tuple[Tensor, float], output: Tensor) -> Tensor:
    return output + 1


class Hosted(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 2, bias=False))
        self.register_buffer("offset", torch.tensor([0.25, 0.5]))
        self.gain, self.count, self.labels = 1.0, 0, ["left", "right"]
        self.register_forward_hook(add_one)

    def forward(self, x: Tensor, scale: float = 1.0) -> Tensor:
        return self.body(x) * self.gain * scale + self.offset

    @torch.jit.export
    def step(self) -> int:
        self.count += 1
        return self.count

    @torch.jit.export
    def scale_by_count(self, x: Tensor) -> Tensor:
        return x * x * self.step()

    @torch.jit.export
    def record(self, table: Dict[str, Tensor], log: List[int], limit: Optional[int]):
        table["twice"] = table["x"] * 2
        table["x"].add_(1)
        log.append(len(table))
        return table, self.labels, limit

    @torch.jit.export
    def energy(self, x: Tensor, y: Tensor) -> Tensor:
        return self.body(x).square().sum() + (x * y).sum()

    @torch.jit.export
    def forces(self, table: Dict[str, Tensor]) -> Dict[str, Tensor]:
        x = table["x"]
        energy = self.energy(x, x)
        slope = torch.autograd.grad([energy], [x], create_graph=True)[0]
        assert slope is not None
        return {"energy": energy, "forces": -slope, "fixed": torch.tensor(2.0)}


def calls_that_libtorch_has(calls):
    """relight has further ones, which TorchScript alone has or which it derives."""
    labels, file = list(calls), SCRATCH / "operators.cpp"
    file.write_text(source(calls, dict.fromkeys(labels, -1)))
    checking = [*COMPILE, "-fsyntax-only", "-ferror-limit=0", "-fno-spell-checking", file]
    errors = subprocess.run(checking, capture_output=True, text=True).stderr
    refused = {int(line) - 3 for line in re.findall(r"operators\.cpp:(\d+):\d+: error", errors)}
    return [label for index, label in enumerate(labels) if index not in refused]


def object_of(file):
    made = SCRATCH / f"{file.stem}.o"
    subprocess.run([*COMPILE, "-c", file, "-o", made], check=True)
    return made


def main():
    torch.manual_seed(0)
    torch.jit.save(torch.jit.script(Hosted()), MODEL, {"note": "a note"})

    SCRATCH.mkdir(exist_ok=True)
    calls = all_calls(ROOT / "build" / "relight")
    labels = calls_that_libtorch_has(calls)
    (SCRATCH / "operators.cpp").write_text(source(calls, dict.fromkeys(labels, -1)))
    with ThreadPoolExecutor(2) as pool:
        objects = list(pool.map(object_of, [SCRATCH / "operators.cpp", *HERE.glob("*.cpp")]))
    subprocess.run([*COMPILE, *objects, *LIBRARIES, "-o", SCRATCH / "host"], check=True)
    with RECORDING.open("w") as recording:
        subprocess.run([SCRATCH / "host", MODEL], stdout=recording, check=True)


if __name__ == "__main__":
    main()
