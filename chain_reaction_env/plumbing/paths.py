"""The type of an argument that names a file."""

import os

FilePath = str | os.PathLike[str]
