"""`compile`."""

import chain_reaction_agents as api

from .options import RulesFlag


def compile_kernels(rules: RulesFlag = "paper-5x5") -> None:
    """Compile everything for some rules now, so that no later program waits for it.

    It is for building containers and for clusters. The cache is in NUMBA_CACHE_DIR, if that is set.
    """
    api.compile_for(rules, progress=True)
    print(f"Everything for {rules} is compiled.")
