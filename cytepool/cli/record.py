"""Reads a run's settings.json, and makes the checksums that it holds."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import typer

RECORD = "settings.json"
# Where a run writes, and what it may replace or run, is never taken from a file.
NOT_REPEATED = ["out", "overwrite", "traceback", "trust_code", "accept_changed_inputs"]


def expanded(path: Path) -> Path:
    # Path.expanduser would raise for a name such as "~old.csv".
    return Path(os.path.expanduser(path))


def read_record(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())
        return {
            "version": str(record["cytepool_version"]),
            "folder": Path(record["working_directory"]),
            "options": dict(record["options"]),
            "inputs": dict(record.get("inputs", {})),
        }
    except OSError as error:
        raise typer.BadParameter(f"{str(path)!r} cannot be read: {error.strerror}.") from None
    except (ValueError, LookupError, TypeError):
        raise typer.BadParameter(f"{str(path)!r} is not the {RECORD} of a run.") from None


def take_defaults(context: typer.Context, path: Path | None) -> Path | None:
    """Makes the recorded options the command's defaults, so that they are checked as typed ones."""
    if path is not None:
        record = read_record(expanded(path))
        known = {parameter.name for parameter in context.command.params}
        if unknown := sorted(record["options"].keys() - known):
            raise typer.BadParameter(
                f"it is from CytePool {record['version']}, and has the option {unknown[0]!r}, "
                "which this version lacks. Install that version."
            )
        context.default_map = {
            name: value
            for name, value in record["options"].items()
            if value is not None and name not in NOT_REPEATED
        }
    return path


def checksum(path: Path) -> str | None:
    """The SHA-256 of a file, or of a folder's names and files. Reading would use up a pipe."""
    if path.is_dir():
        files = sorted((file.relative_to(path).as_posix(), file) for file in path.rglob("*"))
        sums = [(name, checksum(file)) for name, file in files if file.is_file()]
        return hashlib.sha256(json.dumps(sums).encode()).hexdigest()
    if not path.is_file():
        return None
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
