"""The command `compile`."""

import chain_reaction_agents as api

from .options import RulesFlag


def compile_kernels(rules: RulesFlag = "paper-5x5") -> None:
    """Compile all the Numba code for the given rules now, so that no later program waits for it.

    This is useful when building a container or setting up a cluster. The compiled code is cached in NUMBA_CACHE_DIR, if
    that is set.
    """
    api.compile_for(rules, progress=True)
    print(f"Everything for {rules} is compiled.")
