"""A damaged file loads as it was saved, or gives one error that names it."""

import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

import cytepool as cp
from cytepool._storage import netcdf

INPUTS = Path(__file__).parent / "inputs"
FUZZ = """
import random, sys
from pathlib import Path
import cytepool as cp
from cytepool._storage.netcdf import SEAL_BYTES

whole, intact, rng = Path(sys.argv[1]).read_bytes(), cp.load(sys.argv[1]), random.Random(0)
for trial in range(int(sys.argv[2])):
    # A file whose seal alone is lost is intact, and loads as one without a seal does.
    contents, place = bytearray(whole), rng.randrange(len(whole) - SEAL_BYTES)
    contents[place] ^= 1 << rng.randrange(8)
    Path("copy.nc").write_bytes(contents if trial % 10 else whole[:place])
    try:
        print("equal" if cp.load("copy.nc") == intact else f"different at {place}")
    except ValueError as error:
        print("refused" if str(error).startswith("Cannot load 'copy.nc'") else error)
"""


@pytest.fixture
def saved_result(study, tmp_path):
    scores = cp.gsva(study.cube, study.gene_sets)
    cp.limma(scores, cp.Design(scores, "~ condition")).save(tmp_path / "result.nc")
    return tmp_path / "result.nc"


def outcomes_of_damage(path, n_trials, folder):
    """In a process of its own, since HDF5 might crash or hang."""
    command = [sys.executable, "-c", FUZZ, path, str(n_trials)]
    return set(subprocess.check_output(command, cwd=folder, text=True, timeout=300).splitlines())


def test_a_flipped_bit_that_hides_the_adjusted_p_values():
    assert cp.load(INPUTS / "result_intact.nc").table()["adjusted_p_value"].min() > 0
    with pytest.raises(ValueError, match=r"result_one_bit_flipped\.nc.*damaged"):
        cp.load(INPUTS / "result_one_bit_flipped.nc")


def test_random_damage_to_a_new_file_is_refused(saved_result, tmp_path):
    assert outcomes_of_damage(saved_result, 300, tmp_path) == {"refused"}


def test_random_damage_to_a_file_without_a_seal_never_changes_a_value(tmp_path):
    assert outcomes_of_damage(INPUTS / "result_intact.nc", 100, tmp_path) == {"equal", "refused"}


@pytest.mark.parametrize("name", ["p_value", "cytepool/manifest"])
def test_changed_contents_are_refused_without_the_seal_too(saved_result, name):
    saved_result.write_bytes(saved_result.read_bytes()[: -netcdf.SEAL_BYTES])
    cp.load(saved_result)
    with h5py.File(saved_result, "r+") as file:
        file[name][:] = np.zeros_like(file[name])
    with pytest.raises(ValueError, match=r"result\.nc.*damaged"):
        cp.load(saved_result)
