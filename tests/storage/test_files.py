"""Bad files and failed writes."""

import json
from pathlib import Path

import h5py
import pandas as pd
import pytest
import xarray as xr

import cytepool as cp
from cytepool import load
from cytepool._storage import netcdf


@pytest.fixture
def path(study, tmp_path):
    study.cube.save(tmp_path / "cube.nc")
    return tmp_path / "cube.nc"


@pytest.mark.parametrize("share", [0.01, 0.5, 0.999])
def test_truncated(path, share):
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match=r"cube\.nc.*truncated or damaged"):
        load(path)


def test_damaged_counts(path):
    with h5py.File(path) as file:
        chunk = file["counts"].id.get_chunk_info(0)
    contents = bytearray(path.read_bytes())
    contents[chunk.byte_offset + chunk.size // 2] ^= 1
    path.write_bytes(contents)
    with pytest.raises(ValueError, match="damaged"):
        load(path)


def test_foreign_and_missing(path, tmp_path):
    other = tmp_path / "other.nc"
    with pytest.raises(FileNotFoundError):
        load(other)
    for write in (Path.touch, pd.DataFrame([1]).to_pickle, xr.Dataset({"a": 1}).to_netcdf):
        write(other)
        with pytest.raises(ValueError, match="not a file that CytePool saved"):
            load(other)
    xr.load_dataset(path).to_netcdf(other, engine="h5netcdf")
    with pytest.raises(ValueError, match="partial copy"):
        load(other)


def test_newer(path):
    with h5py.File(path, "r+") as file:
        file.attrs["cytepool_format_version"] = 99
    with pytest.raises(ValueError, match=r"format version 99.*Upgrade"):
        load(path)


def test_a_module_that_the_file_names_is_not_imported(tmp_path, monkeypatch):
    (tmp_path / "lab_tools.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    description = {"type": "object", "class": "Mine", "module": "lab_tools", "state": {}}
    netcdf.write(tmp_path / "mine.nc", description, {}, {})
    with pytest.raises(ValueError, match=r"Import it first.*'lab_tools'"):
        load(tmp_path / "mine.nc")


@pytest.mark.parametrize("failure", [OSError, KeyboardInterrupt])
def test_a_failed_write_leaves_the_earlier_file(study, path, monkeypatch, failure):
    def fail(*arguments):
        raise failure

    monkeypatch.setattr(netcdf, "_store", fail)
    with pytest.raises(failure):
        study.cube.sel(condition="ctrl").save(path)
    assert load(path) == study.cube
    assert list(path.parent.iterdir()) == [path]


def test_files_are_small_and_name_no_module_of_the_package(tmp_path):
    study = cp.simulate_study(seed=0)
    cp.gsva(study.cube, study.gene_sets).save(tmp_path / "scores.nc")
    assert (tmp_path / "scores.nc").stat().st_size < study.cube.counts.nbytes / 3
    with xr.open_dataset(tmp_path / "scores.nc", group="cytepool") as parts:
        manifest = parts["manifest"].to_numpy().tobytes().decode()
    assert json.loads(manifest)["object"]["class"] == "PathwayScores"
    assert "cytepool." not in manifest
