"""Writing files so that a failure leaves the earlier ones whole."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# A writer that is killed leaves its draft, so the name is visible and says what it is.
DRAFT_PREFIX = "cytepool-unfinished-"
OUT_OF_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
CLOSE_THE_FILE = "Close the file if Excel or another program has it open, and try again."


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a draft's path; the draft takes the place of `path` once it is complete."""
    target = Path(path).expanduser().resolve()
    if target.is_dir():
        raise IsADirectoryError(f"{os.fspath(path)!r} is a folder; give the name of a file.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {os.fspath(path)!r}: its folder does not exist.")
    with draft_folder(target.parent, writing=path) as folder:
        draft = folder / target.name
        if target.exists():
            # The draft of a private file is private from its first byte.
            draft.touch(target.stat().st_mode | 0o600)
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)


@contextmanager
def draft_folder(parent: Path, *, writing: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields an empty folder within `parent`, and removes it afterwards.

    Errors name `writing`, not the draft.
    """
    # Not tempfile's folder: on Windows its files stay private to their owner when moved out.
    folder = parent / f"{DRAFT_PREFIX}{uuid.uuid4().hex[:12]}"
    try:
        folder.mkdir()
        yield folder
    except OSError as error:
        is_full = error.errno in OUT_OF_ROOM
        if error.errno is None or not (is_full or folder.name in str(error)):
            raise
        advice = "Make room, or write elsewhere." if is_full else "Write elsewhere."
        if isinstance(error, PermissionError) and folder.exists():
            # The place takes new files, so an earlier file is what could not be moved.
            paths = map(str, filter(None, [error.filename, error.filename2, writing]))
            writing = next(path for path in paths if folder.name not in path)
            advice = CLOSE_THE_FILE
        raise OSError(
            error.errno,
            f"Cannot write {os.fspath(writing)!r}: {os.strerror(error.errno)}. Nothing was "
            f"replaced. {advice}",
        ) from None
    finally:
        shutil.rmtree(folder, ignore_errors=True)
