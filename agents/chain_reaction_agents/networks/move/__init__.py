"""The small network that scores each legal move from its features: `module` learns, and `compiled` plays."""
