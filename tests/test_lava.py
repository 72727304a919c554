"""The lava game against RandDistShift's rules and its measured rates."""

import numpy as np
import pytest

import minimarl
from minimarl.envs.choice import GameChoice
from minimarl.envs.lava import MOVES
from minimarl.envs.lava_fields import generate


def started(copies, seed=0, **options):
    game = GameChoice("lava", options).batch(copies, seed)
    return game, game.reset(np.ones(copies, bool))


def layouts_in(game):
    return {lava.tobytes() for lava in game.fields.lava}


def after_each_move(values):
    """[move, level, x, y]; a move off the grid stays put."""
    wide, size = np.pad(values, ((0, 0), (1, 1), (1, 1)), "edge"), values.shape[1]
    return np.array([wide[:, 1 + x : 1 + x + size, 1 + y : 1 + y + size] for x, y in MOVES])


@pytest.mark.parametrize(
    ("density", "cells", "rates", "distances"),
    [
        ((0.4, 0.4), (48, 48), (6.2e-5, 0.032), (15.9, 10.9)),
        ((0.2, 0.3), (24, 35), (3.3e-4, 0.039), (15.5, 10.1)),
        ((0.5, 0.6), (60, 71), (2.5e-5, 0.033), (16.4, 11.1)),
    ],
)
def test_fields_match_the_originals_statistics(density, cells, rates, distances):
    """Each pair is for far starts, then uniform ones, as measured on the original's generator."""
    fields = generate(np.random.default_rng(0), 2000, 12, np.array(density))
    counts, goal = fields.lava.sum((1, 2)), fields.distance == 0
    assert (counts.min(), counts.max()) == cells
    assert not fields.lava[:, [0, -1]].any()
    assert (fields.start[:, 0] + fields.goal[:, 0] == 11).all()
    success = 1.0 * goal
    for _ in range(64):  # the exact chance of a random walk
        success = np.where(goal, 1, after_each_move(success).mean(0) * ~fields.lava)

    def means(values):
        uniform = (values * fields.starts).sum((1, 2)) / fields.starts.sum((1, 2))
        return values[np.arange(2000), *fields.start.T].mean(), uniform.mean()

    assert means(success)[0] == pytest.approx(rates[0], rel=0.5)
    assert means(success)[1] == pytest.approx(rates[1], abs=0.002)
    assert means(fields.distance) == pytest.approx(distances, abs=0.35)
    assert fields.distance[fields.starts].min() > 0


def test_exact_values_equal_those_of_value_iteration():
    game, _ = started(200, layouts=None, density=0.55)
    goal, values = game.fields.distance == 0, np.zeros(game.fields.lava.shape)
    for _ in range(64):
        values = after_each_move(goal + 0.9 * values).max(0) * ~(game.fields.lava | goal)
    np.testing.assert_allclose(np.nan_to_num(game.optimal_values(0.9)), values)


def test_moves_endings_and_what_the_agent_sees():
    game, view = started(4000)
    before, action = game.place.copy(), np.arange(4000) % 4
    assert {*np.unique(view.obs[:, 0, 0])} == {0, 1, 2, 3}
    assert not view.obs[:, 0, 1].any()
    after, reward, terminated, _ = game.step(action[:, None, None])
    x, y = (before + np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])[action]).clip(0, 7).T
    entered = view.obs[np.arange(4000), 0, 0, x, y]
    assert (after.obs[np.arange(4000), 0, 0, x, y] == 3).all()
    assert (after.obs[:, 0, 1].sum((1, 2)) == np.array([0, 2, 1, 0])[entered]).all()
    assert (reward[:, 0] == (entered == 2)).all()
    assert (terminated[:, 0] == np.isin(entered, (1, 2))).all()


def test_a_time_limit_truncates_after_64_steps():
    game, _ = started(1, start="far")
    into_the_wall = np.array([[[2 if game.place[0, 0] == 0 else 0]]])
    assert [game.step(into_the_wall)[3][0] for _ in range(64)] == [False] * 63 + [True]


def test_a_slip_replaces_the_action_with_a_uniform_one():
    game, _ = started(8000, slip=0.4, density=0)
    before = game.place.copy()
    game.step(np.zeros((8000, 1, 1), int))
    inside = (before > 0).all(1) & (before < 7).all(1)
    assert ((game.place - before)[inside] == (1, 0)).all(1).mean() == pytest.approx(0.7, abs=0.03)
    with pytest.raises(minimarl.UsageError, match="slip=0"):
        game.optimal_values(0.9)


def test_fixed_layouts_follow_the_layout_seed_alone():
    first, second = (layouts_in(started(2000, seed)[0]) for seed in (0, 1))
    assert first == second
    assert len(first) == 50
    assert not first & layouts_in(started(2000, layout_seed=1)[0])
    assert len(layouts_in(started(2000, layouts=None)[0]) - first) == 2000


def test_fresh_layouts_repeat_under_a_seed():
    env = minimarl.make_env("lava", layouts="none", size=12, density="[0.2,0.3]")
    seen = [env.reset(seed=seed)[0]["agent_0"] for seed in (1, None, 1)]
    assert seen[0].shape == (12, 12, 2)
    assert [(each == seen[0]).all() for each in seen] == [True, False, True]


def test_the_densest_small_field_can_be_made_and_a_denser_one_is_refused():
    assert (started(500, size=5, density=0.7, layouts=None)[0].distance() > 0).all()
    with pytest.raises(minimarl.UsageError, match=r"density=0.95.*0\.7"):
        minimarl.make_env("lava", density=0.95)


def test_the_protocol_scores_both_starts_on_five_sets():
    table = minimarl.generalisation(minimarl.train("random", "lava", steps=1), episodes=400)
    assert [row["layouts"] for row in table][::4] == ["training", "unseen 0.55"]
    assert all(row["far"] < 0.02 < row["uniform"] < 0.15 for row in table)
    with pytest.raises(minimarl.UsageError, match="needs a run on lava"):
        minimarl.generalisation(minimarl.train("random", "climbing", steps=1))
