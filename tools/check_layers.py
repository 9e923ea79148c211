"""Checks that the C++ files named include only their own layer and those below it."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = ["runtime", "compiler", "interpreter", "api", "tools", "tests", "bench"]
# LLVM's headers take many seconds to compile, so few files may see them.
LLVM_FOLDERS = ("compiler/cache/", "compiler/llvm/", "compiler/cpu/", "compiler/cuda/")
INCLUDE = re.compile(r'^\s*#\s*include\s*["<](.+?)[">]', re.MULTILINE)


def includes(path: str) -> list[str]:
    return INCLUDE.findall(Path(path).read_text(encoding="utf-8"))


def height(path: str) -> int | None:
    folder = path.partition("/")[0]
    return LAYERS.index(folder) if folder in LAYERS else None


def brings_llvm(header: str, seen: frozenset[str] = frozenset()) -> bool:
    if header.startswith(("llvm/", "llvm-c/")):
        return True
    if header in seen or not header.startswith(LLVM_FOLDERS) or not Path(header).is_file():
        return False
    return any(brings_llvm(inner, seen | {header}) for inner in includes(header))


def complaints(path: str) -> Iterator[str]:
    own_height = height(path)
    for header in includes(path):
        if own_height is not None and (height(header) or 0) > own_height:
            yield f"{path}: {header} belongs to a higher layer"
        if not path.startswith(LLVM_FOLDERS) and brings_llvm(header):
            yield f"{path}: {header} brings in LLVM's headers"


def main() -> None:
    found = [complaint for path in sys.argv[1:] for complaint in complaints(path)]
    if found:
        sys.exit("\n".join(found))


if __name__ == "__main__":
    main()
