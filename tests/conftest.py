import os
import sys

import pytest
from hypothesis import settings

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests already run side by side
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Runs the command in an empty folder. Gives its output or, with `fails`, its error message."""
    from chain_reaction_agents.cli import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False):
        monkeypatch.setattr(sys, "argv", ["chain-reaction", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_:
            main()
        output = capsys.readouterr()
        assert bool(exit_.value.code) == fails, (exit_.value.code, output)
        return f"{exit_.value.code}{output.err}" if fails else output.out

    return run
