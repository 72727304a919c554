"""Who plays with whom, and that no score adds up the rewards of opponents."""

import subprocess
import sys
from functools import partial

import games
import numpy as np
import odd_games as odd
import pytest

import minimarl
from minimarl.cli import main
from minimarl.envs.choice import GameChoice
from minimarl.training.survey import survey

SIDES = {"hunter": ("hunter_0", "hunter_1"), "prey": ("prey_0",)}


def train(game, name="iql", steps=4000, **settings):
    return minimarl.train(name, game, steps=steps, quiet=True, **{"evaluations": 2} | settings)


def sides(game):
    return survey(GameChoice(game).env).lineup.sides


class InTurns(games.Echo):
    def outcome(self, actions):
        right, _ = super().outcome(actions)
        return {"ab"[self.time % 2]: 5 + right["ab"[self.time % 2]]}, False


class Doubles(games.Echo):
    def __init__(self):
        super().__init__(agents=[f"player_{i}" for i in range(4)])

    def outcome(self, actions):
        right = list(super().outcome(actions)[0].values())
        lead = right[0] + right[2] - right[1] - right[3]
        return {agent: lead * (-1) ** i for i, agent in enumerate(self.seen)}, False


@pytest.mark.parametrize(
    "game", [partial(games.Echo, agents=("cat_0", "mouse_0")), games.come_and_go, InTurns]
)
def test_agents_whose_rewards_never_conflict_are_one_team_whatever_their_names(game):
    assert len(sides(game)) == 1


def test_sides_are_found_from_names_and_rewards():
    assert sides(odd.Hunt) == SIDES
    assert sides(odd.Pot) == {name: (name,) for name in ("p0", "p1", "p2")}
    assert list(sides(Doubles).values()) == [("player_0", "player_2"), ("player_1", "player_3")]
    assert list(sides("mpe/simple_tag-v4")) == ["adversary", "agent"]


class Ambush(games.Echo):
    """A rare catch, beneath a small cost for every move and a clock that runs for both."""

    def __init__(self, agents=("hunter_0", "hunter_1", "prey_0")):
        super().__init__(agents=agents)

    def present(self):
        return list(self.seen) if self.time == 0 or self.rng.random() > 0.05 else []

    def outcome(self, actions):
        catch = 10 * (self.rng.random() < 0.01)
        return {a: catch * (-1) ** ("prey" in a) - 0.01 * actions[a] - 1 for a in actions}, False


def test_a_rare_clash_shows_beneath_costs_that_never_conflict():
    assert sides(Ambush) == SIDES
    assert train(partial(Ambush, ("hunter", "prey")), "random", 2000).scoring == "seats"


def test_groups_that_no_names_bear_out_stay_in_doubt():
    assert train(Doubles, "random", 1).in_doubt
    assert not train(odd.Hunt, "random", 1).in_doubt


def test_what_a_game_declares_beats_its_rewards_and_teams_beats_both():
    class Declared(games.Echo):
        teams = {"red": ["a"], "blue": {"b"}}  # noqa: RUF012

    assert train(Declared, steps=1).teams == {"red": ("a",), "blue": ("b",)}
    assert train(Declared, "vdn", steps=1, teams={"all": "a,b"}).scoring == "team"
    assert train("prisoners-dilemma", "vdn", teams={"all": ["agent_0", "agent_1"]}).score == 6


def test_each_side_is_scored_against_random_play_and_nothing_adds_them_up():
    run = train(odd.Hunt, gamma=0)
    result = minimarl.load(run.path, env=odd.Hunt).evaluate(400)
    in_self_play = run.evaluate(400, scoring="team").per_team  # where the prey is caught 8 times
    expected = {"hunter": 16, "prey": in_self_play["prey"] + 8 - 8 / 3}
    assert result.per_team == pytest.approx(expected, abs=0.25)
    assert result.mean == pytest.approx(np.mean(list(result.per_team.values())))
    assert run.results["per_team"]["hunter"] == run.history["return/hunter"][-1] == 16
    assert np.isnan(run.history["train_return"]).all()
    assert (run.history["train_return/hunter"] > 0).all()
    assert train(games.Echo, steps=1).evaluate().per_team.keys() == {"team"}


