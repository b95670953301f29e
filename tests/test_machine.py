"""The limits of containers and cluster jobs, on mock cgroups, and a narrow standard output."""

import io
import sys
from pathlib import Path
from types import SimpleNamespace

import joblib
import proclimits
import psutil
import pytest

import cytepool as cp
from cytepool._common.memory import available_memory, require_memory
from cytepool._common.threads import thread_count
from cytepool.cli import main

MB = 10**6
JOB, STEP = "slurm/job_7", "slurm/job_7/step_0"


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Puts the process in a cgroup of a machine with 64 cores and 22 GB free."""
    if sys.platform != "linux":
        pytest.skip("cgroups are Linux's")
    read_text = Path.read_text
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=22_000 * MB))
    monkeypatch.setattr(joblib, "cpu_count", lambda: 64)

    def machine(version, own, files):
        kind = "cgroup2 cgroup2 rw" if version == 2 else "cgroup cgroup rw,memory,cpu"
        system = {
            "/proc/self/cgroup": f"0::/{own}" if version == 2 else f"4:memory,cpu:/{own}",
            "/proc/self/mountinfo": f"36 27 0:32 / {tmp_path} rw - {kind}",
            "/proc/meminfo": "MemTotal: 64000000 kB",
            "/sys/devices/system/cpu/online": "0-63",
        }
        for name, contents in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{contents}\n")
        monkeypatch.setattr(
            Path, "read_text", lambda path, **how: system.get(str(path)) or read_text(path, **how)
        )
        proclimits.clear_cache()

    yield machine
    proclimits.clear_cache()


def memory_files(version, level, limit, used, inactive=0, active=0):
    """Sizes are in MB, and `used` includes the cache of files."""
    names = ("max", "current") if version == 2 else ("limit_in_bytes", "usage_in_bytes")
    total, unlimited = ("", "max") if version == 2 else ("total_", 2**63 - 4096)
    statistics = f"{total}inactive_file {inactive * MB}\n{total}active_file {active * MB}"
    return {
        Path(level, f"memory.{names[0]}"): limit * MB if limit else unlimited,
        Path(level, f"memory.{names[1]}"): used * MB,
        Path(level, "memory.stat"): statistics,
    }


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("levels", "free"),
    [
        ({"": (4000, 3900)}, 100),
        ({JOB: (4000, 3900), STEP: (None, 1000)}, 100),
        ({JOB: (8000, 7900), STEP: (4000, 1000)}, 100),
        ({JOB: (4000, 3900, 1000, 2000), STEP: (None, 3900, 1000, 2000)}, 3100),
        ({JOB: (50_000, 1000), STEP: (None, 1000)}, 22_000),
        ({JOB: (None, 3900), STEP: (None, 3900)}, 22_000),
    ],
    ids=["container", "job", "other steps", "file cache", "busy machine", "no limit"],
)
def test_free_memory(machine, version, levels, free):
    files = {}
    for level, sizes in levels.items():
        files |= memory_files(version, level, *sizes)
    machine(version, list(levels)[-1], files)
    assert available_memory() == free * MB
    with pytest.raises(MemoryError, match=f"but {free / 1000:.1f} GB are free"):
        require_memory(free * MB + 1, "The job", "")


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("quotas", "threads"),
    [
        ({"": 2}, 2),
        ({JOB: 2, STEP: None}, 2),
        ({JOB: 2, STEP: 8}, 2),
        ({JOB: None, STEP: 0.5}, 1),
        ({JOB: None, STEP: None}, 64),
    ],
)
def test_threads_keep_to_the_quota(machine, version, quotas, threads):
    files = {}
    for level, cores in quotas.items():
        quota = cores and int(cores * 100_000)
        if version == 2:
            files[Path(level, "cpu.max")] = f"{quota or 'max'} 100000"
        else:
            files[Path(level, "cpu.cfs_quota_us")] = quota or -1
            files[Path(level, "cpu.cfs_period_us")] = 100_000
    machine(version, list(quotas)[-1], files)
    assert (thread_count(None), thread_count(5)) == (threads, 5)


def test_the_command_prints_to_an_output_in_cp1252(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "\N{GREEK SMALL LETTER GAMMA}δ T"
    study = cp.simulate_study(seed=0, n_donors=3, n_genes=400, n_sets=12)
    study.cells.obs["kind"] = name
    study.cells.write_h5ad("cells.h5ad")
    study.gene_sets.write_gmt("sets.gmt")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    line = (
        "run cells.h5ad --sample-column sample --cell-type-column kind --condition condition "
        "--gene-sets sets.gmt --formula ~condition --no-plots --out out"
    )
    assert main(line.split()) == main(["run", "--help"]) == 0
    assert rb"\u03b3\u03b4 T" in sys.stdout.buffer.getvalue()
    assert name in Path("out/summary.txt").read_text("utf-8")
