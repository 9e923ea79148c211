"""Checks the C++ files that are named against the layers in docs/architecture.md."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ARCHITECTURE = Path("docs/architecture.md")
# A row of the page's table of layers starts with one or more folders.
LAYER_ROW = re.compile(r"^\| ((?:`[\w/.]+`(?:, )?)+) \|", re.MULTILINE)
INCLUDE = re.compile(r'^\s*#\s*include\s*["<](.+?)[">]', re.MULTILINE)

# LLVM's headers take many seconds to compile, so few files may see them.
LLVM_FOLDERS = ("compiler/llvm/", "compiler/cpu/", "compiler/cuda/")
BACK_END_GATE = "interpreter/bytecode/backend_with_llvm.cpp"
SYSTEM_FOLDER = "runtime/system/"
PARTICULAR_TO_LINUX = re.compile(
    r"<(?:linux/\w+|sched|link|elf|sys/(?:mman|auxv|vfs|syscall|prctl))\.h>"
    r"|\b(?:secure_getenv|fegetexcept|memfd_create|pthread_\w+_np|__wrap_\w+)\("
)
# A header and its source are one unit.
MOST_UNITS = 32
PRODUCT_FOLDERS = ("runtime/", "compiler/", "interpreter/", "tools/")


def read_layers() -> list[str]:
    section = ARCHITECTURE.read_text(encoding="utf-8").split("## Layers")[1].split("\n## ")[0]
    rows = LAYER_ROW.findall(section)
    return [name.removesuffix(".cpp") for row in rows for name in re.findall(r"`(.+?)`", row)]


def includes(path: str) -> list[str]:
    return INCLUDE.findall(Path(path).read_text(encoding="utf-8"))


def height(path: str, layers: list[str]) -> int | None:
    return next((index for index, layer in enumerate(layers) if path.startswith(layer)), None)


def brings_llvm(header: str, seen: frozenset[str] = frozenset()) -> bool:
    if header.startswith(("llvm/", "llvm-c/")):
        return True
    if header in seen or not header.startswith(LLVM_FOLDERS) or not Path(header).is_file():
        return False
    return any(brings_llvm(inner, seen | {header}) for inner in includes(header))


def include_complaints(path: str, layers: list[str]) -> Iterator[str]:
    own_height = height(path, layers)
    if own_height is None and path.startswith(PRODUCT_FOLDERS):
        yield f"{path}: {ARCHITECTURE} gives it no layer"
    is_behind_gate = path.startswith("interpreter/") and path != BACK_END_GATE
    for header in includes(path):
        if own_height is not None and (height(header, layers) or 0) > own_height:
            yield f"{path}: {header} belongs to a higher layer"
        if not path.startswith(LLVM_FOLDERS) and brings_llvm(header):
            yield f"{path}: {header} brings in LLVM's headers"
        if is_behind_gate and header.startswith(LLVM_FOLDERS):
            yield f"{path}: {header} is a back end's, which only {BACK_END_GATE} may see"


def system_complaints(path: str) -> Iterator[str]:
    if path.startswith((*PRODUCT_FOLDERS, "api/")) and not path.startswith(SYSTEM_FOLDER):
        for name in PARTICULAR_TO_LINUX.findall(Path(path).read_text(encoding="utf-8")):
            yield f"{path}: {name.rstrip('(')} is Linux's, and so belongs in {SYSTEM_FOLDER}"


def size_complaints(paths: list[str]) -> Iterator[str]:
    units: dict[Path, set[str]] = defaultdict(set)
    for path in paths:
        if path.startswith(PRODUCT_FOLDERS):
            units[Path(path).parent].add(Path(path).stem)
    for folder, names in units.items():
        if len(names) > MOST_UNITS:
            yield f"{folder}: has {len(names)} units, so split it by subject"


def main() -> None:
    paths, layers = sys.argv[1:], read_layers()
    found = [complaint for path in paths for complaint in include_complaints(path, layers)]
    found += [complaint for path in paths for complaint in system_complaints(path)]
    found += size_complaints(paths)
    if found:
        sys.exit("\n".join(found))


if __name__ == "__main__":
    main()
