"""The guards on a store's ledger: it gathers the facts of an attempt, and `engine.kernels.guards` rules on them."""

import collections
import dataclasses
import logging
import os
import sqlite3
import time
from collections.abc import Sequence
from typing import NamedTuple

from edge_sv.device.guards.delays import Delays, boot_id
from edge_sv.device.guards.fingerprint import Sound
from edge_sv.device.guards.ledger import has_history, transaction
from edge_sv.device.guards.log import Attempt, read_lines, write_line
from edge_sv.device.guards.memory import Memory, Take, add_takes, by_digest, remember, retire_takes, settle_owed
from edge_sv.device.guards.passes import spend, standing_in
from edge_sv.device.options import GuardSettings
from edge_sv.device.store import Store
from edge_sv.engine.layout import guards as rulings
from edge_sv.engine.records import Samples
from edge_sv.engine.runtime import engine
from edge_sv.errors import FileError
from edge_sv.scoring.decision import Decision
from edge_sv.scoring.history import Limits
from edge_sv.scoring.voiceprint import Voiceprint

logger = logging.getLogger("edge_sv")

ACCEPTED = "accepted"
REPLAY = "replay"
LOCKED_OUT = "locked out"
ALREADY_HEARD = "heard by another microphone"
ENROLLING = "enrolment under way"
UNAVAILABLE = "guards unavailable"
NOT_ALLOWED = "not allowed"  # the voice and phrase were right; the cause says more
OTHER_LABEL = "another label"
_REFUSALS = {
    rulings.ENROLLING: ENROLLING,
    rulings.LOCKED_OUT: LOCKED_OUT,
    rulings.REPLAY: REPLAY,
    rulings.NOT_ALLOWED: NOT_ALLOWED,
}

SAME_MOMENT_S = 1.5  # between two microphones' reports of one utterance
MAX_MICROPHONES = 8  # for one utterance, so that copies of a guess are no free guesses
MAX_UNWRITTEN = 250  # fingerprints that wait in memory while the ledger cannot be written


class Hearing(NamedTuple):
    """What one microphone heard of an attempt."""

    source: str
    samples: Samples  # the attempt, with what came just before and after
    span: slice  # the attempt in them
    ended: float  # by time.monotonic()
    is_take: bool  # of an enrolment under way
    limits: Limits = Limits()  # of the closest voiceprint
    is_wanted: bool = True  # its label, at this microphone


