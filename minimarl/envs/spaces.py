"""Every kind of Gymnasium space, as the arrays and action heads that learners use."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from minimarl.errors import UsageError
from minimarl.interface import Array

MOST_CHOICES = 1024  # a wider range of whole numbers is played as a number, and rounded
LARGEST = 1e18  # of an observation; the square of a larger one overflows a float32


def parts_of(space: Any) -> dict[Any, Any]:
    """The spaces inside a Dict, Tuple or OneOf."""
    if isinstance(space, spaces.Dict):
        return dict(space.spaces)
    return dict(enumerate(space.spaces)) if isinstance(space, spaces.Tuple | spaces.OneOf) else {}


def check_space(space: Any) -> None:
    if type(space).__module__.split(".")[0] == "gym":
        raise UsageError(f"{space} is from the old gym package. Import spaces from gymnasium.")
    if not isinstance(space, spaces.Space):
        raise UsageError(f"A space must be one of gymnasium.spaces, not {space!r:.60}.")
    for part in parts_of(space).values():
        check_space(part)


class Actions:
    """An action space as a row of heads. Each is a choice, or else a number in [-1, 1].

    `as_declared` plays a Box of whole numbers as any other, and truncates.
    """

    def __init__(self, space: Any, as_declared: bool = False) -> None:
        self.space, self.as_declared = space, as_declared
        self.parts = {key: Actions(part, as_declared) for key, part in parts_of(space).items()}
        self.continuous: bool = any(part.continuous for part in self.parts.values())
        sizes: Any
        if self.parts:
            which = [len(self.parts)] if isinstance(space, spaces.OneOf) else []
            sizes = [*which, *(size for part in self.parts.values() for size in part.heads)]
        elif isinstance(space, spaces.Discrete):
            self.start, sizes = space.start, [space.n]
        elif isinstance(space, spaces.MultiDiscrete):
            self.start, sizes = space.start, space.nvec
        elif isinstance(space, spaces.MultiBinary):
            self.start, sizes = 0, [2] * np.prod(space.shape)
        elif isinstance(space, spaces.Box) and space.is_bounded():
            counts = space.high.astype(float) - space.low + 1
            self.continuous = space.dtype.kind == "f" or as_declared or counts.max() > MOST_CHOICES
            self.start, sizes = space.low, np.ones_like(counts) if self.continuous else counts
        else:
            raise UsageError(
                "Actions must be Discrete, MultiDiscrete, MultiBinary or a bounded Box, or a "
                f"Tuple, Dict or OneOf of those, not {space}."
            )
        self.heads: tuple[int, ...] = tuple(np.ravel(sizes).astype(int).tolist())

    def action(self, heads: Array) -> Any:
        """An action in the game's own form, numbering and bounds."""
        space = self.space
        if isinstance(space, spaces.Discrete):
            return int(self.start) + int(heads[0]) * (self.heads[0] > 1)
        if self.parts:
            own = self.split(heads[isinstance(space, spaces.OneOf) :])
            played = {key: part.action(own[key]) for key, part in self.parts.items()}
            if isinstance(space, spaces.OneOf):
                which = int(heads[0]) * (self.heads[0] > 1)
                return np.int64(which), played[which]
            return played if isinstance(space, spaces.Dict) else tuple(played.values())
        heads = heads[: len(self.heads)]
        if not self.continuous:  # beside numbers, a head with one choice holds a number too
            chosen = heads.astype(int) * (np.array(self.heads) > 1)
            return np.asarray(self.start + chosen.reshape(space.shape), space.dtype)
        share = (heads.reshape(space.shape) + 1) / 2
        if space.dtype.kind == "f" or self.as_declared:
            value = space.low + share * (space.high - space.low)
        else:
            value = np.floor(space.low + share * (space.high.astype(float) - space.low + 1))
        return np.asarray(np.clip(value, space.low, space.high), space.dtype)

    def split(self, heads: Array) -> dict[Any, Array]:
        ends = np.cumsum([len(part.heads) for part in self.parts.values()])
        return dict(zip(self.parts, np.split(heads, ends), strict=False))

    def legal(self, mask: Any) -> list[Array]:
        """A mask, nested as the space is, joined or in rows, as one array for each head."""
        if mask is None:
            return [np.ones(size, bool) for size in self.heads]
        in_parts = isinstance(mask, tuple | list) and not np.isscalar(mask[0])
        if self.parts and not isinstance(self.space, spaces.OneOf):
            if in_parts and len(mask) == len(self.parts):
                mask = dict(zip(self.parts, mask, strict=True))
            if isinstance(mask, Mapping):
                return [row for k, part in self.parts.items() for row in part.legal(mask.get(k))]
        if in_parts and len(mask) == len(self.heads):
            rows = [np.ravel(row) for row in mask]
        else:
            rows = self.rows(np.concatenate(mask, None) if in_parts else np.ravel(mask))
        for row, size in zip(rows, self.heads, strict=True):
            if len(row) < size or row[size:].any():
                raise ValueError(f"the mask {row} does not fit a choice of {size}")
        return [row[:size] != 0 for row, size in zip(rows, self.heads, strict=True)]

    def rows(self, joined: Array) -> list[Array]:
        count = len(self.heads)
        if len(joined) == sum(self.heads):
            edges = itertools.pairwise([0, *itertools.accumulate(self.heads)])
            return [joined[start:end] for start, end in edges]
        if isinstance(self.space, spaces.MultiBinary) and len(joined) == count:
            return list(np.stack([joined != 1, joined != 0], -1))  # Gymnasium's 0, 1, or 2: either
        if len(joined) % count:
            raise ValueError(f"a mask of {len(joined)} does not fit choices of {self.heads}")
        return list(joined.reshape(count, -1))  # padded to one length


