"""The replay guard's rule: is this sound a copy of an earlier one? `phases` and `contours` explain the two tests."""

from edge_sv.engine.kernels.casts import as_bytes
from edge_sv.engine.kernels.contour_search import search_contours
from edge_sv.engine.kernels.contours import describe_contour
from edge_sv.engine.kernels.jit import kernel
from edge_sv.engine.kernels.memory import clear
from edge_sv.engine.kernels.phase_search import search_phases
from edge_sv.engine.kernels.phases import describe_phases
from edge_sv.engine.kernels.spectrogram import fill_spectrogram
from edge_sv.engine.kernels.suspects import NOBODY
from edge_sv.engine.layout.parameters import Filterbank
from edge_sv.engine.layout.replay import PHASE_THRESHOLD, Fingerprint, FingerprintLink, Sound
from edge_sv.engine.records import Samples, size_of

FINGERPRINT_BYTES = size_of(Fingerprint)


@kernel
def describe_sound(bank: Filterbank, samples: Samples, count: int, start: int, end: int, sound: Sound) -> None:
    """Fingerprint the attempt from sample `start` to `end`, and get ready to search. Any model's filterbank will do."""
    clear(as_bytes(sound.fingerprint), FINGERPRINT_BYTES)
    fill_spectrogram(bank, samples, count, start, end, sound.spectrogram)
    describe_phases(sound.spectrogram, sound.phases, sound.fingerprint.phases)
    describe_contour(sound.spectrogram, sound.contours, sound.fingerprint.contour)


@kernel
def find_original(sound: Sound, links: list[FingerprintLink], count: int, genuine: int) -> int:
    """The index of a fingerprint that the sound is a copy of, or -1. The first `genuine` are takes, or have passed."""
    by_phases, by_contour = search_phases(sound, links, count), search_contours(sound, links, count, genuine)
    if sound.phase_score > PHASE_THRESHOLD:
        return by_phases
    return by_contour if sound.contour_score > sound.contour_bar else NOBODY
