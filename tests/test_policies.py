"""A user's own network, function or `.py` file is an agent."""

import copy
import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from helpers import FEW, ID, ROOT, SAMPLES, first_legal, play_against
from torch import nn

from chain_reaction_agents import evaluate, place, round_robin, train
from chain_reaction_env import AgentError, PolicyAgent, Positions, Rules, State, make_agent

NET = """
import torch
from torch import nn

class Net(nn.Module):
    def __init__(self, width=8, inputs=175):
        super().__init__()
        torch.manual_seed(0)
        hidden = nn.Linear(inputs, width), nn.BatchNorm1d(width), nn.Dropout()
        self.layers = nn.Sequential(nn.Flatten(), *hidden, nn.Linear(width, 25))

    def forward(self, observations):
        self.last = self.layers(observations)
        return self.last, self.last.mean(1)
"""
exec(NET, names := {"__name__": "elsewhere"})
Net = names["Net"]


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, text):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(text)


def games(agent, **how):
    return [game.moves for game in evaluate(agent, "minimax:depth=1", **FEW | how).games]


def by_hand(network):
    def choose(observation, mask):
        logits = network.eval()(torch.tensor(observation[None]).float())[0][0]
        return int(logits.masked_fill(torch.tensor(mask == 0), -torch.inf).argmax())

    return choose


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_module_its_file_and_a_masked_argmax_play_the_same_games():
    write("mine/net.py", NET)
    write("mine/my_agent.py", "from net import Net\nagent = Net()")
    expected, network = games(by_hand(Net())), Net()
    numpys = PolicyAgent(lambda seen: Net().eval()(torch.tensor(seen))[0].detach().numpy().reshape(-1, 5, 5), pad=True)
    others = Net().double(), PolicyAgent(network.forward), torch.jit.script(Net().layers), numpys
    assert all(games(agent) == expected for agent in (network, "mine/my_agent.py", "mine/net.py:Net", *others))
    assert games("mine/net.py: Net, Width=3") == games(by_hand(Net(3))) != expected


class TakesTheMask(Net):
    def forward(self, observation, mask):
        return np.where(mask, Net.forward(self, torch.tensor(observation[None]))[0][0], -np.inf).argmax()


class TakesTheState(TakesTheMask):
    def select_move(self, state):
        return self(state.observation(), state.action_mask())


class Resettable(Net):
    def reset(self):
        self.layers[1].weight.data.zero_()


@pytest.mark.parametrize("kind", [Net, TakesTheMask, TakesTheState, Resettable])
def test_a_module_is_left_as_it_was_found(kind):
    network = kind()
    network.layers[3].eval()
    before = copy.deepcopy(network)
    games(network)
    assert [layer.training for layer in network.modules()] == [layer.training for layer in before.modules()]
    assert all(map(torch.equal, network.state_dict().values(), before.state_dict().values()))
    assert not hasattr(network, "last") if kind is Resettable else not network.last.requires_grad


def test_a_module_with_memory_goes_on_learning_as_an_opponent():
    network = Resettable()
    env = gym.make(ID, opponent=network, seat=1)
    for cell in 3, 7:
        network(torch.zeros(2, 175))
        network.layers[4].bias.data[cell] = 100 * cell
        env.reset()
        assert env.state.last_move == cell


def test_a_frozen_module_stays_as_it_was_and_a_copy_of_an_environment_has_its_own():
    network, state = Net(), State.initial("5x5")
    logits, values = network(torch.zeros(2, 175))
    network.history = [{"value": values}, torch.distributions.Categorical(logits=logits)]
    live, frozen, env = make_agent(network), make_agent(network, frozen=True), gym.make(ID, opponent=network, seat=1)
    twin, before = copy.deepcopy(env), live.move_values(state)
    network.layers[4].bias.data[min(before, key=before.get)] += 100
    assert frozen.move_values(state) == before != live.move_values(state)
    env.reset(), twin.reset()
    assert (env.state.last_move, twin.state.last_move) == (min(before, key=before.get), max(before, key=before.get))


def test_a_policy_samples_its_softmax_over_the_legal_moves():
    agent = PolicyAgent(lambda seen: np.log(np.ones((len(seen), 1)) * [9, 1, 4, 16]), temperature=2)
    envs = gym.make_vec(ID, 7000, rows=2, cols=2, opponent=agent, seat=0)
    envs.reset(seed=0)
    envs.step(np.zeros(7000, int))
    np.testing.assert_allclose(np.bincount(envs.positions.last_moves) / 1000, [0, 1, 2, 4], atol=0.15)


