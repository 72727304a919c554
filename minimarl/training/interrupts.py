"""Ctrl-C, a notebook's stop button and a scheduler's SIGTERM all save the work and say so."""

import re
import shlex
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


class Interrupted(KeyboardInterrupt):
    def __init__(self, message: str = "Interrupted.", signal_number: int = 0) -> None:
        super().__init__(message)
        self.signal_number = signal_number or signal.SIGINT

    @staticmethod
    def of(interrupt: KeyboardInterrupt) -> Interrupted:
        return interrupt if isinstance(interrupt, Interrupted) else Interrupted()

    def _render_traceback_(self) -> list[str]:
        """What a notebook shows in place of a traceback."""
        return [str(self)]


class Interrupts:
    """While `deferred`, a signal is only noted, so that an update is never saved half made."""

    def __init__(self, deferred: bool) -> None:
        self.deferred, self.received = deferred, 0

    def note(self, number: int, _: Any) -> None:
        insistent = number == self.received == signal.SIGINT  # a second Ctrl-C acts at once
        self.received = self.received or number
        if insistent or not self.deferred:
            self.deferred = True  # whatever follows is the saving
            raise KeyboardInterrupt

    def check(self) -> None:
        if self.received:
            raise KeyboardInterrupt

    @contextmanager
    def at_once(self) -> Iterator[None]:
        """For long work that changes nothing, such as an evaluation."""
        self.check()
        self.deferred = False
        try:
            yield
        finally:
            self.deferred = True


@contextmanager
def listening(deferred: bool) -> Iterator[Interrupts]:
    interrupts = Interrupts(deferred)
    with ExitStack() as afterwards:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                usual = signal.signal(number, interrupts.note)
                afterwards.callback(signal.signal, number, usual)
        yield interrupts


def command_line(words: Iterable[str]) -> str:
    """A call of minimarl that needs nothing on the path. Every shell takes double quotes."""

    def quoted(word: str) -> str:
        if re.fullmatch(r"[\w./:+-]+", word):
            return word
        return shlex.quote(word) if re.search(r'["$`!\\]', word) else f'"{word}"'

    python = sys.executable.replace("\\", "/") if sys.platform == "win32" else sys.executable
    return " ".join(map(quoted, [python, "-m", "minimarl", *words]))
