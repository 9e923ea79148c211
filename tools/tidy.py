"""Runs clang-tidy on the C and C++ files named, with the flags that they have in build/.

Most of its time goes to parsing headers, so files with equal flags are checked as one.
Joining them can make errors of its own, so only the verdict on a file by itself counts against it.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

# From version 22 on, its checks pass over the system's headers.
TIDY = ["clang-tidy-22", "--quiet", "--extra-arg=-fno-caret-diagnostics"]
MOST_JOINED = 40
# For a file that build/ does not know.
USUAL_COMMAND = f"c++ -std=c++20 -I{Path.cwd()} -I{Path.cwd() / 'include'}"
# Leaves out the precompiled headers, and the warnings that the build has already given.
FLAG = re.compile(r"(?<= )(?:-isystem ?\S+|-[DIm]\S+|-std=\S+)")
RAW_STRING = re.compile(r'R"\(.*?\)"', re.DOTALL)
# A line at the margin, and the name that it declares.
DECLARATION = re.compile(
    r"^((?!namespace|using namespace|TEST)\w[^(={;\n]*?(?<![:\w])(\w+)(?: final| : | ?[(={;]).*)",
    re.MULTILINE,
)
TYPE = re.compile(r"^(?:struct|class|enum class|using) (\w+)(?: final| : | {| =)", re.MULTILINE)
DIAGNOSTIC = re.compile(r"^(.+?):(\d+):\d+: error: ", re.MULTILINE)


@dataclass(frozen=True, eq=False)
class File:
    path: str
    text: str
    flags: list[str]
    is_joinable: bool
    declarations: dict[str, str]

    def can_join(self, other: "File") -> bool:
        if not (self.is_joinable and other.is_joinable and self.flags == other.flags):
            return False
        # Only an alias may be repeated.
        return all(
            line.startswith("using ") and line == other.declarations[name]
            for name, line in self.declarations.items()
            if name in other.declarations
        )


def read_files(paths: list[str]) -> list[File]:
    database = json.loads(Path("build/compile_commands.json").read_text(encoding="utf-8"))
    commands = {Path(entry["file"]).resolve(): entry["command"] for entry in database}
    shared_types = {
        name
        for folder in {Path(path).parts[0] for path in paths}
        for header in Path(folder).rglob("*.h")
        for name in TYPE.findall(header.read_text(encoding="utf-8"))
    }
    files = []
    for path in paths:
        text = Path(path).read_text(encoding="utf-8")
        command = commands.get(Path(path).resolve(), USUAL_COMMAND)
        flags = shlex.split(" ".join(FLAG.findall(command)))
        # A macro, or a type that hides a header's, would change the files behind it.
        is_joinable = "#define" not in text and shared_types.isdisjoint(TYPE.findall(text))
        declared = {name: line for line, name in DECLARATION.findall(RAW_STRING.sub("", text))}
        files.append(File(path, text, flags, is_joinable, declared))
    return files


def batches(files: list[File]) -> list[list[File]]:
    """The largest come first."""
    found: list[list[File]] = []
    for file in files:
        for batch in found:
            if len(batch) < MOST_JOINED and all(map(file.can_join, batch)):
                batch.append(file)
                break
        else:
            found.append([file])
    return sorted(found, key=len, reverse=True)


def run(path: str, flags: list[str]) -> str:
    """Empty if it passes."""
    command = [*TIDY, path, "--", "-w", "-ferror-limit=0", *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return "" if done.returncode == 0 else f"{done.stdout}{done.stderr}exit {done.returncode}\n"


def check(batch: list[File], folder: str) -> str:
    if len(batch) == 1:
        return run(batch[0].path, batch[0].flags)

    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=folder, suffix=".cpp") as joined:
        joined.write("".join(file.text for file in batch))
        joined.flush()
        output = run(joined.name, batch[0].flags)
    if not output:
        return ""

    owners = [file for file in batch for _ in range(file.text.count("\n"))]
    places = DIAGNOSTIC.findall(output)
    if places and all(path == joined.name for path, _ in places):
        parts = [[file] for file in {owners[int(line) - 1] for _, line in places}]
    else:
        parts = [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
    return "".join(check(part, folder) for part in parts)


def main() -> None:
    # Inside the checkout, where clang-tidy finds its configuration.
    with (
        tempfile.TemporaryDirectory(dir=Path("build").resolve()) as folder,
        ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool,
    ):
        findings = "".join(
            pool.map(partial(check, folder=folder), batches(read_files(sys.argv[1:])))
        )
    if findings:
        sys.exit(findings)


if __name__ == "__main__":
    main()
