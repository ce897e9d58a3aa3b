"""Playing matches and tournaments, and their results."""
