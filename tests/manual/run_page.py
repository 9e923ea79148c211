"""Runs the commands in a page's `console` blocks, and compares what they print with the page.

A command is a line that starts with `$ `, and the lines after it are its output, standard error
included. A line of only `...` stands for any number of lines. Measured times and shares may be
anything, and other fractions may differ by rounding. A command must succeed, unless the page shows
it printing one of relight's errors.
"""

import argparse
import math
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from pages import blocks

MEASUREMENT = re.compile(r"\d+\.\d+(%| (us|ms|s|billion)\b)")
FRACTION = re.compile(r"(?<![\w.%])(\d+\.\d+)")


def transcripts(page: Path) -> Iterator[tuple[str, list[str]]]:
    for block in blocks(page):
        if block.language == "console":
            for entry in re.split(r"^\$ ", block.text.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
                command, *output = entry.splitlines()
                yield command, output


def parts(line: str) -> list[str]:
    """The line's text and its fractions in turn, without measurements and alignment."""
    return FRACTION.split(" ".join(MEASUREMENT.sub("measured", line).split()))


def same_line(shown: str, printed: str) -> bool:
    left, right = parts(shown), parts(printed)
    fractions = zip(map(float, left[1::2]), map(float, right[1::2]))
    return left[::2] == right[::2] and all(math.isclose(a, b, rel_tol=1e-5) for a, b in fractions)


def matches(shown: list[str], printed: list[str]) -> bool:
    if not shown:
        return not printed
    if shown[0].strip() == "...":
        return any(matches(shown[1:], printed[start:]) for start in range(len(printed) + 1))
    return bool(printed) and same_line(shown[0], printed[0]) and matches(shown[1:], printed[1:])


def passes(command: str, shown: list[str], folder: Path) -> bool:
    print(f"$ {command}", flush=True)
    finished = subprocess.run(
        command,
        shell=True,
        cwd=folder,
        env=os.environ | {"RELIGHT_CACHE_DIR": "off"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    should_fail = any(line.startswith("relight: ") for line in shown)
    if (finished.returncode != 0) == should_fail and matches(shown, finished.stdout.splitlines()):
        return True
    print(f"FAILED: it ended with the status {finished.returncode}, and printed")
    print(finished.stdout)
    print("but the page shows", *shown, sep="\n")
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path)
    parser.add_argument("folder", type=Path, help="the commands run in a copy of it")
    parser.add_argument("--path", type=Path, action="append", default=[], help="goes first in PATH")
    parser.add_argument("--built", type=Path, help="a program to put into the copy's build/")
    parser.add_argument("--skip", action="append", default=[], help="how a skipped command starts")
    options = parser.parse_args()

    for folder in options.path:
        os.environ["PATH"] = f"{folder.absolute()}{os.pathsep}{os.environ['PATH']}"
    with TemporaryDirectory() as scratch:
        copy = Path(scratch) / "copy"
        shutil.copytree(options.folder, copy, ignore=shutil.ignore_patterns("build"))
        if options.built:
            (copy / "build").mkdir()
            (copy / "build" / options.built.name).symlink_to(options.built.absolute())
        outcomes = [
            passes(command, shown, copy)
            for command, shown in transcripts(options.page)
            if not command.startswith(tuple(options.skip))
        ]
    if not outcomes:
        sys.exit(f"{options.page} has no command to run")
    sys.exit(0 if all(outcomes) else 1)


if __name__ == "__main__":
    main()
