"""A local pool of processes, in which one that crashes takes only its own job with it."""

import os
import queue
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from loky import ProcessPoolExecutor
from loky.backend import get_context
from loky.process_executor import BrokenProcessPool

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "LOKY_MAX_CPU_COUNT"), "1"
)
SECONDS_TO_SAVE = 10


def leave_with(sweep: Connection) -> None:
    """Once the sweep stops or is killed, and so closes its end, save the run and end."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            sweep.recv()
        for _ in range(10 * SECONDS_TO_SAVE):
            if callable(signal.getsignal(signal.SIGTERM)):  # a trainer is listening
                signal.raise_signal(signal.SIGTERM)
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


class Workers:
    """loky can send functions and classes from a notebook, and needs no `__main__` guard.

    A crash breaks a whole process pool, so each worker is a pool of one.
    """

    def __init__(self, count: int) -> None:
        self.threads, self.futures = ThreadPoolExecutor(count), list[Future[Any]]()
        self.theirs, self.ours = get_context("loky").Pipe(duplex=False)
        self.pools = [self.new_pool() for _ in range(count)]
        self.idle: queue.SimpleQueue[int] = queue.SimpleQueue()
        for index in range(count):
            self.idle.put(index)

    def new_pool(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(
            1, env=ONE_THREAD, initializer=leave_with, initargs=(self.theirs,)
        )

    def submit(self, job: Callable[[], Any]) -> Future[Any]:
        self.futures.append(self.threads.submit(self.hand_over, job))
        return self.futures[-1]

    def hand_over(self, job: Callable[[], Any]) -> Any:
        index = self.idle.get()
        try:
            return self.pools[index].submit(job).result()
        except BrokenProcessPool:
            self.pools[index] = self.new_pool()
            raise
        finally:
            self.idle.put(index)

    def close(self) -> None:
        self.threads.shutdown(wait=False, cancel_futures=True)
        self.ours.close()
        busy = wait([each for each in self.futures if each.running()], SECONDS_TO_SAVE).not_done
        for pool in self.pools:
            pool.shutdown(wait=False, kill_workers=bool(busy))
