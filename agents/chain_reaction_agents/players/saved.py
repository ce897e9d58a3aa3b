"""Opening saved agents."""

from chain_reaction_env import BatchAgent, Rules
from chain_reaction_env.checks import one_of
from chain_reaction_env.files import FilePath, reading

from ..tensor_files import AGENT, load_tensors
from .learned import shipped
from .neural import NetworkAgent
from .value import DEFAULT_DEPTH, ValueAgent


def load_agent(path: FilePath, depth: int | None = None, temperature: float = 0, seed: int | None = None) -> BatchAgent:
    with reading(path):
        tensors, about = load_tensors(path, AGENT)
        if one_of("kind", about["kind"], ("value", "network")) == "value":
            if temperature:
                raise ValueError("a value agent plays its best move and takes no temperature: try epsilon")
            return ValueAgent.from_contents(tensors, about, DEFAULT_DEPTH if depth is None else depth, seed)
        if depth is not None:
            raise ValueError("a policy network does not search, so it takes no depth")
        return NetworkAgent.from_contents(tensors, about, temperature, seed)


def shipped_policy(temperature: float = 0, seed: int | None = None) -> BatchAgent:
    return load_agent(shipped("policy")[Rules.paper()], temperature=temperature, seed=seed)


def shipped_ppo(temperature: float = 0, seed: int | None = None) -> BatchAgent:
    return load_agent(shipped("ppo")[Rules.paper()], temperature=temperature, seed=seed)
