"""The sum tree and prioritised replay, against naive versions."""

import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from minimarl.interface import Transition
from minimarl.parts.atoms import divergence, project, two_hot
from minimarl.parts.prioritised import PrioritisedReplay
from minimarl.parts.sum_tree import SumTree


@given(st.integers(1, 3000), st.integers(0, 99))
def test_the_tree_finds_what_a_running_sum_would(size, seed):
    rng, tree, plain = np.random.default_rng(seed), SumTree(size), np.zeros(size)
    for _ in range(5):
        index = rng.choice(size, min(size, 40), replace=False)
        plain[index] = rng.random(len(index)) * (rng.random(len(index)) < 0.7)
        plain[index[0]] = 0.5
        tree.set(index, plain[index])
    shares = np.append(rng.random(200), 0)
    expected = plain.cumsum().searchsorted(shares * plain.sum(), "right")
    np.testing.assert_array_equal(tree.find(shares), expected)
    assert tree.find(np.ones(1)) == np.flatnonzero(plain)[-1]
    assert tree.least == pytest.approx(plain[plain > 0].min())


def random_play(rng, copies, players, same_view):
    """Steps whose observations are all different. Players leave, and time limits strike."""
    numbers = itertools.count(1)

    def look():
        seen = np.float32([[next(numbers) for _ in range(players)] for _ in range(copies)])
        return (seen[:, :1].repeat(players, 1) if same_view() else seen)[..., None]

    obs, alive = look(), np.ones((copies, players), bool)
    mask = np.ones((copies, players, 1, 2), bool)
    while True:
        after, terminated = look(), alive & (rng.random(alive.shape) < 0.15)
        reward, action = rng.normal(size=alive.shape), rng.integers(2, size=(*alive.shape, 1))
        views = obs, obs, mask, alive, after, after, mask, alive & ~terminated
        step = Transition(*views, reward, terminated, rng.random(copies) < 0.1, action, None)
        yield step
        obs = np.where(step.ended[:, None, None], look(), after)
        alive = step.next_alive | step.ended[:, None]


def naive(steps, copy, player, time, n, frames):
    def stack(time, newest):
        seen = [newest]
        while time > 0 and not steps[time - 1].ended[copy]:
            time -= 1
            seen.insert(0, steps[time].obs[copy, player, 0])
        return ([0] * frames + seen)[-frames:]

    total = 0.0
    for k, step in enumerate(steps[time : time + n]):
        total += 0.9**k * step.reward[copy, player]
        if step.ended[copy] or step.terminated[copy, player]:
            break
    now = stack(time, steps[time].obs[copy, player, 0])
    later = [*stack(time + k, step.obs[copy, player, 0]), step.next_obs[copy, player, 0]][1:]
    discount = 0.9 ** (k + 1) * (not step.terminated[copy, player])
    return [*now, steps[time].action[copy, player, 0], total, discount, *later]


@given(*(st.integers(1, 4) for _ in range(4)), st.integers(10, 200), st.integers(0, 99))
def test_returns_and_stacks_follow_one_player_through_one_episode(
    copies, players, n, frames, size, shared_looks
):
    looks = itertools.count()
    play = random_play(
        np.random.default_rng(size), copies, players, lambda: next(looks) < shared_looks
    )
    steps, replay = list(itertools.islice(play, 40)), PrioritisedReplay(size, 0.9, n, 0.5, frames)
    for step in steps:
        replay.add(step)
    truth = {
        (step.obs[copy, player, 0], player): naive(steps, copy, player, time, n, frames)
        for time, step in enumerate(steps)
        for copy, player in np.argwhere(step.alive)
    }
    batch = replay.take(np.flatnonzero(replay.tree.leaves))
    keys = list(zip(batch.obs[:, -1, 0].tolist(), batch.player.tolist(), strict=True))
    columns = batch.obs, batch.action, batch.reward, batch.discount, batch.next_obs
    got = torch.cat([column.view(len(keys), -1) for column in columns], 1)
    np.testing.assert_allclose(got, [truth[key] for key in keys], atol=1e-5)
    assert replay.steps == len(set(batch.place // players))
    newest = steps[-max(1, size // copies // 2 - 1) :]  # an episode's end takes a second slot
    assert {(s.obs[c, p, 0], p) for s in newest for c, p in np.argwhere(s.alive)} <= set(keys)


def test_steps_are_drawn_by_priority_and_weighted_against_it():
    torch.manual_seed(0)
    replay = PrioritisedReplay(100, 0.9, 1, alpha=0.5)
    play = random_play(np.random.default_rng(0), 3, 1, lambda: True)
    places = replay.add(next(play))
    replay.prioritise(places, torch.tensor([1.0, 4, 25]))
    batch = replay.sample(8000, beta=0.5)
    assert np.bincount(batch.place).tolist() == pytest.approx([1000, 2000, 5000], abs=2)
    assert batch.weight.unique().tolist() == pytest.approx([5**-0.5, 2**-0.5, 1])
    assert (replay.tree.leaves[replay.add(next(play))] == 5).all()  # the new come first


def test_a_screen_that_players_share_is_stored_once_as_bytes():
    screen, alive = np.ones((1, 2, 1, 84, 84), np.uint8), np.ones((1, 2), bool)
    view = screen, screen, np.ones((1, 2, 1, 18), bool), alive
    replay = PrioritisedReplay(10_000, 0.9, 3, 0.5, frames=4)
    replay.add(
        Transition(*view, *view, 1.0 * alive, ~alive, ~alive[0, :1], 1 * alive[..., None], None)
    )
    arrays = [each for each in vars(replay).values() if isinstance(each, np.ndarray)]
    total = sum(each.nbytes for each in arrays + replay.tree.sums + replay.tree.leasts)
    assert 84 * 84 < total / 10_000 < 7500


@given(st.sampled_from([2, 21, 51]), st.integers(1, 3), st.sampled_from([0, 0.4, 1, -2, 0.37, 99]))
def test_a_projection_keeps_its_mass_on_atoms_and_at_the_ends(count, crowding, reward):
    even = torch.linspace(-1, 1, count)
    atoms = 10 * even.sign() * even.abs() ** crowding
    values = reward + torch.tensor([[0], [0.5], [1]]) * atoms
    mass = torch.linspace(-1, 1, count).softmax(0).expand(3, -1)
    projected = project(values, mass, atoms)
    assert projected.min() >= 0
    torch.testing.assert_close(projected.sum(1), torch.ones(3))
    torch.testing.assert_close(projected @ atoms, (mass * values.clamp(-10, 10)).sum(1))


def test_two_hot_targets_and_their_divergence():
    wanted = two_hot(torch.tensor([0.3, 0.5, 2.0]), torch.tensor([0, 0.5, 1]))
    torch.testing.assert_close(wanted, torch.tensor([[0.4, 0.6, 0], [0, 1, 0], [0, 0, 1]]))
    log_p = torch.tensor([0.2, 0.3, 0.5]).log()
    torch.testing.assert_close(divergence(wanted, log_p), torch.tensor([2, 1 / 0.3, 2]).log())
