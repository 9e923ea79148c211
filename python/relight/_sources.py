"""What a model can be loaded from."""

from __future__ import annotations

import io
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from relight import _native


def contents_of(source: Any) -> bytes:
    """Takes anything but a path."""
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if isinstance(source, io.TextIOBase):
        raise TypeError("the file is open as text; open it with the mode 'rb'")
    if torch := sys.modules.get("torch"):
        if isinstance(source, torch.jit.ScriptModule | torch.jit.ScriptFunction):
            return bytes(source.save_to_buffer())
        if isinstance(source, torch.export.ExportedProgram):
            torch.export.save(source, saved := io.BytesIO())
            return saved.getvalue()
        if isinstance(source, torch.nn.Module):
            raise TypeError("script or export the module first, or use torch.compile")
    if hasattr(source, "read"):
        return bytes(source.read())
    raise TypeError(f"a model cannot be loaded from a {type(source).__name__}")


@dataclass(frozen=True)
class File:
    """A model's file as it was at loading. Only pickling reads it again."""

    path: Path
    version: tuple[int, int] | None

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> File:
        absolute = Path(path).absolute()
        if not absolute.is_file():
            return cls(absolute, None)
        status = absolute.stat()
        return cls(absolute, (status.st_size, status.st_mtime_ns))

    def read(self) -> bytes:
        if self.version is None or File.at(self.path) != self:
            raise _native.Error(
                f"{self.path} is not as it was at loading; to pickle the module, keep the file "
                "or load its bytes"
            )
        return self.path.read_bytes()
