"""AORPO: adaptive opponent-wise rollout policy optimisation (Zhang et al. 2021, arXiv:2105.03363).

Real steps can be costly, so each agent learns a model of the game and imagines
more. An imagined step needs the others' actions too. The agent can predict them
with its opponent models, whose errors add up, or ask the real opponents, which
is costly again. So it trusts each model for a number of steps that depends on
how good the model is, and then asks. `aorpo` learns by MASAC, `aordpg` by MADDPG.

Departures from the authors' code: policies see only their own observations; modelled and asked
opponents both sample; the ensemble predicts changes and endings, has a linear shortcut, fits its
mean by squared error, and keeps one held-out set; imagined steps last until the next rollout;
rewards are divided by one unit, not standardised; rollouts lengthen in a straight line.
"""

from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor, nn

from minimarl.algorithms.maddpg import MADDPG
from minimarl.algorithms.maddpg import Config as MADDPGConfig
from minimarl.algorithms.masac import MASAC
from minimarl.algorithms.masac import Config as MASACConfig
from minimarl.errors import UsageError
from minimarl.interface import Array, GameSpec, Memory, Transition
from minimarl.parts.actor_critic import (
    Experience,
    experience,
    in_pieces,
    joint_action,
    own,
    side_by_side,
)
from minimarl.parts.world_model import ModelSettings, WorldModel
from minimarl.settings import Count, Fraction, Presets, Rate, Size, setting


@dataclass(frozen=True)
class Config(ModelSettings, MASACConfig, MADDPGConfig):
    soft: bool = setting(True, "learn by MASAC; false: by MADDPG")
    budget: Literal["adaptive", "model", "ask"] = setting(
        "adaptive", "where opponents' actions come from"
    )
    rollout_length: Size = setting(6, "most steps imagined in a row")
    rollout_share: Rate = setting(0.5, "share of the run over which they grow to that from 1")
    rollouts: Size = setting(256, "real steps that each agent imagines onwards from")
    imagine_every: Count = setting(10, "updates between rollouts")
    refit_every: Count = setting(250, "updates between refits of the ensembles")
    real_start: Fraction = setting(0.5, "share of each batch that is real, at the start")
    real_end: Fraction = setting(0.5, "the same at the end")
    opponent_models: Literal[True] = setting(True, "always")
    steps_per_update: Count = setting(8, "real steps played for each update")

    def without_the_model(self) -> dict[str, Any]:
        """The settings at which `masac-om` or `maddpg-om` differs only in not imagining."""
        twin = MASACConfig() if self.soft else MADDPGConfig()
        return {name: getattr(self, name) for name in vars(twin) if name != "seed"}


NAMES: Presets = {"aordpg": dict(soft=False)}
PRESETS: Presets = {
    "reference": dict(
        steps=1_125_000, num_envs=15, steps_per_update=5, window=1, batch_size=1024, warmup=5120,
        buffer_size=1_000_000, gamma=0.95, tau=5e-5, lr=0.01, critic_lr=0.01, lr_decay=0, clip=1,
        normalise=False, penalty=0.001, variety=0, huber=1e6, alpha=1, alpha_lr=0.01,
        linear_critic=False, opponent_hidden=(64, 64), opponent_lr=5e-4, opponent_batch=2458,
        members=8, model_hidden=(256, 256, 256), model_lr=1e-3, model_batch=4096, most_epochs=51,
        patience=5, refit_every=375, rollouts=2048, imagine_every=20, rollout_length=6,
        rollout_share=0.67, reward_unit=0.2,
    ),
    "reference aordpg": dict(reward_unit=None),  # the authors multiply only MASAC's rewards by 5
}  # fmt: skip
TUNED: Presets = {  # defaults for a built-in game, its family, or a switch; later rows win
    "built-in": dict(gamma=0.93),  # their rewards come soon, and a short horizon learns sooner
    "particles": dict(gamma=0.85, linear_critic=False),
    "speaker-listener": dict(
        steps=16_000, num_envs=4, steps_per_update=2, reward_unit=1, hidden=(32, 32), tau=0.1,
        lr=4e-3, critic_lr=1e-2, variety=1, penalty=0.002, entropy_start=0.3, alpha_lr=0.01,
        real_start=0.1, real_end=0.1, refit_every=800, batch_size=64,
    ),
    "schedule": dict(
        steps=249_600, num_envs=64, steps_per_update=24, reward_unit=3,
        real_start=0.8, real_end=1, refit_every=1500,
    ),
    "spread": dict(
        steps=500_000, num_envs=128, steps_per_update=30, reward_unit=0.33, huber=1, tau=0.1,
        variety=0, entropy_start=0.5, real_start=0.6, real_end=1, rollouts=192, window=3,
        batch_size=64, model_hidden=(128, 128), refit_every=2500, most_epochs=20,
    ),
}  # fmt: skip


