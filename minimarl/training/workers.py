"""A local pool of processes, in which one that crashes takes only its own job with it."""

import queue
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from loky import ProcessPoolExecutor
from loky.process_executor import BrokenProcessPool

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
SECONDS_TO_SAVE = 3


class Workers:
    """loky can send functions and classes from a notebook, and needs no `__main__` guard.

    A crash breaks a whole process pool, so each worker is a pool of one.
    """

    def __init__(self, count: int) -> None:
        self.threads, self.futures = ThreadPoolExecutor(count), list[Future[Any]]()
        self.pools = [ProcessPoolExecutor(1, env=ONE_THREAD) for _ in range(count)]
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
            self.pools[index] = ProcessPoolExecutor(1, env=ONE_THREAD)
            raise
        finally:
            self.idle.put(index)

    def close(self) -> None:
        self.threads.shutdown(wait=False, cancel_futures=True)
        # After Ctrl-C, which reaches the workers too, they are saving their runs.
        wait([future for future in self.futures if future.running()], SECONDS_TO_SAVE)
        for pool in self.pools:
            pool.shutdown(kill_workers=True)