def test_padding_leaves_jax_few_shapes_to_compile():
    jax, shapes = pytest.importorskip("jax"), []
    weights = np.random.default_rng(0).integers(99, size=(175, 25)).astype(np.float32)

    @jax.jit
    def forward(observations):
        shapes.append(observations.shape)
        return observations.reshape(len(observations), -1) @ weights

    padded = games(PolicyAgent(forward, pad=True), games=1100)
    assert padded == games(PolicyAgent(lambda seen: seen.reshape(-1, 175) @ weights), games=1100)
    assert len(shapes) <= 4


@pytest.mark.parametrize("wrap", [lambda f: f, make_agent, lambda f: make_agent(f, epsilon=0.1), lambda f: [f]])
def test_an_undeclared_opponent_sees_what_the_learner_sees(wrap):
    shapes = set()

    def function(observation, mask):
        shapes.add(observation.shape)
        return mask.argmax()

    gym.make_vec(ID, 2, observation="board", opponent=wrap(function), seat=1).reset()
    gym.make(ID, observation="board", opponent=wrap(Net(inputs=25)), seat=1).reset()
    assert shapes == {(5, 5)}
    gym.make(ID, observation="board", opponent=make_agent(function, observation="planes"), seat=1).reset()
    assert shapes == {(5, 5), (7, 5, 5)}


def test_an_object_declares_what_it_sees_and_plays():
    network = Net(inputs=25)
    with pytest.raises(AgentError, match=r"planes of shape \(\d+, 7, 5, 5\).*observation="):
        games(network)
    expected = games(make_agent(by_hand(network), observation="board", rules="classic-5x5"))
    assert games(make_agent(network, observation="board"), rules="classic-5x5") == expected
    network.observation, network.rules = "board", "classic-5x5"
    assert games(network) == games(PolicyAgent(network)) == expected
    with pytest.raises(ValueError, match="made for classic-5x5"):
        gym.make(ID, opponent=network)


def test_an_argument_outranks_what_an_object_declares():
    network = Net()
    network.observation = "board"
    assert games(make_agent(network, observation="planes")) == games(PolicyAgent(network, "planes")) == games(Net())


def test_a_policy_may_squeeze_its_scores():
    assert games(PolicyAgent(lambda seen: seen[:, -1:].squeeze())) == games(first_legal)


def test_a_module_that_takes_the_mask_is_a_function():
    class Masked(nn.Module):
        def forward(self, observation, mask):
            return mask.argmax()

    assert games(Masked()) == games(first_legal)


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        (Net, r"pass Net\(\)"),
        (lambda: Net(), r"no argument.*\(\)"),
        ("mine/net.py:forgetful", "returned None"),
        (lambda observation: 0, r"one argument.*PolicyAgent"),
        (lambda observation, mask: np.zeros(25), r"shape \(25,\).*PolicyAgent"),
        (PolicyAgent(lambda seen: np.zeros(len(seen), int)), "a score for each cell"),
        ("weights.pt", "pickled weights.*my_agent.py"),
        ("empty", "folder with no agent"),
        ("mine", r"such as mine.net\.py"),
        ("mine/net.py", "defines no `agent`"),
        ("mine/net.py:Net,height=3", "a key from width, inputs, observation"),
        ("mine/broken.py", "line 2 of broken.py raised SystemExit"),
        ("missing.py", "no saved agent at missing.py"),
    ],
)
def test_an_agent_of_the_wrong_shape_is_told_what_to_write_before_any_game_ends(agent, message):
    torch.save(Net().state_dict(), "weights.pt")
    Path("empty").mkdir()
    write("mine/net.py", NET + "\ndef forgetful(): Net()")
    if agent == "mine/broken.py":
        write(agent, "import sys\nsys.exit(1)")
    with pytest.raises(ValueError, match=message):
        evaluate(agent, record="games.jsonl")
    assert not Path("games.jsonl").exists()


def test_a_tournament_of_one_spec_is_told_to_make_a_list():
    with pytest.raises(ValueError, match=r"write \['random', \.\.\.\]"):
        round_robin("random")


