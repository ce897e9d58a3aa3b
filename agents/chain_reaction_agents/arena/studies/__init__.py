"""Questions about an agent that take more than one match."""
