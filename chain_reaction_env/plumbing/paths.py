"""What names a file."""

import os

FilePath = str | os.PathLike[str]
