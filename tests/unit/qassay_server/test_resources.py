"""Container limits lower the cores and memory on offer. The cgroup files here are mocks."""

import os
from types import SimpleNamespace

import psutil
import pytest

from qassay_server import resources
from qsolve import _cgroups

GIB = 1 << 30
LAYOUTS = {
    "no cgroups": ("", {}, 16, 64 * GIB),
    "version 2, unlimited": (
        "0::/pod\n",
        {"pod/cpu.max": "max 100000", "pod/memory.max": "max", "pod/memory.current": GIB},
        16,
        64 * GIB,
    ),
    "version 2, limited by an ancestor": (
        "0::/pod/container\n",
        {
            "pod/container/cpu.max": "800000 100000",
            "pod/cpu.max": "250000 100000",
            "pod/memory.max": 8 * GIB,
            "pod/memory.current": 3 * GIB,
            "pod/memory.stat": f"anon {2 * GIB}\ninactive_file {GIB}\n",
        },
        3,
        6 * GIB,
    ),
    "version 1, mounted at the container's own group": (
        "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n",
        {
            "cpu/cpu.cfs_quota_us": 50000,
            "cpu/cpu.cfs_period_us": 100000,
            "memory/memory.limit_in_bytes": 4 * GIB,
            "memory/memory.usage_in_bytes": GIB,
        },
        1,
        3 * GIB,
    ),
    "version 1, with only the mount that two controllers share": (
        "2:cpu,cpuacct:/pod\n",
        {"cpu,cpuacct/pod/cpu.cfs_quota_us": 200000, "cpu,cpuacct/pod/cpu.cfs_period_us": 100000},
        2,
        64 * GIB,
    ),
    "version 1, unlimited": (
        "2:cpu:/\n",
        {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000},
        16,
        64 * GIB,
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_cores_and_memory(layout, tmp_path, monkeypatch):
    membership, files, cores, memory = LAYOUTS[layout]
    for name, content in {"cgroup": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(str(content))
    monkeypatch.setattr(_cgroups, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(_cgroups, "_MOUNT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=64 * GIB))
    assert (resources.usable_cores(), resources.available_memory()) == (cores, memory)
