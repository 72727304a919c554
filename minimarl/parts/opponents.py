"""Each agent's model of every other agent's policy, learned by watching."""

import numpy as np
import torch
from torch import Tensor, nn

from minimarl.errors import UsageError
from minimarl.interface import GameSpec, Transition
from minimarl.parts.actor_critic import ActorCriticSettings, Policies
from minimarl.parts.distributions import as_vectors
from minimarl.parts.optimisation import Optimiser
from minimarl.parts.replay import Replay
from minimarl.parts.returns import masked_mean
from minimarl.parts.scaling import Standardise

MATCH_STEPS = 1000  # the match rate is a mean over about this many of the newest steps


class OpponentModels(nn.Module):
    """f_ij maps j's observation to j's action. Each step tests it before it trains on it."""

    def __init__(self, game: GameSpec, config: ActorCriticSettings) -> None:
        super().__init__()
        self.config, self.agents = config, len(game.agents)
        if self.agents < 2:
            raise UsageError("Opponent models need at least two agents. Use ddpg or sac.")
        self.i, self.j = (~torch.eye(self.agents, dtype=torch.bool)).nonzero().T
        self.models = Policies(game, self.j.tolist(), config.opponent_hidden, config.normalise)
        self.optimiser = Optimiser(self.models.parameters(), clip=1.0)
        self.recent = Replay(config.opponent_memory, window=1, memory_size=0)
        self.counters = np.zeros(2, np.int64)  # real steps, and questions put to real opponents
        self.matched, self.tested = (nn.Buffer(torch.zeros(len(self.j))) for _ in range(2))

    @property
    def match_rate(self) -> Tensor:
        """[i, j], and 0 where i = j."""
        rates = self.matched.new_zeros(self.agents, self.agents)
        return rates.index_put((self.i, self.j), self.matched / self.tested.clamp(min=1e-6))

    def report(self) -> dict[str, float]:
        """A real step shows each agent every other's action, so that many answers count as one."""
        steps, queries = self.counters.tolist()
        return {
            "match_rate": self.match_rate.sum().item() / len(self.j),
            "opponent_queries": queries,
            "opponent_interactions": steps + queries / len(self.j),
        }

    def count(self, steps: int = 0, queries: int = 0) -> None:
        self.counters += (steps, queries)

    def get_extra_state(self) -> list[int]:
        return self.counters.tolist()

    def set_extra_state(self, state: list[int]) -> None:
        self.counters[:] = state

    @torch.no_grad()
    def predict(self, obs: Tensor, mask: Tensor, draw: bool) -> Tensor:
        """What i expects of j, [time, batch, i, j, head, choice], from standardised pictures."""
        guess = self.models(obs[:, :, self.i, self.j], mask[:, :, self.i, self.j])
        actions = obs.new_zeros(mask.shape)
        actions[:, :, self.i, self.j] = guess.draw() if draw else guess.most_likely()
        return actions

    @torch.no_grad()
    def watch(self, step: Transition, scale: Standardise) -> None:
        fields = step.obs, step.mask, step.action, step.alive
        obs, mask, action, alive = (torch.as_tensor(x, device=self.j.device) for x in fields)
        guess = self.models(scale(obs)[:, self.j], mask[:, self.j])
        hits = guess.match(as_vectors(action, mask.shape[-1])[:, self.j]) * alive[:, self.j]
        kept = (1 - 1 / MATCH_STEPS) ** len(obs)
        self.matched.mul_(kept).add_(hits.sum(0))
        self.tested.mul_(kept).add_(alive[:, self.j].sum(0))
        self.recent.add(step)
        self.count(steps=len(obs))

    def update(self, scale: Standardise) -> None:
        batch = self.recent.sample(self.config.opponent_batch, self.config.device)
        guess = self.models(scale(batch.obs[0])[:, self.j], batch.mask[0][:, self.j])
        log_p = guess.log_prob(as_vectors(batch.action[0], batch.mask.shape[-1])[:, self.j])
        self.optimiser.minimise(
            -masked_mean(log_p, batch.alive[0][:, self.j]), self.config.opponent_lr
        )
