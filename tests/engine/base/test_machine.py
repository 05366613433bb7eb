import os

import psutil
import pytest

from normlab.engine.base import machine
from normlab.engine.training import costs


@pytest.fixture
def group(tmp_path, monkeypatch):
    """A computer with 16 cores, in a control group of the test's making."""
    monkeypatch.setattr(machine, "CONTROL_GROUP", tmp_path)
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    (tmp_path / "cpu").mkdir()
    machine.total_memory.cache_clear()
    yield tmp_path
    machine.total_memory.cache_clear()


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 16),
        ({"cpu.max": "max 100000\n"}, 16),
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "6400000 100000\n"}, 16),
        ({"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 16),
    ],
)
def test_workers_follow_a_containers_quota(group, files, cores):
    for name, text in files.items():
        (group / name).write_text(text)
    assert machine.available_cores() == cores


@pytest.fixture
def large_computer(group, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: type("Memory", (), {"total": 24e9}))
    monkeypatch.setattr(costs, "total_memory", machine.total_memory)


@pytest.mark.parametrize(
    ("container", "limit"),
    [("max", 16e9), (9 * 10**9, 6e9), (5 * 10**9, 4e9), (2 * 10**9, 1.5e9), (6 * 10**8, 4e8)],
)
def test_the_memory_limit_follows_the_computer(group, large_computer, container, limit):
    (group / "memory.max").write_text(str(container))
    assert costs.memory_limit() == limit


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/a/b", {"a/b/memory.max": "2000", "a/memory.max": "max", "c/memory.max": "5"}),
        ("0::/a/b", {"a/b/memory.max": "3000", "a/memory.max": "2000", "memory.max": "4000"}),
        ("0::/docker/id/job", {"job/memory.max": "2000", "memory.max": "4000"}),
        ("4:memory:/docker/id\n0::/", {"memory/memory.limit_in_bytes": "2000"}),
        (
            "5:cpu:/c\n4:memory:/a/b\n0::/",
            {"memory/a/b/memory.limit_in_bytes": "9000", "memory/a/memory.limit_in_bytes": "2000"},
        ),
        ("4:memory:/a", {"memory/memory.stat": "cache 1\nhierarchical_memory_limit 2000\n"}),
    ],
)
def test_the_tightest_of_nested_groups_holds(group, large_computer, membership, files):
    for name, text in {"membership": membership, **files}.items():
        (group / name).parent.mkdir(parents=True, exist_ok=True)
        (group / name).write_bytes(text.encode())
    assert machine.total_memory() == 2000
