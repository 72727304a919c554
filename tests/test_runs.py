"""Training, the run folder, and what can be done with a run afterwards."""

import csv
import inspect
import json
import random
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import games
import gymnasium
import numpy as np
import pytest
import torch
from filelock import FileLock
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import minimarl

SHORT = {"steps": 3200, "num_envs": 16, "evaluations": 4, "score_episodes": 200}


def train(game="predator-prey", **settings):
    return minimarl.train("vdn", game, **SHORT | settings)


def weights(run):
    return torch.cat([weight.flatten() for weight in run.learner.q.parameters()])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def csv_steps(folder):
    with (folder / "metrics.csv").open(encoding="utf-8") as file:
        return [int(row["step"]) for row in csv.DictReader(file)]


def board_steps(folder):
    return [event.step for event in EventAccumulator(str(folder)).Reload().Scalars("return")]


def edit_config(run, **changes):
    path = run.path / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_run_folder_holds_settings_history_results_events_and_weights(capsys):
    run = train(lr=0.004)
    printed = capsys.readouterr()
    assert "lr=0.004" in printed.err
    assert f"{run.score:.2f}" in printed.out
    assert "agent_1" in printed.out
    config = json.loads((run.path / "config.json").read_text())
    assert (config["format"], config["settings"]["lr"]) == (2, 0.004)
    assert config["versions"]["numpy"] == np.__version__
    assert json.loads((run.path / "results.json").read_text())["score"] == run.score
    assert torch.load(run.path / "checkpoint.pt", weights_only=True)["step"] == 3200
    assert (
        csv_steps(run.path)
        == board_steps(run.path)
        == list(run.history["step"])
        == [800, 1600, 2400, 3200]
    )
    history = run.history
    assert {"seconds", "episodes", "train_return/agent_0", "loss", "epsilon", "buffer"} <= set(
        history
    )
    np.testing.assert_allclose(
        history["return"], history["return/agent_0"] + history["return/agent_1"]
    )


@pytest.mark.slow
def test_the_seed_alone_decides_the_weights():
    torch.manual_seed(5)
    before = torch.get_rng_state(), torch.get_num_threads()
    first, again = train(recurrent=True), train(recurrent=True, evaluations=9, save_replays=True)
    assert torch.equal(weights(first), weights(again))
    assert (first.score, first.path != again.path) == (again.score, True)
    assert not torch.equal(weights(first), weights(train(recurrent=True, seed=1)))
    assert torch.equal(before[0], torch.get_rng_state())
    assert before[1] == torch.get_num_threads()
    assert len(list((again.path / "replays").glob("*.gif"))) == 9


def test_the_policy_played_by_hand_earns_the_score():
    run, env = train("checkers", recurrent=True), minimarl.make_env("checkers")
    for _ in range(2):
        (observations, infos), total = env.reset(), 0
        run.policy.reset()
        while env.agents:
            observations, rewards, _, _, infos = env.step(run.policy(observations, infos))
            total += sum(rewards.values())
            if total % 7 < 0.1:
                run.evaluate(1)  # which must not disturb the policy's memory
        assert total == pytest.approx(run.score)


def test_evaluation_has_an_interval_and_can_change_games():
    run = minimarl.train("random", "spread", steps=100)
    result = run.evaluate(400)
    assert result.interval[0] < -79.5 < result.interval[1] < result.interval[0] + 6
    assert sum(result.per_agent.values()) == pytest.approx(result.mean)
    assert run.evaluate(400).mean == result.mean != run.evaluate(400, seed=1).mean
    assert run.evaluate(50, env="mpe/simple_spread-v4").mean == pytest.approx(-79.5, abs=12)
    assert run.evaluate(400, env_options={"max_cycles": 1}).mean > -5
    with pytest.raises(minimarl.UsageError, match="does not fit this game"):
        run.evaluate(env="checkers")


def test_watching_needs_no_display(tmp_path):
    animation = minimarl.train("random", "spread", steps=1).watch()  # sure to move
    assert len(animation.frames) == 26
    assert Image.open(animation.save("deep/replay.gif")).n_frames > 20
    outside = train("CartPole-v1", score_episodes=2).watch()
    assert len(outside.frames) > 5
    with pytest.raises(minimarl.UsageError, match="draws no picture"):
        train(games.Echo).watch()


