"""What to learn from, and which take makes room for it. The caller has put each attempt through the guards."""

import math

from edge_sv.engine.kernels.jit import kernel
from edge_sv.engine.layout.access import DAY_S, MAX_LEARNED, NO_PLACE, Lesson, Lessons
from edge_sv.engine.layout.sizes import MAX_TAKES
from edge_sv.engine.layout.state import Verdict

# Margins over the thresholds of `balanced`, whatever the lock's own level is.
SURE_VOICE, SURE_PHRASE = 2.0, 0.0
ANCHORED_VOICE = 2.0  # with none, the closest impostors at a noisy or echoing door were learned
CLOSE_VOICE, CLOSE_PHRASE = -7.0, -4.0
MURKY_MARGIN, ECHO_MARGIN = 20.0, 0.3
AGREEING, DISCORD_MARGIN = 0.73, 30.0  # a noise that comes and goes leaves takes clear, but makes them disagree
MOST_CLIPPED = 0.02

MOST_A_DAY = 4  # while there is room; after that, one
CONFIRMED_FOR_S = 90 * DAY_S
# The differences that count the same.
CLARITY_STEP, NARROWNESS_STEP, LEVEL_STEP_DB, SNR_STEP_DB, TIME_STEP_S = 0.1, 0.05, 12.0, 8.0, 14 * DAY_S


@kernel
def is_close(verdict: Verdict) -> bool:
    """Near enough that it may well have been the owner."""
    return verdict.voice_margin >= CLOSE_VOICE and verdict.phrase_margin >= CLOSE_PHRASE


@kernel
def spare_margin(verdict: Verdict) -> float:
    """At a noisy or echoing door impostors reach further past the threshold, and one who is learned stays."""
    cues = verdict.cues
    door = max(MURKY_MARGIN * (cues.murkiness + cues.gating), ECHO_MARGIN * cues.echo)
    return verdict.voice_margin - door - DISCORD_MARGIN * max(AGREEING - cues.own_phrase, 0.0)


@kernel
def is_confident(verdict: Verdict) -> bool:
    is_sure = spare_margin(verdict) >= SURE_VOICE and verdict.phrase_margin >= SURE_PHRASE
    return verdict.accepted != 0 and is_sure and verdict.clipped <= MOST_CLIPPED


@kernel
def is_anchored(verdict: Verdict) -> bool:
    """Against only the takes that a person has answered for, so that small steps cannot lead to another voice."""
    return spare_margin(verdict) >= ANCHORED_VOICE


@kernel
def describe_lesson(verdict: Verdict, now: int, confirmed: int, lesson: Lesson) -> None:
    lesson.time, lesson.confirmed = now, confirmed
    lesson.clarity, lesson.narrowness = verdict.cues.clarity, verdict.narrowing
    lesson.level_db, lesson.snr_db = verdict.level_db, verdict.level_db - verdict.noise_db


@kernel
def distance(one: Lesson, other: Lesson) -> float:
    sound = abs(one.clarity - other.clarity) / CLARITY_STEP + abs(one.narrowness - other.narrowness) / NARROWNESS_STEP
    room = abs(one.level_db - other.level_db) / LEVEL_STEP_DB + abs(one.snr_db - other.snr_db) / SNR_STEP_DB
    return sound + room + min(abs(one.time - other.time) / TIME_STEP_S, 1.0)


@kernel
def most_redundant(lessons: Lessons, new: Lesson, protecting: bool) -> int:
    """The take that is most like another, or like the new one. Of two alike, the older."""
    chosen, least = NO_PLACE, math.inf
    for index in range(lessons.count):
        lesson = lessons.learned[index]
        if protecting and lesson.confirmed and abs(new.time - lesson.time) < CONFIRMED_FOR_S:
            continue
        nearest = distance(lesson, new)
        for other in range(lessons.count):
            if other != index and lessons.learned[other].time >= lesson.time:
                nearest = min(nearest, distance(lesson, lessons.learned[other]))
        if nearest < least:
            chosen, least = index, nearest
    return chosen


@kernel
def choose_place(lessons: Lessons, new: Lesson) -> int:
    """The learned take that the new one replaces, `count` if it joins them, or NO_PLACE."""
    has_room, today = lessons.count < min(MAX_LEARNED, MAX_TAKES - lessons.enrolled), 0
    for index in range(lessons.count):
        today += abs(new.time - lessons.learned[index].time) < DAY_S
    if not new.confirmed and today >= (MOST_A_DAY if has_room else 1):
        return NO_PLACE
    if has_room:
        return lessons.count
    place = most_redundant(lessons, new, True)
    return most_redundant(lessons, new, False) if place == NO_PLACE and new.confirmed else place
