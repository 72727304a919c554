"""A progress bar for a terminal or a notebook. In a notebook it leaves only its summary behind."""

import sys
import time
from typing import Any

from tqdm import tqdm


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class Progress:
    def __init__(self, heading: str, total: int, done: int, unit: str, quiet: bool) -> None:
        self.heading, self.unit, self.quiet = heading, unit, quiet
        self.total, self.first = total, done
        self.note, self.began, self.drawn = "", time.monotonic(), 0.0
        self.cell: Any = None
        if not quiet and in_notebook():
            from IPython.display import display

            self.cell = display({"text/plain": heading}, raw=True, display_id=True)
        elif not quiet:
            print(heading, file=sys.stderr)
        hidden = True if quiet or self.cell else None  # None: hidden unless there is a terminal
        self.bar = tqdm(
            total=total,
            initial=done,
            unit=unit,
            unit_scale=total > 999,
            leave=False,
            disable=hidden,
        )

    def show(self, done: int) -> None:
        if (now := time.monotonic()) - self.drawn < 0.25:
            return
        self.drawn, done = now, min(done, self.total)
        self.bar.set_postfix_str(self.note, refresh=False)
        self.bar.update(done - self.bar.n)
        if self.cell:
            line = tqdm.format_meter(
                done,
                self.total,
                now - self.began,
                ncols=90,
                unit=self.unit,
                unit_scale=self.total > 999,
                postfix=self.note,
                initial=self.first,
            )
            self.cell.update({"text/plain": f"{self.heading}\n{line}"}, raw=True)

    def close(self, summary: str) -> None:
        self.bar.close()
        if self.cell:
            self.cell.update({"text/plain": f"{self.heading}\n{summary}"}, raw=True)
        elif summary and not self.quiet:
            encoding = sys.stdout.encoding or "utf-8"  # a Windows console lacks most characters
            print(summary.encode(encoding, "backslashreplace").decode(encoding))
