"""Measure the speed figures that are in docs/performance.md.

    python scripts/measure/benchmark [PART]... [--picture]

The parts are environments, matches, first_run and training, and by default they all run. Use an idle Linux machine with
two cores, and install the `benchmark` dependency group first. With --picture, it redraws docs/images/speed.png.
"""

import importlib
import sys

# Training comes last, because it starts PyTorch's threads, which would slow the other parts.
PARTS = "environments", "matches", "first_run", "training"

chosen = [word for word in sys.argv[1:] if word != "--picture"]
for word in chosen:
    if word not in PARTS:
        sys.exit(f"there is no part {word!r}: choose from {', '.join(PARTS)}")
for part in chosen or PARTS:
    importlib.import_module(part).main()
