"""Every example of the docs runs and prints what it says, and those of the last release still run."""

import collections
import re
import runpy
import shlex
import subprocess
import sys

import pytest
import typer
from helpers import ROOT, SAMPLES

from chain_reaction_agents.cli import app
from chain_reaction_env import make_agent

ID = "ChainReaction-5x5"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TEXTS = {page.name: page.read_text() for page in PAGES}
RELEASED = (SAMPLES / "examples-0.4.0.md").read_text()
for name, text in re.findall(r"^## (\S+)\n(.*?)(?=^## |\Z)", RELEASED, re.M | re.S):
    TEXTS[f"0.4.0-{name}"] = text
SMALLER = {
    r"\.learn\([\d_]+": ".learn(64",
    r"minutes=0\.33": "steps=1000",
    "128, 12_000": "16, 6",
    "GAMES = 128\nUPDATES = 12_000": "GAMES = 16\nUPDATES = 6",
    r"(?m)^(?=from chain_reaction_agents import .*\bscorecard\b)": (
        "from chain_reaction_agents.arena.ratings import protocols\n"
        "protocols.PROTOCOLS = [protocols.Protocol(each.rules, 20, 20, 10) for each in protocols.PROTOCOLS]\n"
    ),
    "UPDATES // 6": "UPDATES",
    r"4096, range\(3\)": "256, range(1)",
    r"seconds=5\)": "seconds=0.1)",
    r"games=200\b": "games=20",
    r"games\[-40:\]": "games[-6:]",
    r"(?m)^(?=from chain_reaction_agents import .*\bevaluate\b)": (
        "import chain_reaction_agents.arena.matches.match\nchain_reaction_agents.arena.matches.match.GAMES = 60\n"
    ),
    "paper-7x7-4p": "paper-4x4-4p",
    r"(?m)^(?=from chain_reaction_agents import .*\b(train|LearningCurve)\b)": (
        "from chain_reaction_agents import sizing\nsizing.curve_games = sizing.rating_games = lambda rules: 6\n"
    ),
}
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


def smaller(code):
    for budget, less in SMALLER.items():
        code = re.sub(budget, less, code)
    return code


def marked(name):
    """Only a release needs the examples of the last one."""
    return pytest.param(name, marks=[pytest.mark.release] if name.startswith("0.4.0") else [])


@pytest.mark.slow
def test_the_notebook_is_the_tutorial_and_runs_in_a_kernel_even_with_cells_run_again(tmp_path):
    pytest.importorskip("torch")
    import nbclient
    import nbformat

    text = (ROOT / "docs" / "tutorial.ipynb").read_text()
    make = runpy.run_path(str(ROOT / "scripts" / "measure" / "make_notebook.py"))["notebook_of"]
    assert text == make(TEXTS["tutorial.md"]), "run scripts/measure/make_notebook.py"
    notebook = nbformat.reads(text, 4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    for cell in code:
        cell.source = smaller(cell.source)
    again = next(cell.source for cell in code if "linear.png" in cell.source)
    playing = "assert evaluate('my_agent.py', games=20).score == evaluate(best, games=20).score"
    notebook.cells += map(nbformat.v4.new_code_cell, [again, playing])
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 3
    printed = "".join(output.get("text", "") for output in outputs)
    assert "deeper minus linear" in printed
    assert "Network lost" in printed


@pytest.mark.parametrize(
    "name", [marked(name) for name, text in TEXTS.items() if blocks(text, "python") and name != "tutorial.md"]
)
@pytest.mark.slow
def test_python_examples(name, tmp_path, monkeypatch):
    """A page's examples run in order as one program, with less training. One that names a file is added to it."""
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    files = collections.defaultdict(str, {"example.py": CHECKER})
    for block in blocks(TEXTS[name] if name[0].isdigit() else with_checks(TEXTS[name]), "python"):
        named = re.match(r"# (\w+\.py)\n", block)
        files[named[1] if named else "example.py"] += smaller(block)
    skip_unless_installed(files["example.py"])
    if "my_agent.py" in files:
        files["example.py"] += "assert evaluate('my_agent.py', games=20).score == evaluate(best, games=20).score"
    for file, code in files.items():
        (tmp_path / file).write_text(code)
    done = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def found_in_the_docs(pattern):
    return sorted({found for text in TEXTS.values() for found in re.findall(pattern, text, re.MULTILINE)})


def test_every_command_parses():
    commands = typer.main.get_command(app).commands
    lines = found_in_the_docs(r"^chain-reaction (.*)")
    for line in lines:
        command, *arguments = shlex.split(line, comments=True)
        commands[command].make_context(command, arguments)
    assert {line.split()[0] for line in lines} == set(commands)


def test_every_spec_makes_its_agent():
    specs = found_in_the_docs(r"`((?:minimax|search|mcts|value|perfect):\w+=\d[^`]*)`")
    assert specs
    assert all(make_agent(spec).name.startswith(spec.partition(":")[0]) for spec in specs)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), (path, anchor)
        assert not anchor or anchor in anchors(target), (path, anchor)
