"""The compiled searches and learners. Every Numba function of this package lives here."""
