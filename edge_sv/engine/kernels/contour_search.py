"""Looks for the contours of earlier sounds in this one, at any even stretch and shift.

A bad room lowers the likeness of a copy, and a practised speaker raises that of a fresh attempt, so likeness alone
cannot tell them apart. What does is how much it gains when each part may move by itself: a copy gains little.
"""

import math

from edge_sv.engine.kernels.contours import HARMONIC_SCALE, RISE_SCALE, moment_count, moment_frame
from edge_sv.engine.kernels.jit import kernel
from edge_sv.engine.kernels.lanes import (
    add_products,
    larger,
    largest,
    load,
    multiply_add,
    no_sums,
    spread,
    store,
    to_floats,
)
from edge_sv.engine.kernels.memory import clear
from edge_sv.engine.kernels.suspects import NOBODY, best_lane, clear_suspects, rank_candidate
from edge_sv.engine.layout.parameters import Rows
from edge_sv.engine.layout.replay import (
    BAR_BY_OTHERS,
    CONTOUR_BAR,
    FRAMES,
    LEAST_BAR,
    LONGEST,
    MARGIN,
    MOST_BAR,
    MOST_SHIFT,
    NO_SWELL,
    OUTLINE,
    PEAKS,
    PITCH_MARGIN,
    QUICK,
    SLOW,
    SWELL_BANDS,
    SWELL_STEPS,
    Contour,
    ContourTable,
    FingerprintLink,
    Sound,
    Suspect,
)
from edge_sv.engine.layout.sizes import LANES

MIDDLE = LANES // 2
WIDEST_BOUND_STEP = 2.5  # frames between the starts, and the ends, that are tried: 0.3 s each way in all
OUTLINE_SCALE = 24.0
CONTOUR_SUSPECTS = 10
ROUGH_RHYTHM_SHARE, RHYTHM_SHARE = 0.4, 0.2  # of a fit
FIRST_NUDGE, NUDGES = 2.0, 3  # frames, halved each time
PITCH_REACH, TIME_REACH = 0, 4  # moments on each side that move together
FEWEST_PEAKS = 25.0  # that count: with fewer, chance alone could look like a match
LEAST_PITCH = 0.25  # of mean likeness: a sound that is nothing like the contour gains little too
MOST_STRETCH = 2.5
# A logistic regression on half the speakers of two evaluation sets: badly edited copies across two rooms, against fresh
# takes of the phrase and the likest of all other phrases.
PITCH, FREE_PITCH, LASTING, CHANCE, BIAS = 56.4, -47.5, -2.4, -69.3, 24.0
SLOW_RHYTHM, FREE_SLOW_RHYTHM, QUICK_RHYTHM, FREE_QUICK_RHYTHM = 18.9, -26.3, 3.4, -21.0
FITTED_PEAKS = 130.0  # about the fewest that it was fitted on: a shorter phrase gets no more benefit of the doubt


@kernel
def bound_offset(table: ContourTable, choice: int) -> float:
    return (choice - MIDDLE + 0.5) * min(WIDEST_BOUND_STEP, table.frames / 20)


@kernel
def fill_outlines(table: ContourTable) -> None:
    clear(table.outline_sums, LANES)
    for early in range(LANES):
        for late in range(LANES):
            start, end = MARGIN + bound_offset(table, early), MARGIN + table.frames + bound_offset(table, late)
            for part in range(OUTLINE):
                frame = int(start + (end - start) * part / OUTLINE + 0.5)
                for band in range(SWELL_BANDS):
                    weight = int(min(max(table.swells[SLOW][band][frame] * OUTLINE_SCALE, -127), 127))
                    table.outlines[early][part][band >> 2][4 * late + (band & 3)] = weight
                    table.outline_sums[early][late] += weight


