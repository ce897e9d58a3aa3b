"""A user's `torch.nn.Module` as an agent."""
