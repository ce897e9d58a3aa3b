import platform
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT
from packaging.requirements import Requirement


def make(folder, *arguments):
    shutil.copy(ROOT / "Makefile", folder)
    shutil.copytree(ROOT / "scripts", folder / "scripts", dirs_exist_ok=True)
    return subprocess.run(
        ["make", ".venv/.checked", "INSTALL=true", *arguments], cwd=folder, capture_output=True, text=True
    )


def write_old_python(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    pretend = "import runpy, sys; sys.version_info = 3, 10; runpy.run_path(sys.argv[1])"
    path.write_text(f'#!/bin/sh\nexec {sys.executable} -c "{pretend}" "$@"\n')
    path.chmod(0o755)
    return path


@pytest.mark.slow
def test_an_old_python_is_refused_first_and_its_leftovers_are_replaced(tmp_path):
    refused = make(tmp_path, f"PYTHON={write_old_python(tmp_path / 'old')}")
    assert refused.returncode
    assert "needs Python 3.11" in refused.stderr
    assert not (tmp_path / ".venv").exists()
    write_old_python(tmp_path / ".venv" / "bin" / "python")
    assert not make(tmp_path, f"PYTHON={sys.executable}").returncode
    assert (tmp_path / ".venv" / "bin" / "python").resolve() == Path(sys.executable).resolve()


def test_macs_get_versions_that_exist(monkeypatch):
    pins = [Requirement(line) for line in (ROOT / "constraints.txt").read_text().splitlines() if line[0] != "#"]
    on_a_mac = {pin.name for pin in pins if not pin.marker or pin.marker.evaluate({"sys_platform": "darwin"})}
    assert "gymnasium" in on_a_mac
    assert not on_a_mac & {"torch", "numba", "llvmlite"}
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    monkeypatch.setattr(sys, "argv", ["check_setup.py", "train"])
    with pytest.raises(SystemExit, match="Intel Macs"):
        runpy.run_path(ROOT / "scripts" / "measure" / "check_setup.py")
