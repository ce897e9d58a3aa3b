"""Every public name can be looked up: its arguments have names and meanings, and its example runs."""

import doctest
import inspect
import pkgutil
import re
import typing

import gymnasium as gym
import pytest
import typer
from helpers import ID, ROOT
from sb3_contrib import MaskablePPO  # noqa: F401  (so that the file is skipped without the train extra)

import chain_reaction_agents
import chain_reaction_agents.sb3
import chain_reaction_env
from chain_reaction_agents.catalogue import BUILT_IN
from chain_reaction_agents.cli import app
from chain_reaction_env.episodes.batch import ARGUMENTS
from chain_reaction_env.jax import make_gymnax
from chain_reaction_env.sb3 import ChainReactionVecEnv
from chain_reaction_env.single import ChainReactionEnv
from chain_reaction_env.vector import ChainReactionVectorEnv

LISTED = []  # as docs/reference.md has them: a heading names a module, and each row a name in it
for module, rows in re.findall(r"^### `(\S+)`\n(.*?)(?=^#|\Z)", (ROOT / "docs/reference.md").read_text(), re.M | re.S):
    LISTED += [f"{module}.{name}" for name in re.findall(r"^\| `(\w+)`", rows, re.M)]
RESULTS = [name for name in LISTED if ".arena." in name or name.endswith((".Run", ".Solution", ".Found"))]
CALLED = [name for name in LISTED if name not in RESULTS]
TAKE_ANY_SETTING = {"make_agent", "train", "LearningCurve", "MovePolicy", "BoardPolicy"}


def test_the_reference_lists_every_public_name():
    aliases = {"chain_reaction_env.IDS", "chain_reaction_env.AnyAgent", "chain_reaction_env.RulesLike"}
    packages = chain_reaction_env, chain_reaction_agents, chain_reaction_agents.sb3
    public = {f"{package.__name__}.{name}" for package in packages for name in package.__all__}
    assert public - aliases <= set(LISTED)


def test_the_reference_lists_what_the_functions_return():
    listed = list(map(pkgutil.resolve_name, LISTED))
    for name in chain_reaction_agents.__all__:
        function = getattr(chain_reaction_agents, name)
        returned = typing.get_type_hints(function).get("return") if inspect.isfunction(function) else None
        if getattr(returned, "__module__", "").startswith("chain_reaction"):
            assert returned in listed


@pytest.mark.parametrize("name", CALLED)
def test_a_docstring_gives_each_argument_and_the_result(name):
    thing = pkgutil.resolve_name(name)
    parameters = [] if name.endswith(".Agent") else inspect.signature(thing).parameters.values()
    for parameter in parameters:
        assert re.search(rf"^ +\**{parameter.name}: ", thing.__doc__, re.M), parameter.name
        assert parameter.kind != parameter.VAR_POSITIONAL
        assert parameter.kind != parameter.VAR_KEYWORD or thing.__name__ in TAKE_ANY_SETTING
    if inspect.isfunction(thing) and inspect.signature(thing).return_annotation is not None:
        assert "Returns:" in thing.__doc__


@pytest.mark.slow
@pytest.mark.parametrize("name", CALLED)
def test_a_docstrings_example_runs(name, tmp_path, monkeypatch, few_curve_games):
    monkeypatch.chdir(tmp_path)
    thing = pkgutil.resolve_name(name)
    names = dict(vars(inspect.getmodule(thing)))
    example = doctest.DocTestParser().get_doctest(thing.__doc__, names, name, None, None)
    assert example.examples
    doctest.DebugRunner().run(example)


@pytest.mark.parametrize("name", LISTED)
def test_every_public_method_has_a_docstring(name):
    thing = pkgutil.resolve_name(name)
    members = vars(thing) if inspect.isclass(thing) else {}
    fields = getattr(thing, "__annotations__", {})
    for member in members:
        if member[0] != "_" and member not in fields and hasattr(members[member], "__get__"):
            assert inspect.getdoc(getattr(thing, member)), member


@pytest.mark.parametrize("maker", [ChainReactionEnv, ChainReactionVectorEnv, ChainReactionVecEnv, make_gymnax])
def test_every_environment_takes_the_same_arguments_with_the_same_defaults(maker):
    parameters = inspect.signature(maker).parameters
    defaults = {name: parameters[name].default for name in ARGUMENTS}
    if "env_id" in parameters:  # which then gives the rules
        defaults["rules"] = ARGUMENTS["rules"]
    assert defaults == ARGUMENTS


def test_a_wrong_keyword_lists_the_right_ones():
    with pytest.raises(TypeError, match=r"'oponent': choose from .*opponent"):
        gym.make(ID, oponent="random")


def test_the_page_of_commands_has_each_one():
    listed = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/commands.md").read_text(), re.M)
    assert set(listed) == set(typer.main.get_command(app).commands)


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_help_names_only_parameters_that_an_agent_has(name):
    entry = BUILT_IN[name]
    real = inspect.signature(pkgutil.resolve_name(entry.maker)).parameters
    assert set(re.findall(r"\w+", entry.parameters)) <= set(real)