@pytest.mark.parametrize("game", [odd.Hunt, odd.Pot, odd.Tolls])
@pytest.mark.parametrize(("name", "settings"), [("vdn", {}), ("mappo", {"team_reward": True})])
def test_a_method_that_adds_up_rewards_stops_before_training(game, name, settings, tmp_path):
    with pytest.raises(minimarl.UsageError, match=r"(Use iql|Turn it off).*teams="):
        train(game, name, **settings)
    assert not (tmp_path / "runs").exists()


def test_a_constant_sum_is_scored_against_opponents():
    run = train(odd.Pot, steps=6000)
    assert run.scoring == run.results["scoring"] == "seats"
    assert run.score > 6.5  # its share would be 4 whatever was learned, in self-play


@pytest.mark.slow
def test_a_rare_prize_shows_a_team_and_a_table_keeps_the_seeds_that_missed_it():
    found = train(odd.Tolls, steps=8000, evaluations=4)
    assert (found.scoring, found.score, found.history["return"][-1]) == ("team", 30, 30)
    assert np.isfinite(found.history["return"]).all()
    missed = train(odd.Tolls, steps=32, seed=1)
    assert missed.scoring == "seats"
    rows = minimarl.scores([found, missed])
    assert [row["mean"] for row in rows] == [30, missed.evaluate(100, scoring="team").mean]
    assert len(minimarl.plot([found, missed]).axes) == 1


def test_kinds_of_score_share_no_row_and_no_panel():
    runs = [train("climbing", "random", 1, seed=1), train("climbing", "random", 1, scoring="seats")]
    assert [row["scoring"] for row in minimarl.scores(runs)] == ["team", "seats"]
    labels = [axes.get_ylabel() for axes in minimarl.plot(runs).axes]
    assert labels == ["team return per episode", "return against random opponents per episode"]


def test_a_conflict_that_random_play_missed_is_caught_in_training(interrupted):
    late = dict(steps=2400, num_envs=2, evaluations=4, env_options={"after": 600})
    with pytest.raises(minimarl.UsageError, match=r"Use iql.*teams="):
        train(odd.LateDuel, "vdn", **late)
    run = minimarl.resume(interrupted("iql", odd.LateDuel, at=2000, **late), env=odd.LateDuel)
    assert run.scoring == "seats"
    assert np.isnan(run.history["return"]).tolist() == [True, True, False, False]


@pytest.mark.parametrize(
    ("teams", "message"),
    [
        ({"x": ["a"]}, r"each agent once.*'b'"),
        ({"x": ["a", "b"], "y": ["b"]}, r"each agent once.*'b'"),
        ({"x": ["a", "c"]}, "Unknown agent 'c'"),
        ({"a": ["b"], "b": ["a"]}, "no agent's"),
        ("ab", "valid dictionary"),
    ],
)
def test_wrong_teams_are_refused(teams, message):
    with pytest.raises(minimarl.UsageError, match=message):
        train(games.Echo, teams=teams)


def test_teams_on_the_command_line(capsys):
    main(["train", "random", "spread", "--steps", "1", "--teams", "x=agent_0,agent_2", "y=agent_1"])
    run = minimarl.load("runs/random_spread_seed0")
    assert run.teams == {"x": ("agent_0", "agent_2"), "y": ("agent_1",)}
    assert "x return" in run.watch(steps=1).caption
    main(["eval", str(run.path), "--teams", "all=agent_0,agent_1,agent_2"])
    printed = capsys.readouterr().out.splitlines()
    assert printed[0].startswith("return against") and printed[-1].startswith("team return")


@pytest.mark.slow
def test_an_exported_file_keeps_sides_apart_too():
    def exported(name):
        main(["export", name, "-o", f"{name}_alone.py"])
        command = [sys.executable, f"{name}_alone.py", f"{odd.__file__}:Hunt", "--steps", "64"]
        return subprocess.run(command, capture_output=True, text=True)

    assert "Use iql" in exported("vdn").stderr
    assert "return hunter " in exported("iql").stdout
