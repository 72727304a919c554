"""A local pool of processes, in which one that crashes takes only its own job with it."""

import os
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any

import psutil
from loky import ProcessPoolExecutor
from loky.process_executor import BrokenProcessPool

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "LOKY_MAX_CPU_COUNT"), "1"
)
SECONDS_TO_SAVE = 3


def leave_with(parent: int) -> None:
    """End this worker if the sweep is killed; its run can be resumed."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            sweep = psutil.Process(parent)
            while sweep.is_running() and sweep.status() != psutil.STATUS_ZOMBIE:
                time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def new_pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, env=ONE_THREAD, initializer=leave_with, initargs=(os.getpid(),))


class Workers:
    """loky can send functions and classes from a notebook, and needs no `__main__` guard.

    A crash breaks a whole process pool, so each worker is a pool of one.
    """

    def __init__(self, count: int) -> None:
        self.threads, self.futures = ThreadPoolExecutor(count), list[Future[Any]]()
        self.pools = [new_pool() for _ in range(count)]
        self.idle: queue.SimpleQueue[int] = queue.SimpleQueue()
        for index in range(count):
            self.idle.put(index)

    def submit(self, job: Callable[[], Any]) -> Future[Any]:
        self.futures.append(self.threads.submit(self.hand_over, job))
        return self.futures[-1]

    def hand_over(self, job: Callable[[], Any]) -> Any:
        index = self.idle.get()
        try:
            return self.pools[index].submit(job).result()
        except BrokenProcessPool:
            self.pools[index] = new_pool()
            raise
        finally:
            self.idle.put(index)

    def close(self) -> None:
        self.threads.shutdown(wait=False, cancel_futures=True)
        # After Ctrl-C, which reaches the workers too, they are saving their runs.
        busy = wait([each for each in self.futures if each.running()], SECONDS_TO_SAVE).not_done
        for pool in self.pools:
            pool.shutdown(wait=False, kill_workers=bool(busy))
