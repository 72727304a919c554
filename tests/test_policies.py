"""Sampling, probabilities, and each policy's own memory."""

import games
import numpy as np
import odd_games as odd
import pytest
import torch

import minimarl


def train(name, game, steps=2000, **settings):
    return minimarl.train(name, game, steps=steps, quiet=True, **{"evaluations": 1} | settings)


def test_a_run_is_scored_and_plays_in_the_way_that_did_better(capsys):
    mixed = minimarl.train("mappo", odd.Doorway, steps=1000, evaluations=2)
    assert "sampled episodes" in capsys.readouterr().out
    assert mixed.history["return_greedy"].tolist() == [0, 0]
    assert mixed.score == pytest.approx(10, abs=1.5)
    loaded = minimarl.load(mixed.path, env=odd.Doorway)
    assert loaded.evaluate().mean > 8 > loaded.evaluate(sample=False).mean == 0
    policy, seen = loaded.policy, {"a": 0, "b": 0}
    assert len({policy(seen)["a"] for _ in range(50)}) == 2
    assert len({policy(seen, sample=False)["a"] for _ in range(50)}) == 1

    sharp = train("mappo", games.Echo, 3000)
    assert "greedy episodes" in repr(sharp.evaluate())
    assert sharp.evaluate(sample=True).mean < sharp.score == 8


def test_against_opponents_it_samples_though_greedy_play_would_score_more():
    run = train("mappo", games.Duel, 1500)
    assert run.results["sampled"]
    assert run.evaluate(400, sample=False).mean > run.evaluate(400).mean


@pytest.mark.parametrize("name", ["mappo", "masac", "maddpg", "iql", "rainbow", "random"])
def test_probabilities_are_those_of_sampled_play_and_respect_masks(name):
    policy = train(name, games.Echo, 1200).policy
    seen, infos = {"a": 1, "b": 2}, {"b": {"action_mask": [1, 0, 1]}}
    chances = policy.probabilities(seen, infos)
    torch.manual_seed(0)
    played = [policy(seen, infos, sample=True) for _ in range(400)]
    for agent in "ab":
        shares = np.bincount([each[agent] for each in played], minlength=3) / 400
        np.testing.assert_allclose(chances[agent], shares, atol=0.09)
        assert chances[agent].sum() == pytest.approx(1)
    assert chances["b"][1] == 0


def test_probabilities_need_one_discrete_head():
    with pytest.raises(minimarl.UsageError, match="needs Discrete actions"):
        train("mappo", games.Aim, 1).policy.probabilities({"a": 0})


def test_two_policies_share_no_memory_and_the_attribute_works_in_a_loop():
    run = train("vdn", games.Recall, 8000, recurrent=True)
    blank = {"a": 0, "b": 0}
    first, second = run.policy, run.policy
    first({"a": 1, "b": 2})
    second({"a": 2, "b": 1})
    run.policy.reset()
    run.policy({"a": 2, "b": 2})
    for _ in range(3):
        first.probabilities(blank)  # which is only a look
        answers = [first(blank), second(blank), run.policy(blank)]
    assert answers == [{"a": 1, "b": 2}, {"a": 2, "b": 1}, {"a": 2, "b": 2}]
    run.policy.reset()
    for seen in ({"a": 1, "b": 1}, blank, blank, blank):
        policy = run.policy
        answer = policy(seen)
    assert answer == {"a": 1, "b": 1}
    run.policy({"a": 0})
    with pytest.raises(minimarl.UsageError, match="in a variable"):
        run.policy({"b": 0})