@kernel
def outline_moment(contour: Contour, part: int) -> int:
    return (part * moment_count(contour) + OUTLINE // 2 - 1) // OUTLINE


@kernel
def place_outline(contour: Contour, table: ContourTable, suspect: Suspect) -> float:
    """Between which frames its swells fit best. Returns their mean likeness there."""
    best = -math.inf
    for early in range(LANES):
        lower = upper = no_sums()
        for part in range(OUTLINE):
            swells, weights = contour.swells[SLOW][outline_moment(contour, part)], table.outlines[early][part]
            lower, upper = add_products(lower, weights[0], swells, 0), add_products(upper, weights[1], swells, 4)
        fits = to_floats(lower) + to_floats(upper) - load(table.outline_sums[early], 0) * NO_SWELL
        if largest(fits) > best:
            best, suspect.start = largest(fits), MARGIN + bound_offset(table, early)
            suspect.end = MARGIN + table.frames + bound_offset(table, best_lane(fits))
    return best / (OUTLINE * SWELL_BANDS * OUTLINE_SCALE * SWELL_STEPS)


@kernel
def time_of(contour: Contour, moment: int, start: float, end: float) -> float:
    """In the sound's frames, kept inside the table."""
    time = start + (end - start) * moment_frame(contour, moment) / contour.frames
    return min(max(time, MIDDLE), FRAMES - MIDDLE - 2)


@kernel
def place_pitch(contour: Contour, table: ContourTable, suspect: Suspect) -> float:
    """At which shift some of its peaks fit best. Returns their mean likeness there."""
    lowest = low = high = highest = spread(0)
    peaks = 0
    for part in range(OUTLINE):
        moment = outline_moment(contour, part)
        row = table.harmonics[int(time_of(contour, moment, suspect.start, suspect.end) + 0.5)]
        for rank in range(PEAKS):
            pitch = contour.peaks[moment][rank]
            if pitch == 0:
                break
            at, peaks = PITCH_MARGIN + pitch, peaks + 1
            lowest, low = lowest + load(row, at - MOST_SHIFT), low + load(row, at - LANES)
            high, highest = high + load(row, at), highest + load(row, at + LANES)
    sums = larger(larger(lowest, low), larger(high, highest))
    best = largest(sums)
    group = 0 if largest(lowest) == best else 1 if largest(low) == best else 2 if largest(high) == best else 3
    suspect.shift = group * LANES + best_lane(sums) - MOST_SHIFT
    return best / (HARMONIC_SCALE * (peaks + PEAKS))


@kernel
def lay_peaks(contour: Contour, table: ContourTable, start: float, end: float, shift: int) -> float:
    """Fill `by_pitch`. A peak counts as far as it rises in both sounds. Returns how many count."""
    counted = 0.0
    for moment in range(moment_count(contour)):
        time = time_of(contour, moment, start, end)
        frame, part = int(time), time - int(time)
        early_rises, late_rises = table.rises[frame], table.rises[frame + 1]
        before = after = spread(0)
        for rank in range(PEAKS):
            pitch = contour.peaks[moment][rank]
            if pitch == 0:
                break
            at, weight = PITCH_MARGIN + pitch + shift, contour.rises[moment][rank] * (1 / RISE_SCALE**2)
            before += load(table.harmonics[frame], at - MIDDLE) * load(early_rises, at - MIDDLE) * weight
            after += load(table.harmonics[frame + 1], at - MIDDLE) * load(late_rises, at - MIDDLE) * weight
            counted += (early_rises[at] * (1 - part) + late_rises[at] * part) * weight
        store(table.by_pitch[moment], 0, multiply_add(after - before, part, before) * (1 / HARMONIC_SCALE))
    return counted


@kernel
def lay_swells(contour: Contour, table: ContourTable, start: float, end: float, pace: int) -> float:
    """Fill `by_time`. Returns the sum that the contour's own sound would have there, and at least 1."""
    power = 1.0
    for moment in range(moment_count(contour)):
        time = time_of(contour, moment, start, end)
        frame = int(time)
        before = after = spread(0)
        for band in range(SWELL_BANDS):
            swell = (contour.swells[pace][moment][band] - NO_SWELL) / SWELL_STEPS
            before = multiply_add(load(table.swells[pace][band], frame - MIDDLE), swell, before)
            after = multiply_add(load(table.swells[pace][band], frame + 1 - MIDDLE), swell, after)
            power += swell * swell
        store(table.by_time[moment], 0, multiply_add(after - before, time - frame, before))
    return power


@kernel
def lane_sum(rows: Rows, count: int, lane: int) -> float:
    sums = 0.0
    for moment in range(count):
        sums += rows[moment][lane]
    return sums


@kernel
def try_bounds(contour: Contour, table: ContourTable, start: float, end: float, suspect: Suspect) -> None:
    """The suspect takes them, and the best shift near its own, if they fit better."""
    lay_peaks(contour, table, start, end, suspect.shift)
    lay_swells(contour, table, start, end, SLOW)
    fits = spread(RHYTHM_SHARE * lane_sum(table.by_time, moment_count(contour), MIDDLE))
    for moment in range(moment_count(contour)):
        fits += load(table.by_pitch[moment], 0)
    if largest(fits) > suspect.fit:
        suspect.fit, suspect.start, suspect.end = largest(fits), start, end
        suspect.shift = min(max(suspect.shift + best_lane(fits) - MIDDLE, -MOST_SHIFT), MOST_SHIFT)


@kernel
def refine(contour: Contour, table: ContourTable, suspect: Suspect) -> None:
    suspect.fit, nudge = -math.inf, FIRST_NUDGE
    for _ in range(NUDGES):
        start, end = suspect.start, suspect.end
        for early in range(-1, 2):
            for late in range(-1, 2):
                try_bounds(contour, table, start + early * nudge, end + late * nudge, suspect)
        nudge /= 2


@kernel
def free_sum(rows: Rows, count: int, reach: int) -> float:
    """With each run of moments in its own best lane."""
    sums = 0.0
    for middle in range(-reach, count + reach):
        run = spread(0)
        for moment in range(max(middle - reach, 0), min(middle + reach + 1, count)):
            run += load(rows[moment], 0)
        sums += largest(run)
    return sums / (2 * reach + 1)


@kernel
def even_sum(rows: Rows, count: int) -> float:
    """With all moments in the middle lane, or at the summit of a parabola there: the best fit lies between lanes."""
    below, above = lane_sum(rows, count, MIDDLE - 1), lane_sum(rows, count, MIDDLE + 1)
    middle = lane_sum(rows, count, MIDDLE)
    bend = 2 * middle - below - above
    return middle + (above - below) * (above - below) / (8 * bend) if middle > max(below, above) else middle


@kernel
def rhythm_score(contour: Contour, table: ContourTable, suspect: Suspect, pace: int) -> float:
    even, free = (SLOW_RHYTHM, FREE_SLOW_RHYTHM) if pace == SLOW else (QUICK_RHYTHM, FREE_QUICK_RHYTHM)
    count, power = moment_count(contour), lay_swells(contour, table, suspect.start, suspect.end, pace)
    return (even * even_sum(table.by_time, count) + free * free_sum(table.by_time, count, TIME_REACH)) / power


@kernel
def contour_score(contour: Contour, table: ContourTable, suspect: Suspect) -> float:
    """The log odds that the sound is a copy."""
    refine(contour, table, suspect)
    count, peaks = moment_count(contour), lay_peaks(contour, table, suspect.start, suspect.end, suspect.shift)
    even_pitch = even_sum(table.by_pitch, count)
    if peaks < FEWEST_PEAKS or even_pitch < LEAST_PITCH * peaks:
        return -math.inf
    pitch = (PITCH * even_pitch + FREE_PITCH * free_sum(table.by_pitch, count, PITCH_REACH)) / peaks
    rhythm = rhythm_score(contour, table, suspect, SLOW) + rhythm_score(contour, table, suspect, QUICK)
    # A monotone, a ringing room and few peaks all make sounds more alike.
    alike = LASTING * (contour.lasting + table.lasting) + CHANCE / math.sqrt(max(peaks, FITTED_PEAKS))
    return pitch + rhythm + alike + BIAS


@kernel
def search_contours(sound: Sound, links: list[FingerprintLink], count: int, genuine: int) -> int:
    """Returns the index of the closest, and leaves its score and the bar in the sound."""
    table, candidate, closest, sound.contour_score = sound.contours, sound.candidate, NOBODY, -math.inf
    fill_outlines(table)
    clear_suspects(sound)
    for index in range(count):
        contour = links[index].to[0].contour
        if max(LANES, table.frames / MOST_STRETCH) <= contour.frames <= min(LONGEST, table.frames * MOST_STRETCH):
            rhythm = ROUGH_RHYTHM_SHARE * place_outline(contour, table, candidate)
            candidate.index, candidate.fit = index, place_pitch(contour, table, candidate) + rhythm
            rank_candidate(sound, CONTOUR_SUSPECTS - 1)
    first = second = third = -math.inf  # the first two may be one utterance: an attempt, and the take learned from it
    for rank in range(CONTOUR_SUSPECTS):
        suspect = sound.suspects[rank]
        if suspect.index != NOBODY:
            score = contour_score(links[suspect.index].to[0].contour, table, suspect)
            if score > sound.contour_score:
                closest, sound.contour_score = suspect.index, score
            if suspect.index < genuine:  # or somebody could raise the bar by playing copies
                first, second, third = max(first, score), max(second, min(first, score)), max(third, min(second, score))
    sound.contour_bar = min(max(CONTOUR_BAR + BAR_BY_OTHERS * third, LEAST_BAR), MOST_BAR)
    return closest
