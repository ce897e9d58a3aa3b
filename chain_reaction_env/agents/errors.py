"""How an agent's failure is reported."""

from ..game.state import State


class AgentError(RuntimeError):
    """An agent has failed to give a legal move.

    Args:
        message: What went wrong, with the agent's name and the position.
        cause: "crash", "exit", "memory" or "illegal move". A tournament's referee adds two more causes: "time" if the
            agent was too slow, and "start" if the agent could not be started.

    Example:
        >>> AgentError("agent 'mine' played on the wrong cell", "illegal move").cause
        'illegal move'
    """

    def __init__(self, message: str, cause: str = "crash") -> None:
        super().__init__(message)
        self.cause = cause

    @classmethod
    def from_exception(cls, agent: str, error: BaseException, where: str) -> "AgentError":
        """Make the error that reports an exception in the agent's own code.

        `agent` is the agent's name, and `where` is the end of the message, such as "in State(...)".
        """
        cause = "crash"
        if isinstance(error, SystemExit):
            cause = "exit"
        elif isinstance(error, MemoryError):
            cause = "memory"
        return cls(f"agent {agent!r} raised {error!r} {where}", cause)


class UnfitAgent(AgentError, ValueError):
    """An agent's answers have the wrong form, so there is no point in playing any games with it."""


def illegal_move_error(agent: str, state: State, move: object) -> AgentError:
    return AgentError(f"agent {agent!r} failed in {state!r}: {state.why_illegal(move)}", "illegal move")
