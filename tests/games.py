"""Tiny games with known right answers, written as users write them."""

import random

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

THREE = spaces.Discrete(3)


class Tiny(ParallelEnv):
    """Checks every action that it is sent. Subclasses give `observe` and `outcome`."""

    metadata = {"name": "tiny", "is_parallelizable": True}  # noqa: RUF012
    render_mode = None

    def __init__(self, seen, done):
        self.seen, self.done, self.possible_agents = seen, done, list(seen)

    def observation_space(self, agent):
        return self.seen[agent]

    def action_space(self, agent):
        return self.done[agent]

    def present(self):
        return list(self.seen)

    def info(self, agent):
        return {}

    def begin(self):
        pass

    def reset(self, seed=None, options=None):
        assert seed is None or type(seed) is int
        self.rng, self.time = np.random.default_rng(seed), 0
        self.begin()
        self.agents = self.present()
        return {a: self.observe(a) for a in self.agents}, {a: self.info(a) for a in self.agents}

    def step(self, actions):
        assert set(actions) == set(self.agents)
        assert all(self.done[agent].contains(action) for agent, action in actions.items())
        self.time += 1
        paid, cut = self.outcome(actions)
        staying = self.present()
        told = list(dict.fromkeys(self.agents + staying))
        self.agents = [] if cut else staying
        columns = (
            self.observe,
            lambda a: paid.get(a, 0),
            lambda a: a not in staying,
            lambda a: cut,
            self.info,
        )
        return tuple({agent: column(agent) for agent in told} for column in columns)


class Echo(Tiny):
    """Each agent is shown a cue from 0 to 2, and is paid 1 for answering it. Four steps.

    `show` turns a cue into an observation, and `answer` into the right action.
    """

    def __init__(self, seen=THREE, show=int, done=THREE, answer=int, agents=("a", "b")):
        super().__init__(dict.fromkeys(agents, seen), dict.fromkeys(agents, done))
        self.show, self.answer = dict.fromkeys(agents, show), dict.fromkeys(agents, answer)
        self.stays = dict.fromkeys(agents, range(4))

    def present(self):
        return [agent for agent, times in self.stays.items() if self.time in times]

    def begin(self):
        self.cues = {agent: int(self.rng.integers(3)) for agent in self.seen}

    def observe(self, agent):
        return self.show[agent](self.cues[agent])

    def outcome(self, actions):
        paid = {a: float(np.allclose(actions[a], self.answer[a](self.cues[a]))) for a in actions}
        self.begin()
        return paid, False


def one_hot(cue, size=3):
    return np.eye(size, dtype=np.float32)[cue]


def vector_echo(**options):
    return Echo(spaces.Box(0, 1, (3,)), one_hot, **options)


def picture(cue, shape=(12, 12, 3)):
    image = np.zeros(shape, np.uint8)
    image[4 * cue : 4 * cue + 4] = 200
    return image


def unequal():
    game = Echo()
    game.seen["b"], game.show["b"] = spaces.Box(0, 1, (7,)), lambda cue: one_hot(cue + 4, 7)
    game.done["a"], game.answer["a"] = spaces.Discrete(2), lambda cue: cue % 2
    game.done["b"], game.answer["b"] = spaces.MultiDiscrete([5, 2]), lambda cue: [cue + 2, cue % 2]
    return game


def come_and_go():
    """Six answers in all; one of them is the only reward that `early` ever gets."""
    game = Echo(agents=("early", "steady", "late"))
    game.stays = {"early": range(1), "steady": range(3), "late": range(2, 4)}
    return game


class Aim(Echo):
    """Echo with continuous answers in unequal bounds, paid 1 less the miss as a share of them."""

    def __init__(self):
        bounds = spaces.Box(np.float32([-3, 10]), np.float32([-1, 20]))
        super().__init__(done=bounds, answer=lambda cue: [-2.6 + 0.6 * cue, 18 - 2 * cue])

    def outcome(self, actions):
        misses = {a: (actions[a] - self.answer[a](self.cues[a])) / [2, 10] for a in actions}
        self.begin()
        return {agent: 1 - np.abs(miss).sum() for agent, miss in misses.items()}, False


