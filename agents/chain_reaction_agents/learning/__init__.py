"""The training algorithms, and the `Run` that handles the budget, checkpoints and logs for all of them."""
