import contextlib
import subprocess
from typing import NamedTuple

from helpers import COMMAND


class Server(NamedTuple):
    address: str
    process: subprocess.Popen


@contextlib.contextmanager
def served(*arguments):
    """A real `chain-reaction play`."""
    command = [*COMMAND, "play", "--no-browser", "--port", "0", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(word for line in process.stdout for word in line.split() if word.startswith("http://"))
            yield Server(address, process)
        finally:
            process.terminate()
