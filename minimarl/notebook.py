"""What lessons need: checked parameters, verdicts, listings of the real code, and displays."""

import ast
import inspect
import tempfile
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from IPython import get_ipython
from IPython.display import Markdown
from numpy.typing import ArrayLike

from minimarl.envs.drawing import AGENT_COLOURS
from minimarl.errors import UsageError, match
from minimarl.settings import Count, Seed, convert
from minimarl.training.plots import COLOURS
from minimarl.training.recorded import draw_band, recorded_seeds
from minimarl.training.replays import Animation

__all__ = [
    "AGENT_COLOURS",
    "COLOURS",
    "Animation",
    "Lesson",
    "Verdict",
    "action_values",
    "draw_band",
    "episode",
    "listing",
    "recorded_seeds",
    "table",
]

PARAMETERS = ("seed", "out", "steps")


class Lesson:
    """A lesson's parameters, however papermill typed them. `**lesson` passes them to `train`."""

    def __init__(self, seed: Any, out: Any, steps: Any) -> None:
        for name in injected_names():
            if match("lesson parameter", name, PARAMETERS) != name:
                raise UsageError(f"Write the parameter {name!r} in lower case.")
        self.seed: int = convert("seed", seed, Seed)
        self.steps: int | None = convert("steps", steps, Count | None)
        self.out = Path(str(out))

    def keys(self) -> tuple[str, ...]:
        return PARAMETERS

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)

    def folder(self, name: str) -> Path:
        """A new folder under `out`, so that lessons that run at once never share a sweep."""
        self.out.mkdir(parents=True, exist_ok=True)
        return self.out / Path(tempfile.mkdtemp(prefix=f"{name}-", dir=self.out)).name

    def check(self, holds: Any, claim: str) -> None:
        """Assert a claim about training. It stands aside for other seeds and run lengths."""
        if not holds and self.seed == 0 and self.steps is None:
            raise AssertionError(f"The lesson claims that {claim}, and this run disagrees.")


@dataclass(frozen=True)
class Verdict:
    """What an exercise's check says of an answer. It is true if the answer is right."""

    right: Any
    evidence: str

    def __bool__(self) -> bool:
        return bool(self.right)

    def __repr__(self) -> str:
        return f"{'Right' if self else 'Not yet'}: {self.evidence}."


def injected_names() -> list[str]:
    """The parameters that papermill has set. It only warns about one that a lesson lacks."""
    shell = get_ipython()
    cells = (
        [cell for cell in shell.user_ns["In"] if cell.startswith("# Parameters\n")] if shell else []
    )
    nodes = [node for cell in cells for node in ast.walk(ast.parse(cell))]
    return [
        node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    ]


def listing(*things: Any) -> Markdown:
    """The source of functions or classes, read from the objects that really run."""
    code = "\n".join(textwrap.dedent(inspect.getsource(thing)) for thing in things)
    return Markdown(f"```python\n{code}```")


def table(
    values: ArrayLike,
    rows: Iterable[Any],
    columns: Iterable[Any],
    corner: str = "",
    digits: int = 1,
) -> Markdown:
    """A matrix with named rows and columns."""
    head = [corner, *map(str, columns)]
    body = [
        [f"**{name}**", *(f"{round(value, digits) + 0:.{digits}f}" for value in line)]
        for name, line in zip(rows, np.asarray(values, float), strict=True)
    ]
    rule = [":--"] + ["--:"] * (len(head) - 1)
    return Markdown("\n".join(f"| {' | '.join(line)} |" for line in [head, rule, *body]))


def episode(run: Any, seed: int = 0) -> tuple[list[Any], list[Any], list[Any]]:
    """One episode: the observations of those who act, their actions, and the rewards."""
    env, views, actions, rewards = run.game.env(), [], [], []
    observations, infos = env.reset(seed=seed)
    policy = run.policy
    policy.reset()
    while env.agents:
        views.append({agent: observations[agent] for agent in env.agents})
        actions.append(policy(observations, infos))
        observations, paid, _, _, infos = env.step(actions[-1])
        rewards.append(paid)
    return views, actions, rewards


def action_values(run: Any, views: Sequence[Mapping[str, Any]]) -> np.ndarray:
    """What a Q-learning run's agents expect along an episode, [time, agent, action], as returns.

    `views` holds the observations at each step, from the start. One who has left has NaN.
    """
    agents, memory, values = run.spec.agents, None, []
    for view in views:
        obs, mask = run.player.translator.blank(1)
        run.player.translator.fill(obs[0], mask[0], view, infos={})
        q, memory = run.learner.q.step(obs, memory)
        values.append(np.where([[agent in view] for agent in agents], q[0, :, 0], np.nan))
    return np.array(values) * run.learner.unit.size
