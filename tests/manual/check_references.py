"""Checks that the manual's relative links resolve, and that the code it quotes is in the files.

A block after `<!-- all of PATH -->` must equal that file. A block after `<!-- from PATH -->` must
be a part of it, apart from white space. These paths start at the repository's root.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from pages import ROOT, blocks, prose


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page: Path) -> Iterator[str]:
    without_code = re.sub(r"`[^`]*`", "", prose(page))
    for link in re.findall(r"\]\((?!\w+:)([^)]+)\)", without_code):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists():
            yield f"the link to {link} leads to no file"
        elif anchor and anchor not in anchors(target):
            yield f"the link to {link} leads to no heading"


def squeezed(text: str) -> str:
    return "".join(text.split())


def stale_quotations(page: Path) -> Iterator[str]:
    for block in blocks(page):
        if not block.mark:
            continue
        extent, _, path = block.mark.rpartition(" ")
        if extent not in ("all of", "from") or not (ROOT / path).is_file():
            yield f"the mark '{block.mark}' names no file to quote"
            continue
        source = (ROOT / path).read_text(encoding="utf-8")
        if extent == "all of" and block.text != source:
            yield f"the copy of {path} differs from the file"
        if extent == "from" and squeezed(block.text) not in squeezed(source):
            yield f"{path} does not contain\n{block.text}"


def main() -> None:
    pages = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.md")])
    complaints = [
        f"{page.relative_to(ROOT)}: {complaint}"
        for page in pages
        for complaint in (*broken_links(page), *stale_quotations(page))
    ]
    sys.exit("\n".join(complaints) or None)


if __name__ == "__main__":
    main()
