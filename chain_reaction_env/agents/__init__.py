"""What the environments know about agents: the protocols, adapters to the batched one, and specs."""
