"""The files in a run's folder."""

import contextlib
import warnings
from collections.abc import Iterator
from pathlib import Path

from chain_reaction_env.plumbing.formats import Format
from chain_reaction_env.plumbing.wording import argument, setting

from ..plumbing.outputs import Content, Output, write_together
from ..plumbing.tensor_files import AGENT
from ..reporting.plots import claim_picture

CHECKPOINT = Format("checkpoint", version=5, max_megabytes=8192)
CHECKPOINT_FILE = "checkpoint.safetensors"
AGENT_FILE = "agent.safetensors"
CURVE_FILE = "curve.png"
EVENTS_PREFIX = "events.out.tfevents."


class RunFolder:
    """A run's three files: its checkpoint, its agent, and a picture of its learning curve.

    The files are locked, so that no other run can write them. The locks are released when `claims` is closed.
    """

    def __init__(self, path: Path, resume: bool, overwrite: bool, claims: contextlib.ExitStack) -> None:
        self._path = path
        resume_option = setting("resume", True)  # for messages: "resume=True", or "--resume" in a command
        if resume and not (path / CHECKPOINT_FILE).exists():
            raise FileNotFoundError(
                f"{path} holds no run to resume: check {argument('out')}, or start one without {resume_option}"
            )
        refusal = (  # the error message if a file exists and may not be replaced
            f"{path} already holds a run: continue it with {resume_option}, replace it with "
            f"{setting('overwrite', True)}, or choose another {argument('out')}"
        )
        self.checkpoint = claims.enter_context(
            Output(path / CHECKPOINT_FILE, CHECKPOINT.mark, overwrite, resume, refusal)
        )
        self.agent = claims.enter_context(Output(path / AGENT_FILE, AGENT.mark, overwrite, resume, refusal))
        self.picture = claims.enter_context(claim_picture(path / CURVE_FILE, overwrite, resume))
        # Whether the folder still holds the earlier run that this run will replace
        self.holds_earlier_run = overwrite and (self.checkpoint.path.exists() or self.agent.path.exists())
        self._earlier_logs = self._logs()

    def save(self, agent: Content, checkpoint: Content) -> None:
        """Write the agent and the checkpoint, and remove what is left of an overwritten run.

        The process may be killed between the two writes, so their order matters. A run's first save writes the
        checkpoint first, so that the agent never exists without a checkpoint. Later saves write the agent first, so
        that the agent is never older than the checkpoint.
        """
        if self.checkpoint.path.exists() and not self.holds_earlier_run:
            write_together({self.agent: agent, self.checkpoint: checkpoint})
        else:
            write_together({self.checkpoint: checkpoint, self.agent: agent})
        if self.holds_earlier_run:
            self.holds_earlier_run = False
            self.picture.remove()
            for log in self._earlier_logs:
                log.unlink(missing_ok=True)

    def check_in_place(self) -> None:
        """Raise an error if a save could not replace an old file.

        The new content is then in a "held-back" file with another name. Without the error, the old file would be
        mistaken for the run's result.
        """
        for output in self.checkpoint, self.agent:
            if output.held_back.exists():
                raise PermissionError(f"the run is saved, but {output.why_held_back()}")

    def _logs(self) -> list[Path]:
        """The TensorBoard logs that this package wrote.

        Their names have only a number after `EVENTS_PREFIX`. Other programs add the computer's name after that number.
        """
        logs = self._path.glob(f"{EVENTS_PREFIX}*")
        return [log for log in logs if log.name.removeprefix(EVENTS_PREFIX).isdecimal()]


@contextlib.contextmanager
def warn_if_in_use() -> Iterator[None]:
    """Turn a PermissionError into a warning, for a file that the run will write again later.

    On Windows a virus scanner can hold any file open, and that must not end the run.
    """
    try:
        yield
    except PermissionError as error:
        warnings.warn(f"the run goes on, but could not write: {error}", stacklevel=3)
