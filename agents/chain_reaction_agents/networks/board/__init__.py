"""The convolutional network that sees only the board: `module` learns, `compiled` plays, and `policy` is for SB3."""
