"""`enroll`: takes of a phrase to a voiceprint."""

import dataclasses
import os
import time
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from edge_sv.engine.layout.sizes import FRAMES_PER_SECOND, MAX_TAKE_FRAMES, MAX_TAKES, SAMPLE_RATE
from edge_sv.engine.records import Samples
from edge_sv.errors import AudioError, EnrollmentError
from edge_sv.model.model import Model, ModelChoice
from edge_sv.scoring.audio import Audio, is_path, read_samples
from edge_sv.scoring.enroller import Enroller, check_take_count
from edge_sv.scoring.history import ADDED, ENROLLED, Limits, Origin
from edge_sv.scoring.voiceprint import DEFAULT_PHRASE, Voiceprint, build_key, checked_new_label, compress

MAX_TAKE_S = MAX_TAKE_FRAMES // FRAMES_PER_SECOND
MAX_OTHER_SPEECH_S = 30 * 60


def enroll(
    takes: Iterable[Audio],
    *,
    speaker: str,
    phrase: str = DEFAULT_PHRASE,
    sample_rate: int | None = None,
    model: ModelChoice = None,
    other_speech: Iterable[Audio] | Audio = (),
    vouch: bool = False,
) -> Voiceprint:
    """Make a voiceprint of 3 to 20 takes: paths, or arrays at `sample_rate`.

    `phrase` is a public label, never the words themselves. `other_speech` is the same person
    saying anything else; it trains the speaker's GMM. Unusable takes raise
    EnrollmentError, and so does one that sounds like another person's, unless you `vouch` for the takes.
    One that may be another person's is among the voiceprint's `doubted_takes`.
    """
    labels = checked_new_label(speaker, "speaker's name"), checked_new_label(phrase, "phrase label")
    return _enroll(labels, Model.load(model), None, _listed(takes), _listed(other_speech), sample_rate, vouch)


def add_takes(
    voiceprint: Voiceprint, takes: Iterable[Audio], *, sample_rate: int | None = None, vouch: bool = False
) -> Voiceprint:
    """A new voiceprint that has these takes as well, say from another day or room. Learned takes make room for them."""
    labels, new, origins = (voiceprint.speaker, voiceprint.phrase), _listed(takes), voiceprint.origins
    learned = [index for index, origin in enumerate(origins) if origin.is_learned]
    learned.sort(key=lambda index: (origins[index].is_answered_for, origins[index].time or 0))
    stored = _without(voiceprint, learned[: max(len(origins) + len(new) - MAX_TAKES, 0)])
    try:
        return _enroll(labels, voiceprint.model, stored, new, [], sample_rate, vouch)
    except EnrollmentError as error:
        if error.take is not None:  # it counts the takes that the caller knows of
            error.take += len(origins) - len(stored.origins)
        raise


def without_takes(voiceprint: Voiceprint, indices: Collection[int]) -> Voiceprint:
    if not indices:
        return voiceprint
    labels = voiceprint.speaker, voiceprint.phrase
    return _enroll(labels, voiceprint.model, _without(voiceprint, indices), [], [], None, False)


def with_learned_take(
    voiceprint: Voiceprint, samples: Samples, origin: Origin, replacing: Collection[int], vouch: bool
) -> Voiceprint:
    labels = voiceprint.speaker, voiceprint.phrase
    return _enroll(labels, voiceprint.model, _without(voiceprint, replacing), [samples], [], SAMPLE_RATE, vouch, origin)


def _without(voiceprint: Voiceprint, indices: Collection[int]) -> Voiceprint:
    """Its parameters are out of date."""
    kept = [index for index in range(len(voiceprint.origins)) if index not in indices]
    takes, origins = tuple(voiceprint.flac_takes[at] for at in kept), tuple(voiceprint.origins[at] for at in kept)
    return dataclasses.replace(voiceprint, flac_takes=takes, origins=origins)


def _listed(recordings: Any) -> list[Any]:
    is_one = is_path(recordings) or isinstance(recordings, np.ndarray | bytes) or not isinstance(recordings, Iterable)
    return [recordings] if is_one else list(recordings)


def _read(audio: Any, sample_rate: int | None, limit_s: float, name: str, index: int | None) -> Samples:
    try:
        return read_samples(audio, sample_rate, limit_s)
    except AudioError as error:
        raise EnrollmentError(f"{name}: {error}", index) from error


def _enroll(
    labels: tuple[str, str],
    model: Model,
    stored: Voiceprint | None,
    new: list[Any],
    other: list[Any],
    sample_rate: int | None,
    vouch: bool,
    origin: Origin | None = None,
) -> Voiceprint:
    takes, other_speech = (list(stored.flac_takes), list(stored.flac_other_speech)) if stored else ([], [])
    check_take_count(len(takes) + len(new))
    enroller = stored.enroller(model) if stored else Enroller(model)
    enroller.work["trusting"] = False
    for index, take in enumerate(new):
        name = f"take {index + 1}"
        samples = _read(take, sample_rate, MAX_TAKE_S, name, len(takes))
        enroller.add_take(samples, f"{name} ({os.fspath(take)})" if is_path(take) else name, vouched=vouch)
        takes.append(compress(samples))
    room_s: float = MAX_OTHER_SPEECH_S
    for index, recording in enumerate(other):
        name = f"other speech {index + 1}"
        samples = _read(recording, sample_rate, MAX_OTHER_SPEECH_S, name, None)
        if (room_s := room_s - len(samples) / SAMPLE_RATE) < 0:
            raise EnrollmentError(f"the other speech lasts over {MAX_OTHER_SPEECH_S // 60} minutes, which is the limit")
        if not enroller.add_other_speech(samples):
            raise EnrollmentError(f"{name} has no speech in it: leave it out")
        other_speech.append(compress(samples))
    parameters = enroller.finish()
    origins, limits = (stored.origins, stored.limits) if stored else ((), Limits())
    origin = origin or Origin(ADDED if stored else ENROLLED, int(time.time()))
    origins += (dataclasses.replace(origin, vouched=bool(vouch)),) * len(new)
    return Voiceprint(*labels, tuple(takes), tuple(other_speech), parameters, build_key(model), model, origins, limits)