class Untidy(Echo):
    """Echo with odd names, dictionaries in any order, and one array changed in place."""

    def __init__(self):
        super().__init__(spaces.Box(0, 1, (3,)), one_hot, agents=(("z", 9), 4))
        self.arrays = {agent: np.zeros(3, np.float32) for agent in self.seen}
        self.shuffler = random.Random(0)

    def observe(self, agent):
        self.arrays[agent][:] = super().observe(agent)
        return self.arrays[agent]

    def step(self, actions):
        columns = super().step(actions)
        self.shuffler.shuffle(self.agents)
        return tuple(dict(self.shuffler.sample(list(each.items()), len(each))) for each in columns)


class LockedRoom(Tiny):
    """In the hall, action 0 pays 1 and ends the game, and action 1 leads to the room.

    There action 1 pays 10, but only if the episode began there: from the hall it is masked.
    A target that ignores the mask takes the door for a way to the 10.
    """

    HALL, ROOM, OUT = range(3)

    def __init__(self, in_observation=False, agents="ab"):
        both = spaces.Dict(observation=THREE, action_mask=spaces.MultiBinary(2))
        super().__init__(
            dict.fromkeys(agents, both if in_observation else THREE),
            dict.fromkeys(agents, spaces.Discrete(2)),
        )
        self.in_observation = in_observation

    def begin(self):
        self.place = {agent: int(self.rng.integers(2)) for agent in self.seen}

    def present(self):
        return [agent for agent in self.seen if self.place[agent] != self.OUT]

    def mask(self, agent):
        here = self.place[agent] != self.OUT
        return np.int8([here, here and self.time == 0])

    def info(self, agent):
        return {} if self.in_observation else {"action_mask": self.mask(agent)}

    def observe(self, agent):
        place = self.place[agent]
        return (
            {"observation": place, "action_mask": self.mask(agent)}
            if self.in_observation
            else place
        )

    def outcome(self, actions):
        paid = {}
        for agent, action in actions.items():
            assert self.time == 1 or action == 0, "an illegal action"
            in_hall = self.place[agent] == self.HALL
            paid[agent] = 1 - action if in_hall else 10 * action
            self.place[agent] = self.ROOM if in_hall and action else self.OUT
        return paid, False


class Pension(Tiny):
    """Costs the team 2 to join, then pays it 1 for ever; only its time limit ever ends it."""

    def __init__(self, limit=4, agents="ab"):
        super().__init__(*[dict.fromkeys(agents, spaces.Discrete(2))] * 2)
        self.limit = limit

    def observe(self, agent):
        return min(self.time, 1)

    def outcome(self, actions):
        share = (-2 if self.time == 1 else 1) / len(actions)
        return dict.fromkeys(actions, share), self.time == self.limit


class Duel(Echo):
    """Echo in which each point comes out of the other's pocket."""

    def outcome(self, actions):
        paid, cut = super().outcome(actions)
        return {"a": paid["a"] - paid["b"], "b": paid["b"] - paid["a"]}, cut


class Recall(Echo):
    """The cue shows only at the first step, and only the last step's answer is paid."""

    def observe(self, agent):
        return self.cues[agent] if self.time == 0 else 0

    def outcome(self, actions):
        return {a: float(self.time == 4 and actions[a] == self.cues[a]) for a in actions}, False


class Gamble(Echo):
    """One step. Action 0 pays 1 four times in ten; the others pay 0.3."""

    def __init__(self):
        super().__init__(agents=("a",))
        self.stays = {"a": range(1)}

    def outcome(self, actions):
        return {"a": 0.3 if actions["a"] else float(self.rng.random() < 0.4)}, False


class Faulty(Echo):
    """Goes wrong for agent b at step 3 of an episode, once each copy has played `after` steps."""

    def __init__(self, fault, after=0):
        super().__init__(spaces.Box(0, 1, (3,)), one_hot)
        self.fault, self.left = fault, after

    def step(self, actions):
        seen, paid, *rest = super().step(actions)
        self.left -= 1
        if self.left < 0 and self.time == 3:
            if self.fault == "raise":
                raise KeyError("the simulator lost b")
            seen["b"] = {"nan": np.full(3, np.nan), "shape": np.zeros(4)}.get(self.fault, seen["b"])
            paid["b"] = np.nan if self.fault == "reward" else paid["b"]
        return seen, paid, *rest


class GlobalDice(gymnasium.Env):
    """A Gymnasium game that draws on NumPy's global generator. The best return is 1."""

    observation_space = action_space = THREE

    def reset(self, seed=None, options=None):
        self.cue = np.random.randint(3)
        return self.cue, {}

    def step(self, action):
        return 0, np.float32(action == self.cue), True, False, {}
