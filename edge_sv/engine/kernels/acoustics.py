"""What the room and the microphone have left of some frames."""

import math

from edge_sv.engine.kernels.frontend import frame_at
from edge_sv.engine.kernels.jit import kernel
from edge_sv.engine.kernels.lanes import Lanes, load, log, smaller, spread, store, total
from edge_sv.engine.kernels.memory import clear
from edge_sv.engine.layout.sizes import BANDS, LANES
from edge_sv.engine.layout.state import Front
from edge_sv.engine.records import Floats

DECIBELS = 10 / math.log(10)
FLOOR_FRAMES = FALL_FRAMES = 5
MIDDLE_FIRST, MIDDLE_END = 10, 42  # bands that a telephone has too
LOUD_RANGE = 4.0
DRY_FALL_DB = 19.0  # close to a microphone, speech falls by about 21
FULL_CLARITY_DB = 35.0
FADING_DB, DEAD_DB = 20.0, 30.0  # below the mean band; the window's own leakage is not much lower


@kernel
def mean_energy(front: Front, first: int, end: int) -> float:
    sums = 0.0
    for number in range(first, end):
        sums += frame_at(front, number).energy
    return sums / (end - first)


@kernel
def mean_power(front: Front, first: int, end: int, at: int) -> Lanes:
    sums = spread(0)
    for number in range(first, end):
        sums += load(frame_at(front, number).power, at)
    return sums / (end - first)


@kernel
def clarity(front: Front, first: int, end: int) -> float:
    """0 to 1: how far the mean band rises above its quietest 50 ms. Noise and reverberation fill those in."""
    sums = spread(0)
    for at in range(0, BANDS, LANES):
        floor = mean = mean_power(front, first, end, at)
        for start in range(first, end - FLOOR_FRAMES + 1, FLOOR_FRAMES):
            floor = smaller(floor, mean_power(front, start, start + FLOOR_FRAMES, at))
        sums += smaller(log(mean / floor) * (DECIBELS / FULL_CLARITY_DB), 1)
    return total(sums) / BANDS


@kernel
def steepest_fall(front: Front, first: int, end: int) -> float:
    """The most dB that a quarter of the bands loses in 50 ms, as a mean of the four. No sound outruns its echo."""
    sums = 0.0
    for at in range(0, BANDS, LANES):
        steepest = 1.0
        for number in range(first, end - FALL_FRAMES):
            before, after = frame_at(front, number).power, frame_at(front, number + FALL_FRAMES).power
            steepest = max(steepest, total(load(before, at)) / total(load(after, at)))
        sums += DECIBELS * math.log(steepest)
    return sums * LANES / BANDS


@kernel
def echo(fall_db: float) -> float:
    return max(DRY_FALL_DB - fall_db, 0.0)


@kernel
def narrowness(front: Front, first: int, end: int, bands: Floats) -> float:
    """The share of the bands above which there is nothing: about 0.2 for a telephone."""
    mean = 0.0
    for at in range(0, BANDS, LANES):
        store(bands, at, mean_power(front, first, end, at))
        mean += total(load(bands, at)) / BANDS
    loudest = dead = 0.0
    for band in range(BANDS - 1, -1, -1):
        loudest = max(loudest, bands[band])
        dead += min(max((DECIBELS * math.log(mean / loudest) - FADING_DB) / (DEAD_DB - FADING_DB), 0.0), 1.0)
    return dead / BANDS


@kernel
def middle_power(front: Front, number: int) -> float:
    power = frame_at(front, number).power
    return total(load(power, MIDDLE_FIRST) + load(power, MIDDLE_FIRST + LANES))


@kernel
def depth(front: Front, first: int, end: int, bands: Floats) -> float:
    """How many dB the middle bands of the loud frames usually lie below their means. Speech has about 8."""
    mean, count, sums = 0.0, 0, spread(0)
    for number in range(first, end):
        mean += middle_power(front, number) / (end - first)
    clear(bands, BANDS)
    for number in range(first, end):
        if middle_power(front, number) * LOUD_RANGE >= mean:
            count += 1
            for at in range(MIDDLE_FIRST, MIDDLE_END, LANES):
                power = load(frame_at(front, number).power, at)
                store(bands, at, load(bands, at) + power)
                sums -= log(power)
    for at in range(MIDDLE_FIRST, MIDDLE_END, LANES):
        sums += log(load(bands, at) / count) * count
    return DECIBELS * total(sums) / count / (MIDDLE_END - MIDDLE_FIRST)
