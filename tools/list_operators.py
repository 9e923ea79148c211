"""Writes docs/operator-list.md from the registry of a built `relight` command."""

import argparse
import json
import subprocess
import textwrap
from itertools import groupby
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HEADER = """\
# Operator list

`tools/list_operators.py` writes this page from the registry. `relight operators` prints each
overload's schema, and `relight inspect MODEL` tells what a model needs beyond these.

There are {count} operators. A tensor operator with one fresh result also has an in-place and an
`out=` form, and those are not listed.
"""


def in_place_name(name: str) -> str:
    return name.replace("::__", "::__i") if name.endswith("__") else name + "_"


def operator_names(command: Path) -> set[str]:
    listing = subprocess.run([command, "operators", "--json"], check=True, stdout=subprocess.PIPE)
    names = {overload["name"] for overload in json.loads(listing.stdout)}
    return names - {in_place_name(name) for name in names}


def alphabetical(name: str) -> tuple[str, str]:
    return name.lstrip("_").lower(), name


def section(namespace: str, names: list[str]) -> str:
    """A paragraph for each initial."""
    by_initial = groupby(sorted(names, key=alphabetical), lambda name: alphabetical(name)[0][0])
    groups = [list(group) for _, group in by_initial]
    if len(names) < 100:
        groups = [[name for group in groups for name in group]]
    paragraphs = [textwrap.fill(" ".join(f"`{name}`" for name in group), 100) for group in groups]
    return "\n\n".join([f"## `{namespace}`", *paragraphs]) + "\n"


def page(names: set[str]) -> str:
    namespaces: dict[str, list[str]] = {}
    for qualified in sorted(names):
        namespace, _, name = qualified.partition("::")
        namespaces.setdefault(namespace, []).append(name)
    sections = [section(namespace, members) for namespace, members in namespaces.items()]
    return "\n".join([HEADER.format(count=len(names)), *sections])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", nargs="?", type=Path, default=ROOT / "build" / "relight")
    text = page(operator_names(parser.parse_args().command.resolve()))
    (ROOT / "docs" / "operator-list.md").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
