"""MAPPO: PPO (Schulman et al. 2017) with a centralised value (Yu et al. 2022, arXiv:2103.01955).

Play a round with the present policies. Ask a critic how much better than
expected each action turned out: its advantage. Make the better ones likelier,
but stop once a chance has moved by more than a small share, since the round
says little about policies far from the one that played it. Then throw the
round away. The critic sees every agent's observation; in `ippo`, only its own.

Departures from the paper: the critic sees the joined observations, not a state; a GRU only with
`recurrent=True`; continuous actions are squashed by tanh; SOAP; a rate and an entropy bonus that
fall; standardised observations; an early bonus for using every action somewhere (`variety`).
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from minimarl.interface import Array, GameSpec, Memory, Transition
from minimarl.parts.distributions import as_vectors
from minimarl.parts.optimisation import Clock, Optimiser
from minimarl.parts.policy_value import Critic, PolicyNetwork, PolicyValueSettings, ValueScale
from minimarl.parts.returns import lambda_return, masked_mean
from minimarl.parts.rollout import Rollout, joined, pieces
from minimarl.settings import Fraction, Positive, Presets, Size, setting


@dataclass(frozen=True)
class Config(PolicyValueSettings):
    team_reward: bool = setting(False, "pay every agent the sum of all rewards, not its own")
    gamma: Fraction = setting(0.99, "discount on later rewards")
    lam: Fraction = setting(0.8, "GAE's λ: 0 trusts the next value, 1 the rewards that followed")
    ratio_clip: Positive = setting(0.2, "share by which a chance may move in one round")
    value_clip: Positive | None = setting(None, "the same for a value, in standard deviations")
    value_norm: bool = setting(True, "the critic predicts standardised returns")
    entropy: Fraction = setting(0.01, "weight of the entropy bonus; it falls with the rate")
    variety: Fraction = setting(0.0, "bonus for using every action somewhere; gone by mid-run")
    lr: Positive = setting(3e-3, "Adam's learning rate at the start")
    lr_decay: Fraction = setting(1.0, "share of that rate that is gone by the end")
    clip: Positive | None = setting(10.0, "largest gradient norm")
    round_length: Size = setting(16, "steps that each copy plays in a round")
    epochs: Size = setting(4, "passes over a round")
    minibatches: Size = setting(4, "updates in a pass")
    window: Size = setting(8, "with `recurrent`, most steps that a gradient reaches back")


NAMES: Presets = {"ippo": dict(centralised=False)}
PRESETS: Presets = {
    "long": dict(  # the best that we know on spread
        steps=3_840_000, num_envs=256, round_length=25, epochs=2, minibatches=8, gamma=0.9,
        team_reward=True, lr=6e-3,
    ),
}  # fmt: skip
TUNED: Presets = {  # defaults for a built-in game, its family, or a switch; later rows win
    "built-in": dict(gamma=0.97),  # their rewards come soon, and a short horizon learns sooner
    "matrix": dict(steps=40_000),
    "particles": dict(num_envs=128, round_length=25, epochs=2, minibatches=8, gamma=0.87),
    "speaker-listener": dict(steps=240_000, num_envs=64, share=False, variety=0.1),
    "schedule": dict(steps=1_600_000, share=False, variety=0.1),
    "spread": dict(steps=1_600_000, lr=5e-3),
}


class Pieces(NamedTuple):
    """Fields are [time, piece, agent, ...]. The old_ ones are from before the round's updates."""

    obs: Tensor
    mask: Tensor
    memory: Tensor  # the policy's, then the critic's
    action: Tensor
    old_log_p: Tensor
    old_value: Tensor
    advantage: Tensor
    target: Tensor
    valid: Tensor


