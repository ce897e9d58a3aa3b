"""Telling the files that this package wrote from all others, which `overwrite` must never replace."""

from collections.abc import Callable
from pathlib import Path

from chain_reaction_env.plumbing.formats import Format
from chain_reaction_env.plumbing.paths import FilePath
from chain_reaction_env.plumbing.wording import setting

PLOT_MARK = "A plot of chain-reaction-env"  # in a picture's metadata
LATEX_MARK = "% chain-reaction-env"
_CSV_HEADERS = b"rules,player_0,player_1,", b"agent,elo,elo_low,elo_high,", b"group,against_group,start,"
_LONGEST_HEADER = 2**26
IsOurs = Callable[[Path], bool]


def check_replaceable(path: FilePath, overwrite: bool, is_ours: IsOurs) -> None:
    """Raise FileExistsError unless `path` is new or, with `overwrite`, an earlier output of the same kind."""
    path = Path(path)
    if not path.is_file():
        return
    if path.stat().st_size and not is_ours(path):
        raise FileExistsError(f"{path} already exists, and is not ours to replace: choose another name, or remove it")
    if not overwrite:
        replacing = setting("overwrite", True)
        raise FileExistsError(f"{path} already exists: choose another name, or replace it with {replacing}")


def refuse_both(resume: object, overwrite: bool) -> None:
    if resume and overwrite:
        raise ValueError(f"resuming keeps what {setting('overwrite', True)} would replace: ask for one of the two")


def has_format(form: Format) -> IsOurs:
    """For JSON, JSON Lines and safetensors, which all begin with a header that names it."""
    return lambda path: form.header["format"].encode() in _beginning(path, _header_length(path))


def is_our_csv(path: Path) -> bool:
    return _beginning(path, 100).startswith(_CSV_HEADERS)


def is_our_latex(path: Path) -> bool:
    return _beginning(path, 100).startswith(LATEX_MARK.encode())


def is_our_plot(path: Path) -> bool:
    return PLOT_MARK.encode() in _beginning(path, _LONGEST_HEADER)


def _header_length(path: Path) -> int:
    if path.suffix != ".safetensors":
        return 100
    return min(8 + int.from_bytes(_beginning(path, 8), "little"), _LONGEST_HEADER)


def _beginning(path: Path, length: int) -> bytes:
    with path.open("rb") as file:
        return file.read(length)
