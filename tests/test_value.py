import numpy as np
import pytest
import reference
from helpers import any_rules, random_moves, seeds
from hypothesis import given

from chain_reaction_agents import evaluate, train
from chain_reaction_agents.kernels.value import learn, logit
from chain_reaction_agents.kernels.value_hidden import COUNTS, FIRST_COUNT, LEVELS
from chain_reaction_agents.players.value import ValueAgent
from chain_reaction_agents.players.value_layout import Layout, ValueWeights
from chain_reaction_env import Positions, Rules, State, make_agent
from chain_reaction_env.kernels.compiler import kernel
from chain_reaction_env.kernels.game import load

SMALL = ("xx/xx",)
TAKEN = 6  # which of the counts is the orbs that the mover's biggest threat takes


@kernel
def log_odds(grids, network, records):
    return logit(grids[0], network, load(records[0]))


@kernel
def teach(grids, network, records, target, rate, hidden_rate):
    return learn(grids[0], network, load(records[0]), target, rate, hidden_rate)


def random_weights(layout, seed):
    rng = np.random.default_rng(seed)
    return ValueWeights(
        *(each + rng.normal(0, 0.05, each.shape).astype("f4") for each in layout.initial_weights(32, rng))
    )


def threatened_orbs(state):
    """Through a hidden layer that passes on this count alone."""
    layout = Layout(state.rules, SMALL)
    lookups, hidden = np.zeros(layout.size, "f4"), np.zeros((layout.hidden_rows, 16), "f4")
    hidden[0, 0], hidden[FIRST_COUNT + TAKEN * LEVELS :][:LEVELS, 0] = 1, np.arange(LEVELS)
    agent = ValueAgent(layout, ValueWeights(lookups, hidden))
    agent.depth = 0
    return agent.position_values(Positions.of([state]))[0] // 1000


def plainly_threatened(game):
    def taken(fuse):
        orbs, exploded, pending, hit = [abs(n) for n in game.board], {fuse}, [fuse], {fuse}
        while pending:
            for cell in reference.neighbours(game.rows, game.cols, pending.pop()):
                orbs[cell] += 1
                hit.add(cell)
                if orbs[cell] >= game.mass(cell) and cell not in exploded:
                    exploded.add(cell)
                    pending.append(cell)
        return sum(max(0, -game.board[cell] * game.sign) for cell in hit)

    return max((taken(c) for c, n in enumerate(game.board) if n * game.sign == game.mass(c) - 1), default=0)


def test_a_threat_counts_a_cell_that_two_blasts_set_off():
    board = [[3, 3, 0, 0], [3, -2, -1, 0], [0, -1, 0, 0], [0, 0, 0, -3]]
    assert threatened_orbs(State.from_board("4x4", board, 0)) == 4


@given(any_rules, seeds)
def test_the_biggest_threat_is_what_a_plain_count_finds(rules, seed):
    moves = random_moves(rules, 2 * rules.cells, seed)
    expected = plainly_threatened(reference.Game.start(rules, moves))
    assert threatened_orbs(State.from_moves(rules, moves)) == min(
        expected // (1 if rules.cells <= 64 else 7), LEVELS - 1
    )


def test_learning_follows_the_gradient():
    rules = Rules.paper(4, 4)
    layout, records = Layout(rules, SMALL), Positions.from_moves(rules, [random_moves(rules, 20, 1)]).bitboards
    before, after = random_weights(layout, 0), random_weights(layout, 0)
    network = layout.network(after)
    error = teach(rules.grid, network, records, 1.0, len(network.tuples.entries) * 0.01, 0.01)

    def slope(array, index, step=2e-3):
        values = []
        for change in (step, -2 * step):
            array[index] += change
            values.append(log_odds(rules.grid, layout.network(before), records))
        array[index] += step
        return (values[0] - values[1]) / (2 * step)

    checked = [(0, entry) for entry in network.tuples.entries]
    checked += [(1, (row, unit)) for row in network.hidden.rows[[0, TAKEN, COUNTS, -1]] for unit in range(32)]
    moved = [(after[part][index] - before[part][index]) / (0.01 * error) for part, index in checked]
    assert moved == pytest.approx([slope(before[part], index) for part, index in checked], abs=2e-3)
    assert np.count_nonzero(moved) > 40


@pytest.mark.slow
def test_a_saved_value_agent_sees_what_it_learned_and_carries_it_to_a_larger_board(tmp_path):
    run = train("value", tmp_path, rules="4x4", steps=50_000, threads=1, units=16)
    positions = Positions.from_moves("4x4", [random_moves(Rules.paper(4, 4), 20, seed) for seed in range(50)])
    saved = make_agent(run.agent_path)
    assert saved.position_values(positions) == pytest.approx(run.trainer.agent().position_values(positions), abs=20)
    larger = saved.adapt_to(Rules.paper(6, 6))
    larger.depth = 1
    assert evaluate(larger, "minimax:depth=1", 100, empty_games=0).score > 0.7


def test_units_come_in_sixteens(tmp_path):
    with pytest.raises(ValueError, match="multiple of 16"):
        train("value", tmp_path, units=20)


@given(seeds)
def test_a_rescaled_network_gives_the_rescaled_output(seed):
    rules = Rules.parse("4x5")
    layout, board = Layout(rules, SMALL), Positions.from_moves(rules, [random_moves(rules, seed % 40, seed)]).bitboards
    weights = random_weights(layout, seed)
    before, after = (
        log_odds(rules.grid, layout.network(each), board) for each in (weights, weights.rescaled(-0.25, 2))
    )
    assert after == pytest.approx(2 - before / 4, abs=1e-3)
