import copy
import pickle
import signal
import threading

import numpy as np
import pytest
import reference
from helpers import first_legal, python, random_moves, seeds, variants
from hypothesis import given

from chain_reaction_agents import evaluate
from chain_reaction_agents.arena.ratings.ladder import ladder
from chain_reaction_agents.players.learned import DATA
from chain_reaction_agents.players.value import ShippedValue
from chain_reaction_agents.plumbing.tensor_files import AGENT, load_tensors
from chain_reaction_env import IDS, Positions, Rules, State, make_agent
from chain_reaction_env.agents.specs import prepare
from chain_reaction_env.plumbing.threads import thread_map

MIDGAME = State.from_moves("paper", random_moves(Rules.paper(), 40, 1))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (
            "minmax",
            "choose from alphazero, klent, mcts, minimax, perfect, policy, ppo, ppo-features, random",
        ),
        ("", "unknown agent"),
        ("minimax:dept=3", "depth, heuristic, ties, threads"),
        ("minimax:3", "write key=value"),
        ("minimax:depth", "'depth' needs a value"),
        ("minimax:depth=two", "depth must be a whole number"),
        ("minimax:depth=0", "from 1 to 20"),
        ("minimax:depth=1,depth=2", "twice"),
        ("minimax:heuristic=orbs", "'cell', 'orb'"),
        ("random:depth=1", "a key from epsilon"),
        ("search:seconds=nan", "seconds must be"),
        ("nowhere/agent.safetensors", "no saved agent at nowhere"),
        (42, "not an agent"),
    ],
)
def test_a_wrong_spec_lists_the_choices(spec, message):
    with pytest.raises(ValueError, match=message):
        make_agent(spec)


def test_a_careless_spec_works_like_a_clean_one():
    agent = prepare(" Minimax: Heuristic = ORB , Depth=2, ", Rules.paper())
    assert (agent.name, agent.depth, agent.heuristic) == ("minimax:depth=2,heuristic=orb", 2, "orb")


def test_a_whole_number_may_have_an_exponent():
    assert make_agent("search:nodes=1e5").nodes == 100_000


def test_a_function_becomes_an_agent():
    assert make_agent(first_legal).select_move(MIDGAME) == MIDGAME.legal_moves()[0]


def test_another_package_can_add_an_agent(tmp_path):
    (tmp_path / "plugin.py").write_text(
        "import random\n"
        "class Nth:\n"
        "    def __init__(self, n=0, seed=None): self.n, self.random = n, random.Random(seed)\n"
        "    def select_move(self, state): return self.random.choice(state.legal_moves()[-self.n:])\n"
    )
    info = tmp_path / "plugin-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: plugin\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[chain_reaction.agents]\nnth = plugin:Nth\n")
    code = """
import gymnasium as gym, chain_reaction_env, chain_reaction_agents as agents
env = gym.make("ChainReaction-5x5", opponent="nth:n=9", seat=1)
first = lambda seed: (env.reset(seed=seed), env.state.last_move)[1]
games = lambda: [game.moves for game in agents.evaluate("nth", "random", 4).games]
print(min(map(first, range(99))), len({first(5) for _ in range(20)}), games() == games())
"""
    assert python(code, tmp_path) == "16 1 True"


@pytest.mark.parametrize(
    "spec", ["random", "minimax", "search:nodes=500", "mcts:simulations=50", "perfect:nodes=50", "value"]
)
def test_a_move_depends_only_on_the_position_and_the_noise(spec):
    positions = Positions.from_moves(Rules.paper(), [random_moves(Rules.paper(), 30, seed) for seed in range(12)])
    agent, noise = make_agent(spec), np.random.default_rng(0).integers(2**64, size=12, dtype=np.uint64)
    together = agent.select_moves(positions, noise).tolist()
    with pytest.raises(ValueError, match="noise must be 12"):
        agent.select_moves(positions, noise[:1])
    for twin in (copy.deepcopy(agent), pickle.loads(pickle.dumps(agent))):
        assert [twin.select_moves(positions.take([i]), noise[[i]])[0] for i in reversed(range(12))] == together[::-1]
    assert all(move in state.legal_moves() for move, state in zip(together, positions, strict=True))


@given(variants, seeds)
def test_searches_take_a_win_that_the_reference_sees(variant, seed):
    rules = Rules(variant, 3, 3)
    moves = random_moves(rules, 1000, seed)
    state, game = State.from_moves(rules, moves), reference.Game.start(rules, moves)
    for spec in ("search:depth=3", "search:seconds=0.001", "mcts", "perfect"):
        after = game.play(make_agent(spec, seed).select_move(state))
        assert reference.minimax(after, 4, "orb") <= -10_000


