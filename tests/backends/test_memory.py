"""Free memory under a container's limit, on control groups laid out as the kernel does."""

import pytest

from gpuimb.backends import memory
from gpuimb.backends.cpu import CpuBackend

V1_STATISTICS = "active_file 1\ninactive_file 1\ntotal_active_file 100\ntotal_inactive_file 200\n"
V1 = {"memory.limit_in_bytes": 5000, "memory.usage_in_bytes": 4000, "memory.stat": V1_STATISTICS}
V2 = {"memory.max": 5000, "memory.current": 4000, "memory.stat": "anon 3700\nactive_file 100\ninactive_file 200\n"}


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    def lay_out(own, groups):
        (tmp_path / "own").write_text(own)
        for group, files in groups.items():
            (tmp_path / group).mkdir(parents=True, exist_ok=True)
            for name, content in files.items():
                (tmp_path / group / name).write_text(f"{content}".strip() + "\n")

    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_CGROUP_MOUNT", tmp_path)
    return lay_out


@pytest.mark.parametrize(
    ("own", "groups"),
    [
        ("0::/\n", {".": V2}),
        ("0::/pod/box\n", {"pod": V2, "pod/box": V2 | {"memory.max": "max"}}),
        ("0::/pod/box\n", {"pod": V2 | {"memory.max": 9000}, "pod/box": V2}),
        ("4:memory:/docker/abc\n1:cpu:/\n0::/\n", {"memory": V1}),
        ("4:memory:/job\n", {"memory": V1 | {"memory.limit_in_bytes": 2**63 - 4096}, "memory/job": V1}),
    ],
    ids=["v2", "v2 limit above", "v2 tighter limit below", "v1 mounted as the root", "v1"],
)
def test_free_memory_is_the_limit_less_what_cannot_be_given_back(cgroups, own, groups):
    cgroups(own, groups)
    assert CpuBackend().free_memory() == 1300


def test_with_no_limit_it_is_the_machines(cgroups):
    assert CpuBackend().free_memory() > 10**6
    cgroups("0::/\n", {".": V2 | {"memory.max": "max"}})
    assert CpuBackend().free_memory() > 10**6
