import sys
import uuid

import matplotlib
import pytest
from hypothesis import settings
from interrupts import train_until

matplotlib.use("agg")  # not by the environment, which the lessons' kernels would inherit
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    """Runs go to ./runs by default, so every test gets a working directory of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])  # loading a user's file adds its folder


@pytest.fixture
def interrupted(tmp_path):
    """Start a run, press Ctrl-C as it reaches a step, and return its folder."""

    def run(algorithm, game, at, **settings):
        out = tmp_path / f"interrupted-{uuid.uuid4().hex}"
        return train_until(at, algorithm, game, out, **settings)

    return run
