"""What all stored formats share: a name, a version, a size limit, and errors that say where the problem is."""

import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .paths import FilePath


@dataclass(frozen=True)
class Format:
    """One kind of stored file, such as an opening book. `version` is the newest version that this release can read."""

    name: str
    version: int
    max_megabytes: int
    if_too_large: str = "check that it is the right file"  # the advice that ends the error for a file over the limit

    @property
    def header(self) -> dict[str, Any]:
        return {"format": f"chain-reaction-{self.name}", "version": self.version}

    @property
    def mark(self) -> re.Pattern[bytes]:
        """A pattern that matches the first bytes of a file in this format, and so identifies the file.

        JSON, JSON Lines and safetensors files all have the header near their start.
        """
        # Match up to 60 bytes of anything, and then `"format": "chain-reaction-NAME`. The space is optional. The quotes
        # may be escaped with backslashes, as they are when the header is JSON inside a JSON string.
        return re.compile(rb'.{0,60}"format\\?": ?\\?"' + self.header["format"].encode(), re.DOTALL)

    def check_header(self, data: Any) -> None:
        """Raise ValueError unless `data` names this format, in a version that this release can read."""
        found = data.get("format") if isinstance(data, dict) else None
        if found != self.header["format"]:
            instead = f"its format is {found!r}" if found else "it names no format"
            raise ValueError(f"this is not a Chain Reaction {self.name} file: {instead}")
        version = data.get("version")
        if type(version) is not int or version < 1:
            raise ValueError(f"the format's version is {version!r}, not a whole number from 1 up")
        if version > self.version:
            raise ValueError(
                f"this {self.name} file has version {version}, and this release reads up to "
                f"{self.version}: upgrade chain-reaction-env"
            )

    def check_size(self, path: FilePath) -> None:
        if Path(path).stat().st_size > self.max_megabytes * 2**20:
            raise ValueError(f"{self.name} files may hold at most {self.max_megabytes:,} MB: {self.if_too_large}")

    def read_text(self, path: FilePath) -> str:
        self.check_size(path)
        # "utf-8-sig" reads UTF-8, and skips a byte order mark if there is one.
        return Path(path).read_text("utf-8-sig")

    def read_json(self, path: FilePath) -> dict[str, Any]:
        data = json.loads(self.read_text(path))
        self.check_header(data)
        return data


@contextlib.contextmanager
def reading(where: object) -> Iterator[None]:
    """Catch the errors that a damaged file causes, and raise a ValueError that names the place and the reason.

    Put the code that reads the file inside this block. `where` is the place, such as the file's path.
    """
    try:
        yield
    except UnicodeDecodeError:
        raise ValueError(f"{where}: this is not UTF-8 text; check the file, or save it as UTF-8") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"{where}: damaged, cut off or another kind of file ({error})") from None
    except KeyError as error:
        raise ValueError(f"{where}: {error} is missing") from None
    except (TypeError, AttributeError, IndexError, OverflowError, RecursionError) as error:
        raise ValueError(f"{where}: a value has the wrong form ({error})") from None
    except ValueError as error:
        raise ValueError(f"{where}: {error}") from None
