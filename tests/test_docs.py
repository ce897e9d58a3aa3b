"""Every example of the docs runs and prints what it says, as do those of earlier releases and every short script."""

import inspect
import re
import shlex
import subprocess
import sys
import typing

import gymnasium as gym
import pytest
import typer
from helpers import ROOT, SAMPLES

import chain_reaction_agents
import chain_reaction_env
from chain_reaction_agents.cli import app
from chain_reaction_env import aec, make_agent
from chain_reaction_env.sb3 import ChainReactionVecEnv
from chain_reaction_env.wrappers import MaskInObservation

ID = "ChainReaction-5x5"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TEXTS = {page.name: page.read_text() for page in PAGES}
RELEASED = re.findall(r"^## (\S+)\n(.*?)(?=^## |\Z)", (SAMPLES / "examples-0.1.0.md").read_text(), re.M | re.S)
TEXTS |= {f"0.1.0-{name}": text for name, text in RELEASED}
CHECKER = """
import doctest
def check(expected, *printed):
    got, flags = " ".join(map(str, printed)), doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.OutputChecker().check_output(expected, got, flags), f"expected {expected}, got {got}"
"""


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def with_checks(text):
    """Each print says what it gives: after `# =>`, or in a block of text below. `...` stands for anything."""
    for pattern in (r"print\((.*)\)  # => (.*)()", r"print\((.*)\)\n```\n\n```text\n((?s:.*?))\n(```)"):
        text = re.sub(pattern, lambda found: f"check({found[2]!r}, {found[1]})\n{found[3]}", text)
    assert "print(" not in "".join(blocks(text, "python"))
    return text


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def skip_unless_installed(code):
    for library in re.findall(r"^(?:from|import) (torch|sb3_contrib|stable_baselines3)\b", code, re.MULTILINE):
        pytest.importorskip(library)


@pytest.mark.parametrize("name", [name for name, text in TEXTS.items() if blocks(text, "python")])
def test_python_examples(name, tmp_path, monkeypatch):
    """A page's examples run in order as one program, with less training."""
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    text = TEXTS[name] if name.startswith("0.1.0") else with_checks(TEXTS[name])
    code = CHECKER + re.sub(r"\.learn\([\d_]+", ".learn(64", "\n".join(blocks(text, "python")))
    skip_unless_installed(code)
    (tmp_path / "example.py").write_text(code)
    done = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", TEXTS)
def test_commands_and_specs_parse(name):
    commands = typer.main.get_command(app).commands
    for line in "\n".join(blocks(TEXTS[name], "sh")).splitlines():
        if line.startswith("chain-reaction "):
            command, *arguments = shlex.split(line, comments=True)[1:]
            commands[command].make_context(command, arguments)
    for spec in re.findall(r"`((?:minimax|search|mcts|value|perfect):\w+=\d[^`]*)`", TEXTS[name]):
        make_agent(spec)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (path, anchor)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("train_maskable_ppo.py 1", "MaskablePPO against random"),
        ("evaluate_my_policy.py", "fullest_cell is "),
        ("selfplay_loop.py 20", "Greedy against minimax:depth=2"),
        ("dqn_single_file.py 8", "Network against minimax:heuristic=orb"),
        ("ppo_single_file.py 1", "trained against random"),
        ("alphazero_single_file.py 1", "TreeSearchAgent against minimax"),
        ("alphazero_jax.py 0.001", "trained against minimax"),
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
