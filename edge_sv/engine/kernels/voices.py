"""At enrolment: whether the takes are one person's, and how well impostors who are made from them would do."""

import math

from edge_sv.engine.kernels.acoustics import echo
from edge_sv.engine.kernels.frontend import analyse_recording, frame_at
from edge_sv.engine.kernels.jit import kernel
from edge_sv.engine.kernels.lanes import load, spread, store
from edge_sv.engine.kernels.memory import clear
from edge_sv.engine.kernels.templates import embed_take
from edge_sv.engine.kernels.vectors import add_row, make_unit, row_likeness, unpack_row
from edge_sv.engine.kernels.voice_check import commonness, shared_channel
from edge_sv.engine.kernels.warping import weighted_mean
from edge_sv.engine.layout.parameters import PackedModel, Print
from edge_sv.engine.layout.sizes import BANDS, LANES, MIN_TAKES
from edge_sv.engine.layout.state import EnrollmentState, Front, Take
from edge_sv.engine.records import Floats, Int8s

# What a unit of each is worth in likeness, about as in the fitted voice check.
CHANNEL_WORTH, COMMONNESS_WORTH, NARROWNESS_WORTH = 0.03, 0.25, 0.2
NOISY, NOISE_WORTH = 0.6, 0.35  # below this clarity, one person's takes are less alike
# One room or noise makes everybody's takes more alike, so there a take is held against how alike the others are.
# The weights are a logistic regression of true against mixed enrolments, on `arabic` and `mandarin` with their doors.
MURKY, MURKY_BASE, MOST_FALL = 0.66, -0.264, -0.075
BY_OTHERS, BY_CLARITY, BY_SURENESS, BY_LENGTH = 0.41, -0.23, 0.31, 0.09
# Up to this far above the least likeness a stranger is no rarer than the owner in another mood; further at a bad door.
DOUBT, DOUBT_BY_ECHO, DOUBT_BY_NARROWNESS = 0.105, 0.003, 0.1
ECHO_WORTH, ECHO_SLACK_DB, MOST_MOVE = 0.015, 1.5, 0.07


@kernel
def commonness_of(model: PackedModel, work: EnrollmentState, voice: Print, template: Int8s) -> float:
    pooled, size = work.scratch.pooled, model.voice_network.size
    clear(pooled, size)
    for row in range(voice.steps):
        add_row(pooled, template, row, size, voice.loudness[row])
    make_unit(pooled, size)
    return commonness(model.voice_network, pooled)


@kernel
def note_qualities(work: EnrollmentState, voice: Print, take: Take, start: int) -> None:
    """Of the take as it was recorded, which was embedded last."""
    sums, weight = spread(0), 1e-6
    for row in range(voice.steps):
        sums += load(work.scratch.qualities, (start + take.path[row]) * LANES) * voice.loudness[row]
        weight += voice.loudness[row]
    store(take.qualities, 0, sums / weight)


@kernel
def pair_likeness(model: PackedModel, work: EnrollmentState, voice: Print, one: Take, other: Take) -> float:
    size, sums, weight = model.voice_network.size, 0.0, 1e-6
    for row in range(voice.steps):
        unpack_row(one.voice, row, size, work.scratch.warp.row)
        counts = voice.loudness[row] * voice.sureness[row] ** 2
        sums, weight = sums + counts * row_likeness(other.voice, row, size, work.scratch.warp.row), weight + counts
    channel = shared_channel(load(one.qualities, 0), load(other.qualities, 0))
    anybody = CHANNEL_WORTH * channel + COMMONNESS_WORTH * (one.commonness + other.commonness) / 2
    anybody += NARROWNESS_WORTH * min(one.narrowness, other.narrowness)
    return sums / weight - anybody + NOISE_WORTH * max(NOISY - min(one.clarity, other.clarity), 0.0)


@kernel
def least_likeness(model: PackedModel, work: EnrollmentState, voice: Print, members: int) -> float:
    """For a take to join those with a bit in `members`."""
    least, among, pairs = model.enrolling.least_voice, 0.0, 0
    for one in range(work.count):
        for other in range(one):
            if members >> one & members >> other & 1:
                among, pairs = among + work.agreements[one][other], pairs + 1
    if voice.clarity >= MURKY or not pairs:
        return least
    sureness = weighted_mean(voice.sureness, voice.loudness, voice.steps)
    rise = BY_OTHERS * among / pairs + BY_CLARITY * voice.clarity + BY_SURENESS * sureness + MURKY_BASE
    return least + max(rise + BY_LENGTH * math.log(voice.speech_frames / 100), MOST_FALL)


@kernel
def is_heeded(voice: Print, number: int) -> bool:
    return not voice.doubted >> number & 1


