"""Why an attempt was rejected: a coarse `reason`, and for the owner's eyes a `cause` in the sound."""

import math

from edge_sv.engine.kernels.acoustics import DECIBELS
from edge_sv.engine.kernels.frontend import PEAK_SHARE, frame_at
from edge_sv.engine.kernels.jit import kernel
from edge_sv.engine.layout.parameters import Policy, Print
from edge_sv.engine.layout.sizes import HOP
from edge_sv.engine.layout.state import (
    CLIPPING,
    ECHO,
    FAINTNESS,
    NARROW_BAND,
    NO_CAUSE,
    NOISE,
    PRONUNCIATION,
    TOO_NOISY,
    WRONG_PHRASE,
    WRONG_VOICE,
    Front,
    Verdict,
)

FULL_SCALE_DB = DECIBELS * math.log(2 * 32768**2)  # energies are of differences, which doubles them
FAINT_DB = -60.0
CLIPPED_SHARE = 0.02
NARROWER = 0.06  # a telephone lacks about 0.2 of the bands
NOISY_SNR_DB = 22.0
MURKY, MURKIER = 0.7, 0.12  # clarity, and how far below the takes' it is
DROWNED = 0.3  # a floor this near the speech, 5 dB below it, explains any rejection
NOISE_EXPLAINS = 7.0  # of the voice's shortfall; an owner in noise seldom has more, and most strangers do
OWNERS_RATIO = 1.5  # below this S1-eta, words that are much like the phrase are a stranger's way of saying it
LIKE_WORDS, SAME_WORDS = 0.15, 0.22  # likeness above `least_phrase`


@kernel
def clipped_frames(front: Front, first: int, end: int) -> float:
    """The share of the samples that sit at the peak, wherever that is: the gain may have been lowered since."""
    peak = count = 0.0
    for number in range(first, end):
        peak = max(peak, frame_at(front, number).peak)
    for number in range(first, end):
        frame = frame_at(front, number)
        count += frame.at_peak if frame.peak >= PEAK_SHARE * peak else 0.0
    return count / ((end - first) * HOP)


@kernel
def describe_hearing(front: Front, voice: Print, verdict: Verdict) -> None:
    """After the cues, `energy` and `noise`."""
    verdict.level_db = DECIBELS * math.log(verdict.energy) - FULL_SCALE_DB
    verdict.noise_db = verdict.level_db + DECIBELS * math.log(max(verdict.noise, 1e-10))
    verdict.clipped = clipped_frames(front, verdict.first, verdict.end)
    verdict.dulling = voice.clarity - verdict.cues.clarity


@kernel
def fault_in_sound(verdict: Verdict) -> int:
    """The first three make a sound seem noisy too."""
    if verdict.level_db < FAINT_DB:
        return FAINTNESS
    if verdict.clipped > CLIPPED_SHARE:
        return CLIPPING
    if verdict.narrowing > NARROWER:
        return NARROW_BAND
    if verdict.level_db - verdict.noise_db < NOISY_SNR_DB:
        return NOISE
    return ECHO if verdict.cues.clarity < MURKY and verdict.dulling > MURKIER else NO_CAUSE


@kernel
def explain(policy: Policy, verdict: Verdict, phrase: float, voice: float) -> None:
    """Of a rejection, given the two checks' scores."""
    cues, cause = verdict.cues, fault_in_sound(verdict)
    likeness, is_noise = cues.phrase - policy.least_phrase, NOISE <= cause <= ECHO
    if phrase == voice:  # one score serves both: blame the layer that gained less over the one above it
        other_words, could_be_owner = cues.s_hmm < 2 * cues.s_gmm, False
    elif verdict.skipped_voice:
        other_words, could_be_owner = likeness < 0 or cues.s1_eta > OWNERS_RATIO, likeness >= LIKE_WORDS
    else:
        both_fail = max(phrase, voice) < verdict.threshold
        other_words = likeness < 0 or (phrase < voice and not (both_fail and likeness >= SAME_WORDS))
        could_be_owner = likeness >= 0 and voice >= verdict.threshold - NOISE_EXPLAINS
    if verdict.noise > DROWNED or (is_noise and could_be_owner):
        verdict.reason = TOO_NOISY
    else:
        verdict.reason = WRONG_PHRASE if other_words else WRONG_VOICE
        cause = NO_CAUSE if is_noise else cause
    is_mumbled = verdict.reason == WRONG_PHRASE and phrase != voice and likeness >= SAME_WORDS
    verdict.cause = PRONUNCIATION if cause == NO_CAUSE and is_mumbled else cause
