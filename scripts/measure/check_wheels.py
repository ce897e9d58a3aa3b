"""Check that the project can be installed without a compiler on Windows, macOS and Linux.

    python scripts/measure/check_wheels.py

For each platform, uv works out which versions of the dependencies an install there would choose. pip must then be able
to download a ready-built package (a wheel) for every one of them.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

# For each of uv's platform names, the tags of the wheels that work there
PLATFORMS = {
    "x86_64-pc-windows-msvc": ["win_amd64"],
    "x86_64-apple-darwin": ["macosx_13_0_x86_64"],
    "aarch64-apple-darwin": ["macosx_13_0_arm64"],
    "x86_64-manylinux_2_28": [f"manylinux{glibc}_x86_64" for glibc in ("_2_28", "_2_27", "_2_17", "2014")],
    "aarch64-manylinux_2_28": [f"manylinux{glibc}_aarch64" for glibc in ("_2_28", "_2_27", "_2_17", "2014")],
}
PROJECT = Path(__file__).parents[2] / "pyproject.toml"


def run_module(*command: object) -> str:
    return subprocess.run([sys.executable, "-m", *command], stdout=subprocess.PIPE, text=True, check=True).stdout


for python in "3.11", "3.13":
    for platform, tags in PLATFORMS.items():
        target = "--python-version", python, "--python-platform", platform
        requirements = run_module(
            "uv", "pip", "compile", "--quiet", "--no-header", "--no-annotate", *target, PROJECT
        ).split()
        with tempfile.TemporaryDirectory() as folder:
            options = "--only-binary=:all:", "--python-version", python, *(f"--platform={tag}" for tag in tags)
            run_module("pip", "download", "--quiet", "--no-deps", "--dest", folder, *options, *requirements)
        numba_and_numpy = [requirement for requirement in requirements if requirement.startswith(("numba", "numpy"))]
        print(f"Python {python} on {platform}: {len(requirements)} wheels,", *numba_and_numpy)
