import shlex
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from cytepool.cli import main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs a line of the shell's words in an empty folder; returns status, out and err."""
    monkeypatch.chdir(tmp_path)

    def command(line):
        status = main(shlex.split(line))
        return SimpleNamespace(status=status, **capsys.readouterr()._asdict())

    return command


@pytest.fixture
def succeeds(command):
    def succeeds(line):
        ended = command(line)
        assert (ended.status, ended.err) == (0, "")
        return ended.out

    return succeeds


@pytest.fixture
def fails(command):
    """The error, which must be one line and come with a non-zero status."""

    def fails(line):
        ended = command(line)
        assert ended.status != 0
        assert (ended.out, ended.err[:7], ended.err.count("\n")) == ("", "Error: ", 1)
        return ended.err

    return fails


@pytest.fixture
def bulk(tmp_path):
    """Writes a small study in which set0 rises. `line` runs it, given the table's name."""
    rng = np.random.default_rng(0)
    names, genes = [f"s-{n}" for n in range(8)], [f"g{n}" for n in range(200)]
    means = np.tile(rng.uniform(50, 500, 200), (8, 1))
    means[4:, :10] *= 4
    means[:, -1] = 0
    counts = pd.DataFrame(rng.poisson(means), names, pd.Index(genes, name="gene"))
    sheet = pd.DataFrame(
        {"group": ["a"] * 4 + ["b"] * 4, "donor": [1, 2, 3, 4] * 2}, pd.Index(names, name="sample")
    )
    sets = {f"set{n}": genes[10 * n : 10 * n + 6 + n % 5] for n in range(15)}
    counts.T.to_csv(tmp_path / "counts.csv")
    sheet.to_csv(tmp_path / "sheet.csv")
    rows = ("\t".join([name, "", *members]) + "\n" for name, members in sets.items())
    (tmp_path / "sets.gmt").write_text("".join(rows))
    options = "--samples sheet.csv --gene-sets sets.gmt --formula '~ group' --out out --no-plots"
    line = f"run counts.csv {options} --no-report --condition group"
    return SimpleNamespace(counts=counts, sheet=sheet, sets=sets, line=line)
