"""Games under way, with their seats, opponents and rewards: what all the library adapters are built on."""
