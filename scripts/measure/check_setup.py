"""Check that this machine can install the project. The Makefile runs this before anything else.

    python scripts/measure/check_setup.py [train]

With `train`, it also checks that PyTorch can be installed. Keep this file to syntax that old versions of Python accept,
since its job is to tell their users to upgrade.
"""

import platform
import sys

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit(
        "This needs Python 3.11 or later, and " + sys.executable + " is " + platform.python_version() + ". "
        "Name a newer one, as in: make demo PYTHON=python3.12"
    )
if sys.argv[1:] == ["train"]:
    if (platform.system(), platform.machine()) == ("Darwin", "x86_64"):
        sys.exit(
            "PyTorch has no recent build for Intel Macs. Everything else works: "
            "run `pip install .` and then `chain-reaction selfplay --minutes 1`"
        )
    print("Installing PyTorch and Stable-Baselines3.")
    if platform.system() == "Linux":
        print("PyTorch's usual Linux build is about 3 GB. For the small CPU build, stop and add TORCH=cpu to `make`.")
