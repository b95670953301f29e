"""Repeats a run: finds the inputs that its settings file names, and sees that they are the same."""

import re
from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from cytepool._common.labels import listing
from cytepool.cli.record import NOT_REPEATED, read_record
from cytepool.cli.settings import OF_REPEATING, OF_RUN, Settings, as_option, is_name
from cytepool.design.functions import FUNCTIONS

Checksum = Callable[[Path], str | None]


def as_recorded(settings: Settings, checksum: Checksum) -> tuple[Settings, list[str]]:
    """The settings with paths that hold in this folder, and notes on how the run may differ."""
    if settings.settings_file is None:
        settings.refuse(OF_REPEATING, "there is no --settings file.")
        return settings, []
    _refuse_code(settings)
    record = read_record(settings.settings_file)
    sums, changed, unchecked = record["inputs"], [], []

    def find(path: Path) -> Path:
        places = [own for own in (record["folder"] / path, path) if own.exists()]
        if str(path) not in sums and is_name(path, record["folder"]):
            if not path.is_file():
                return path
            changed.append(str(path))  # The file would be read in place of the download.
        if not places:
            raise FileNotFoundError(
                f"The recorded input {str(path)!r} is neither in {str(record['folder'])!r}, where "
                "the run was made, nor here. Run the command in the folder that has it, or name "
                "the file anew beside --settings."
            )
        if (recorded := sums.get(str(path))) is None:
            unchecked.append(str(path))
        elif same := next((own for own in reversed(places) if checksum(own) == recorded), None):
            return same
        else:
            changed.append(str(places[0]))
        return places[0]

    found: dict[str, Any] = {}
    for name in sorted({"data", "gene_sets", "samples", "gene_map"} - settings.typed):
        if value := getattr(settings, name):
            found[name] = list(map(find, value)) if isinstance(value, list) else find(value)
    if settings.scorer_file and "scorer" not in settings.typed:
        found["scorer"] = f"{find(settings.scorer_file)}:{settings.scorer.rpartition(':')[2]}"
    elif ":" in settings.scorer and "scorer" not in settings.typed:
        unchecked.append(settings.scorer)  # A module may be a whole package.
    if changed and not settings.accept_changed_inputs:
        raise ValueError(
            f"These inputs have changed since the recorded run: {listing(changed)}. Restore them "
            "to repeat that run, or pass --accept-changed-inputs to analyse them as they are now."
        )
    notes = [f"This repeats the run of {settings.settings_file}."]
    if anew := [name for name in OF_RUN if name in settings.typed and name not in NOT_REPEATED]:
        options = ("the data" if name == "data" else as_option(name) for name in anew)
        notes.append(f"You gave anew: {', '.join(options)}.")
    if changed:
        notes.append(f"These inputs have changed since: {listing(changed)}.")
    if unchecked:
        notes.append(f"It has no checksum of {listing(unchecked)}, so a change would go unseen.")
    if record["version"] != version("cytepool"):
        notes.append(f"It was made by CytePool {record['version']}, whose numbers may differ.")
    return replace(settings, **found), [" ".join(notes)]


def _refuse_code(settings: Settings) -> None:
    code = []
    if ":" in settings.scorer and "scorer" not in settings.typed:
        code.append(f"the scorer {settings.scorer!r}")
    if not _is_plain(settings.formula or "") and "formula" not in settings.typed:
        code.append(f"the formula {settings.formula!r}")
    if code and not settings.trust_code:
        raise ValueError(
            f"The settings file names {' and '.join(code)}, which would be run as Python code, and "
            "could do anything that you can. If you trust it, pass --trust-code."
        )


def _is_plain(formula: str) -> bool:
    """Whether it has only columns, operators and R's functions. More would take a dot."""
    unquoted = re.sub(r"`[\w .-]*`", "x", formula)
    if re.search(r"\)\s*\(", unquoted):  # calls whatever the first brackets hold
        return False
    called = re.findall(r"(\w+)\s*\(", unquoted)
    return bool(re.fullmatch(r"[\w\s~+*/:^(),=%-]*", unquoted)) and {*called} <= FUNCTIONS.keys()
