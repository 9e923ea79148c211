"""Splits the manual's pages into prose and fenced blocks."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FENCE = re.compile(
    r"^(?:<!-- (?P<mark>[^\n]*) -->\n)?```(?P<language>\w*)\n(?P<text>.*?)^```$",
    re.MULTILINE | re.DOTALL,
)


@dataclass(frozen=True)
class Block:
    """A fenced block. Its mark is the text of an HTML comment on the line before it, if any."""

    mark: str
    language: str
    text: str


def blocks(page: Path) -> list[Block]:
    fences = FENCE.finditer(page.read_text(encoding="utf-8"))
    return [Block(**fence.groupdict(default="")) for fence in fences]


def prose(page: Path) -> str:
    return FENCE.sub("", page.read_text(encoding="utf-8"))
