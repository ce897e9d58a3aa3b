"""The compiled core. Every Numba function of this package lives here: see `compiler` for why."""
