"""The fingerprints in the ledger: of the takes of voiceprints, and of attempts."""

import dataclasses
import functools
import hashlib
import sqlite3
import weakref
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from edge_sv.device.guards.fingerprint import FINGERPRINT_BYTES, Fingerprint, Sound
from edge_sv.device.guards.ledger import Home, check_room, checksum, damaged, has_history, transaction
from edge_sv.engine.layout.guards import Rules
from edge_sv.engine.records import Bytes, blank, pack
from edge_sv.engine.runtime import engine
from edge_sv.errors import FileError, SettingsError
from edge_sv.files import read_sealed
from edge_sv.model.model import Model
from edge_sv.scoring.voiceprint import checked_label, decompress

KEPT_PASSED, KEPT_FAILED = 1000, 250  # the fingerprints of each kind that a ledger has room for
OWED_SUFFIX = ".owed"  # of a voiceprint that left the store while the ledger could not be written


class Take(NamedTuple):
    speaker: str
    flac: bytes

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.speaker.encode() + self.flac).hexdigest()


# By checksum, so that the many locks of one server hold one copy between them.
_in_process: weakref.WeakValueDictionary[int, Fingerprint] = weakref.WeakValueDictionary()


class Memory:
    """Keeps what it has read, since reading a full ledger takes longer than searching it."""

    def __init__(self, store: Home) -> None:
        self._store = store
        self._held: dict[int, Fingerprint] = {}

    def everything(
        self, ledger: sqlite3.Connection, speaker: str | None, but: int | None
    ) -> tuple[list[Fingerprint], list[Fingerprint]]:
        """Of all attempts but the one with that id, and of that speaker's takes or of everybody's.

        First the takes and the attempts that passed, then the other attempts.
        """
        cursor = ledger.execute(  # from the indexes alone: a row's checksum lies behind its whole fingerprint
            "SELECT checksum, id NOT IN (SELECT id FROM heard WHERE passed = 0) FROM heard WHERE id IS NOT ? "
            "UNION ALL SELECT checksum, 1 FROM takes WHERE speaker = coalesce(?, speaker)",
            (but, speaker),
        )
        before, cursor.row_factory = self._held, None  # plain tuples are quicker
        passed = dict(cursor.fetchall())
        held = self._held = {key: before.get(key) or self.recall(ledger, key) for key in passed}
        return [held[key] for key in held if passed[key]], [held[key] for key in held if not passed[key]]

    def recall(self, ledger: sqlite3.Connection, key: int) -> Fingerprint:
        if (fingerprint := _in_process.get(key)) is None:
            query = "SELECT points FROM heard WHERE checksum = ? UNION ALL SELECT points FROM takes WHERE checksum = ?"
            row = ledger.execute(query, (key, key)).fetchone()
            if not (row and _is_whole(row["points"], key)):
                raise damaged(self._store)
            fingerprint = _in_process[key] = Fingerprint(row["points"])
        return fingerprint


@functools.cache
def _rules(kept_passed: int, kept_failed: int) -> Bytes:
    return pack(dataclasses.replace(blank(Rules), kept_passed=kept_passed, kept_failed=kept_failed))


def remember(ledger: sqlite3.Connection, **columns: Any) -> None:
    """A row of `heard`. Its checksum is that of its `points` unless given."""
    columns = columns if "checksum" in columns else {**columns, "checksum": checksum(columns["points"])}
    marks = ", ".join("?" * len(columns))
    ledger.execute(f"INSERT INTO heard ({', '.join(columns)}) VALUES ({marks})", tuple(columns.values()))
    passed, rules = columns["passed"], _rules(KEPT_PASSED, KEPT_FAILED)
    [count] = ledger.execute("SELECT count(*) FROM heard WHERE passed = ?", (passed,)).fetchone()
    oldest = "SELECT id FROM heard WHERE passed = ? ORDER BY id LIMIT ?"
    surplus = engine().surplus(rules.ctypes.data, passed, count)
    ledger.execute(f"DELETE FROM heard WHERE id IN ({oldest})", (passed, surplus))


def by_digest(takes: Iterable[Take]) -> dict[str, Take]:
    return {take.digest: take for take in takes}


def takes_in(path: Path) -> list[Take]:
    """Of a voiceprint file, whichever model it is for. A damaged one gives none."""
    try:
        header, arrays, _ = read_sealed(path, "voiceprint")
        speaker = checked_label(header["speaker"], "speaker's name")
    except (FileError, SettingsError, KeyError):
        return []
    return [Take(speaker, array.tobytes()) for name, array in arrays.items() if name.startswith("take.")]


def add_takes(ledger: sqlite3.Connection, takes: Mapping[str, Take], model: Model) -> None:
    known = {row["digest"] for row in ledger.execute("SELECT digest FROM takes WHERE NOT outdated")}
    for digest in takes.keys() - known:
        try:
            points = Sound.of_take(decompress(takes[digest].flac), model).fingerprint.data
        except FileError:  # what cannot be decoded must not shut everybody out
            continue
        values = digest, takes[digest].speaker, points, checksum(points)
        ledger.execute("REPLACE INTO takes (digest, speaker, points, checksum) VALUES (?, ?, ?, ?)", values)


def retire_takes(ledger: sqlite3.Connection, digests: Iterable[str]) -> None:
    """From now on they are remembered like accepted attempts, whoever they are played to."""
    for digest in digests:
        for row in ledger.execute("SELECT points, checksum FROM takes WHERE digest = ?", (digest,)).fetchall():
            remember(ledger, passed=True, points=row["points"], checksum=row["checksum"])
        ledger.execute("DELETE FROM takes WHERE digest = ?", (digest,))


def note_takes(store: Home, arriving: Iterable[Take] = (), leaving: Iterable[Take] = ()) -> None:
    """For a change to the store."""
    staying, gone, model = by_digest(arriving), by_digest(leaving), store.model
    with transaction(store) as ledger:
        add_takes(ledger, staying | gone, model)
        retire_takes(ledger, gone.keys() - staying.keys())


def settle_owed(store: Home) -> None:
    """Remember the takes that are waiting for it, and delete their audio. Raises FileError."""
    for path in store.folder.glob(f".*{OWED_SUFFIX}"):
        note_takes(store, leaving=takes_in(path))
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise FileError(f"cannot remove {path}: {error.strerror}") from error


def examine(store: Home) -> int:
    """Reads all of the ledger and counts its fingerprints. Raises the LedgerError that would keep the lock shut."""
    rows = []
    if has_history(store):
        with transaction(store) as ledger:
            query = "SELECT points, checksum FROM heard UNION ALL SELECT points, checksum FROM takes"
            rows = ledger.execute(query).fetchall()
            is_sound = ledger.execute("PRAGMA integrity_check").fetchone()[0] == "ok"
            if not (is_sound and all(_is_whole(*row) for row in rows)):
                raise damaged(store)
            for table in ("delays", "log", "details", "passes"):
                ledger.execute(f"SELECT count(*) FROM {table}")
    check_room(store)
    return len(rows)


def _is_whole(points: object, key: object) -> bool:
    return isinstance(points, bytes) and len(points) == FINGERPRINT_BYTES and checksum(points) == key
