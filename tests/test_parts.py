"""The shared parts, against naive versions and library ones."""

import copy
import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from minimarl.interface import Transition
from minimarl.parts.actions import epsilon_greedy
from minimarl.parts.optimisation import Clock, Optimiser, Target
from minimarl.parts.replay import Replay
from minimarl.parts.returns import lambda_return
from minimarl.parts.scaling import Standardise

shares = st.floats(0, 1)


@given(st.lists(st.integers(1, 8), min_size=1, max_size=4), shares, shares)
def test_lambda_return_is_the_weighted_mean_of_n_step_returns(lengths, gamma, lam):
    reward, next_value = np.random.default_rng(lengths).normal(size=(2, max(lengths), len(lengths)))
    valid = np.arange(max(lengths))[:, None] < lengths
    got = lambda_return(*map(torch.tensor, (reward, next_value, valid)), gamma, lam)
    for t, b in zip(*np.nonzero(valid), strict=True):
        left = lengths[b] - t
        n_step = [
            sum(gamma**k * reward[t + k, b] for k in range(n)) + gamma**n * next_value[t + n - 1, b]
            for n in range(1, left + 1)
        ]
        weights = [(1 - lam) * lam**k for k in range(left - 1)] + [lam ** (left - 1)]
        assert got[t, b].item() == pytest.approx(np.dot(weights, n_step), abs=1e-5)


def numbered_step(time, ended):
    """Every field holds its step's own number; what follows an episode's last step is negative."""
    copies = len(ended)
    now = (1 + time * copies + np.arange(copies, dtype=np.float32))[:, None, None]
    after = np.where(np.array(ended)[:, None, None], -now, now + copies)
    mask, alive = np.ones((copies, 1, 1, 2), bool), np.ones((copies, 1), bool)
    views = now, now[:, 0], mask, alive, after, after[:, 0], mask, alive
    return Transition(*views, now[:, 0], ~alive, np.array(ended), now.astype(int), now)


@given(st.data(), st.integers(1, 4), st.integers(1, 5), st.integers(1, 30))
def test_replay_holds_the_newest_pieces_of_episodes(data, copies, window, size):
    ends = data.draw(
        st.lists(st.lists(st.booleans(), min_size=copies, max_size=copies), min_size=5, max_size=30)
    )
    replay, growing, finished = Replay(size, window, 1, state=True), [[] for _ in range(copies)], []
    for time, ended in enumerate(ends):
        step = numbered_step(time, ended)
        replay.add(step)
        for index, piece in enumerate(growing):
            piece.append(step.obs[index].item())
            if ended[index] or len(piece) == window:
                finished.append((*piece, step.next_obs[index].item()))
                piece.clear()
    newest = finished[-replay.slots :]
    torch.manual_seed(0)
    batch, drawn = replay.sample(600), set()
    for index, length in enumerate(batch.valid.sum(0).tolist()):
        numbers = batch.obs[: length + 1, index].flatten().tolist()
        drawn.add(tuple(numbers))
        assert batch.state[: length + 1, index].flatten().tolist() == numbers
        assert batch.reward[:length, index].flatten().tolist() == numbers[:-1]
        assert batch.action[:length, index].flatten().tolist() == numbers[:-1]
        assert batch.memory[index].item() == numbers[0]
    assert drawn == set(newest)
    assert replay.steps == sum(len(piece) - 1 for piece in newest)


@pytest.mark.parametrize("shape", [(5,), (2, 3, 4)])
def test_standardise_tracks_the_moments_of_those_present(shape):
    rng = np.random.default_rng(0)
    values = rng.normal(5000, 3, (20, 8, 2, *shape)).astype(np.float32)
    present = rng.random((20, 8, 2)) < 0.7
    present[:5, :, 1] = False
    values[~present] = 0
    scaler = Standardise(2, shape)
    for batch, here in zip(values, present, strict=True):
        scaler.observe(batch, here)
    for agent in range(2):
        seen = (
            values[:, :, agent][present[..., agent]]
            .astype(float)
            .swapaxes(0, 1)
            .reshape(shape[0], -1)
        )
        np.testing.assert_allclose(scaler.mean[agent].flatten(), seen.mean(1), rtol=1e-6)
        np.testing.assert_allclose(scaler.variance[agent].flatten(), seen.var(1), rtol=1e-2)


