"""Between a PettingZoo game's dictionaries and padded arrays."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from minimarl.errors import UsageError
from minimarl.interface import Array, GameSpec


def heads_of(space: Any) -> tuple[int, ...]:
    if isinstance(space, spaces.Discrete):
        return (int(space.n),)
    if isinstance(space, spaces.MultiDiscrete):
        return tuple(space.nvec.ravel().tolist())
    if isinstance(space, spaces.Box) and space.is_bounded():
        return (1,) * space.low.size
    raise UsageError(f"Actions must be Discrete, MultiDiscrete or a bounded Box, not {space}.")


def action_in(space: Any, heads: Array) -> Any:
    """An action in the game's own numbering or bounds."""
    if isinstance(space, spaces.Discrete):
        return int(space.start + heads[0])
    own = heads[: np.prod(space.shape, dtype=int)].reshape(space.shape)
    if isinstance(space, spaces.MultiDiscrete):
        return (space.start + own).astype(space.dtype)
    scaled = space.low + (own + 1) / 2 * (space.high - space.low)
    return np.clip(scaled.astype(space.dtype), space.low, space.high)


def read(space: Any, value: Any) -> Array:
    """One observation as an image [channel, height, width], or else as a vector."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        pairs = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
        parts = {k: read(s, value[k]) for k, s in pairs if type(s).__name__ != "MissionSpace"}
        seen = [part for key, part in parts.items() if key != "action_mask"]
        lone_image = [part.ndim for part in seen] == [3]
        return seen[0] if lone_image else np.concatenate([*parts.values()], None)
    if not isinstance(space, spaces.Box):
        if value not in space or not space.is_np_flattenable:
            raise UsageError(f"An observation needs a fixed size and to lie in {space}: {value}")
        return np.asarray(spaces.flatten(space, value))
    array = np.asarray(value, np.uint8 if space.dtype == np.uint8 else np.float32)
    if array.shape != space.shape or not np.isfinite(array).all():
        raise ValueError(f"it must be finite with shape {space.shape}, but is {array!r:.200}")
    if array.ndim == 3:  # channels are the shorter of the outer axes
        return array if array.shape[0] < array.shape[2] else array.transpose(2, 0, 1)
    return array[None] if array.ndim == 2 and array.dtype == np.uint8 else array.ravel()


class Translator:
    """Holds a game's agents in a fixed order, and pads each to the largest."""

    def __init__(self, env: Any) -> None:
        agents = getattr(env, "possible_agents", None) or sorted(env.agents, key=str)
        self.index = {agent: index for index, agent in enumerate(agents)}
        self.obs_spaces = {agent: env.observation_space(agent) for agent in agents}
        self.action_spaces = {agent: env.action_space(agent) for agent in agents}
        boxes = {isinstance(space, spaces.Box) for space in self.action_spaces.values()}
        if len(boxes) > 1:
            raise UsageError("Some agents have Box actions and others discrete ones; use one kind.")
        seen = self.obs_spaces.values()  # a Box with the widest bounds cannot be sampled
        samples = [read(s, s.low > 0 if isinstance(s, spaces.Box) else s.sample()) for s in seen]
        self.dtype = np.uint8 if all(each.dtype == np.uint8 for each in samples) else np.float32
        shapes = {each.shape for each in samples}  # unequal images are flattened
        shape = shapes.pop() if len(shapes) == 1 else (max(each.size for each in samples),)
        names, heads = tuple(map(str, agents)), tuple(map(heads_of, self.action_spaces.values()))
        self.spec = GameSpec(names, shape, (len(names) * shape[0], *shape[1:]), heads, any(boxes))
        self.choices = self.spec.full_mask()

    def blank(self, copies: int) -> tuple[Array, Array]:
        obs = np.zeros((copies, len(self.index), *self.spec.obs_shape), self.dtype)
        return obs, np.tile(self.choices, (copies, 1, 1, 1))

    def fill(self, obs: Array, mask: Array, observations: Any, infos: Any) -> None:
        """Write one copy's observations into obs [agent, ...] and mask [agent, head, choice]."""
        for agent in self.index.keys() & observations.keys():
            index, value = self.index[agent], observations[agent]
            holders = infos.get(agent) or {}, value if isinstance(value, Mapping) else {}
            try:
                seen = read(self.obs_spaces[agent], value)
                obs[index].reshape(-1)[: seen.size] = seen.ravel()
                for holder in (each for each in holders if "action_mask" in each):
                    legal = np.concatenate([*holder["action_mask"]], None)
                    if legal.any():  # a finished agent's may be all zero; it keeps its last
                        heads = len(self.spec.heads[index])
                        mask[index, :heads][self.choices[index, :heads]] = legal
            except (ValueError, TypeError, LookupError) as error:
                raise ValueError(f"bad observation or mask for {agent!r}: {error}") from error

    def actions(self, action: Array, agents: Iterable[Any]) -> dict[Any, Any]:
        return {a: action_in(self.action_spaces[a], action[self.index[a]]) for a in agents}
