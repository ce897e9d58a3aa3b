"""That a plain install needs no compiler, on each platform: python scripts/measure/check_wheels.py

uv chooses versions as a plain install there would, under that platform's markers. pip must find a wheel for each.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

PLATFORMS = {
    "x86_64-pc-windows-msvc": ["win_amd64"],
    "x86_64-apple-darwin": ["macosx_13_0_x86_64"],
    "aarch64-apple-darwin": ["macosx_13_0_arm64"],
    "x86_64-manylinux_2_28": [f"manylinux{glibc}_x86_64" for glibc in ("_2_28", "_2_27", "_2_17", "2014")],
    "aarch64-manylinux_2_28": [f"manylinux{glibc}_aarch64" for glibc in ("_2_28", "_2_27", "_2_17", "2014")],
}
PROJECT = Path(__file__).parents[2] / "pyproject.toml"


def run(*command: object) -> str:
    return subprocess.run([sys.executable, "-m", *command], stdout=subprocess.PIPE, text=True, check=True).stdout


for python in "3.11", "3.13":
    for platform, tags in PLATFORMS.items():
        target = "--python-version", python, "--python-platform", platform
        pins = run("uv", "pip", "compile", "--quiet", "--no-header", "--no-annotate", *target, PROJECT).split()
        with tempfile.TemporaryDirectory() as folder:
            wheels = "--only-binary=:all:", "--python-version", python, *(f"--platform={tag}" for tag in tags)
            run("pip", "download", "--quiet", "--no-deps", "--dest", folder, *wheels, *pins)
        print(f"Python {python} on {platform}: {len(pins)} wheels,", *(pin for pin in pins if pin.startswith("num")))
