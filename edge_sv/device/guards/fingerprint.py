"""Tells a copy of a sound from the same words said again. The rule is in `engine.kernels.replay`."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_sv.engine.layout import replay
from edge_sv.engine.layout.sizes import HOP
from edge_sv.engine.records import Bytes, Samples, allocate, pack, size_of, view
from edge_sv.engine.runtime import engine
from edge_sv.model.model import Model
from edge_sv.model.recipe import Features
from edge_sv.model.tables import filterbank
from edge_sv.scoring.enroller import Enroller

FINGERPRINT_BYTES, PHASES_BYTES = size_of(replay.Fingerprint), size_of(replay.Phases)


class Match(NamedTuple):
    original: int | None  # the index of a fingerprint that the sound is a copy of
    phase_score: float  # the highest of each kind
    contour_score: float
    contour_bar: float


@functools.cache
def _filterbank() -> Bytes:
    return pack(filterbank(Features()))


class Fingerprint:
    """Its bytes, at an address that the kernels can be given."""

    __slots__ = ("__weakref__", "address", "data")

    def __init__(self, data: bytes) -> None:
        if len(data) != FINGERPRINT_BYTES:
            raise ValueError(f"a fingerprint has {FINGERPRINT_BYTES} bytes, not {len(data)}")
        self.data = data
        self.address: int = np.frombuffer(data, np.uint8).ctypes.data


class Sound:
    """An attempt, which is `span` of the samples, or all of them."""

    def __init__(self, samples: Samples, span: slice = slice(None)) -> None:
        self._memory = allocate(size_of(replay.Sound))
        start, end, _ = span.indices(len(samples))
        pcm = samples.astype(np.int16, casting="safe", copy=False).tobytes()
        engine().describe_sound(_filterbank().ctypes.data, pcm, len(samples), start, end, self._memory.ctypes.data)
        self.fingerprint = Fingerprint(view(self._memory, replay.Sound)["fingerprint"].tobytes())

    @classmethod
    def of_take(cls, samples: Samples, model: Model) -> "Sound":
        """The attempt is the speech that enrolment finds in it."""
        speech = Enroller(model).locate(samples)
        return cls(samples, slice(speech["first"] * HOP, speech["end"] * HOP) if speech["active"] else slice(None))

    def match(self, genuine: Sequence[Fingerprint], failed: Sequence[Fingerprint] = ()) -> Match:
        """`genuine` are of takes, and of attempts that passed. The index counts those first."""
        links = np.array([fingerprint.address for fingerprint in (*genuine, *failed)], np.int64)
        links -= links.ctypes.data + links.itemsize * np.arange(len(links))  # each counts from itself
        index = engine().find_original(self._memory.ctypes.data, links.ctypes.data, len(links), len(genuine))
        sound = view(self._memory, replay.Sound)
        return Match(None if index < 0 else index, *(float(sound[name]) for name in Match._fields[1:]))
