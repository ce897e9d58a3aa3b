"""What names a file."""

import os
from pathlib import Path

FilePath = str | os.PathLike[str]


def hidden_beside(path: Path, suffix: str) -> Path:
    return path.with_name(f".{path.name}.{suffix}")
