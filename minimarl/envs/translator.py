"""Between a PettingZoo game's dictionaries and padded arrays."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from gymnasium import spaces

from minimarl.envs.reading import Reading, Tamer, scaled_down
from minimarl.envs.spaces import Actions, blank_of, check_space, parts_of, read
from minimarl.errors import GameFault, UsageError
from minimarl.interface import Array, GameSpec


def space_of(env: Any, kind: str, agent: Any) -> Any:
    try:
        space = getattr(env, kind)(agent)
    except (AttributeError, LookupError, NotImplementedError) as error:
        raise UsageError(
            f"The game has no {kind} for {agent!r} ({error!r}). "
            f"Give it a method {kind}(self, agent) that returns one of gymnasium.spaces."
        ) from error
    check_space(space)
    return space


def mask_in(observation: Any, info: Any) -> Any:
    for holder in (observation, info):
        if hasattr(holder, "get") and holder.get("action_mask") is not None:
            return holder["action_mask"]
    return None


class Translator:
    """Holds a game's agents in a fixed order, and pads each to the largest."""

    def __init__(self, env: Any, reading: Reading) -> None:
        agents = getattr(env, "possible_agents", None) or sorted(env.agents, key=str)
        self.index, self.reading = {agent: index for index, agent in enumerate(agents)}, reading
        self.obs_spaces = {agent: space_of(env, "observation_space", agent) for agent in agents}
        self.action_spaces = {
            agent: Actions(space_of(env, "action_space", agent), reading.as_declared)
            for agent in agents
        }
        blanks = [self.read(agent, blank_of(space)) for agent, space in self.obs_spaces.items()]
        self.only_bytes = all(each.dtype == np.uint8 for each in blanks)  # so far
        self.dtype = np.dtype(reading.dtype or ("uint8" if self.only_bytes else "float32"))
        shapes = {each.shape for each in blanks}  # unequal images are flattened
        shape = shapes.pop() if len(shapes) == 1 else (max(each.size for each in blanks),)
        own_shapes = [shape if len(shape) == 3 else (each.size,) for each in blanks]
        scales = reading.scales or []
        fit = [each.shape[1] for each in scales] == [shape[0]] * len(agents)  # or `check_fit` says
        self.tamers = list(map(Tamer, scales, own_shapes, strict=True)) if fit else []
        heads = tuple(each.heads for each in self.action_spaces.values())
        self.mask_size = max(map(len, heads)) * max(map(max, heads)) * reading.with_mask
        self.unseen_masks = False  # so far: some that forbade an action were in no observation
        shape = (shape[0] + self.mask_size, *shape[1:])
        self.spec = GameSpec(
            agents=tuple(map(str, agents)),
            obs_shape=shape,
            state_shape=(len(agents) * shape[0], *shape[1:]),
            heads=heads,
            continuous=any(each.continuous for each in self.action_spaces.values()),
        )
        self.choices = self.spec.full_mask()

    def blank(self, copies: int) -> tuple[Array, Array]:
        obs = np.zeros((copies, len(self.index), *self.spec.obs_shape), self.dtype)
        return obs, np.tile(self.choices, (copies, 1, 1, 1))

    def read(self, agent: Any, value: Any) -> Array:
        space = self.obs_spaces[agent]
        if isinstance(value, dict) and "observation" in value:
            declared = isinstance(space, spaces.Dict) and "observation" in space.spaces
            value = value if declared else value["observation"]  # it only came with its mask
        seen, size = read(space, value, self.reading.as_declared), self.reading.image_size
        return scaled_down(seen, size) if size and seen.ndim == 3 else seen

    def fill(self, obs: Array, mask: Array, observations: Any, infos: Any) -> None:
        """Write one copy into blanks: obs [agent, ...] and mask [agent, head, choice]."""
        for agent, index in self.index.items():
            if (value := observations.get(agent)) is None:
                continue
            try:
                self.write(obs[index], index, self.read(agent, value))
                if (given := mask_in(value, infos.get(agent))) is not None:
                    self.restrict(mask[index], agent, given)
                if self.mask_size:
                    obs[index, -self.mask_size :] = mask[index].ravel()
            except (ValueError, TypeError, LookupError) as error:
                reason = f"it lacks {error}" if isinstance(error, KeyError) else error
                raise GameFault(f"bad observation or mask for {agent!r}: {reason}") from error

    def restrict(self, mask: Array, agent: Any, given: Any) -> None:
        for head, legal in enumerate(self.action_spaces[agent].legal(given)):
            if legal.any() and not legal.all():  # a finished agent's may be all zero
                mask[head, : len(legal)] = legal
                self.unseen_masks |= "action_mask" not in parts_of(self.obs_spaces[agent])

    def write(self, place: Array, index: int, seen: Array) -> None:
        if seen.dtype != np.uint8:
            self.only_bytes = False
            if self.dtype == np.uint8 and (seen != seen.astype(np.uint8)).any():
                raise ValueError(f"it was bytes, and is now {seen.dtype}; declare a Box of floats")
        if self.tamers:
            seen = self.tamers[index](seen if place.ndim == 3 else seen.ravel())
        place.reshape(-1)[: seen.size] = seen.ravel()

    def actions(self, action: Array, agents: Iterable[Any]) -> dict[Any, Any]:
        return {a: self.action_spaces[a].action(action[self.index[a]]) for a in agents}
