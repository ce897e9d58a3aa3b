import shutil
import subprocess
import sys
import tarfile
import venv
import zipfile

import pytest
from helpers import ROOT

pytestmark = pytest.mark.release
PACKAGES = {"chain_reaction_env": ROOT, "chain_reaction_agents": ROOT / "agents"}


def test_the_sdist_and_the_wheel_are_whole_and_the_base_install_does_the_main_job(tmp_path):
    source, environment = tmp_path / "source", tmp_path / "environment"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "runs"))
    subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, source], check=True)  # by way of the sdist
    [sdist] = tmp_path.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        packed = {name.partition("/")[2] for name in archive.getnames()}
    needed = [path for folder in ("tests", "scripts", "docs") for path in (source / folder).rglob("*")]
    assert {"Makefile", "constraints.txt", *(path.relative_to(source).as_posix() for path in needed)} <= packed
    [wheel] = tmp_path.glob("*.whl")
    sizes = {entry.filename: entry.file_size for entry in zipfile.ZipFile(wheel).infolist()}
    expected = {
        path.relative_to(home).as_posix()
        for package, home in PACKAGES.items()
        for path in (home / package).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert {name for name in sizes if ".dist-info" not in name} == expected
    assert wheel.stat().st_size < 20e6
    assert sizes["chain_reaction_agents/data/paper-5x5.proof"] < 1e6

    venv.create(environment, symlinks=True)
    install = ["install", "--quiet", "--no-compile", "--constraint", ROOT / "constraints.txt", wheel]
    subprocess.run([sys.executable, "-m", "pip", "--python", environment, *install], check=True)

    def run(*arguments):
        command = [environment / "bin" / "chain-reaction", *arguments]
        return subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout

    assert "Trained" in run("selfplay", "--steps", "1000")
    assert "10 from 5 openings" in run("evaluate", "runs/selfplay/agent.safetensors", "policy", "--games", "10")
    assert 'pip install "chain-reaction-env[train]"' in run("train")
