"""A run is reused, or goes on, only if nothing that it came from has changed."""

import importlib
import linecache
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import games
import gymnasium
import nbformat
import pytest
from nbclient import NotebookClient

import minimarl
from minimarl.envs.choice import GameChoice
from minimarl.training import sources
from minimarl.training.algorithm import AlgorithmChoice
from minimarl.training.fingerprint import origin_of
from minimarl.training.plan import Plan

BRIEF = dict(steps=32, evaluations=1, score_episodes=2, quiet=True)
PAYER = """
import gymnasium
class Payer(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(1)
    def reset(self, seed=None, options=None):
        return 0, {}
    def step(self, action):
        from wages import PAY
        return 0, PAY, True, False, {}
"""


def fingerprint(thing):
    return origin_of(thing).digest(as_loaded=True)


@pytest.fixture
def payer(tmp_path, monkeypatch):
    """A registered game in one module, whose reward is in another."""
    monkeypatch.syspath_prepend(tmp_path)
    Path("payer.py").write_text(PAYER)
    Path("wages.py").write_text("PAY = 2")
    gymnasium.register("Payer-v0", "payer:Payer")
    yield importlib.import_module("payer")
    del gymnasium.registry["Payer-v0"], sys.modules["payer"]
    sys.modules.pop("wages", None)


def test_every_way_of_naming_a_game_follows_edits_to_what_it_imports(payer):
    Path("builder.py").write_text(
        "import gymnasium\ndef build(): return gymnasium.make('Payer-v0')"
    )
    Path("wrapper.py").write_text("def make():\n    import builder\n    return builder.build()")
    names = [
        "Payer-v0",
        "payer:Payer-v0",
        "payer:Payer",
        "payer.py:Payer",
        lambda: gymnasium.Wrapper(payer.Payer()),
        lambda: gymnasium.make("Payer-v0"),
        "wrapper.py:make",
    ]

    def digests():
        plans = (Plan(AlgorithmChoice("iql"), GameChoice(name), {}) for name in names)
        return [plan.digests_now(as_loaded=False) for plan in plans]

    before = digests()
    assert digests() == before
    Path("wages.py").write_text("PAY = 100")
    assert all(old != new for old, new in zip(before, digests(), strict=True))


@pytest.mark.slow
def test_a_sweep_trains_again_after_an_edit_and_not_on_a_stale_import(payer):
    sweep = partial(minimarl.sweep, "random", "Payer-v0", seeds=[0], **BRIEF)
    assert minimarl.train("random", "Payer-v0", **BRIEF).score == 2
    assert [run.path.name for run in sweep()] == ["random_Payer-v0_seed0"]
    Path("wages.py").write_text("PAY = 100")
    assert minimarl.train("random", "Payer-v0", **BRIEF).score == 2  # as Python has it loaded
    assert sweep()[0].score == 100
    assert {row["mean"] for row in minimarl.scores("runs")} == {2, 100}


def test_an_upgrade_or_an_edited_data_file_makes_another_run(monkeypatch):
    def digests(game, **options):
        return Plan(AlgorithmChoice("iql"), GameChoice(game, options), {}).digests

    Path("map.txt").write_text("..#")
    before = digests("climbing"), digests(games.Echo, map="map.txt")["env"]
    Path("map.txt").write_text("#..")
    monkeypatch.setattr(sources, "LIBRARY_AS_LOADED", "another release")
    assert digests("climbing") != before[0]
    assert digests(games.Echo, map="map.txt")["env"] != before[1]


def test_fingerprints_tell_closures_partials_and_neighbouring_lambdas_apart():
    def make(limit):
        return lambda: games.Pension(limit)

    assert fingerprint(make(3)) == fingerprint(make(3)) != fingerprint(make(4))

    @dataclass(slots=True)
    class Factory:
        limit: int

    assert fingerprint(Factory(3)) == fingerprint(Factory(3)) != fingerprint(Factory(4))
    assert fingerprint(partial(games.Pension, 3)) != fingerprint(partial(games.Pension, 4))
    assert fingerprint(lambda: games.Pension(3)) != fingerprint(lambda: games.Pension(4))


