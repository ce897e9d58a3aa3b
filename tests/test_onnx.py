import numpy as np
import pytest
import torch

from chain_reaction_env import Book, make_agent


@pytest.mark.slow
def test_an_exported_network_gives_the_agents_logits_for_any_number_of_games(tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    agent, positions = make_agent("ppo"), Book.shipped("5x5").positions("training")[:7]
    example = torch.from_numpy(positions[:2].observations())
    torch.onnx.export(agent.module(), (example,), tmp_path / "ppo.onnx", dynamic_shapes=({0: "games"},))
    logits, _ = onnxruntime.InferenceSession(tmp_path / "ppo.onnx").run(
        None, {"observations": positions.observations()}
    )
    legal = positions.masks() == 1
    np.testing.assert_allclose(logits[legal], agent.logits(positions)[legal], atol=1e-3)
