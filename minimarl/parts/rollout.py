"""The steps of one round of on-policy play."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from minimarl.interface import Transition


class Rollout(NamedTuple):
    """Every field is [time, batch, agent, ...]. A copy of the game may hold several episodes."""

    obs: Tensor
    next_obs: Tensor
    mask: Tensor
    next_mask: Tensor
    action: Tensor
    reward: Tensor
    alive: Tensor
    terminated: Tensor
    memory: Tensor  # as it was before obs was seen
    follows: Tensor  # [time, batch, 1], true if the step before belongs to the same episode


def joined(steps: list[Transition], memory_size: int, device: str) -> Rollout:
    blank = np.zeros((*steps[0].alive.shape, memory_size), np.float32)
    columns = {name: [getattr(step, name) for step in steps] for name in Rollout._fields[:-2]}
    columns["reward"] = [step.reward.astype(np.float32) for step in steps]
    columns["memory"] = [blank if step.memory is None else step.memory for step in steps]
    goes_on = [~step.ended[:, None] for step in steps]
    columns["follows"] = [np.zeros_like(goes_on[0]), *goes_on[:-1]]
    return Rollout(**{k: torch.as_tensor(np.stack(v), device=device) for k, v in columns.items()})


def pieces(follows: Tensor, window: int) -> tuple[Tensor, Tensor]:
    """Cut a rollout into pieces of up to `window` steps, each within one episode.

    Returns each step's index in the flattened [time × batch], and whether it is not padding. Both
    are [time, piece].
    """
    length, copies = follows.shape[:2]
    time = torch.arange(length, device=follows.device)
    begins = ~follows[..., 0] | (time % window == 0)[:, None]
    index = begins.flatten().nonzero().T + copies * time[:window, None]
    inside, index = index < begins.numel(), index.clamp(max=begins.numel() - 1)
    later = ~begins.flatten()[index] | (time[:window, None] == 0)
    return index, (inside & later).cumprod(0).bool()