def budgets(match_rate: Tensor, length: int, rule: str) -> Tensor:
    """For how many steps agent i trusts its model of j: n_ij = ⌊k m_ij / max_j m_ij⌋."""
    if rule != "adaptive":
        return torch.full_like(match_rate, length if rule == "model" else 0)
    best = match_rate.amax(1, keepdim=True)
    return (length * ((match_rate + 1e-10) / (best + 1e-10))).floor()


class AORPO(nn.Module):
    def __init__(self, game: GameSpec, config: Config) -> None:
        super().__init__()
        self.config = config
        self.agents: Any = (MASAC if config.soft else MADDPG)(game, config)
        self.stochastic = self.agents.stochastic
        self.model = WorldModel(game, config)
        self.choices = game.full_mask()
        self.imagined: Experience | None = None

    @property
    def length(self) -> int:
        return int(self.agents.clock.ramp(1, self.config.rollout_length, self.config.rollout_share))

    def ask(self, obs: Tensor, mask: Tensor, wanted: Tensor) -> Tensor:
        """What the real agent j would do in i's imagination, wherever that is `wanted`."""
        self.agents.opponents.count(queries=int(wanted.sum()))
        return self.agents.policy(obs, mask).draw() * wanted[..., None, None]

    @torch.no_grad()
    def imagine(self, start: Experience) -> Experience:
        """Roll each agent's own model on from real steps. Tensors are [1, row, i, j, ...]."""
        agents = self.agents
        obs, mask, alive = start.obs[:1].float(), start.mask[:1], start.alive[:1]
        budget = budgets(agents.opponents.match_rate, self.length, self.config.budget)  # [i, j]
        budget.fill_diagonal_(torch.inf)  # nobody asks itself
        going, pictures, steps = start.valid[:1], [obs], []
        for t in range(1, self.length + 1):
            seen = agents.scale(obs)
            theirs = agents.opponents.predict(seen, mask, draw=True)
            if (wanted := (t > budget) & going[..., None]).any():  # the whole idea of AORPO
                theirs = torch.where(wanted[..., None, None], self.ask(seen, mask, wanted), theirs)
            action = joint_action(agents.policy(own(seen), own(mask)).draw(), theirs)

            obs, rewards, ended = (x[None] for x in self.model.predict(obs[0], action[0]))
            reward = rewards.sum(-1) if self.config.team_reward else own(rewards)
            pictures.append(obs)
            steps.append((action, reward, ended, going))
            going = going & ~ended
        views = pictures, [mask] * len(pictures), [alive] * len(pictures)
        return Experience._make(
            torch.cat([*parts]) for parts in (*views, *zip(*steps, strict=True))
        )

    def real(self, count: int) -> Experience:
        batch = self.agents.replay.sample(count, self.config.device)
        return in_pieces(experience(batch, self.config.team_reward), self.config.window)

    def starts(self, count: int) -> Experience:
        """Real steps, drawn from anywhere in their pieces, as pieces of one step."""
        steps = in_pieces(self.real(count), window=1)
        played = steps.valid[0].any(-1).nonzero()[:, 0]
        rows = played[torch.randint(len(played), (count,))]
        return Experience._make(field[:, rows] for field in steps)

    def mixed_batch(self, imagined: Experience, real_share: float) -> Experience:
        count = round(real_share * self.config.batch_size)
        rows = torch.randint(imagined.valid.shape[1], (self.config.batch_size - count,))
        dreamt = Experience._make(field[:, rows] for field in imagined)
        return side_by_side([self.real(count), dreamt]) if count else dreamt

    def act(self, obs: Array, mask: Array, memory: Memory, explore: bool) -> tuple[Array, Memory]:
        return self.agents.act(obs, mask, memory, explore)

    def probabilities(self, obs: Array, mask: Array, memory: Memory) -> Array:
        return self.agents.probabilities(obs, mask, memory)

    def learn(self, step: Transition) -> dict[str, float]:
        if not step.alive.all() or (step.mask != self.choices).any():
            raise UsageError(
                "AORPO's model predicts neither masks nor agents that leave or join. Use masac."
            )
        config, agents, clock = self.config, self.agents, self.agents.clock
        agents.store(step)
        real_share = clock.ramp(config.real_start, config.real_end)
        report = {"real_share": real_share}
        for update in clock.tick(len(step.obs), agents.replay.steps_ever >= config.warmup):
            if self.imagined is None or update % config.refit_every == 0:
                report |= self.model.refit(agents.replay, clock.ramp(1, 1 - config.lr_decay))
            if self.imagined is None or update % config.imagine_every == 0:
                whole = -(-config.rollouts // config.members) * config.members  # as many for each
                self.imagined = in_pieces(self.imagine(self.starts(whole)), config.window)
            report |= agents.update(self.mixed_batch(self.imagined, real_share))
        return report | agents.counters() | {"rollout_length": self.length}


if __name__ == "__main__":
    from minimarl.cli import run_file

    run_file(AORPO)
