"""Every Python example of the README and docs runs, and so does every short script."""

import inspect
import re
import shlex
import subprocess
import sys
import typing

import gymnasium as gym
import pytest
import typer
from helpers import ROOT

import chain_reaction_agents
import chain_reaction_env
from chain_reaction_agents.cli import app
from chain_reaction_env import aec, make_agent
from chain_reaction_env.sb3 import ChainReactionVecEnv
from chain_reaction_env.wrappers import MaskInObservation

ID = "ChainReaction-5x5"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def skip_unless_installed(code):
    for library in re.findall(r"^(?:from|import) (torch|sb3_contrib)\b", code, re.MULTILINE):
        pytest.importorskip(library)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples(page, tmp_path, monkeypatch):
    """A page's examples run in order as one program, with less training."""
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    code = re.sub(r"\.learn\([\d_]+", ".learn(64", "\n".join(blocks(page, "python")))
    skip_unless_installed(code)
    (tmp_path / "example.py").write_text(code)
    done = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pages
def test_commands_parse_and_links_lead_somewhere(page):
    commands = typer.main.get_command(app).commands
    for line in "\n".join(blocks(page, "sh")).splitlines():
        if line.startswith("chain-reaction "):
            name, *arguments = shlex.split(line, comments=True)[1:]
            commands[name].make_context(name, arguments)
    for spec in re.findall(r"`((?:minimax|search|mcts|value|perfect):\w+=\d[^`]*)`", page.read_text()):
        make_agent(spec)
    for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / link).exists(), link


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("train_maskable_ppo.py 1", "MaskablePPO against random"),
        ("evaluate_my_policy.py", "fullest_cell is "),
        ("selfplay_loop.py 20", "Greedy against minimax:depth=2"),
        ("ppo_single_file.py 1", "trained against random"),
        ("alphazero_single_file.py 1", "TreeSearchAgent against minimax"),
        ("klent_single_file.py 1", "trained against minimax"),
        ("train_torchrl.py 1024", "trained against random"),
        ("train_tianshou.py 512", "trained against random"),
        ("reproduce_paper.py 8", "| Orb, Cell | first | 1 of 1 | 15 | 1 of 1 (100.0%) | 1 | 16 "),
        ("measure_seats.py 12", "| classic-9x6-4p | 12 |"),
        ("solve_boards.py 3x3", "| paper-3x3 | second |"),
    ],
)
def test_scripts(command, expected, tmp_path):
    script, *arguments = command.split()
    skip_unless_installed((ROOT / "scripts" / script).read_text())
    run = [sys.executable, ROOT / "scripts" / script, *arguments]
    assert expected in subprocess.run(run, cwd=tmp_path, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_every_public_name_has_a_docstring():
    packages = chain_reaction_env, chain_reaction_agents, pytest.importorskip("chain_reaction_agents.sb3")
    public = [getattr(package, name) for package in packages for name in package.__all__]
    public += [type(gym.make(ID).unwrapped), type(gym.make_vec(ID)), ChainReactionVecEnv, MaskInObservation, aec.env]
    public += [typing.get_type_hints(each).get("return") for each in public if inspect.isfunction(each)]
    missing = []
    for each in filter(lambda each: getattr(each, "__module__", "").startswith("chain_reaction"), public):
        members = vars(each).items() if inspect.isclass(each) else []
        names = [name for name, member in members if name[0] != "_" and hasattr(member, "__get__")]
        names = [name for name in names if name not in getattr(each, "__annotations__", {})]  # fields
        missing += [f"{each.__name__}.{name}" for name in names if not inspect.getdoc(getattr(each, name))]
        if not each.__doc__ or each.__doc__.startswith(f"{each.__name__}("):  # which a dataclass writes itself
            missing.append(each.__name__)
    assert len(public) > 30 and not missing
