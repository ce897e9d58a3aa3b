"""Learning curves: measuring them, storing them, and comparing several in one plot."""
