"""Copies of an emulator, stepped on several cores. It lets go of Python's lock while it runs."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from loky import cpu_count

from minimarl.envs.adapter import OutsideGame


class ThreadedGame(OutsideGame):
    def __init__(self, make: Callable[[], Any], copies: int, seed: int, with_state: bool) -> None:
        super().__init__(make, copies, seed, with_state)
        self.pool = ThreadPoolExecutor(threads := min(copies, cpu_count()))
        self.map = self.pool.map if threads > 1 else map

    def close(self) -> None:
        self.pool.shutdown()
        super().close()
