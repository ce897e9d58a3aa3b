"""Games in progress, with their players and rewards. Each library's environment is built on this package."""