@pytest.mark.parametrize(
    "code",
    [
        "def agent(observation, mask): return mask.argmax()",
        "class agent:\n def select_move(self, state): return state.legal_moves()[0]",
        "import dataclasses\n@dataclasses.dataclass\nclass agent:\n n: 'int' = 0\n"
        " def __call__(self, o, m): return m.argmax()",
        "def agent(seed): return lambda observation, mask: mask.argmax()",
        "from chain_reaction_env import PolicyAgent\nagent = PolicyAgent(lambda seen: seen[:, -1])",
        "\ufeff# caf\xe9\r\nagent = lambda o, m: m.argmax()\r\nif __name__ == '__main__': raise SystemExit\r\n",
    ],
)
def test_a_files_agent_may_be_any_kind_or_make_one(code):
    Path("my agent.PY").write_bytes(code.encode())
    assert games(" my agent.PY ") == games(first_legal)


def test_a_files_function_takes_the_parameters_that_it_needs():
    write("mine.py", "def make(Index): return lambda observation, mask: mask.nonzero()[0][Index]")
    assert games("mine.py:make,index=0") == games(first_legal) != games("mine.py:make,index=-1")


def test_a_spec_in_a_file_starts_from_the_files_folder():
    write("other.py", "agent = 'random'")
    write("mine/other.py", "agent = 'minimax:depth=1'")
    write("mine/my_agent.py", "agent = 'other.py'")
    assert games("mine/my_agent.py") == games("minimax:depth=1")
    write("mine/my_agent.py", "agent = 'value'")
    make_agent("ppo").save("mine/value/agent.safetensors")
    with pytest.raises(ValueError, match=r"write '\./value.agent.safetensors'"):
        make_agent("mine/my_agent.py")


def test_a_file_is_known_by_its_own_name_unless_a_package_has_that():
    write("mine/moves.py", "from my_agent import INDEX")
    play = "agent = lambda observation, mask: mask.nonzero()[0][moves.INDEX]"
    write("mine/my_agent.py", f"INDEX = 0\nimport moves, pickle\npickle.loads(b'cmy_agent\\nINDEX\\n.')\n{play}")
    write("mine/numpy.py", "import numpy\nagent = lambda observation, mask: numpy.argmax(mask)")
    assert games("mine/numpy.py") == games(first_legal)
    Path("mine/numpy.py").unlink()
    assert games("mine/my_agent.py") == games(first_legal)
    assert "my_agent" not in sys.modules


def two_folders():
    for name, index in ("alice", 0), ("bob", -1):
        write(f"{name}/helpers.py", f"INDEX = {index}")
        write(f"{name}/late.py", "def index():\n from lib.brain import INDEX\n return INDEX")
        write(f"{name}/lib/brain.py", f"INDEX = {index}")
        write(f"{name}/weights.txt", str(index))
        code = """
from pathlib import Path
import helpers
class agent:
    def select_move(self, state):
        import late
        assert late.index() == helpers.INDEX == int(Path(__file__).with_name("weights.txt").read_text())
        return state.legal_moves()[helpers.INDEX]
"""
        write(f"{name}/agent.py", code)


def test_files_of_one_name_keep_their_own_neighbours_and_leave_the_programs_alone():
    two_folders()
    path, ours = list(sys.path), sys.modules["helpers"]
    alice, bob = make_agent("alice/agent.py"), make_agent(Path("bob/agent.py"))
    assert [agent.select_move(State.initial("5x5")) for agent in (alice, bob, alice)] == [0, 24, 0]
    assert (sys.path, sys.modules["helpers"]) == (path, ours)
    assert "late" not in sys.modules
    assert round_robin(["alice/agent.py", "bob/agent.py"], 2).forfeits["bob/agent.py"] == 0


def test_a_file_plays_in_copies_and_workers_and_as_it_is_now():
    write("mine/net.py", NET)
    write("mine/my_agent.py", "from net import Net\nagent = Net()")
    assert play_against("mine/my_agent.py", "vector") == play_against(Net(), "vector")
    env = gym.make(ID, opponent="mine/my_agent.py", seat=1)
    workers = gym.make_vec(ID, 1, "async", opponent="mine/my_agent.py", seat=1)
    assert np.array_equal(pickle.loads(pickle.dumps(env)).reset()[0], workers.reset()[0][0])
    workers.close()
    write("mine/my_agent.py", "agent = 'minimax:depth=1'")
    assert games("mine/my_agent.py") == games("minimax:depth=1")


