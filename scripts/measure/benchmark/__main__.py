"""Every speed figure of docs/performance.md: python scripts/measure/benchmark [PART]... [--picture]

The parts are environments, matches, training and first_run, and by default it runs them all. Run it on an idle Linux
machine with two cores, with the `benchmark` dependency group installed. With --picture it draws docs/images/speed.png.
"""

import importlib
import sys

PARTS = "environments", "matches", "first_run", "training"  # last, since PyTorch's threads would slow the others

chosen = [word for word in sys.argv[1:] if word != "--picture"]
for word in chosen:
    if word not in PARTS:
        sys.exit(f"there is no part {word!r}: choose from {', '.join(PARTS)}")
for part in chosen or PARTS:
    importlib.import_module(part).main()
