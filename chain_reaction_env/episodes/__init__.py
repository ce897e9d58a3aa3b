"""Games in progress, with their seats, opponents and rewards. The adapters for each library are built on this."""
