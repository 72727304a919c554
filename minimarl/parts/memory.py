"""Refuse what this process could not hold, before the system kills it for trying."""

from contextlib import suppress
from pathlib import Path

import psutil

from minimarl.errors import UsageError


def memory_limit() -> int:
    """The machine's memory, or less where a container, a scheduler or `ulimit -v` says so."""
    limits, process = [psutil.virtual_memory().total], psutil.Process()
    if psutil.LINUX:
        if (allowed := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
            limits.append(allowed - process.memory_info().vms)
        limits += control_group_limits(Path("/proc/self/cgroup"), Path("/sys/fs/cgroup"))
    return min(limits)


def control_group_limits(membership: Path, root: Path) -> list[int]:
    """Those of this process's groups, and of every group above them, in Linux's two layouts."""
    limits = []
    for line in membership.read_text().splitlines() if membership.exists() else []:
        group = Path(line.split(":", 2)[2].lstrip("/"))
        for each in (group, *group.parents):
            for file in (each / "memory.max", "memory" / each / "memory.limit_in_bytes"):
                with suppress(OSError, ValueError):  # it is absent, or says "max"
                    limits.append(int((root / file).read_text()))
    return limits


def check_memory(needed: float, what: str = "This buffer_size") -> None:
    if needed > (limit := memory_limit()):
        raise UsageError(
            f"{what} needs {needed / 1e9:,.1f} GB of memory, "
            f"and this process may have {limit / 1e9:.1f} GB."
        )
