"""Measuring agents: matches, the referee, ratings and studies, and the records of their games."""
