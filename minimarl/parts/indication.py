"""Ways to tell a shared network which player it is (Terry et al. 2020, arXiv:2005.13625)."""

from typing import Literal

import torch
from torch import Tensor

# Not a `type` statement, through which typing.get_args could not list the kinds.
Indication = Literal[
    "identity", "binary", "geometric", "inversion", "replacement", "one-hot", "replacement-one-hot"
]


def indicate(x: Tensor, player: Tensor, players: int, kind: str) -> Tensor:
    """Mark grey levels x [batch, channel, ...], from 0 to 255, for each row's player.

    The paper marks the first of two players. With more, each has its own binary number of marks.
    """
    player = player.view(-1, *[1] * (x.ndim - 1))
    marks = [(players - 1 - player) >> bit & 1 for bit in range((players - 1).bit_length())]
    plane = torch.ones_like(x[:, :1])
    if kind == "binary":
        return torch.cat([x, *(255 * mark * plane for mark in marks)], 1)
    if kind == "geometric":
        place = sum(plane.cumsum(axis) - 1 for axis in range(1, x.ndim))  # row + column
        return torch.cat([x, *(255 * ((place + mark) % 2) for mark in marks)], 1)
    if kind == "inversion":
        return torch.cat([x, *(torch.where(mark > 0, 255 - x, x) for mark in marks)], 1)
    if kind.startswith("replacement") and players == 2:
        x = torch.where(player == (kind != "replacement"), 255 - x, x)  # with planes, the second
    elif kind.startswith("replacement") and players > 2:
        x = (x.clamp(0, 255) + 255 * player // players) % 256
    if kind.endswith("one-hot"):
        return torch.cat([x, *(255 * (player == each) * plane for each in range(players))], 1)
    return x
