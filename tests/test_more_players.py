"""Three to eight players. The fuzz in test_rules.py takes them through every interface too."""

import dataclasses
import io
import json
import pickle
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import reference
from helpers import FEW, ID, first_legal, random_moves, rules_of, seeds, variants, vectors
from hypothesis import given
from hypothesis import strategies as st
from pettingzoo.test import api_test
from PIL import Image
from test_minimax import every_choice

from chain_reaction_agents import (
    Game,
    TreeSearchAgent,
    dataset,
    evaluate,
    exploit,
    read_games,
    round_robin,
    solve,
    train,
)
from chain_reaction_env import Positions, Rules, State, make_agent
from chain_reaction_env.aec import env as aec_env
from chain_reaction_env.game import render

SMALL = Rules.classic(4, 4, players=4)


@pytest.mark.parametrize("vector", vectors("parties"), ids=lambda vector: str(rules_of(vector)))
def test_vectors(vector):
    rules, moves = rules_of(vector), vector["moves"]
    states = [State.initial(rules)]
    for move in moves:
        states.append(states[-1].play(move))
    assert [state.player for state in states[:-1]] == vector["movers"]
    assert states[-1].winner == vector["winner"]
    for plies, board in vector["boards"].items():
        state = states[int(plies)]
        assert {"orbs": state.orbs.ravel().tolist(), "owners": state.owners.ravel().tolist()} == board
        assert state.winner is not None or State.from_board(rules, state.orbs, state.player, state.owners) == state
    game = Game.of(rules, "abcdefgh"[: rules.players], moves)
    assert (list(game.out_at), game.movers()) == (vector["out_at"], vector["movers"])
    assert [2 * game.score(seat) - 1 for seat in range(rules.players)] == pytest.approx(vector["returns"], abs=1e-5)
    assert reference.Party.start(rules, moves).totals == pytest.approx(vector["returns"], abs=1e-5)
    assert list(Positions.from_moves(rules, [moves, moves[:2]])) == [states[-1], states[2]]
    last = states[-2].waves(moves[-1])[-1]
    assert np.array_equal(last.owners, states[-1].owners)
    assert pickle.loads(pickle.dumps(states[-1])).alive == states[-1].alive


@pytest.mark.parametrize("text", ["classic-9x6-4p", " Classic 9x6 4P", "classic-4p", "classic 9 x 6, 4 players"])
def test_rules_as_text(text):
    assert Rules.parse(text) == Rules.classic(players=4)
    assert str(Rules.parse(text)) == "classic-9x6-4p"
    assert str(Rules.parse("5x12-2p")) == "paper-5x12"


@pytest.mark.parametrize(
    ("text", "message"), [("2x2-5p", "from 2 to 4"), ("9x9-9p", "from 2 to 8"), ("5x54p", "cannot read")]
)
def test_impossible_parties_are_refused(text, message):
    with pytest.raises(ValueError, match=message):
        Rules.parse(text)


def test_eight_players_differ_in_glyph_and_in_shape_as_well_as_colour():
    state = State.from_moves("classic-2x4-8p", range(8))
    assert str(state).split()[5:15] == ["1o", "1x", "1^", "1#", "4", "1*", "1+", "1v", "[1=]", "Blue"]
    tiles = [render.picture(np.array([[1]]), np.array([[seat]])).max(axis=2) > 120 for seat in range(8)]
    assert all((a ^ b).sum() > 0.15 * a.sum() for i, a in enumerate(tiles) for b in tiles[:i])
    assert state._repr_png_().startswith(b"\x89PNG")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("rules", ["classic-3x4-3p", "paper-5x5-8p", "classic-4x4-8p"])
def test_pettingzoos_and_openspiels_checkers_pass(rules):
    api_test(aec_env(rules), num_cycles=300)
    api_test(aec_env(rules, max_moves=25), num_cycles=100)
    pyspiel = pytest.importorskip("pyspiel")
    from chain_reaction_env.openspiel import NAME

    pyspiel.random_sim_test(
        pyspiel.load_game(NAME, dataclasses.asdict(Rules.parse(rules))), 5, serialize=True, verbose=False
    )


@given(variants, st.integers(3, 8), st.integers(8, 40), st.booleans(), seeds)
def test_rewards_sum_to_zero_through_truncations_and_forfeits(variant, players, limit, cheats, seed):
    env, rng, totals = aec_env(Rules(variant, 3, 4, players), max_moves=limit), np.random.default_rng(seed), 0
    env.reset()
    for _ in env.agent_iter():
        seen, reward, terminated, truncated, _ = env.last()
        totals += reward
        mask = seen["action_mask"] * (not cheats or rng.random() > 0.1)
        env.step(None if terminated or truncated else (mask + rng.random(12)).argmax())
    assert totals == pytest.approx(0, abs=1e-9)


def test_a_learner_is_seated_among_those_still_in_and_a_forfeit_is_going_out():
    start = State.from_board("classic-3x3-4p", [1, 0, 1, 0, 0, 0, 1, 0, 0], 0, owners=[0, -1, 1, -1, -1, -1, 3, -1, -1])
    arguments = {"start": [start], **dataclasses.asdict(start.rules)}
    env = gym.make(ID, **arguments)
    assert {int(env.reset(seed=seed)[1]["seat"]) for seed in range(40)} == {0, 1, 3}
    env = gym.make(ID, seat=0, **arguments)
    env.reset()
    assert env.step(2)[1:3] == (-2 / 3, True)
    with pytest.raises(ValueError, match="seat 2 is already out"):
        gym.make(ID, seat=2, **arguments)


