"""The cores and the memory that this process may use, also inside a container."""

import math
import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

CONTROL_GROUP = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")  # lines of "number:controllers:path"


def _text(path: Path) -> str:
    with suppress(OSError):
        return os.fsdecode(path.read_bytes())
    return ""


def _groups(controller: str) -> list[Path]:
    """The folders of this process's control group and of its ancestors, whose limits all hold.

    Version 1 has a tree for each controller. Version 2 has one, whose controller is "".
    """
    root, parts = CONTROL_GROUP / controller, []
    for controllers, path in re.findall(r"(?m)^\d+:([^:]*):(.*)$", _text(MEMBERSHIP)):
        if controller in controllers.split(","):
            parts = [part for part in path.split("/") if part not in ("", "..")]
    while parts and not os.path.isdir(root.joinpath(*parts)):
        del parts[0]  # A container sees the tree only from its own group down.
    return [root.joinpath(*parts[:length]) for length in range(len(parts) + 1)]


def _limits(controller: str, *files: str) -> list[list[int]]:
    """The numbers in these files, for each group that sets a limit. "max" and -1 set none."""
    limits = []
    for group in _groups(controller):
        words = [word for file in files for word in _text(group / file).split()]
        if words and all(word.isdecimal() and int(word) for word in words):
            limits.append([*map(int, words)])
    return limits


def available_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = _limits("", "cpu.max") + _limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min([cores or 1, *(math.ceil(each[0] / each[1]) for each in quotas if len(each) == 2)])


@cache
def total_memory() -> int:
    import psutil  # worker processes never need it

    limits = _limits("", "memory.max") + _limits("memory", "memory.limit_in_bytes")
    # Version 1 also tells of the ancestors that a container cannot see.
    statistics = _text(_groups("memory")[-1] / "memory.stat")
    inherited = map(int, re.findall(r"hierarchical_memory_limit (\d+)", statistics))
    return min([int(psutil.virtual_memory().total), *(each[0] for each in limits), *inherited])
