"""Games that bend the rules as people's do. Each docstring gives the best return."""

import gymnasium
import numpy as np
from games import THREE, Echo, Tiny, one_hot
from gymnasium import spaces

TWO, LINE = spaces.Discrete(2), spaces.Box(-np.inf, np.inf, (1,), np.float64)


def dice():
    """8. The answers are whole numbers, at both ends of a range and in its middle."""
    return Echo(done=spaces.Box(-2, 2, (2,), np.int32), answer=lambda cue: [2 * cue - 2, 2])


def dim_picture():
    """8. An image that is declared as bytes, and holds fractions."""
    return Echo(spaces.Box(0, 255, (3, 3), np.uint8), lambda cue: np.diag(one_hot(cue) * 0.6))


class Thermometer(Echo):
    """7.9. It reads about 300, and one time in fifty sends 1e9 or more in place of that."""

    def __init__(self):
        super().__init__(LINE)

    def observe(self, agent):
        broken = self.rng.random() < 0.02
        return [1e9 * (1 + self.rng.random()) if broken else 300.0 + self.cues[agent]]


def offset_echo(unit, origin=0.0):
    """8"""
    return Echo(LINE, lambda cue: [origin + unit * cue])


class Curfew(Echo):
    """10. The higher an action the more it pays. The second and third step alone have masks."""

    def observe(self, agent):
        return 0

    def info(self, agent):
        return {1: {"action_mask": [1, 0, 0]}, 2: {"action_mask": [1, 1, 0]}}.get(self.time, {})

    def outcome(self, actions):
        assert all(action <= (2, 0, 1, 2)[self.time - 1] for action in actions.values())
        return dict(actions), False


class Joystick(Echo):
    """8. One agent has buttons and a lever, inside a Dict. The other has a plain choice."""

    def __init__(self):
        super().__init__()
        buttons = spaces.Tuple([spaces.Discrete(3, start=1), spaces.MultiBinary(2)])
        self.done["a"] = spaces.Dict(lever=spaces.Box(10, 20, (1,)), buttons=buttons)

    def outcome(self, actions):
        (number, flags), lever = actions["a"]["buttons"], actions["a"]["lever"][0]
        cue = self.cues["a"]
        marks = number == cue + 1, flags.tolist() == [cue == 0, 1], (lever > 15) == (cue == 1)
        paid = {"a": sum(marks) / 3, "b": float(actions["b"] == self.cues["b"])}
        self.begin()
        return paid, False


class Pedals(Echo):
    """One agent plays a whole number and the other a fraction. Both see 1e8 plus their cue."""

    def __init__(self):
        super().__init__(LINE, lambda cue: np.array([1e8 + cue]))
        self.done = {"a": spaces.Box(0, 2, (1,), np.int64), "b": spaces.Box(0, 2, (1,))}

    def outcome(self, actions):
        paid = {agent: -abs(actions[agent][0] - self.cues[agent]) for agent in actions}
        self.begin()
        return paid, False


class Pot(Echo):
    """Three agents. At the end, a pot of 12 is shared out by who was right most often."""

    def __init__(self):
        super().__init__(agents=("p0", "p1", "p2"))

    def outcome(self, actions):
        right, _ = super().outcome(actions)
        self.points = {a: right[a] + (self.points[a] if self.time > 1 else 0.1) for a in right}
        total = sum(self.points.values())
        return {a: 12 * self.points[a] / total * (self.time == 4) for a in right}, False


class Tolls(Echo):
    """30. Each wrong answer costs a toll, paid to the other. If none is wrong, both get 15."""

    def outcome(self, actions):
        right, _ = super().outcome(actions)
        self.clean = (self.time == 1 or self.clean) and all(right.values())
        toll, prize = 0.5 * (right["a"] - right["b"]), 15 * (self.clean and self.time == 4)
        return {"a": prize + toll, "b": prize - toll}, False


class Hunt(Echo):
    """Two hunters gain what the prey loses, and the prey has rewards of its own besides."""

    def __init__(self):
        super().__init__(agents=("hunter_0", "hunter_1", "prey_0"))

    def outcome(self, actions):
        right, _ = super().outcome(actions)
        caught = right["hunter_0"] + right["hunter_1"]
        return {
            "hunter_0": caught,
            "hunter_1": caught,
            "prey_0": right["prey_0"] / 4 - caught,
        }, False


