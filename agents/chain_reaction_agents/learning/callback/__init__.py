"""Callbacks for Stable-Baselines3. Users import them from `chain_reaction_agents.sb3`."""
