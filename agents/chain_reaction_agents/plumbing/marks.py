"""The marks that distinguish this package's pictures and tables from other files.

A mark is a pattern that is matched against a file's bytes. Only a file with the right mark may be replaced
(see outputs.py). The marks of stored data, such as agents and game records, are not here: each `Format` has its own
`mark`.
"""

import re

PLOT_SIGNATURE = "A plot of chain-reaction-env"  # in a picture's metadata
GIF_SIGNATURE = "A game of chain-reaction-env"
LATEX_SIGNATURE = "% chain-reaction-env"
MARKDOWN_SIGNATURE = "<!-- chain-reaction-env -->"

# A picture must start with its format's opening bytes (PNG, SVG or PDF for a plot), and contain the signature.
PLOT = re.compile(rb"(\x89PNG|<\?xml|%PDF).*" + PLOT_SIGNATURE.encode(), re.DOTALL)
GIF = re.compile(rb"GIF89a.*" + GIF_SIGNATURE.encode(), re.DOTALL)
LATEX = re.compile(LATEX_SIGNATURE.encode())
MARKDOWN = re.compile(MARKDOWN_SIGNATURE.encode())
# A CSV file has no place for a signature, so each kind is known by its first columns.
GAMES_CSV = re.compile(rb"rules,player_0,player_1,")
STANDINGS_CSV = re.compile(rb"agent,elo,elo_low,elo_high,")
COMPARISON_CSV = re.compile(rb"group,against_group,start,")
