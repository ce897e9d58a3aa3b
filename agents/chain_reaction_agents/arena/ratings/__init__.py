"""From scores to intervals and Elo ratings."""
