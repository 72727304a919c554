"""Values as people type them, and mistakes as people make them."""

import numpy as np
import pytest

import minimarl
from minimarl.algorithms import ALGORITHMS
from minimarl.envs.choice import GameChoice
from minimarl.training.algorithm import AlgorithmChoice
from minimarl.training.plan import Plan


def plan(algorithm="vdn", game="predator-prey", **settings):
    return Plan(AlgorithmChoice(algorithm), GameChoice(game), settings)


@pytest.mark.parametrize(
    ("name", "typed", "meant"),
    [
        ("steps", "1e5", 100_000),
        ("steps", 1e5, 100_000),
        ("steps", "100_000", 100_000),
        ("seed", np.int64(4), 4),
        ("lr", "3e-4", 3e-4),
        ("lr", " .5 ", 0.5),
        ("share", "false", False),
        ("share", "FALSE", False),
        ("share", 0, False),
        ("hidden", "[1,2]", (1, 2)),
        ("hidden", "1,2", (1, 2)),
        ("hidden", ["1", "2"], (1, 2)),
        ("hidden", 32, (32,)),
        ("clip", "None", None),
    ],
)
def test_values_mean_what_was_typed(name, typed, meant):
    value = getattr(plan(**{name: typed}).config, name)
    assert (value, type(value)) == (meant, type(meant))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"steps": 1.5}, "steps=1.5"),
        ({"steps": True}, "steps needs a number"),
        ({"steps": "100,000"}, "steps='100,000'"),
        ({"lr": -1}, "lr=-1.*greater than 0"),
        ({"lr": "nan"}, "lr='nan'.*finite"),
        ({"gamma": 1.1}, "gamma=1.1"),
        ({"seed": -1}, "seed=-1"),
        ({"share": "maybe"}, "share='maybe'"),
        ({"hidden": []}, "hidden="),
        ({"num_envs": 1e9}, "num_envs="),
        ({"scoring": "sum"}, "'team' or 'seats'"),
        ({"gama": 0.9}, "Did you mean 'gamma'"),
        ({"env_option": {}}, "Did you mean 'env_options'"),
        ({"preset": "referense"}, "Did you mean 'reference'"),
        ({"algorithm": "vnd"}, "Did you mean 'vdn'"),
        ({"env": "chekers"}, "Did you mean 'checkers'"),
        ({"env_options": {"fullview": True}}, "Did you mean 'full_view'"),
        ({"env": "spread", "env_options": {"N": 0}}, "N=0"),
        ({"device": "cuda:99"}, "device='cuda:99' is not available"),
        ({"device": "gpu"}, "device='gpu' is not available"),
        ({"buffer_size": 1e11}, r"buffer_size needs [\d,.]+ GB"),
        ({"init": "nowhere"}, "not a run folder"),
    ],
)
def test_bad_input_gets_one_clear_line_before_any_work(arguments, message, tmp_path):
    with pytest.raises(minimarl.UsageError, match=message) as caught:
        minimarl.train(**{"algorithm": "vdn", "env": "checkers"} | arguments)
    assert "\n" not in str(caught.value)
    assert not list(tmp_path.iterdir())


def test_letter_case_does_not_matter():
    assert plan("VDN", "Checkers", LR=0.5).settings == plan("vdn", "checkers", lr=0.5).settings


def test_a_users_setting_beats_a_preset_which_replaces_the_tuned_defaults():
    general, tuned = plan().config, plan(game="checkers").config
    assert tuned.steps != general.steps
    assert plan(game="checkers", steps=None).config == tuned
    assert plan(game="checkers", recurrent="true").config.window > tuned.window
    reference = plan(game="checkers", preset="reference", lr=0.5).config
    assert reference == plan(preset="reference", lr=0.5).config
    assert (reference.lr, reference.double, reference.recurrent) == (0.5, False, True)


@pytest.mark.parametrize("name", ALGORITHMS)
@pytest.mark.slow
def test_every_preset_and_tuned_row_runs(name):
    source = AlgorithmChoice(name).source
    rows = [{"preset": preset} for preset in source.get("PRESETS", {})]
    for row in [{}, *rows, *source.get("TUNED", {}).values()]:
        short = {"steps": 1100, "evaluations": 1, "score_episodes": 1} | (
            {"warmup": 500} if row and "ppo" not in name else {}
        )
        if "ppo" in name:
            short |= {"num_envs": 8}
        if name in ("dqn", "rainbow"):  # the references update their large networks very often
            short |= {"steps": 540, "warmup": 500, "num_envs": 16}
        if "aor" in name:  # the reference's ensembles are sized for a GPU
            short |= (
                {"most_epochs": 1, "epoch_updates": 1, "rollouts": 8, "steps": 540} if row else {}
            )
        run = minimarl.train(name, "lava" if name == "dqn" else "climbing", **row | short)
        assert name == "random" or np.isfinite(run.history["loss"]).all()


@pytest.mark.parametrize("name", sorted(set(ALGORITHMS) - {"random"}))
def test_by_default_a_reward_a_hundred_steps_away_keeps_a_third_of_its_worth(name):
    assert Plan(AlgorithmChoice(name), GameChoice("CartPole-v1"), {}).config.gamma ** 100 > 1 / 3
