"""No result is lost or replaced, and nothing hangs."""

import json
import shutil
import signal
import subprocess
from pathlib import Path

import numba
import numpy as np
import pytest
import safetensors.numpy
from helpers import COMMAND, SAMPLES, posix_only, python
from kills import kill_many, steps_in

from chain_reaction_agents import train
from chain_reaction_agents.learning.run import Run
from chain_reaction_agents.learning.run_folder import CHECKPOINT
from chain_reaction_agents.plumbing.compiling import stoppable_compilation
from chain_reaction_agents.plumbing.interrupts import deferred_interrupt
from chain_reaction_agents.plumbing.tensor_files import AGENT, load_tensors, pack_tensors
from chain_reaction_env import Book, make_agent
from chain_reaction_env.plumbing.threads import Stopped, stoppable

QUICK = {"rules": "2x3", "threads": 1}


@pytest.mark.slow
def test_of_two_runs_started_together_one_is_refused(tmp_path):
    command = [*COMMAND, "selfplay", "--rules", "3x3", "--steps", "1", "--out", tmp_path, "--seed"]
    both = [subprocess.Popen([*command, seed]) for seed in "01"]
    codes = [process.wait() for process in both]
    assert sorted(codes) == [0, 1]
    assert load_tensors(tmp_path / "agent.safetensors", AGENT)[1]["training"]["settings"]["seed"] == codes.index(0)


@pytest.mark.torch
@pytest.mark.release
def test_nothing_is_lost_to_a_few_kills():
    assert sum(kill_many(4).values()) >= 2


def test_an_agent_left_behind_its_checkpoint_is_brought_up_to_date(cli, tmp_path):
    Run(tmp_path / "start", algo="value", steps=1000, **QUICK).save()
    run = train("value", tmp_path, steps=1000, **QUICK)
    shutil.copy(tmp_path / "start" / "agent.safetensors", run.agent_path)
    (tmp_path / ".agent.safetensors.partial").touch()
    assert train(out=tmp_path, resume=True).finished
    assert steps_in(run.agent_path, AGENT) == run.status.steps
    assert not list(tmp_path.glob(".*"))
    assert "spent its budget" in cli("selfplay", "--resume", "--out", tmp_path, fails=True)


def test_a_longer_budget_raises_the_rate_again(tmp_path):
    first, rates = train("value", tmp_path, steps=10_000, **QUICK), []
    longer = Run(tmp_path, resume=True, steps=10 * first.status.steps)
    advance = longer.trainer.advance
    longer.trainer.advance = lambda *given: rates.append((done := advance(*given))[1]["learning_rate"]) or done
    longer.train()
    assert rates[0] > 0.85 * 3
    assert rates[-1] < 0.05 * 3  # a new run starts at 3


def test_resuming_a_mistyped_tournament_is_refused(cli):
    assert "no tournament to resume" in cli("tournament", "random", "--out", "cuo", "--resume", fails=True)
    assert not list(Path().iterdir())


def rewrite(source, form, target, change):
    tensors, about = load_tensors(source, form)
    tensors = {name: array.copy() for name, array in tensors.items()}
    change(tensors, about)
    safetensors.numpy.save_file(tensors, target, {"chain_reaction": json.dumps(about)})
    return target


def test_nan_is_neither_loaded_nor_saved_over_good_weights(tmp_path):
    bad = rewrite(
        SAMPLES / "network-1.safetensors",
        AGENT,
        tmp_path / "nan.safetensors",
        lambda t, _: t["logit.bias"].fill(np.nan),
    )
    with pytest.raises(ValueError, match=r"nan.safetensors: logit.bias holds NaN"):
        make_agent(bad)
    with pytest.raises(ValueError, match="diverged"):
        pack_tensors(AGENT, {"weights": np.array([np.inf])}, {})


@pytest.mark.torch
@pytest.mark.parametrize("algo", ["value", "ladder", "ppo"])
def test_a_checkpoint_with_any_wrong_type_is_named(tmp_path, algo):
    sample = SAMPLES / f"checkpoint-{algo}-1.safetensors"
    tensors, about = load_tensors(sample, CHECKPOINT)
    fields = [(part, key) for part in ("settings", "status", "trainer") for key in about[part]]
    unused = {"teacher", "channels", "blocks"} if algo == "value" else {"teacher"}  # version 1 stored them anyway
    fields = [(part, key) for part, key in fields if key not in unused]
    changes = [lambda _, a, part=part, key=key: a[part].update({key: ["x"]}) for part, key in fields]
    changes += [lambda t, _, name=name: t.update({name: np.zeros((1, 1, 1))}) for name in sorted(tensors)[::9]]
    for change in changes:
        rewrite(sample, CHECKPOINT, tmp_path / "checkpoint.safetensors", change)
        with pytest.raises(ValueError, match=r"checkpoint\.safetensors: "):
            Run(tmp_path, resume=True, steps=10**6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"evaluation": "123"}, "must be a list"),
        ({"evaluation": [[1, 2]]}, "must be a list"),
        ({"evaluation": ["1 9"], "training": ["1 9"]}, "keep each position in one part"),
        ({"evaluation": ["1 9"], "validation": ["2 10"]}, "mirror image"),
        ({"seed": "x"}, "seed must be"),
        ({"met": 7}, "met must be"),
    ],
)
def test_a_book_that_would_mislead_is_refused(tmp_path, change, message):
    (tmp_path / "book.json").write_text(json.dumps(json.loads((SAMPLES / "book-2.json").read_text()) | change))
    with pytest.raises(ValueError, match=f"book.json: .*{message}"):
        Book.load(tmp_path / "book.json")


@pytest.mark.torch
@pytest.mark.slow
@posix_only
def test_forked_workers_play_any_neural_opponent_after_the_parent_has_used_torch(tmp_path):
    code = """
import gymnasium as gym, torch, chain_reaction_env
from stable_baselines3 import PPO
torch.set_num_threads(2)
model = PPO("MlpPolicy", gym.make("ChainReaction-5x5"), policy_kwargs={"net_arch": [512, 512]})
model.save("model.zip")
def own(observation, mask):
    return int(mask.argmax() + 0 * (torch.ones(500, 500) @ torch.ones(500, 500)).sum())
own(None, torch.ones(1))
for opponent in ("ppo", model, "model.zip", own):
    envs = gym.make_vec("ChainReaction-5x5", 2, "async", {"context": "fork"}, opponent=opponent, seat=1)
    envs.reset_async(seed=0)
    print(int(envs.reset_wait(timeout=30)[0][:, 5].sum()), end="")
    envs.close()
"""
    assert python(code, tmp_path, OMP_NUM_THREADS="2") == "2222"


def test_ctrl_c_does_not_wait_for_compiling_and_the_function_compiles_afterwards():
    double = numba.njit(lambda number: 2 * number)

    def work(_):
        signal.raise_signal(signal.SIGINT)
        double(1)

    with deferred_interrupt() as interrupted, stoppable_compilation(), pytest.raises(Stopped):
        stoppable(work, interrupted)(None)
    assert not double.signatures
    assert double(2) == 4
