"""Writes each fuzzer's first inputs to FOLDER/PARSER/, from the tests' fixtures and programs."""

import hashlib
import re
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

TESTS = Path(__file__).parent.parent
FIXTURES = TESTS / "fixtures"
UNREAD = re.compile(r"debug_pkl|sample_inputs|serialization_id|bytecode\.pkl")
LARGEST = 40_000


def listed_members(path: Path) -> bytes:
    """In the form that `as_file` zips."""
    with zipfile.ZipFile(path) as archive:
        return b"".join(
            b"<<<%s>>>%s" % (name.partition("/")[2].encode(), archive.read(name))
            for name in archive.namelist()
            if not UNREAD.search(name)
        )


def archives() -> Iterator[bytes]:
    for path in [*FIXTURES.rglob("*.pt"), *FIXTURES.rglob("*.ptl"), *FIXTURES.rglob("*.ff")]:
        yield listed_members(path) if zipfile.is_zipfile(path) else path.read_bytes()
    yield (FIXTURES / "models/dead_branch/model.pt").read_bytes()


def programs() -> Iterator[bytes]:
    for path in TESTS.rglob("*_test.cpp"):
        yield from re.findall(rb'R"\((.*?)\)"', path.read_bytes(), re.DOTALL)
    for path in (TESTS / "compiler/cases").glob("*.txt"):
        yield from re.split(rb"^(?:==|--|run:).*\n", path.read_bytes(), flags=re.MULTILINE)


def main() -> None:
    seeds = {
        "archive": archives(),
        "exported": map(listed_members, FIXTURES.rglob("*.pt2")),
        "ir": (text for text in programs() if b"graph(" in text),
        "npy": map(Path.read_bytes, FIXTURES.rglob("*.npy")),
        "source": (text for text in programs() if b"def " in text),
    }
    for parser, inputs in seeds.items():
        folder = Path(sys.argv[1], parser)
        folder.mkdir(parents=True, exist_ok=True)
        for seed in inputs:
            if len(seed) <= LARGEST:
                (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


if __name__ == "__main__":
    main()