@pytest.mark.slow
def test_a_checkpoint_cannot_have_a_file_run():
    write("teacher.py", "open('ran', 'w').close()\nagent = 'search:depth=1'")
    train("policy", "run", teacher=Path("teacher.py"), rules="3x3", steps=1, games=4, channels=4)
    Path("ran").unlink()
    with pytest.raises(ValueError, match=r"teacher='teacher\.py'"):
        train(out="run", resume=True, steps=9)
    assert not Path("ran").exists()
    assert train(out="run", resume=True, steps=9, teacher="teacher.py").finished


def test_a_path_is_never_taken_for_a_built_in_name():
    run = train("value", "value", rules="3x3", steps=1, threads=1)
    for spec in run, Path("value"), f"{run}:depth=1", "./value", "value/":
        assert make_agent(spec).own_rules() == Rules.paper(3, 3)
    for spec in "value:", "value::depth=1":
        assert make_agent(spec).own_rules() is None
    for use in make_agent, lambda spec: train("value", "next", init=spec), lambda spec: gym.make(ID, opponent=spec):
        with pytest.raises(ValueError, match=r"both.*'\./value.agent.safetensors:depth=1'.*'value::depth=1'"):
            use("value:depth=1")
    assert train("value", "next", init=Path("value"), steps=1).settings.rules == "paper-3x3"


def test_the_packages_own_choices_are_not_confused_by_runs_of_their_names():
    for name in "random", "minimax":
        Path(name).mkdir()
        shutil.copy(SAMPLES / "value-1.safetensors", f"{name}/agent.safetensors")
    gym.make(ID).reset()
    assert evaluate(first_legal, games=2).agents[1] == round_robin([first_legal], 2).anchor == "minimax"
    assert place(first_legal, 2).rules == Rules.paper()
    assert train("value", "run", steps=1).curve


@pytest.mark.skipif(sys.platform == "win32", reason="its paths cannot")
def test_a_path_may_hold_colons():
    run = train("value", "runs/07:23:26", rules="3x3", steps=1, threads=1)
    assert [make_agent(spec).depth for spec in (run, str(run), f"{run}:depth=2")] == [3, 3, 2]


@pytest.mark.release
def test_the_example_learns_and_its_file_plays_the_same_in_a_command(cli):
    script = shutil.copy(ROOT / "scripts" / "my_network.py", ".")
    printed = subprocess.run([sys.executable, script, "40"], stdout=subprocess.PIPE, text=True, check=True).stdout
    score = json.loads(cli("evaluate", script, "random", "--json"))["score"]
    assert score > 0.8
    assert f"Score                 {score:.1%}" in printed


@pytest.mark.parametrize("rules", ["5x5", "classic-9x9", "classic-4x3-3p"])
@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float64, bool])
def test_it_plays_the_first_best_legal_move_whatever_the_scores_are_stored_as(rules, dtype):
    game = evaluate("random", "random", 6, rules=rules, empty_games=6).games[-1]
    positions = Positions.of([State.from_moves(rules, game.moves[:ply]) for ply in range(len(game.moves))])
    scores = np.random.default_rng(0).integers(-2, 2, positions.masks().shape[::-1]).astype(dtype).T
    scores.flags.writeable = False
    played = PolicyAgent(lambda _: scores).select_moves(positions, np.ones(len(positions), np.uint64))
    assert played.tolist() == np.where(positions.masks(), scores, -np.inf).argmax(axis=1).tolist()


@pytest.mark.parametrize("temperature", [0, 1])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_score_that_is_no_number_matters_only_on_a_legal_move(temperature, bad):
    def agent(cell):
        return PolicyAgent(lambda _: np.where(np.arange(25) == cell, bad, 0)[None], temperature=temperature)

    state = State.from_moves("5x5", [12])
    assert agent(12).select_move(state) in state.legal_moves()
    with pytest.raises(ValueError, match="diverged"):
        agent(7).select_move(state)


def test_a_network_that_forgot_its_observation_is_told_how_to_declare_it():
    with pytest.raises(AgentError, match=r"given a tensor of planes.*attribute `observation`.*observation=features"):
        evaluate(nn.Conv2d(87, 1, 1))