class Guards:
    """For one microphone. Their memory is the store's: it outlives the process, and other processes see it at once."""

    def __init__(self, store: Store, settings: GuardSettings) -> None:
        self.store, self.settings = store, settings
        self._microphone, self._started = os.urandom(8).hex(), time.monotonic()
        self._memory = Memory(store)
        self._takes: dict[str, Take] = {}  # by digest
        self._unwritten: collections.deque[bytes] = collections.deque(maxlen=MAX_UNWRITTEN)

    def learn_takes(self, voiceprints: Sequence[Voiceprint]) -> None:
        """Give it all of the store's. Takes that have left the store stay remembered, like accepted attempts."""
        if not self.settings.replay:
            return
        self._takes = by_digest(Take(found.speaker, flac) for found in voiceprints for flac in found.flac_takes)
        try:
            if voiceprints or has_history(self.store):
                with transaction(self.store) as ledger:
                    known = {row["digest"] for row in ledger.execute("SELECT digest FROM takes")}
                    retire_takes(ledger, known - self._takes.keys())
                    add_takes(ledger, self._takes, self.store.model)
        except FileError as error:
            logger.warning("The lock stays shut: %s", error)

    def check(self, decision: Decision, hearing: Hearing) -> Decision:
        """The decision, or its refusal. An attempt that cannot be remembered is refused."""
        sound = Sound(hearing.samples, hearing.span)
        try:
            settle_owed(self.store)
            self._remember_unwritten()
            with transaction(self.store) as ledger:
                return self._check(ledger, decision, hearing, sound)
        except FileError as error:
            logger.warning("The lock stays shut: %s", error)
            if decision:  # or a recording of this try would open it once the ledger is back
                self._unwritten.append(sound.fingerprint.data)
            return decision.refused(UNAVAILABLE)

    def attempts(self) -> list[Attempt]:
        """The log, oldest first."""
        if not has_history(self.store):
            return []
        with transaction(self.store) as ledger:
            return read_lines(ledger)

    def waits(self) -> dict[str, float]:
        """Seconds left, for each source that is locked out."""
        if not has_history(self.store):
            return {}
        with transaction(self.store) as ledger:
            return Delays(ledger).waits()

    def clear_delay(self, source: str | None = None) -> int:
        """Forget the failures of one source, or of all. Returns how many sources had any."""
        if not has_history(self.store):
            return 0
        with transaction(self.store) as ledger:
            return Delays(ledger).clear(source)

    def _remember_unwritten(self) -> None:
        if held := list(self._unwritten):
            with transaction(self.store) as ledger:
                for points in held:
                    remember(ledger, passed=True, points=points)
            self._unwritten = collections.deque((one for one in self._unwritten if one not in held), MAX_UNWRITTEN)

    def _check(self, ledger: sqlite3.Connection, scored: Decision, hearing: Hearing, sound: Sound) -> Decision:
        settings, delays = self.settings, Delays(ledger)
        twin = self._twin(ledger, hearing, sound)
        is_replay = settings.replay and self._is_replay(ledger, sound, scored, twin)
        passed = bool(engine().is_passed(scored.accepted, is_replay))
        wait_ms = delays.wait_ms(hearing.source) if settings.delay else 0
        bar = self._bar(ledger, hearing) if scored else None
        ruling = engine().rule_on(scored.accepted, hearing.is_take, wait_ms, is_replay, bar is not None)
        cause = bar if ruling == rulings.NOT_ALLOWED else None
        decision = scored if ruling == rulings.STANDS else scored.refused(_REFUSALS[ruling], cause)

        microphones = f"{twin['microphones']} {self._microphone}" if twin else self._microphone
        if twin and (not decision or twin["reason"] in (ACCEPTED, REPLAY, ENROLLING)):
            update = "UPDATE heard SET microphones = ?, passed = passed OR ? WHERE id = ?"
            ledger.execute(update, (microphones, passed and twin["reason"] != REPLAY, twin["id"]))
            return scored.refused(ALREADY_HEARD)
        if twin:  # the first microphone heard it badly, so this hearing takes its place
            if twin["counted"]:
                delays.take_back(twin["source"])
            ledger.execute("DELETE FROM heard WHERE id = ?", (twin["id"],))
            ledger.execute("DELETE FROM log WHERE id = ?", (twin["logged"],))

        counted = settings.delay and delays.count(hearing.source, settings, scored.accepted, ruling)
        if decision:
            spend(ledger, hearing.limits)
        number = write_line(ledger, decision, hearing.source, settings.log_size)
        remember(
            ledger,
            passed=passed,
            points=sound.fingerprint.data,
            boot=boot_id(),
            ended=hearing.ended,
            reported=time.monotonic(),
            reason=decision.reason,
            source=hearing.source,
            microphones=microphones,
            counted=counted,
            logged=number,
        )
        return dataclasses.replace(decision, details=decision.details and decision.details._replace(number=number))

    def _bar(self, ledger: sqlite3.Connection, hearing: Hearing) -> str | None:
        """What keeps out the person who was accepted."""
        return standing_in(ledger, hearing.limits).refusal if hearing.is_wanted else OTHER_LABEL

    def _twin(self, ledger: sqlite3.Connection, hearing: Hearing, sound: Sound) -> sqlite3.Row | None:
        """Another microphone's report of this utterance, made while this one was listening."""
        query = "SELECT * FROM heard WHERE boot = ? AND reported > ? AND abs(ended - ?) < ?"
        since = max(self._started, hearing.ended - SAME_MOMENT_S)  # nothing is reported before it ends
        rows = [
            row
            for row in ledger.execute(query, (boot_id(), since, hearing.ended, SAME_MOMENT_S))
            if self._microphone not in row["microphones"] and len(row["microphones"].split()) < MAX_MICROPHONES
        ]
        index = sound.match([self._memory.recall(ledger, row["checksum"]) for row in rows]).original if rows else None
        return None if index is None else rows[index]

    def _is_replay(self, ledger: sqlite3.Connection, sound: Sound, scored: Decision, twin: sqlite3.Row | None) -> bool:
        add_takes(ledger, self._takes, self.store.model)  # the ledger may have been reset meanwhile
        fingerprints = self._memory.everything(ledger, scored.speaker, but=twin["id"] if twin else None)
        return sound.match(*fingerprints).original is not None
