"""Every method works on this machine's GPU. Where there is none, the CPU stands in."""

import subprocess
import sys
from functools import partial

import games
import numpy as np
import pytest
import torch
from gymnasium import spaces

import minimarl
from minimarl.algorithms import ALGORITHMS
from minimarl.training.algorithm import AlgorithmChoice
from minimarl.training.export import export

DEVICE = str(torch.accelerator.current_accelerator(check_available=True) or "cpu")
BRIEF = dict(steps=640, evaluations=2, eval_episodes=2, score_episodes=2, quiet=True)
SOONER = dict(warmup=300, round_length=5, epochs=1, most_epochs=2)
SCREEN = partial(games.Echo, spaces.Box(0, 255, (12, 12, 3), np.uint8), games.picture)
CASES = {name: (name, "lava" if name == "dqn" else "predator-prey", {}) for name in ALGORITHMS}
CASES |= {
    "recurrent qmix": ("qmix", "switch2", {"recurrent": True}),
    "recurrent mappo": ("mappo", "switch2", {"recurrent": True, "share": False}),
    "continuous mappo": ("mappo", games.Aim, {}),
    "continuous maddpg": ("maddpg-om", games.Aim, {}),
    "continuous aorpo": ("aorpo", games.Aim, {}),
    "vdn on images": ("vdn", SCREEN, {}),
    "rainbow on images": ("rainbow", "catch", {"soap": True}),
    "dqn with attention": ("dqn", "lava", {"preset": "generalise", "num_envs": 32}),
    "dqn with rmsprop": ("dqn", "CartPole-v1", {"optimiser": "rmsprop"}),
    "dqn with sgd": ("dqn", "CartPole-v1", {"optimiser": "sgd"}),
}
pytestmark = pytest.mark.slow


def brief(name):
    """Settings for a run that is short, and still updates."""
    config = AlgorithmChoice(name).source["Config"]
    return BRIEF | {key: value for key, value in SOONER.items() if hasattr(config, key)}


def devices_of(run):
    return {weight.device.type for weight in run.learner.parameters()}


@pytest.mark.parametrize("case", CASES)
def test_a_seed_gives_one_run_which_also_plays_on_the_cpu(case):
    name, game, settings = CASES[case]
    settings = brief(name) | settings | {"device": DEVICE}
    run = minimarl.train(name, game, **settings)
    torch.manual_seed(1234)
    again = minimarl.train(name, game, **settings)
    torch.testing.assert_close(run.weights, again.weights, rtol=0, atol=0)

    on_cpu = minimarl.load(run.path, env=game)
    if name != "random":
        assert np.isfinite(run.history["loss"][-1])
        assert devices_of(run) == {DEVICE}
        assert devices_of(on_cpu) == {"cpu"}
        observations, infos = run.game.env().reset(seed=0)
        here = run.policy(observations, infos, sample=False)
        there = on_cpu.policy(observations, infos, sample=False)
        torch.testing.assert_close(here, there, rtol=0, atol=1e-3)


@pytest.mark.parametrize("name", ["qmix", "rainbow", "aorpo", "mappo"])
def test_a_run_resumes_on_another_device(name, interrupted):
    for first, then in {(DEVICE, "cpu"), ("cpu", DEVICE)}:
        path = interrupted(name, "predator-prey", at=480, device=first, **brief(name))
        before = minimarl.load(path)
        after = minimarl.resume(path, device=then, quiet=True)
        assert after.finished
        assert after.origin != before.origin
        assert devices_of(after) == {then}


@pytest.mark.parametrize("device", sorted({"cpu", DEVICE}))
def test_training_leaves_the_callers_random_numbers_alone(device):
    torch.manual_seed(5)
    expected = torch.rand(3, device=DEVICE)
    torch.manual_seed(5)
    minimarl.train("vdn", "climbing", device=device, **BRIEF).evaluate(2)
    assert torch.equal(torch.rand(3, device=DEVICE), expected)


def test_a_sweeps_workers_give_the_same_weights():
    settings = brief("vdn") | {"device": DEVICE}
    for run in minimarl.sweep("vdn", "switch2", seeds=[0, 1], **settings):
        alone = minimarl.train("vdn", "switch2", seed=run.seed, **settings)
        torch.testing.assert_close(run.weights, alone.weights, rtol=0, atol=0)


def test_an_export_gives_the_same_weights_and_saves_them_for_any_machine(tmp_path):
    command = [sys.executable, export("vdn", tmp_path / "mine.py", "switch2"), "switch2"]
    subprocess.run([*command, "--steps=1200", "--save=w.pt", f"--device={DEVICE}"], check=True)
    run = minimarl.train("vdn", "switch2", device=DEVICE, **BRIEF | {"steps": 1200})
    torch.testing.assert_close(torch.load("w.pt"), run.weights, rtol=0, atol=0, check_device=True)

    refused = subprocess.run([*command, "--device=cuda:99"], capture_output=True, text=True)
    assert refused.stderr.startswith("device='cuda:99' is not available")
