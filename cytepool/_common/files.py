"""Writing files so that a failure leaves the earlier ones whole, and no draft stays for good."""

import errno
import os
import platform
import shutil
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

PREFIX = ".cytepool-"
# On some clusters a lock holds on one machine only, so another machine's draft gets this long.
GRACE_SECONDS = 3600
OUT_OF_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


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
    """Yields a hidden, empty folder within `parent`, and removes it afterwards.

    It is locked while in use. The system lifts the lock of a process that is killed, so the next
    writer in `parent` can tell which drafts to clear. Errors name `writing`, not the draft.
    """
    _clear_abandoned(parent)
    # Not tempfile's folder: on Windows its files stay private to their owner when moved out.
    home = parent / f"{_own_prefix()}{uuid.uuid4().hex[:12]}"
    lock = _lock(home)
    try:
        home.mkdir()
        # Where the disk has no locks, no other writer can take this one either.
        with suppress(OSError):
            lock.acquire()
        (home / "draft").mkdir()
        yield home / "draft"
    except OSError as error:
        if error.errno is None or (error.errno not in OUT_OF_ROOM and home.name not in str(error)):
            raise
        raise OSError(
            error.errno,
            f"Cannot write {os.fspath(writing)!r}: {os.strerror(error.errno)}. Nothing was "
            f"replaced. {'Make room, or write' if error.errno in OUT_OF_ROOM else 'Write'} "
            "elsewhere.",
        ) from None
    finally:
        lock.release()
        shutil.rmtree(home, ignore_errors=True)


def _clear_abandoned(parent: Path) -> None:
    # `draft` is made once the lock is held, so a writer that is just starting is not found.
    for draft in parent.glob(f"{PREFIX}{'?' * 8}-{'?' * 12}/draft"):
        with suppress(OSError):
            home, idle = draft.parent, time.time() - draft.stat().st_mtime
            is_due = home.name.startswith(_own_prefix()) or idle > GRACE_SECONDS
            if is_due and not home.is_symlink():
                with _lock(home):
                    pass  # raises while its writer lives
                shutil.rmtree(home)


def _own_prefix() -> str:
    return f"{PREFIX}{zlib.crc32(platform.node().encode()):08x}-"


def _lock(home: Path) -> FileLock:
    return FileLock(home / "lock", blocking=False, fallback_to_soft=False)
