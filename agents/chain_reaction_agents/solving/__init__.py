"""The solver, its proofs, and positions with known answers."""
