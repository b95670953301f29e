"""The declarations of the options agree with each other, and with a released run's record."""

import json
from pathlib import Path

import pytest

import cytepool as cp
from cytepool.cli.options.by_command import COMMANDS
from cytepool.cli.options.declaration import Options
from cytepool.io.published.msigdb import VERSION

# The options that the last release recorded for a run of the `bulk` study.
RELEASED = Path(__file__).with_name("released_settings.json")
KINDS = [kind for commands in COMMANDS.values() for kind in commands.values()]


@pytest.mark.parametrize("kind", KINDS)
def test_a_name_in_several_groups_of_a_command_is_one_option(kind):
    helps = {name: option.help for name, (_, option) in kind.declared().items()}
    for group in kind.of({}).find(Options):
        for name, field in group._options.items():
            assert helps.get(name, field.default.help) == field.default.help


def test_a_released_record_repeats_its_run(bulk, succeeds):
    succeeds(f"{bulk.line} --values linear --scorer ssgsea --trend none --contrast up=group")
    succeeds(f"run --settings '{RELEASED}' --out again")
    assert cp.load("again/result.nc") == cp.load("out/result.nc")
    released, fresh, repeated = (
        json.loads(Path(path).read_text())["options"]
        for path in (RELEASED, "out/settings.json", "again/settings.json")
    )
    # A fresh run records today's release of MSigDB, and a repeated one that of its record.
    assert repeated["msigdb_version"] == released["msigdb_version"] != VERSION
    expected = released | {"overwrite": False, "msigdb_version": VERSION}
    assert {name: fresh[name] for name in released} == expected


@pytest.mark.parametrize(
    ("line", "option"),
    [
        ("check cube.nc --out checks.csv", "--cell-type"),
        ("score-cells cells.h5ad --gene-sets sets.gmt --out cells.nc", "--n-cells-column"),
    ],
)
def test_a_step_lacks_the_part_of_a_group_that_it_has_no_use_for(command, line, option):
    ended = command(f"{line} {option} name")
    assert ended.status == 2
    assert f"No such option: {option}" in ended.err
