"""The named agents. `chain_reaction_env.make_agent` finds them through entry points."""
