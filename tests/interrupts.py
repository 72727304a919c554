"""Press Ctrl-C at a chosen step of a run."""

import signal
from unittest.mock import patch

import pytest

import minimarl
from minimarl.training.progress import Progress


def train_until(at, algorithm, game, out, **settings):
    """Start a run in the empty folder `out`, interrupt it at step `at`, and return its path."""

    def show(self, done):
        if done >= at:
            signal.raise_signal(signal.SIGINT)

    with (
        patch.object(Progress, "show", show),
        pytest.raises(KeyboardInterrupt, match="minimarl resume"),
    ):
        minimarl.train(algorithm, game, out=out, **settings)
    (path,) = out.iterdir()
    return path