CELL = """
import functools, numpy as np
rng, seed, SIZE = np.random.default_rng(), {seed}, {3}
class Rules:
    def pay(self): return {0}
rules = Rules()
class Game:
    agents: list[str]
    def __call__(self): return {1}
    @functools.cached_property
    def size(self): return [{2} * SIZE for _ in "ab"]
    def reset(self, seed): np.random.seed(seed); return rng.random(), rules.pay()
"""


@pytest.mark.parametrize("has_text", [True, False])
def test_in_a_notebook_fingerprints_follow_edits_and_nothing_else(has_text, monkeypatch):
    def of(*numbers, seed=0, above=""):
        text, cell = above * has_text + CELL.format(*numbers, seed=seed), f"<cell {has_text}>"
        if has_text:
            monkeypatch.setitem(linecache.cache, cell, (0, None, text.splitlines(True), cell))
        exec(compile(text, cell, "exec"), names := {"__name__": "__main__"})
        return fingerprint(names["Game"])

    assert of(1, 1, 1, 1) == of(1, 1, 1, 1, above="# a comment\n")
    assert of(1, 1, 1, 1) == of(1, 1, 1, 1, seed=5 * has_text)
    edits = [(1, 1, 1, 1), (2, 1, 1, 1), (1, 2, 1, 1), (1, 1, 2, 1), (1, 1, 1, 2)]
    assert len({of(*numbers) for numbers in edits}) == 5


@pytest.mark.slow
def test_an_interrupted_cell_says_one_line_and_goes_on_unless_its_code_has_changed():
    setup = (
        "import signal, minimarl\n"
        "from minimarl.training.progress import Progress\n"
        "from minimarl.algorithms.vdn import VDN\n"
        "first_steps = []\n"
        "def stop_at(limit):\n"
        "    first_steps.append(None)\n"
        "    def show(self, done):\n"
        "        first_steps[-1] = first_steps[-1] or done\n"
        "        if done >= limit: signal.raise_signal(signal.SIGINT)\n"
        "    Progress.show = staticmethod(lambda done: show(None, done))\n"
    )
    method = "class Mine(VDN):\n    def loss(self, batch): return {} * super().loss(batch)"
    train = "stop_at({}); minimarl.train(Mine, 'climbing', steps=640, lr={})"
    cells = [
        setup,
        method.format(1),
        train.format(320, 0.01),
        train.format(999, 0.02),  # another setting
        method.format(2),
        train.format(999, 0.01),  # other code
        method.format(1),
        train.format(999, 0.01),
        "print(first_steps)",
    ]
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)])
    NotebookClient(notebook, allow_errors=True).execute()
    (error,) = (out for cell in notebook.cells for out in cell.outputs if "traceback" in out)
    (line,) = error.traceback
    assert line.startswith("Interrupted; the run is saved. To go on: run the cell again")
    assert notebook.cells[-1].outputs[0].text == "[64, 64, 64, 352]\n"


SUBCLASS = """
from dataclasses import dataclass
from minimarl.algorithms import vdn

@dataclass(frozen=True)
class Config(vdn.Config):
    gamma: float = 0.5
    extra: float = 3.0

class Mine(vdn.VDN):
    pass
"""


def test_a_subclass_uses_the_config_in_its_own_file():
    Path("mine.py").write_text(SUBCLASS)
    config = minimarl.train("mine.py", "climbing", **BRIEF).config
    assert (config.gamma, config.extra, config.window) == (0.5, 3, 2)  # the last is still tuned
    Path("mine.py").write_text(SUBCLASS.replace("Config(vdn.Config)", "Config"))  # not a method's
    assert minimarl.train("mine.py", "climbing", **BRIEF).config.gamma == 0.99


@pytest.mark.slow
def test_a_fingerprint_is_the_same_in_another_process():
    script = (
        f"import sys; sys.path.append({str(Path(games.__file__).parent)!r}); import odd_games;"
        "from minimarl.training.fingerprint import origin_of;"
        "print(origin_of(odd_games.Joystick).digest(False), end='')"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert printed == fingerprint(importlib.import_module("odd_games").Joystick)
