"""The built-in games by name. Importing this costs nothing, so listing them is quick."""

from typing import NamedTuple


class Entry(NamedTuple):
    where: str  # module:class
    summary: str
    random: float  # the score of uniformly random play, under the game's usual options
    best: float | None
    best_is: str = "optimal"

    @property
    def family(self) -> str:
        return self.where.split(":")[0]


GAMES = {
    "two-step": Entry("matrix:TwoStep", "a safe 7, or a risky 8 one step later", 4.75, 8),
    "climbing": Entry("matrix:Climbing", "the best payoff lies between penalties", -31 / 9, 11),
    "penalty": Entry("matrix:Penalty", "two best payoffs; mixing them is fined", -178 / 9, 10),
    "prisoners-dilemma": Entry("matrix:PrisonersDilemma", "defection dominates", 2.25, 3),
    "matching-pennies": Entry("matrix:MatchingPennies", "zero-sum; no pure equilibrium", 0, 0),
    "checkers": Entry("grid:Checkers", "one agent clears lemons for the other", -2.1, 86.26),
    "switch2": Entry("grid:Switch2", "two agents share a narrow corridor", -9.1, 8.3),
    "switch4": Entry("grid:Switch4", "four agents share it; needs memory", -19.0, 16.1),
    "predator-prey": Entry("grid:PredatorPrey", "two hunters must strike together", -10.6, None),
    "spread": Entry(
        "particles:Spread", "cover landmarks without bumping", -79.5, -21.6, "scripted"
    ),
    "speaker-listener": Entry(
        "particles:SpeakerListener",
        "one sees the goal, the other can move",
        -79.6,
        -14.8,
        "scripted",
    ),
    "schedule": Entry(
        "particles:Schedule", "one agent tells two others where to go", -364.7, -54.2, "scripted"
    ),
    "lava": Entry("lava:Lava", "one agent crosses fields of lava", 0.066, 1),
    "catch": Entry("catch:Catch", "two paddles on one small screen", -14 / 9, 2),
}

# Options that change only what agents see, so that the scores above still hold.
VIEW_OPTIONS = {"full_view", "clock"}
