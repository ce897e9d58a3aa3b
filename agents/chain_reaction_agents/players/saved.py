"""Opening saved agents, the shipped ones among them."""

import functools

from chain_reaction_env import BatchAgent
from chain_reaction_env.plumbing.checks import one_of
from chain_reaction_env.plumbing.files import FilePath, reading

from ..networks import NETWORKS
from ..plumbing.tensor_files import AGENT, load_tensors
from .learned import DATA
from .network_agent import NetworkAgent
from .value import DEFAULT_DEPTH, ValueAgent


def load_agent(
    path: FilePath,
    depth: int | None = None,
    simulations: int | None = None,
    temperature: float = 0,
    transfer: bool = False,
    device: str | None = None,
    seed: int | None = None,
) -> BatchAgent:
    """`depth` is for a value agent, and `simulations`, `temperature` and `device` are for a network."""
    agent: ValueAgent | NetworkAgent
    with reading(path):
        tensors, about = load_tensors(path, AGENT)
        if one_of("kind", about["kind"], ("value", *NETWORKS)) == "value":
            if temperature or simulations is not None:
                raise ValueError("a value agent takes a depth and an epsilon, and no temperature or simulations")
            agent = ValueAgent.from_contents(tensors, about, DEFAULT_DEPTH if depth is None else depth, seed)
        elif depth is not None:
            raise ValueError("a network takes no depth: one from alphazero or klent takes simulations")
        else:
            agent = NetworkAgent.from_contents(tensors, about, temperature, seed, simulations)
            if device is not None:
                agent.use_device(device)
    agent.transfer = one_of("transfer", transfer, (False, True))
    return agent


def _shipped_network(
    name: str,
    simulations: int | None = None,
    temperature: float = 0,
    transfer: bool = False,
    device: str | None = None,
    seed: int | None = None,
) -> BatchAgent:
    return load_agent(DATA / f"{name}-paper-5x5.safetensors", None, simulations, temperature, transfer, device, seed)


shipped_policy = functools.partial(_shipped_network, "policy")
shipped_klent = functools.partial(_shipped_network, "klent")
shipped_ppo = functools.partial(_shipped_network, "ppo")
shipped_alphazero = functools.partial(_shipped_network, "alphazero")
