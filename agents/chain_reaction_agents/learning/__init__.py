"""The trainers, and the run that they share."""