class LateDuel(Echo):
    """Nobody is paid until each copy has played `after` steps. Then points change hands."""

    def __init__(self, after=600):
        super().__init__()
        self.left = after

    def outcome(self, actions):
        right, _ = super().outcome(actions)
        self.left -= 1
        lead = (right["a"] - right["b"]) * (self.left < 0)
        return {"a": lead, "b": -lead}, False


class Doorway(Tiny):
    """10. Two agents see nothing, and are paid when both change their action at once."""

    def __init__(self):
        super().__init__(dict.fromkeys("ab", spaces.Discrete(1)), dict.fromkeys("ab", TWO))

    def observe(self, agent):
        return 0

    def outcome(self, actions):
        joint = actions["a"], actions["b"]
        before, self.last = (self.last if self.time > 1 else joint), joint
        paid = joint[0] != before[0] and joint[1] != before[1]
        return dict.fromkeys("ab", float(paid)), self.time == 21


class Orchard(Tiny):
    """12. Fell a tree at once for 2, or else harvest 6 from it on the sixtieth step."""

    def __init__(self):
        super().__init__(dict.fromkeys("ab", spaces.Box(0, 60, (2,))), dict.fromkeys("ab", TWO))

    def present(self):
        return list(self.seen) if self.time < 60 else []

    def begin(self):
        self.stands = dict.fromkeys("ab", 1)

    def observe(self, agent):
        return [self.time, self.stands[agent]]

    def outcome(self, actions):
        if self.time == 1:
            self.stands = dict(actions)
            return {agent: 2.0 * (1 - action) for agent, action in actions.items()}, False
        return {agent: 6.0 * self.stands[agent] * (self.time == 60) for agent in actions}, False


class SharedList(Echo):
    """`agents` is `possible_agents`, and those who finish are removed from it one by one."""

    def reset(self, seed=None, options=None):
        outcome = super().reset(seed)
        self.agents = self.possible_agents
        return outcome

    def step(self, actions):
        outcome = super().step(actions)
        for agent in set(self.possible_agents) - set(self.agents):
            self.possible_agents.remove(agent)
        return outcome


class Trio(gymnasium.Env):
    """6. Three unequal agents in one Gymnasium game. Agent i is done after i + 1 steps."""

    observation_space = spaces.Tuple([THREE, spaces.Box(0, 1, (3,)), THREE])
    action_space = spaces.Tuple([THREE, THREE, spaces.Discrete(4)])

    def look(self):
        self.cues = self.np_random.integers(3, size=3)
        return self.cues[0], one_hot(self.cues[1]), self.cues[2]

    def reset(self, *, seed=None):
        super().reset(seed=seed)
        self.time = 0
        return self.look(), {}

    def step(self, actions):
        assert actions in self.action_space
        paid = (np.array(actions) == self.cues) * (np.arange(3) >= self.time)
        self.time += 1
        return self.look(), paid, [self.time > agent for agent in range(3)], False, {}


class Visitor(Tiny):
    """Both are paid 1 a step for ever, but the guest's time is up after 2 steps, the host's 6."""

    def __init__(self, last_look=True):
        names = "guest", "host"
        super().__init__(dict.fromkeys(names, TWO), dict.fromkeys(names, TWO))
        self.last_look = last_look

    def observe(self, agent):
        return 1

    def step(self, actions):
        self.time += 1
        cut = {agent: self.time == {"guest": 2, "host": 6}[agent] for agent in actions}
        self.agents = [agent for agent in actions if not cut[agent]]
        seen = dict.fromkeys(actions if self.last_look else self.agents, 1)
        return seen, dict.fromkeys(actions, 1.0), dict.fromkeys(actions, False), cut, {}


class Marathon(Echo):
    """100, paid on the last of `length` steps."""

    def __init__(self, length=2100, declared=False):
        super().__init__(agents=("a",))
        self.stays, self.length = {"a": range(length)}, length
        self.max_cycles = length if declared else None

    def outcome(self, actions):
        return {"a": 100.0 * (self.time == self.length)}, False


def altered(step=None, reset=None):
    """Echo, whose steps and resets pass through these functions on their way out."""

    class Altered(Echo):
        def reset(self, seed=None, options=None):
            outcome = super().reset(seed)
            return reset(*outcome) if reset else outcome

        def step(self, actions):
            outcome = super().step(actions)
            return step(self, *outcome) if step else outcome

    return Altered