def test_a_games_annotations_may_name_what_only_a_type_checker_imports():
    def make(render_mode=None) -> NeverImported:  # noqa: F821
        return gymnasium.make("CartPole-v1", render_mode=render_mode)

    assert train(make, steps=16, score_episodes=2).watch().frames
    with pytest.raises(minimarl.UsageError, match=r"cannot be sent.*NeverImported"):
        minimarl.sweep("vdn", make, executor=ThreadPoolExecutor(1))


def test_a_notebooks_help_can_show_the_signature_of_every_public_function():
    public = [getattr(minimarl, name) for name in minimarl.__all__]
    functions = list(filter(inspect.isfunction, [*public, *vars(minimarl.Run).values()]))
    assert {minimarl.make_env, minimarl.Run.plot} <= set(functions)
    assert all(inspect.signature(function).parameters for function in functions)


def test_checkpoints_can_be_kept_and_opened():
    run = train(evaluations=1, keep_checkpoints=True)
    kept = sorted((run.path / "checkpoints").iterdir())
    assert len(kept) == 20
    middle = minimarl.load(kept[9])
    assert (middle.step, middle.score) == (1600, None)
    assert not torch.equal(weights(middle), weights(run))
    assert torch.equal(weights(minimarl.load(kept[-1])), weights(run))


def test_init_takes_the_weights_and_begins_new_schedules():
    first = train()
    second = train(init=first.path, seed=1, steps=320)
    assert torch.equal(weights(first), weights(second))  # too short for an update
    assert (second.learner.clock.steps, second.learner.optimiser.counts[0]) == (320, 0)
    with pytest.raises(minimarl.UsageError, match="do not fit"):
        train(init=first.path, hidden=[8])


def test_an_interrupted_run_loads_and_resumes_the_same_way_twice(interrupted):
    path = interrupted("vdn", "predator-prey", at=1700, **SHORT)
    run = minimarl.load(path)
    assert (run.step, run.finished, run.score, csv_steps(path)) == (1712, False, None, [800, 1600])
    shutil.copytree(path, "twin")
    with FileLock(path / ".lock"), pytest.raises(minimarl.UsageError, match="another process"):
        minimarl.resume(path)
    run = minimarl.resume(path)
    assert csv_steps(path) == board_steps(path) == [800, 1600, 2400, 3200]
    assert torch.equal(weights(run), weights(minimarl.resume("twin")))
    before = contents(path)
    assert minimarl.resume(path).score == run.score
    assert contents(path) == before


@pytest.mark.slow
def test_a_run_killed_at_twenty_random_moments_resumes_every_time(tmp_path):
    """It saves every 80 steps, so that many of the kills land in the middle of a write."""
    command = [
        "train",
        "vdn",
        "climbing",
        "--steps",
        "160000",
        "--num-envs",
        "16",
        "--evaluations",
        "2000",
        "--eval-episodes",
        "1",
    ]
    moments, reached = random.Random(0), 0

    def step_on_disk():
        return max((minimarl.load(path).step for path in tmp_path.glob("runs/vdn*")), default=0)

    for _ in range(20):
        with subprocess.Popen([sys.executable, "-m", "minimarl", *command]) as process:
            while step_on_disk() <= reached:
                assert process.poll() is None
                time.sleep(0.05)
            time.sleep(moments.uniform(0, 0.1))
            process.kill()
        (path,) = tmp_path.glob("runs/vdn*")
        command, reached = ["resume", str(path)], step_on_disk()
        assert list(minimarl.load(path).history["step"]) == list(range(80, reached + 1, 80))
    config = json.loads((path / "config.json").read_text())
    config["settings"] |= {"steps": reached + 160, "evaluations": reached // 80 + 2}
    (path / "config.json").write_text(json.dumps(config))
    assert minimarl.resume(path).finished
    assert csv_steps(path) == list(range(80, reached + 161, 80))


@pytest.mark.slow
def test_eight_runs_at_once_get_eight_folders(tmp_path):
    command = [sys.executable, "-m", "minimarl", "train", "random", "climbing", "--steps", "100"]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: subprocess.run(command, check=True), range(8)))
    assert [minimarl.load(path).finished for path in (tmp_path / "runs").iterdir()] == [True] * 8


