"""Runs the enrolment kernels, and puts their refusals into words."""

from typing import Any

from edge_sv.engine.layout import state
from edge_sv.engine.layout.parameters import Print
from edge_sv.engine.layout.sizes import MAX_TAKES, MIN_TAKES, SAMPLE_RATE
from edge_sv.engine.records import Floats, Samples, allocate, fields_of, follow, size_of, view
from edge_sv.engine.runtime import engine
from edge_sv.errors import EnrollmentError
from edge_sv.model.model import Model
from edge_sv.scoring.takes import REFUSALS

PIECE_S = 3  # longer speech is normalized in pieces about as long as a phrase


def pieces(samples: Samples) -> list[Samples]:
    count = max(round(len(samples) / (PIECE_S * SAMPLE_RATE)), 1)
    size = -(-len(samples) // count)
    return [samples[index * size : (index + 1) * size] for index in range(count)]


def check_take_count(count: int) -> None:
    if not MIN_TAKES <= count <= MAX_TAKES:
        raise EnrollmentError(f"enrolment needs {MIN_TAKES} to {MAX_TAKES} takes of the phrase, but there are {count}")


class Enroller:
    """Collects takes one by one. A refused take is left out, so the caller can ask for it again.

    `trusting` is for takes that passed once already, under another model.
    """

    def __init__(self, model: Model, *, trusting: bool = False) -> None:
        self.model = model
        self._engine = engine()
        size = size_of(state.EnrollmentState)
        self._memory = allocate(size + self._engine.enrollment_bytes(model.address))
        self.address: int = self._memory.ctypes.data
        self.scratch_address = self.address + fields_of(state.EnrollmentState)["scratch"][0]
        self._engine.link_enrollment(model.address, self.address, self.address + size)
        self.work = view(self._memory, state.EnrollmentState)
        self.work["trusting"] = trusting
        self._names: list[str] = []

    @property
    def other_speech(self) -> Any:
        """A `layout.state.Moments` for each component, which may be added to."""
        return follow(self._memory, state.EnrollmentState, "other_speech", len(self.model.variances))

    def span_features(self, rows: int) -> Floats:
        """What `prepare_speech` has left, good until the next call."""
        start = self.scratch_address - self.address + fields_of(state.Scratch)["span"][0]
        return follow(self._memory[start:], state.Span, "features", rows)

    def locate(self, samples: Samples) -> Any:
        """Where a take's phrase would be cut: a `layout.state.Speech`, good until the next call."""
        self._engine.locate_phrase(self.model.address, self.address, samples.tobytes(), len(samples))
        return self.work["speech"]

    def inspect(self, samples: Samples, name: str, index: int) -> None:
        """Raises for what can be told from one take alone, and keeps nothing."""
        if status := self._engine.inspect_take(self.model.address, self.address, samples.tobytes(), len(samples)):
            raise EnrollmentError(f"{name} {REFUSALS[status]}", index)

    def add_take(self, samples: Samples, name: str | None = None, *, vouched: bool = False) -> None:
        index, self.work["vouching"] = len(self._names), vouched
        name = name or f"take {index + 1}"
        status = self._engine.add_take(self.model.address, self.address, samples.tobytes(), len(samples))
        if status == state.TOO_MANY_TAKES:
            check_take_count(index + 1)
        if status == state.REPEATED:
            original = self._names[self.work["original"]]
            raise EnrollmentError(f"{name} is the same recording as {original}: record each take afresh", index)
        if status != state.ENROLLED:
            raise EnrollmentError(f"{name} {REFUSALS[status]}", index)
        self._names.append(name)

    def add_other_speech(self, samples: Samples) -> int:
        """Returns the frames of speech in it."""
        hears = self.model.recipe.enrollment.hears_other_speech
        add = self._engine.add_other_speech if hears else self._engine.prepare_speech
        return sum(add(self.model.address, self.address, piece.tobytes(), len(piece)) for piece in pieces(samples))

    def finish(self) -> bytes:
        """The scoring parameters: a packed `layout.parameters.Print`."""
        check_take_count(len(self._names))
        memory = allocate(self._engine.print_capacity(self.model.address))
        status = self._engine.finish_enrollment(self.model.address, self.address, memory.ctypes.data)
        if status != state.ENROLLED:
            culprit = int(self.work["culprit"])
            raise EnrollmentError(f"{self._names[culprit]} {REFUSALS[status]}", culprit)
        return memory[: view(memory, Print)["size"]].tobytes()