def test_each_seat_of_an_agent_with_memory_is_followed_apart():
    class OneSeat:
        def reset(self):
            self.seat = None

        def select_move(self, state):
            assert self.seat in (None, state.player)
            self.seat = state.player
            return state.legal_moves()[0]

    ours, plain = (evaluate("random", agent, rules=SMALL, **FEW).games for agent in (OneSeat(), first_legal))
    assert [game.moves for game in ours] == [game.moves for game in plain]


@given(
    variants,
    st.sampled_from([(2, 2, 3), (3, 3, 3), (3, 4, 4), (3, 3, 8), (5, 13, 3)]),
    st.sampled_from(["orb", "cell"]),
    seeds,
)
def test_minimax_is_paranoid(variant, size, heuristic, seed):
    rules = Rules(variant, *size)
    moves = random_moves(rules, seed % (2 * rules.cells), seed)
    state, game = State.from_moves(rules, moves), reference.Party.start(rules, moves)
    for depth in range(1, 3 if rules.cells > 12 else 5):
        values = {move: reference.paranoid(game.play(move), game.player, depth - 1, heuristic) for move in game.legal()}
        best, agent = (
            [m for m in values if values[m] == max(values.values())],
            make_agent(f"minimax:depth={depth},heuristic={heuristic}"),
        )
        assert every_choice(agent, state) == agent.best_moves(state) == best


@pytest.mark.parametrize("spec", ["minimax:depth=2", "search:nodes=2000", "mcts:simulations=200"])
def test_searches_beat_three_random_players(spec):
    assert evaluate(spec, "random", 60, rules=SMALL, empty_games=0).score > 0.65


def test_a_match_plays_each_opening_from_every_seat_and_its_record_replays(cli):
    flags = (
        "--rules",
        "classic-4x4-4p",
        "--games",
        38,
        "--empty-games",
        4,
        "--record",
        "g.jsonl",
        "--csv",
        "g.csv",
        "--json",
    )
    result = json.loads(cli("evaluate", "minimax:depth=1", "random", *flags))
    games = [game for game in read_games("g.jsonl") if game.opening]
    assert [game.agents.index("minimax:depth=1") for game in games] == [0, 1, 2, 3] * 10
    assert len({game.moves[: game.opening] for game in games}) == result["openings"] == 10
    assert result["elo"] is None
    totals = [reference.Party.start(SMALL, game.moves).totals[game.number % 4] for game in games]
    assert result["score"] == pytest.approx((np.mean(totals) + 1) / 2)
    assert len(result["book"]) == 4
    assert "(#)" in cli("replay", "g.jsonl")
    assert "out_at_3" in Path("g.csv").read_text()
    cli("replay", "g.jsonl", "--gif", "g.gif")
    assert Image.open("g.gif").n_frames > 10
    Path("bad").write_text(games[0]._replace(out_at=(1, 2, 3, None)).to_json())
    assert "out_at" in cli("replay", "bad", fails=True)


def test_equal_agents_score_a_half_even_with_truncation():
    assert evaluate(first_legal, first_legal, 40, rules=SMALL, max_moves=15).score == pytest.approx(0.5)
    low, high = evaluate("random", "random", 1000, rules=SMALL, empty_games=0).interval
    assert low < 0.5 < high < low + 0.06
    data = dataset("random", games=4, rules=SMALL)
    assert data.observations.shape[1:] == (13, 4, 4)
    assert set(data.agents) == {0, 1}


def test_a_game_in_the_terminal_goes_on_until_the_person_is_out(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("2\nu\n2\n"))
    output = cli(
        "play", "--terminal", "--rules", "classic-2x2-4p", "--seat", 2, "--agent", "minimax:depth=1,ties=first"
    )
    assert "You are ^" in output
    assert output.endswith("minimax:depth=1,ties=first wins.\n")


@pytest.mark.torch
@pytest.mark.slow
def test_train_learns_with_four_players(tmp_path):
    run = train("ladder", tmp_path, rules=SMALL, steps=40_000, channels=16, blocks=2, threads=1)
    assert evaluate(run.agent_path, "random", 400, empty_games=0).score > 0.62


@pytest.mark.parametrize(
    "use",
    [
        lambda: State.initial(SMALL).board,
        lambda: solve(State.initial(SMALL)),
        lambda: evaluate("value", rules=SMALL),
        lambda: evaluate("perfect", rules=SMALL),
        lambda: evaluate(TreeSearchAgent(first_legal), rules=SMALL),
        lambda: evaluate("random", "random", rules=SMALL, sprt=(0, 20)),
        lambda: evaluate("random", "random", 4, rules=SMALL).elo,
        lambda: round_robin(["random"], rules=SMALL),
        lambda: exploit("random", rules=SMALL),
        lambda: gym.make(ID, players=3, observation="board"),
        *(lambda algo=algo: train(algo, "run", rules=SMALL) for algo in ("value", "alphazero", "klent", "policy")),
    ],
)
def test_what_is_for_two_players_says_so(use, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=r"^[^\n]* is for two players only, and \S+p has \d$"):
        use()
