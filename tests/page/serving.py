import contextlib
import subprocess
from typing import NamedTuple

from helpers import COMMAND


class Server(NamedTuple):
    address: str
    process: subprocess.Popen

    @property
    def port(self):
        return self.address.rstrip("/").rpartition(":")[2]


@contextlib.contextmanager
def served(*arguments, port="0", cwd=None):
    """A real `chain-reaction play`."""
    command, pipe = [*COMMAND, "play", "--no-browser", "--port", port, *arguments], subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, cwd=cwd) as process:
        try:
            address = next(word for line in process.stdout for word in line.split() if word.startswith("http://"))
            yield Server(address, process)
        finally:
            process.kill()
