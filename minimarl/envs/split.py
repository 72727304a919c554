"""Copies of a slow game, shared out between this process and helpers on the other cores."""

import multiprocessing
import signal
from collections.abc import Callable
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from loky import cpu_count
from loky.backend import get_context

from minimarl.envs.adapter import OutsideGame
from minimarl.envs.reading import Reading
from minimarl.errors import TrainingError
from minimarl.interface import Array, View

FEWEST_COPIES = 4  # that repay a process
SECONDS_TO_END = 5


def serve(pipe: Connection, *arguments: Any) -> None:
    """Step a share of the copies until the other end of the pipe is closed, or its owner dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the trainer needs its game to save on Ctrl-C
    with closing(OutsideGame(*arguments)) as game, suppress(EOFError, ConnectionError):
        while True:
            method, argument = pipe.recv()
            try:
                pipe.send(getattr(game, method)(argument))
            except TrainingError as error:
                pipe.send(error)


def joined(views: list[View]) -> View:
    return View(*map(np.concatenate, zip(*views, strict=True)))


class SplitGame:
    """Plays exactly as one OutsideGame would, however many cores there are."""

    def __init__(
        self, make: Callable[[], Any], copies: int, seed: int, with_state: bool, reading: Reading
    ) -> None:
        cores = 1 if multiprocessing.current_process().daemon else cpu_count()  # it may not spawn
        count = max(1, min(cores, copies // FEWEST_COPIES))
        self.shares, self.copies = np.array_split(np.arange(copies), count), copies
        self.own = OutsideGame(make, len(self.shares[0]), seed, with_state, reading)
        self.limit = self.own.limit
        self.spec, context = self.own.spec, get_context("loky")  # which needs no `__main__` guard
        self.pipes, self.helpers = list[Connection](), list[Any]()
        for share in self.shares[1:]:
            ours, theirs = context.Pipe()
            arguments = theirs, make, len(share), seed, with_state, reading, int(share[0])
            self.helpers.append(context.Process(target=serve, args=arguments, daemon=True))
            self.helpers[-1].start()
            theirs.close()
            self.pipes.append(ours)

    def ask(self, method: str, argument: Array) -> list[Any]:
        try:
            for pipe, share in zip(self.pipes, self.shares[1:], strict=True):
                pipe.send((method, argument[share]))
            answers = [getattr(self.own, method)(argument[self.shares[0]])]
            answers += [pipe.recv() for pipe in self.pipes]
        except EOFError, ConnectionError:
            raise TrainingError("A process that held some copies of the game has died.") from None
        for answer in answers:
            if isinstance(answer, TrainingError):
                raise answer
        return answers

    def reset(self, which: Array) -> View:
        return joined(self.ask("reset", which))

    def step(self, action: Array) -> tuple[View, Array, Array, Array]:
        views, *rest = zip(*self.ask("step", action), strict=True)
        reward, terminated, truncated = map(np.concatenate, rest)
        return joined(list(views)), reward, terminated, truncated

    def render(self) -> Array:
        return self.own.render()

    def close(self) -> None:
        for pipe in self.pipes:
            pipe.close()
        for helper in self.helpers:
            helper.join(SECONDS_TO_END)
        self.own.close()
