"""The folder of results. A run owns the files that its record lists, and touches no others."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from cytepool._common.files import draft_folder
from cytepool._common.labels import listing
from cytepool.cli.record import RECORD, checksum

# Tells a run's files from the user's where a workflow tool has deleted the record.
CHECKSUMS = ".cytepool-files.json"
SUBFOLDERS = ("plots", "input")
_is_result = re.compile(rf"(({'|'.join(SUBFOLDERS)})/)?\w[\w.+-]*").fullmatch


@contextmanager
def results_folder(
    out: Path, *, overwrite: bool, inputs: Iterable[Path] = (), expected: Iterable[str] = ()
) -> Iterator[Path]:
    """Yields a draft folder, whose files replace the earlier run's once all are written.

    A file in the way of the `expected` names is refused at once, and not after the work.
    """
    if out.exists() and not out.is_dir():
        raise ValueError(f"--out {str(out)!r} is a file; name a folder.")
    earlier = {(out / name).resolve() for name in _replaceable(out, overwrite)}
    if doomed := [str(path) for path in inputs if path.resolve() in earlier]:
        raise ValueError(
            f"--overwrite would delete this run's own input, {listing(doomed)}. "
            "Choose another --out."
        )
    if taken := [n for n in expected if (out / n).exists() and (out / n).resolve() not in earlier]:
        raise _in_the_way(out, taken)
    created = [folder for folder in (out, *out.parents) if not folder.exists()]
    try:
        out.mkdir(parents=True, exist_ok=True)
        with draft_folder(out, writing=out) as work:
            draft = work / "new"
            draft.mkdir()
            yield draft
            # Asked again, since another run may have finished meanwhile.
            _exchange(out, _replaceable(out, overwrite), draft, work / "old")
    finally:
        _remove_if_empty(created)


def write_record(draft: Path, record: dict[str, Any]) -> None:
    """Writes the settings with the list of the run's files, so it comes last."""
    text = json.dumps(record | {"files": _files_in(draft)}, indent=2, default=str)
    checksums = {name: checksum(draft / name) for name in _files_in(draft)}
    (draft / CHECKSUMS).write_text(json.dumps(checksums, indent=2) + "\n")
    (draft / RECORD).write_text(text + "\n")


def _files_in(draft: Path) -> list[str]:
    return sorted(path.relative_to(draft).as_posix() for path in draft.rglob("*") if path.is_file())


def _replaceable(out: Path, overwrite: bool) -> list[str]:
    """The files of an earlier run, its record last, if there is leave to replace them."""
    names = _recorded(out) if (out / RECORD).exists() else _unchanged(out)
    if names and not overwrite:
        raise ValueError(
            f"{str(out)!r} holds the results of an earlier run. Pass --overwrite to replace them, "
            "or choose another --out."
        )
    return [name for name in dict.fromkeys([CHECKSUMS, *names]) if (out / name).is_file()]


def _recorded(out: Path) -> list[str]:
    try:
        record = json.loads((out / RECORD).read_bytes())
        if record["cytepool_version"]:
            return [*filter(_is_result, record["files"]), RECORD]
    except (ValueError, LookupError, TypeError):
        pass
    raise _in_the_way(out, [RECORD])


def _unchanged(out: Path) -> list[str]:
    """The files that are still just as a run wrote them."""
    try:
        written = dict(json.loads((out / CHECKSUMS).read_bytes()))
        present = [name for name in filter(_is_result, written) if (out / name).is_file()]
    except (FileNotFoundError, ValueError, TypeError):
        return []
    return [name for name in present if checksum(out / name) == written[name]]


def _exchange(out: Path, earlier: list[str], draft: Path, attic: Path) -> None:
    """Moves the earlier files out and the new ones in. Any failure moves all of them back."""
    new = _files_in(draft)
    with ExitStack() as undo:
        undo.callback(_remove_if_empty, [out / n for n in SUBFOLDERS if not (out / n).exists()])
        for name in earlier:
            _move(out / name, attic / name, undo)
        if taken := [name for name in new if (out / name).exists() or (out / name).is_symlink()]:
            raise _in_the_way(out, taken)
        for name in sorted(new, key=lambda name: name == RECORD):
            _move(draft / name, out / name, undo)
        undo.pop_all()
    _remove_if_empty({(out / name).parent for name in earlier})


def _move(source: Path, target: Path, undo: ExitStack) -> None:
    def move_back() -> None:
        if target.exists():
            target.rename(source)

    target.parent.mkdir(parents=True, exist_ok=True)
    # Before the move, so that Ctrl-C cannot fall between the two.
    undo.callback(move_back)
    source.rename(target)


def _remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def _in_the_way(out: Path, names: list[str]) -> ValueError:
    return ValueError(
        f"{str(out)!r} holds {listing(names)}, which no earlier run recorded as its own. Such "
        "files are never replaced: move them, or choose another --out."
    )