@kernel
def likest_take(work: EnrollmentState, candidates: int, members: int) -> int:
    """The candidate that is most like the members, itself apart. Both have a bit for each take."""
    likest, best = -1, -math.inf
    for one in range(work.count):
        if candidates >> one & 1:
            sums, count = 0.0, 0
            for other in range(work.count):
                if members >> other & 1 and other != one:
                    sums, count = sums + work.agreements[one][other], count + 1
            work.takes[one].voice_agreement = sums / count
            if likest < 0 or sums / count > best:
                likest, best = one, sums / count
    return likest


@kernel
def moved_away(work: EnrollmentState, number: int) -> float:
    """The likeness that a later take has lost by having more echo than the first ones, whoever said it."""
    usual = 0.0
    for first in range(MIN_TAKES):
        usual += work.takes[first].steepest_fall / MIN_TAKES
    more = echo(work.takes[number].steepest_fall) - echo(usual) - ECHO_SLACK_DB
    return min(max(ECHO_WORTH * more, 0.0), MOST_MOVE) if number >= MIN_TAKES else 0.0


@kernel
def strange_take(model: PackedModel, work: EnrollmentState, voice: Print) -> int:
    """A new one that is not in the owner's voice, or -1. Notes which are doubted.

    The owner is whoever said that one of the first takes which is most like the rest. The others join one by one, the
    likest first, so two takes of a stranger cannot speak for each other. A take that is added later is meant to teach
    the voice, so in doubt it is refused.
    """
    everybody, founders = (1 << work.count) - 1, 0
    for one in range(work.count):
        founders |= (work.takes[one].trusted == work.takes[0].trusted) << one
        for other in range(work.count):
            work.agreements[one][other] = pair_likeness(model, work, voice, work.takes[one], work.takes[other])
    doubt = DOUBT + DOUBT_BY_ECHO * echo(voice.steepest_fall) + DOUBT_BY_NARROWNESS * voice.narrowness
    members, voice.heeded = 1 << likest_take(work, (1 << MIN_TAKES) - 1, founders), 1
    for _ in range(work.count - 1):
        waiting = everybody - members - voice.doubted
        if waiting & founders:
            waiting &= founders
        number = likest_take(work, waiting, members)
        take, is_founder = work.takes[number], founders >> number & 1
        spare = math.inf if take.vouched else take.voice_agreement - least_likeness(model, work, voice, members)
        spare += moved_away(work, number)
        if not take.trusted and not spare >= (0.0 if is_founder else doubt):
            return number
        if spare >= doubt or voice.heeded == 1:  # it takes two to doubt a third
            members, voice.heeded = members | 1 << number, voice.heeded + 1
        else:
            voice.doubted |= 1 << number
    return -1


@kernel
def end_of_first_takes(voice: Print) -> int:
    """Of three that teach the voice. Later ones may be from other days and rooms, and say less about the door."""
    end = count = 0
    while count < min(voice.heeded, MIN_TAKES):
        end, count = end + 1, count + is_heeded(voice, end)
    return end


@kernel
def own_voice(work: EnrollmentState, voice: Print) -> float:
    """After `strange_take`."""
    sums, pairs = 0.0, 0
    for one in range(end_of_first_takes(voice)):
        for other in range(one):
            if is_heeded(voice, one) and is_heeded(voice, other):
                sums, pairs = sums + work.agreements[one][other], pairs + 1
    return sums / pairs


@kernel
def shift_bands(front: Front, frames: int, sources: Floats, before: Floats) -> None:
    for number in range(frames):
        power = frame_at(front, number).power
        for band in range(BANDS):
            before[band] = power[band]
        for band in range(BANDS):
            low = int(sources[band])
            power[band] = before[low] * (before[low + 1] / before[low]) ** (sources[band] - low)


@kernel
def shifted_voice(model: PackedModel, work: EnrollmentState, voice: Print) -> float:
    """The likeness of each of the first takes to the others, with its formants and pitch moved.

    Such impostors share the words and the channel, so they show where this voiceprint's threshold belongs.
    """
    size, heard, sums, weight = model.voice_network.size, work.scratch.warp.row, 0.0, 1e-6
    end = end_of_first_takes(voice)
    for number in range(end):
        take = work.takes[number]
        for direction in range(2 * is_heeded(voice, number)):
            analyse_recording(model.front, work.front, take.samples, take.hops)
            shift_bands(work.front, take.hops, model.enrolling.shifts[direction], work.scratch.bands)
            start = embed_take(model, work, take, True)
            for other in range(end):
                for row in range(voice.steps if other != number and is_heeded(voice, other) else 0):
                    unpack_row(work.scratch.voices, start + take.path[row], size, heard)
                    sums += voice.loudness[row] * row_likeness(work.takes[other].voice, row, size, heard)
                    weight += voice.loudness[row]
    return sums / weight
