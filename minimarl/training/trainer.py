"""Listens to the loop: evaluates on schedule, saves checkpoints and reports progress."""

import random
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from minimarl.envs.teams import Lineup, one_team
from minimarl.errors import TrainingError
from minimarl.training import folder
from minimarl.training.dashboards import Dashboards, import_wandb
from minimarl.training.files import write_json
from minimarl.training.interrupts import Interrupted, Interrupts, command_line, listening
from minimarl.training.judge import Judge, Row, is_score, scored_as
from minimarl.training.loop import (
    REPLAY,
    TRAINING,
    build_for,
    check_device,
    learn,
    seed_for,
    seeded,
)
from minimarl.training.plan import Plan
from minimarl.training.progress import Progress, in_notebook
from minimarl.training.replays import Animation, film
from minimarl.training.run import Run, check_fit, take_weights
from minimarl.training.statistics import figure
from minimarl.training.tally import Tally

CHECKPOINTS = 20
MOST_SECONDS_UNSAVED = 120


def random_state() -> list[Any]:
    """The global generators, in types that load with weights_only=True."""
    name, keys, *rest = np.random.get_state()
    return [random.getstate(), (name, np.asarray(keys).tolist(), *rest), torch.get_rng_state()]


class Trainer:
    def __init__(self, plan: Plan, quiet: bool) -> None:
        self.plan, self.quiet, self.tracking = plan, quiet, plan.tracking
        self.history: list[Row] = []
        self.began = self.saved_at = time.perf_counter()
        check_device(plan.config.device)  # in a worker, too
        if self.tracking.wandb:
            import_wandb()
        if plan.game.own:
            with seeded(0):
                plan.game.check_copies_are_apart()

    @contextmanager
    def set_up(self, lineup: Lineup, saved: Mapping[str, Any]) -> Iterator[None]:
        """`saved` is a checkpoint, or empty for a new run."""
        plan, config, kind = self.plan, self.plan.config, self.plan.algorithm.learner
        counts = [saved.get(name, 0) for name in ("step", "episodes", "longest")]
        seed = seed_for(config.seed, TRAINING, counts[0])
        state = getattr(kind, "needs_state", False)
        with (
            seeded(seed, self.tracking.threads),
            closing(plan.game.batch(config.num_envs, seed, with_state=state)) as game,
        ):
            self.spec, self.lineup = replace(game.spec, opposed=len(lineup.sides) > 1), lineup
            self.learner = build_for(kind, self.spec, config, lineup.sides, plan.game.built_in)
            self.judge = Judge(self.learner, plan.game, lineup, self.tracking, config.seed)
            self.judge.samples = saved.get("samples", {})
            self.tally = Tally(self.spec.agents, game.copies, *counts)
            lineup.evidence.begin(game.copies)
            self.steps = learn(game, self.learner)
            yield

    def begin(self, out: Path, source: Run | None) -> None:
        self.plan, lineup = self.plan.settled(source.reading if source else None)
        record = folder.Record.of(self.plan, source.origin if source else None)
        with self.set_up(lineup, {}):
            if source:
                check_fit(source.spec, self.spec)
                fresh = self.learner.state_dict()
                counters = {k: v for k, v in fresh.items() if k.endswith("_extra_state")}
                take_weights(self.learner, source.weights | counters, source.path)
            if self.tracking.save_replays:
                self.replay()  # a game that cannot draw is refused now
            self.step()  # first, so that a run that cannot work leaves no folder behind
            self.path = folder.create(out, record, self.checkpoint())
            with folder.locked(self.path):
                self.carry_on(record, scheduled_to=0)

    def go_on(self, run: Run) -> None:
        self.path = run.path
        smaller = {name: run.settings[name] for name in run.record.shrunk}
        self.plan = self.plan.resumed(run.spec, run.reading, smaller)
        with folder.locked(self.path):  # now that none can change it
            (self.path / folder.INTERRUPTED).unlink(missing_ok=True)
            saved = folder.read_checkpoint(self.path / folder.CHECKPOINT)
            self.history, self.began = saved["history"], time.perf_counter() - saved["seconds"]
            with self.set_up(Lineup.restored(run.spec.agents, saved["lineup"]), saved):
                check_fit(run.spec, self.spec)
                take_weights(self.learner, saved["learner"], self.path)
                random.setstate(saved["random"][0])
                np.random.set_state(saved["random"][1])
                torch.set_rng_state(saved["random"][2])
                last_row = self.history[-1]["step"] if self.history else 0
                self.carry_on(run.record, scheduled_to=last_row)

    def carry_on(self, record: folder.Record, scheduled_to: float) -> None:
        total, done = self.plan.config.steps, self.tally.step
        self.progress = Progress(self.plan.heading, total, done, " steps", self.quiet)
        summary, self.mid_step = "", False
        boards = Dashboards(self.path, record, int(scheduled_to), self.tracking.wandb)
        with closing(boards), listening(deferred=True) as interrupts:
            try:
                self.train(boards, interrupts, scheduled_to)
                with interrupts.at_once():
                    summary = self.finish()
            except (KeyboardInterrupt, TrainingError) as error:
                # A scheduler signals the processes that hold copies of the game, too.
                if isinstance(error, TrainingError) and not interrupts.received:
                    raise
                if not self.mid_step:
                    self.save()
                (self.path / folder.INTERRUPTED).touch()
                raise Interrupted(self.how_to_go_on(record), interrupts.received) from None
            finally:
                self.progress.close(summary)

    def train(self, boards: Dashboards, interrupts: Interrupts, scheduled_to: float) -> None:
        total, tally = self.plan.config.steps, self.tally

        def due(times: int) -> bool:
            then, now = (min(step, total) * times // total for step in (scheduled_to, tally.step))
            return now > then

        while True:
            overdue = time.perf_counter() - self.saved_at > MOST_SECONDS_UNSAVED
            if evaluated := due(self.tracking.evaluations):
                boards.log(self.add_row(interrupts))
            if evaluated or overdue or due(CHECKPOINTS):
                self.save()
            interrupts.check()
            if tally.step >= total:
                return
            scheduled_to, self.mid_step = tally.step, True
            self.step()
            self.mid_step = False
            self.progress.show(tally.step)

    def step(self) -> None:
        step, report = next(self.steps)
        self.tally.add(step, report)
        if self.lineup.observe(step):
            self.meet_opponents()

    def meet_opponents(self) -> None:
        """Rewards that random play never reached have turned out to conflict."""
        self.spec, plan = replace(self.spec, opposed=True), self.plan
        with seeded(0):  # a method that has been adding them up refuses now
            build_for(plan.algorithm.learner, self.spec, plan.config, self.lineup.sides, False)
        if self.tracking.scoring is None:
            for row in self.history:
                row |= {f"as_team/{name}": row[name] for name in row if is_score(name)}

    def add_row(self, interrupts: Interrupts) -> Row:
        step = self.tally.step
        with interrupts.at_once():
            scores = self.judge.row(self.tally.longest)
            if self.tracking.save_replays:
                self.replay().save(self.path / "replays" / f"step-{step:09}.gif")
        summed = self.tracking.scoring == "team"
        row = {"step": step, "seconds": time.perf_counter() - self.began} | scores
        row |= self.tally.row(one_team(self.spec.agents) if summed else self.lineup.sides)
        self.history.append(row)
        self.rescore()
        row = self.history[-1]
        self.progress.note = f"return {figure(row['return'])}" + ", cut short" * ("capped" in row)
        return row

    def rescore(self) -> None:
        """In doubt, the evidence so far decides the kind of score, for the earlier rows too."""
        if self.judge.in_doubt:
            scoring = self.judge.scoring
            self.history = [scored_as(scoring, row, self.spec.agents) for row in self.history]

    def replay(self) -> Animation:
        seed, sample = (
            seed_for(self.plan.config.seed, REPLAY),
            self.judge.sample(self.judge.scoring),
        )
        return film(self.learner, self.plan.game, seed, self.lineup.teams, sample)

    def checkpoint(self) -> dict[str, Any]:
        return {
            "game": asdict(self.spec),
            "reading": folder.saved_reading(self.plan.game.reading),
            "lineup": self.lineup.saved(),
            "samples": self.judge.samples
            | {self.judge.scoring: self.judge.sample(self.judge.scoring)},
            "learner": self.learner.state_dict(),
            "step": self.tally.step,
            "episodes": self.tally.episodes,
            "longest": self.tally.longest,
            "seconds": time.perf_counter() - self.began,
            "history": self.history,
            "random": random_state(),
        }

    def save(self) -> None:
        self.rescore()
        checkpoint = self.checkpoint()
        folder.write_checkpoint(self.path / folder.CHECKPOINT, checkpoint)
        folder.write_metrics(self.path, self.history)
        if self.tracking.keep_checkpoints:
            kept = self.path / "checkpoints" / f"step-{self.tally.step:09}.pt"
            folder.write_checkpoint(kept, checkpoint)
        self.saved_at = time.perf_counter()

    def finish(self) -> str:
        result, results = self.judge.results(self.tally.longest)
        step, seconds = self.tally.step, time.perf_counter() - self.began
        metrics = folder.write_metrics(self.path, self.history)  # in case a kill came between
        write_json(self.path / folder.RESULTS, {"step": step, "seconds": seconds, **results})
        summary = f"{result}\n{step:,} steps in {seconds:.0f} s, saved in {self.path}"
        if metrics.name != folder.METRICS:
            summary += f"\nAnother program holds {folder.METRICS}, so see {metrics.name}."
        return summary

    def how_to_go_on(self, record: folder.Record) -> str:
        rerun = "run the cell again, or call " * in_notebook()
        path = self.path.resolve().as_posix()
        choices = {"algorithm": self.plan.algorithm.whole_name, "env": self.plan.game.whole_name}
        names = {role: choices[role] for role in record.own_code}
        keywords = "".join(
            f", {role}={name!r}" if name else f", {role}=..." for role, name in names.items()
        )
        hint = (
            f"Interrupted; the run is saved. To go on: {rerun}minimarl.resume({path!r}{keywords})"
        )
        flags = [word for role, name in names.items() for word in (f"--{role}", name or "...")]
        return f"{hint} in Python, or in a terminal: {command_line(['resume', path, *flags])}"