@given(seeds)
def test_value_at_depth_3_is_plain_minimax_over_its_network(seed):
    state = State.from_moves("paper", random_moves(Rules.paper(), 30, seed))
    one_ply, three_plies = ShippedValue(depth=1), ShippedValue(depth=3)

    def plain(state, depth):
        if depth == 1 or state.winner is not None:
            return np.clip(one_ply.position_values(Positions.of([state]))[0], -500_000, 500_000)
        return max(-plain(state.play(move), depth - 1) for move in state.legal_moves())

    assert -plain(state.play(three_plies.select_move(state)), 2) == plain(state, 3)


@pytest.mark.parametrize("rules", ["paper-4x4", "classic-4x4", "classic-5x13"])
@pytest.mark.parametrize("spec", ["search:depth=2", "mcts:simulations=200"])
@pytest.mark.slow
def test_searches_beat_random(spec, rules):
    assert evaluate(spec, "random", 10, rules=rules, empty_games=0).score >= 0.8


@pytest.mark.parametrize("spec", ["value", "klent", "policy", "ppo", "ppo-features", "alphazero:simulations=8"])
def test_shipped_agents_play_well(spec):
    assert evaluate(spec, "minimax:depth=1", 40, empty_games=0).score >= 0.95


@pytest.mark.parametrize("spec", ["klent", "policy", "ppo", "alphazero"])
def test_the_shipped_networks_on_planes_play_only_their_own_rules(spec):
    with pytest.raises(ValueError, match=r"paper-5x5.* classic-6x6"):
        prepare(spec, Rules.classic(6, 6))


@pytest.mark.parametrize("spec", ["value:depth=1", "klent", "policy", "ppo", "ppo-features", "alphazero:simulations=0"])
def test_no_shipped_agent_loses_at_once_from_the_empty_board(spec):
    first, second = evaluate(spec, "minimax:heuristic=orb", 2, part="validation", empty_games=40).empty_board
    assert first.mean_plies > 30
    assert second.win_rate > 0.5


@pytest.mark.parametrize("rules", IDS.values(), ids=str)
@pytest.mark.parametrize("spec", ["value:depth=1", "ppo-features"])
def test_two_agents_ship_and_are_rated_for_every_id(rules, spec):
    assert evaluate(spec, "minimax:depth=2", 40, rules=rules, empty_games=0).score >= 0.85
    assert ladder(rules)[spec].elo > ladder(rules)["minimax:depth=3"].elo
    assert ladder(rules)["value:depth=3"].elo > ladder(rules)["minimax:heuristic=orb"].elo


@pytest.mark.parametrize("path", sorted(DATA.glob("*.safetensors")), ids=lambda path: path.stem)
def test_each_shipped_file_is_what_its_name_says(path):
    settings = load_tensors(path, AGENT)[1]["training"]["settings"]
    assert f"{settings['algo'].replace('ladder', 'ppo-features')}-{settings['rules']}" == path.stem


def test_the_shipped_policy_is_far_stronger_than_the_shipped_ppo():
    assert evaluate("policy", "ppo", 100, part="validation", empty_games=0).score > 0.75


@pytest.mark.parametrize(
    "spec",
    [
        "minimax:depth=15",
        "minimax:depth=15,threads=2",
        "search:seconds=3600",
        "mcts:simulations=10000000",
        "perfect:nodes=10000000",
    ],
)
def test_ctrl_c_ends_a_search_of_hours(spec):
    timer = threading.Timer(0.5, signal.pthread_kill, [threading.main_thread().ident, signal.SIGINT])
    state = State.from_moves("7x7", random_moves(Rules.paper(7, 7), 40, 0))
    agent = make_agent(spec)
    make_agent(spec.partition(":")[0]).move_values(state)  # compiling is not what is interrupted
    make_agent(spec.partition(":")[0]).select_move(state)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        agent.select_move(state)
    timer.join()
    both_free = threading.Barrier(2, timeout=20)
    assert sorted(thread_map(lambda _: both_free.wait(), range(2), 2)) == [0, 1]


@pytest.mark.parametrize("spec", ["mcts:simulations=50", "search:depth=1", "value:depth=1", "minimax:depth=2"])
def test_ties_favour_no_cell(spec):
    """The empty board looks the same from each corner, so each quarter of it should be chosen as often."""
    noise = np.random.default_rng(0).integers(2**64, size=400, dtype=np.uint64)
    rows, cols = np.divmod(make_agent(spec).select_moves(Positions.initial(Rules.classic(), 400), noise), 6)
    quarters = np.bincount((2 * (rows > 4) + (cols > 2))[rows != 4], minlength=4)
    assert quarters.min() > 0.15 * quarters.sum()