@pytest.mark.parametrize("clip", [None, 0.1])
def test_optimiser_is_adam_with_a_clipped_gradient(clip):
    torch.manual_seed(0)
    ours = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 2))
    theirs, optimiser = copy.deepcopy(ours), Optimiser(ours.parameters(), clip)
    adam = torch.optim.Adam(theirs.parameters(), 0.01, betas=(0.9, 0.99))
    for x in torch.randn(20, 5, 3) * torch.rand(20, 1, 1) * 10:
        optimiser.minimise(ours(x).square().sum(), 0.01)
        adam.zero_grad()
        theirs(x).square().sum().backward()
        nn.utils.clip_grad_norm_(theirs.parameters(), clip or torch.inf)
        adam.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=1e-4, rtol=1e-3)


def test_a_target_moves_its_share_of_the_way():
    online = nn.Linear(1, 1, bias=False)
    nn.init.zeros_(online.weight)
    target = Target(online)
    online.load_state_dict({"weight": torch.tensor([[8.0]])})
    seen = []
    for tau in (0, 0.25, 0.5, 1):
        target.follow(tau)
        seen.append(target(torch.ones(1)).item())
    assert seen == [0, 2, 5, 8]


def test_a_target_sees_the_inputs_that_its_network_sees():
    """A lagging mean, over the tiny spread of a constant byte, would swamp the target's inputs."""
    online = nn.Sequential(Standardise(1, (3,)), nn.Linear(3, 1))
    target, rng = Target(online), np.random.default_rng(0)
    for _ in range(1500):
        values = np.float32([[[201, 77, rng.integers(256)]] for _ in range(7)])
        online[0].observe(values, np.ones((7, 1), bool))
        target.follow(0.02)
    values = torch.tensor(values)
    assert online[0](values)[..., :2].abs().max() < 0.2
    assert torch.equal(target.network[0](values), online[0](values))


def tilted_fit(soap, updates, resume_at=None):
    """The error left in a linear fit whose inputs are strongly correlated."""
    torch.manual_seed(0)
    x = torch.randn(500, 8) * torch.logspace(-1, 0, 8) @ torch.linalg.qr(torch.randn(8, 8)).Q
    truth, weight = torch.randn(8, 6), torch.zeros(8, 6, requires_grad=True)
    optimiser = Optimiser([weight], None, soap)
    for update in range(updates):
        if update == resume_at:
            saved, optimiser = optimiser.state_dict(), Optimiser([weight], None, soap)
            optimiser.load_state_dict(saved)
        rows = x[torch.randint(500, (16,))]
        optimiser.minimise((rows @ (weight - truth)).square().mean(), 0.1 * (1 - update / updates))
    return (weight - truth).square().mean().item()


def test_soap_learns_the_directions_that_adam_is_slow_in():
    assert tilted_fit(True, 300) < tilted_fit(False, 300) / 10


def test_soap_resumes_with_its_axes():
    assert tilted_fit(True, 60, resume_at=30) == pytest.approx(tilted_fit(True, 60), rel=1e-3)


@pytest.mark.parametrize("size", [0, 1e-30, float("nan")])
def test_soap_survives_blank_gradients_and_passes_on_divergence(size):
    weight = torch.ones(5, 5, requires_grad=True)
    optimiser = Optimiser([weight], 1.0, soap=True)
    for _ in range(25):
        optimiser.minimise(size * weight.sum(), 0.01)
    assert weight.isfinite().all() == np.isfinite(size)


@given(st.integers(1, 50), st.integers(1, 50))
def test_clock_gives_one_update_for_each_period(period, copies):
    clock = Clock(40 * copies, period)
    updates = list(itertools.chain.from_iterable(clock.tick(copies, True) for _ in range(40)))
    assert updates == list(range(1, 40 * copies // period + 1))
    assert clock.ramp(1, 0.25, 0.5) == clock.ramp(1, 0.25) == 0.25


def test_each_agent_tosses_its_own_coin_and_explores_legal_actions_evenly():
    torch.manual_seed(0)
    q = torch.tensor([0.0, 1, 9, 2]).expand(20_000, 2, 1, 4)
    mask = np.tile([True, True, False, True], (20_000, 2, 1, 1))
    action = epsilon_greedy(q, mask, 0.6)[..., 0]
    np.testing.assert_allclose(np.bincount(action.ravel()) / 40_000, [0.2, 0.2, 0, 0.6], atol=0.01)
    assert (action != 3).all(-1).mean() == pytest.approx(0.4**2, abs=0.01)
