"""Runs the program that is named, and compares what it prints with libtorch's recording."""

import math
import re
import subprocess
import sys
from itertools import zip_longest
from pathlib import Path

HERE = Path(__file__).resolve().parent
NUMBER = re.compile(r"((?<= )-?(?:nan|inf|[\d.]+(?:e[-+]\d+)?)(?= |$))")


def is_close(a, b):
    """float32 is printed with six digits, and the two libraries sum in different orders."""
    return math.isclose(a, b, rel_tol=2e-5, abs_tol=2e-5) or (math.isnan(a) and math.isnan(b))


def same_line(recorded, printed):
    """Formatting may move the spaces within an expression."""
    if " => " not in recorded:
        return recorded == printed
    left, right = (NUMBER.split(line.partition(" =>")[2]) for line in (recorded, printed))
    numbers = zip(map(float, left[1::2]), map(float, right[1::2]))
    return left[::2] == right[::2] and all(is_close(*pair) for pair in numbers)


run = subprocess.run(
    [sys.argv[1], HERE / "../fixtures/archives/hosted.pt"], stdout=subprocess.PIPE, text=True
)
lines = zip_longest((HERE / "expected.txt").read_text().splitlines(), run.stdout.splitlines())
differences = [pair for pair in lines if None in pair or not same_line(*pair)]
for recorded, printed in differences[:100]:
    print(f"libtorch: {recorded}\nrelight:  {printed}")
sys.exit(run.returncode or len(differences) > 0)
