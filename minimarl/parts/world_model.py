"""A probabilistic ensemble for each agent, which predicts the game (Chua et al. 2018)."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from minimarl.interface import Array, GameSpec
from minimarl.parts.distributions import as_vectors
from minimarl.parts.optimisation import Optimiser
from minimarl.parts.replay import Replay
from minimarl.parts.stacked import StackedMLP
from minimarl.settings import Count, Positive, Size, Sizes, setting

HELD_OUT = 5  # every fifth slot of the buffer, always, so that no held-out step was ever trained on
MOST_TESTED = 500  # pieces


@dataclass(frozen=True)
class ModelSettings:
    members: Size = setting(3, "networks in each agent's ensemble")
    model_hidden: Sizes = setting((64, 64), "widths of their hidden layers")
    model_lr: Positive = setting(8e-3, "their learning rate")
    model_batch: Size = setting(128, "steps that each draws for one update")
    epoch_updates: Count = setting(50, "their updates between two tests on held-out steps")
    most_epochs: Count = setting(10, "most such tests in one refit")
    patience: Count = setting(2, "tests in a row with no member improving that end a refit")


class WorldModel(nn.Module):
    """From everyone's observations and actions to the change in the observations, the rewards,
    and the chance that the game ends. Inputs are [row, member × agent, ...]."""

    def __init__(self, game: GameSpec, config: ModelSettings) -> None:
        super().__init__()
        agents, heads, choices = game.mask_shape
        self.config = config
        self.count, self.seen = agents * config.members, agents * game.obs_shape[0]
        inputs, self.outputs = self.seen + agents * heads * choices, self.seen + agents
        sizes = [inputs, *config.model_hidden, 2 * self.outputs + 1]
        self.networks = StackedMLP(self.count, sizes, activation=F.silu)
        self.shortcut = StackedMLP(self.count, [inputs, self.outputs])  # much of physics is linear
        self.highest, self.lowest = (
            nn.Parameter(torch.full((self.count, self.outputs), bound)) for bound in (0.5, -10.0)
        )
        self.x_mean, self.x_std = nn.Buffer(torch.zeros(inputs)), nn.Buffer(torch.ones(inputs))
        self.y_mean = nn.Buffer(torch.zeros(self.outputs))
        self.y_std = nn.Buffer(torch.ones(self.outputs))
        self.can_end = nn.Buffer(torch.zeros(()))
        self.optimiser = Optimiser(self.parameters(), clip=None)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """A standardised mean, a log-variance between learned bounds, and a logit of ending."""
        x = (x - self.x_mean) / self.x_std.where(self.x_std > 1e-6, torch.inf)
        mean, raw, end = self.networks(x).split(self.outputs, -1)
        log_variance = self.highest - F.softplus(self.highest - (raw - 4))
        return (
            mean + self.shortcut(x),
            self.lowest + F.softplus(log_variance - self.lowest),
            end[..., 0],
        )

    def standard(self, y: Tensor) -> Tensor:
        return (y - self.y_mean) / self.y_std.clamp(min=1e-6)

    def loss(self, x: Tensor, y: Tensor, ended: Tensor) -> Tensor:
        mean, log_variance, end = self(x)
        squared = (mean - self.standard(y)) ** 2
        # The likelihood trains only the variance. It would let the mean give up on whatever is hard
        # to predict, and the hardest thing is usually the reward.
        likelihood = squared.detach() * (-log_variance).exp() + log_variance
        bounds = 0.01 * (self.highest - self.lowest).mean()
        ending = F.binary_cross_entropy_with_logits(end, ended) * self.can_end
        return squared.mean() + 0.01 * (likelihood.mean() + bounds) + 0.1 * ending

    @torch.no_grad()
    def predict(self, obs: Tensor, action: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Next observations, rewards and endings for [row, i, j, ...]. Members take turns."""
        x = torch.cat([obs.flatten(2), action.flatten(2)], -1)
        mean, log_variance, end = self(x.view(-1, self.count, x.shape[-1]))
        noise = (log_variance / 2).exp() * torch.randn(mean.shape).to(x.device)
        y = ((mean + noise) * self.y_std + self.y_mean).reshape(*x.shape[:2], -1)
        ended = torch.rand(end.shape).to(x.device) < end.sigmoid() * self.can_end
        return (
            obs + y[..., : self.seen].view_as(obs),
            y[..., self.seen :],
            ended.reshape(x.shape[:2]),
        )

    def examples(self, replay: Replay, slots: Array) -> tuple[Tensor, Tensor, Tensor]:
        batch = replay.take(slots, str(self.x_mean.device))
        obs, action = batch.obs.flatten(2).float(), as_vectors(batch.action, batch.mask.shape[-1])
        x = torch.cat([obs[:-1], action.flatten(2)], -1)
        y = torch.cat([obs.diff(dim=0), batch.reward], -1)
        return x[batch.valid], y[batch.valid], batch.terminated.all(-1)[batch.valid].float()

    @torch.no_grad()
    def held_out_errors(self, x: Tensor, y: Tensor) -> Tensor:
        """The mean squared error of each member's mean, standardised: [member × agent, output]."""
        return (
            (self(x[:, None].expand(-1, self.count, -1))[0] - self.standard(y)[:, None]) ** 2
        ).mean(0)

    def refit(self, replay: Replay, rate: float = 1.0) -> dict[str, float]:
        config, slots = self.config, np.arange(min(replay.closed, replay.slots))
        held_out = slots[::HELD_OUT]
        test_x, test_y, _ = self.examples(replay, held_out[:: -(-len(held_out) // MOST_TESTED)])
        x, y, ended = self.examples(
            replay, slots[slots % HELD_OUT > 0] if len(slots) > 1 else slots
        )
        for data, mean, std in ((x, self.x_mean, self.x_std), (y, self.y_mean, self.y_std)):
            mean[:], std[:] = data.mean(0), data.std(0, correction=0)
        self.can_end.clamp_(min=ended.max())

        best, waited = self.held_out_errors(test_x, test_y).mean(-1), 0
        kept = [weight.detach().clone() for weight in self.parameters()]
        for _ in range(config.most_epochs):
            for _ in range(config.epoch_updates):
                rows = torch.randint(len(x), (config.model_batch, self.count))  # a bootstrap each
                loss = self.loss(x[rows], y[rows], ended[rows])
                self.optimiser.minimise(loss, rate * config.model_lr)
            errors = self.held_out_errors(test_x, test_y).mean(-1)
            better, best = errors < best, torch.minimum(errors, best)
            for copy, weight in zip(kept, self.parameters(), strict=True):
                copy[better] = weight.detach()[better]
            if (waited := 0 if better.any() else waited + 1) == config.patience:
                break
        for copy, weight in zip(kept, self.parameters(), strict=True):
            weight.data.copy_(copy)  # each member goes back to its own best
        return self.report(test_x, test_y)

    def report(self, x: Tensor, y: Tensor) -> dict[str, float]:
        """Held-out squared errors, over those of predicting no change and the mean reward."""
        errors = self.held_out_errors(x, y).mean(0) * self.y_std**2
        change, reward = y[:, : self.seen].square().mean(0), self.y_std[self.seen :] ** 2
        return {
            "model_error": (errors[: self.seen].sum() / change.sum().clamp(min=1e-12)).item(),
            "reward_error": (errors[self.seen :].sum() / reward.sum().clamp(min=1e-12)).item(),
        }
