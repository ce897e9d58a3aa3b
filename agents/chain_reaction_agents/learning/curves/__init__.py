"""Learning curves: measuring them, storing them, and setting several side by side."""
