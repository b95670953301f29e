"""How the objects of an older file are brought up to today's classes. See docs/guide/saving.md."""

from collections.abc import Callable
from typing import Any, TypeAlias

from cytepool._storage.classes import LAYOUTS

FORMAT_VERSION = 3
State: TypeAlias = dict[str, Any]  # an object's attributes, by the file's keys
Migration: TypeAlias = Callable[[State], None]
# By the format version that they start from, and the saved name of a class.
MIGRATIONS: dict[tuple[int, str], list[Migration]] = {}


def format_version() -> int:
    """The version that this release writes."""
    return FORMAT_VERSION


def upgrade(version: int, *names: str) -> Callable[[Migration], Migration]:
    """Declares a function that takes these classes' state from `version` to the next."""

    def declare(migration: Migration) -> Migration:
        for name in names:
            MIGRATIONS.setdefault((version, name), []).append(migration)
        return migration

    return declare


def migrate(cls: type, state: State, version: int) -> None:
    """Applies the migrations of a class and of its bases, the bases' first."""
    names = [LAYOUTS[base].name for base in reversed(cls.__mro__) if base in LAYOUTS]
    for step in range(version, FORMAT_VERSION):
        for name in names:
            for migration in MIGRATIONS.get((step, name), ()):
                migration(state)
