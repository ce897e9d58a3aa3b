import contextlib
import subprocess

from helpers import COMMAND


@contextlib.contextmanager
def served(*arguments):
    """The address of a real `chain-reaction play`."""
    with subprocess.Popen(
        [*COMMAND, "play", "--no-browser", "--port", "0", *arguments], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            yield next(word for line in server.stdout for word in line.split() if word.startswith("http://"))
        finally:
            server.terminate()