def is_mission(space: Any) -> bool:
    """MiniGrid's sentence, which is left out."""
    return any(kind.__name__ == "MissionSpace" for kind in type(space).__mro__)


def blank_of(space: Any) -> Any:
    """Some value of a space. One with the widest bounds cannot be sampled."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return {key: blank_of(part) for key, part in parts_of(space).items()}
    if isinstance(space, spaces.Box):
        return np.zeros(space.shape, space.dtype)
    if not is_mission(space) and not space.is_np_flattenable:
        raise UsageError(f"An observation needs a fixed size, and {space} has none. Pad it.")
    return None if is_mission(space) else space.sample()


def read(space: Any, value: Any, as_declared: bool = False) -> Array:
    """One observation as an image [channel, height, width], or else as a vector."""
    if isinstance(space, spaces.Box):
        return read_box(space, value, as_declared)
    if isinstance(space, spaces.Discrete):
        return read_choice(value, space, space.start, space.n)
    if isinstance(space, spaces.Dict | spaces.Tuple):
        wanted = {key: part for key, part in parts_of(space).items() if not is_mission(part)}
        parts = {key: read(part, value[key], as_declared) for key, part in wanted.items()}
        seen = [part for key, part in parts.items() if key != "action_mask"]
        lone_image = [part.ndim for part in seen] == [3]
        return seen[0] if lone_image else np.concatenate([*parts.values()], None)
    if isinstance(space, spaces.MultiDiscrete):
        heads = zip(np.ravel(value), space.start.flat, space.nvec.flat, strict=True)
        return np.concatenate(
            [read_choice(each, space, start, size) for each, start, size in heads]
        )
    if value not in space:
        raise ValueError(f"{value} does not lie in {space}")
    return np.asarray(spaces.flatten(space, value))


def read_choice(value: Any, space: Any, start: Any, size: Any) -> Array:
    index = np.asarray(value).item() - int(start)
    if not 0 <= index < size or index % 1:
        raise ValueError(f"{value} does not lie in {space}")
    vector = np.zeros(size, np.float32)
    vector[int(index)] = 1
    return vector


def read_box(space: spaces.Box, value: Any, as_declared: bool) -> Array:
    """Values are taken as they come, whatever type and bounds the space gives them."""
    array, of_bytes = np.asarray(value), space.dtype.char == "B"
    if array.dtype.kind not in "biuf" or array.shape != space.shape:
        raise ValueError(f"it must be numbers of shape {space.shape}, but is {value!r:.200}")
    if array.dtype.kind == "f" and not (largest := float(np.abs(array).max(initial=0))) <= LARGEST:
        raise ValueError(f"it holds {largest:g}, and must be finite and within ±{LARGEST:g}")
    if of_bytes and array.dtype != np.uint8:
        codes = array.ndim > 1 and array.dtype.kind != "f" and (array % 256 == array).all()
        array = array.astype(np.uint8) if codes or as_declared else array
    if array.ndim == 3:  # channels are the shorter of the outer axes
        return array if array.shape[0] < array.shape[2] else array.transpose(2, 0, 1)
    return array[None] if array.ndim == 2 and of_bytes else array.ravel()