class MAPPO(nn.Module):
    stochastic = True

    def __init__(self, game: GameSpec, config: Config) -> None:
        super().__init__()
        game.check_team_reward(config.team_reward)
        self.config = config
        self.actor, self.critic = PolicyNetwork(game, config), Critic(game, config)
        # Until it has seen a return every value is 0, so that no reward is too small to count.
        self.scale = ValueScale(len(game.agents), spread=0.0 if config.value_norm else 1.0)
        self.memory_size = self.actor.networks.memory_size
        self.optimiser = Optimiser(self.parameters(), config.clip, config.soap)
        self.clock = Clock(config.steps, config.num_envs * config.round_length)
        self.round: list[Transition] = []

    @torch.no_grad()
    def rate(self, play: Rollout) -> Pieces:
        """Advantages by GAE (Schulman et al. 2016), as pieces of a single step."""
        config, alive = self.config, play.alive.flatten(0, 1)
        obs, next_obs, mask, next_mask, action = (x.flatten(0, 1) for x in play[:5])
        memory, action = play.memory.flatten(0, 1), as_vectors(action, mask.shape[-1])
        own_memory, critic_memory = memory.tensor_split(2, -1)
        log_p = self.actor(obs[None], mask, own_memory)[0].log_prob(action)[0]
        now_and_next = torch.stack([obs, next_obs]), torch.stack([mask, next_mask])
        outputs, _ = self.critic(*now_and_next, critic_memory)
        value, next_value = self.scale.restore(outputs).view(2, *play.alive.shape)

        next_value = next_value * ~play.terminated  # a time limit still bootstraps
        reward = play.reward.sum(-1, keepdim=True) if config.team_reward else play.reward
        goes_on = play.follows & play.alive
        target = lambda_return(reward, next_value, goes_on, config.gamma, config.lam)
        value, target = value.flatten(0, 1), target.flatten(0, 1)
        advantage = target - value  # = Σ (γλ)^k δ[t + k]
        usual, spread = advantage[alive].mean(), advantage[alive].std(correction=0)
        advantage = (advantage - usual) / (spread + 1e-6 * usual.abs() + 1e-30)

        if config.value_norm:
            self.scale.observe(target[..., None], alive)
        target = self.scale.shrink(target)
        return Pieces(obs, mask, memory, action, log_p, outputs[0], advantage, target, alive)

    def losses(self, batch: Pieces) -> tuple[Tensor, Tensor, Tensor]:
        """The policies' loss, the critics' loss and the mean entropy."""
        config, (own_memory, critic_memory) = self.config, batch.memory[0].tensor_split(2, -1)
        policy, _ = self.actor(batch.obs, batch.mask, own_memory)
        ratio = (policy.log_prob(batch.action) - batch.old_log_p).exp()  # [time, piece, agent]
        near = ratio.clamp(1 - config.ratio_clip, 1 + config.ratio_clip)
        gain = torch.minimum(ratio * batch.advantage, near * batch.advantage)  # the idea of PPO

        entropy = policy.entropy()
        gain = gain + config.entropy * self.clock.ramp(1, 1 - config.lr_decay) * entropy
        if config.variety:
            weight = self.clock.ramp(config.variety, 0, share=0.5)
            gain = gain + weight * policy.variety(batch.valid)

        value, _ = self.critic(batch.obs, batch.mask, critic_memory)
        error = F.huber_loss(value, batch.target, reduction="none", delta=10)
        if bound := config.value_clip:
            held = value.clamp(batch.old_value - bound, batch.old_value + bound)
            error = error.maximum(F.huber_loss(held, batch.target, reduction="none", delta=10))
        valid = batch.valid
        return masked_mean(-gain, valid), masked_mean(error, valid), masked_mean(entropy, valid)

    def tensors(self, obs: Array, mask: Array, memory: Memory) -> tuple[Tensor, ...]:
        """One moment as a sequence of one, with the policy's memory and the critic's."""
        seen, legal = (torch.as_tensor(x, device=self.scale.mean.device) for x in (obs, mask))
        blank = self.scale.mean.new_zeros(*obs.shape[:2], 2 * self.memory_size)
        own, critics = (blank if memory is None else blank.new_tensor(memory)).tensor_split(2, -1)
        return seen[None], legal[None], own, critics

    @torch.no_grad()
    def probabilities(self, obs: Array, mask: Array, memory: Memory) -> Array:
        seen, legal, own, _ = self.tensors(obs, mask, memory)
        policy, _ = self.actor(seen, legal, own)
        return getattr(policy, "choices", policy).log_p[0].exp().cpu().numpy()

    @torch.no_grad()
    def act(self, obs: Array, mask: Array, memory: Memory, explore: bool) -> tuple[Array, Memory]:
        seen, legal, own, critics = self.tensors(obs, mask, memory)
        policy, own = self.actor(seen, legal, own)
        if explore and self.config.recurrent:  # only training needs the critic
            _, critics = self.critic(seen, legal, critics)
        action = policy.as_played(policy.draw() if explore else policy.most_likely())
        return action[0], torch.cat([own, critics], -1).cpu().numpy()

    def update(self, play: Rollout) -> dict[str, float]:
        config, steps = self.config, self.rate(play)
        self.actor.networks.standardise.observe(steps.obs, steps.valid)
        seen_by_critic = self.critic.inputs(steps.obs[None], steps.mask[None])[0]
        self.critic.networks.standardise.observe(seen_by_critic, steps.valid)
        index, real = pieces(play.follows, config.window if config.recurrent else 1)
        for _ in range(config.epochs):
            for chosen in torch.randperm(index.shape[1]).chunk(config.minibatches):
                batch = Pieces._make(field[index[:, chosen]] for field in steps)
                batch = batch._replace(valid=batch.valid & real[:, chosen, None])
                policy_loss, loss, entropy = self.losses(batch)
                rate = config.lr * self.clock.ramp(1, 1 - config.lr_decay)
                self.optimiser.minimise(policy_loss + loss, rate)
        return {"loss": loss.item(), "policy_loss": policy_loss.item(), "entropy": entropy.item()}

    def learn(self, step: Transition) -> dict[str, float]:
        self.round.append(step)
        report = {}
        if len(self.round) == self.config.round_length:
            report = self.update(joined(self.round, 2 * self.memory_size, self.config.device))
            self.clock.tick(len(step.obs) * len(self.round), ready=True)
            self.round = []
        return report


if __name__ == "__main__":
    from minimarl.cli import run_file

    run_file(MAPPO)