def test_a_run_opens_after_a_move_from_a_gpu_machine_and_an_edit_on_windows(tmp_path):
    run = train()
    edit_config(run, settings=run.record.settings | {"device": "cuda", "buffer_size": 10**11})
    moved = Path(shutil.move(run.path, tmp_path / "mes résultats"))
    text = json.dumps(json.loads((moved / "config.json").read_text()), indent=1)
    (moved / "config.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    loaded = minimarl.load(moved)
    assert (loaded.score, loaded.evaluate().mean) == (run.score, run.evaluate().mean)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda run, file: file.write_bytes(file.read_bytes()[:5000]), "damaged, cut short"),
        (
            lambda run, file: file.write_bytes(
                file.read_bytes().replace(b"\x00" * 8, b"\x01" * 8, 9)
            ),
            "damaged",
        ),
        (lambda run, file: torch.save({"format": 1, "step": Path()}, file), "more than weights"),
        (lambda run, file: torch.save({"format": 3}, file), "format 3, newer"),
        (lambda run, file: edit_config(run, format=3), "format 3, newer"),
        (lambda run, file: edit_config(run, settings=3), "'settings'"),
        (lambda run, file: (run.path / "config.json").write_text("{"), "Cannot read"),
    ],
)
def test_a_damaged_run_gets_one_message_and_is_left_as_it_is(damage, message):
    run = train(steps=100)
    damage(run, run.path / "checkpoint.pt")
    before = contents(run.path)
    for open_it in (minimarl.load, minimarl.resume):
        with pytest.raises(minimarl.UsageError, match=message):
            open_it(run.path)
    assert contents(run.path) == before


@pytest.mark.parametrize(
    "names", [{"env": "trap.py:make"}, {"env": "trap:make"}, {"algorithm": "trap.py"}]
)
def test_loading_never_runs_what_a_folder_names(names, tmp_path):
    (tmp_path / "trap.py").write_text("open('sprung', 'w').close()")
    edit_config(run := train(steps=100), **names)
    loaded = minimarl.load(run.path)
    assert loaded.score == run.score
    with pytest.raises(minimarl.UsageError, match=f"Pass it again as {next(iter(names))}="):
        loaded.evaluate()
    assert not (tmp_path / "sprung").exists()


def test_a_users_own_game_is_passed_again(interrupted):
    path = interrupted("iql", games.Pension, at=500, steps=1000, env_options={"limit": 7})
    with pytest.raises(minimarl.UsageError, match="env="):
        minimarl.resume(path)
    assert minimarl.resume(path, env=games.Pension).score == 4
    assert minimarl.load(path, env=games.Pension).evaluate().mean == 4
    assert minimarl.load(path).evaluate(env=games.Pension).mean == 4


def test_options_come_back_with_their_types():
    def make(**options):
        assert options == given
        return games.Echo()

    given = {"goal": (1, 1), "pay": {3: [0.5]}, "name": "(1, 1)"}
    assert minimarl.load(train(make, env_options=given, steps=64).path, env=make).evaluate(1)
    with pytest.raises(minimarl.UsageError, match="no plain value"):
        train(lambda goal: games.Echo(), env_options={"goal": np.zeros(2)})


def test_a_run_resumes_only_with_what_it_began_with(interrupted):
    path = interrupted("vdn", "climbing", at=100, steps=200)
    for other in ({"env": "penalty"}, {"algorithm": "iql"}):
        with pytest.raises(minimarl.UsageError, match="cannot go on with"):
            minimarl.resume(path, **other)
    path = interrupted("vdn", games.Echo, at=100, steps=200)
    with pytest.warns(UserWarning, match="has changed"):
        minimarl.resume(path, env=games.Recall)


def test_divergence_stops_the_run_with_its_weights_intact(tmp_path):
    with pytest.raises(minimarl.TrainingError, match="diverged"):
        train(lr=1e30, clip=None, normalise=False)
    assert weights(minimarl.load(next((tmp_path / "runs").iterdir()))).isfinite().all()


@pytest.mark.slow
def test_wandb_is_imported_only_on_request_and_works_offline(monkeypatch):
    script = "import minimarl, sys; minimarl.train('random', 'climbing', steps=99)"
    script += "; assert 'wandb' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    (log,) = train(wandb=True).path.glob("wandb/offline-run-*/*.wandb")
    assert b"train_return/agent_1" in log.read_bytes()
