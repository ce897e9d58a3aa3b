"""`--init`: the agent that a run starts from."""

from typing import Any

from chain_reaction_env import BatchAgent, Rules
from chain_reaction_env.agents.specs import as_batch_agent
from chain_reaction_env.plumbing.wording import argument, setting

from ..external.files.agent import in_this_process
from ..networks import NETWORKS
from ..players.network_agent import NetworkAgent
from ..players.saved import ShippedFeatures
from ..players.value import ShippedValue, ValueAgent
from .settings import NetworkSettings, PPOSettings, Settings, make_settings


def starting_agent(settings: Settings, given: dict[str, Any]) -> tuple[BatchAgent, Settings]:
    """Load the agent that `settings.init` names. Return the agent, and new settings that suit it.

    `given` holds the settings that the user chose. The new settings take the agent's network size. They also take the
    agent's rules, unless `given` names other rules.
    """
    agent = in_this_process(as_batch_agent(str(settings.init)))
    if isinstance(agent, ShippedValue | ShippedFeatures):
        # Each of these shipped agents holds several networks, so pick the network for this run's rules. The agent is
        # made again with `transfer=True`, which also allows a network that was trained on other rules.
        shipped = type(agent)(transfer=True)
        agent = shipped.agent_for(Rules.parse(settings.rules))
    neural = isinstance(settings, NetworkSettings)
    # A neural trainer must start from a network, and any other trainer from a value agent.
    if not isinstance(agent, NetworkAgent if neural else ValueAgent):
        kind = "a network of this package, such as policy" if neural else "a value agent, such as value"
        raise ValueError(
            f"{settings.algo} can start only from {kind} or a run's agent.safetensors, not {settings.init!r}"
        )
    # `required_settings` holds the settings that the agent's weights dictate.
    if isinstance(agent, NetworkAgent):
        required_settings: dict[str, Any] = {
            name: agent.network.architecture[name] for name in NETWORKS[agent.kind].size_arguments
        }
        if isinstance(settings, PPOSettings):
            required_settings["observation"] = agent.observation
        elif agent.observation != "planes":
            raise ValueError(
                f"{settings.algo} sees planes, but {settings.init} sees {agent.observation}: "
                "start from an agent that sees planes"
            )
    else:
        required_settings = {"units": agent.weights.hidden.shape[1]}  # The hidden layer has a column for each unit.
    for name, required in required_settings.items():
        if name in given and given[name] != required:
            raise ValueError(f"{settings.init} has {setting(name, required)}: leave {argument(name)} out")
    from_agent = {"rules": str(agent.own_rules())} | required_settings
    return agent, make_settings(**(from_agent | given))
