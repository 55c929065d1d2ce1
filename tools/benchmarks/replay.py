"""Measure the replay guard on the evaluation sets, with simulated replay. Needs sox, ffmpeg and rubberband.

    python tools/benchmarks/replay.py CORPUS SET... [--only copies|fresh] [--phrases N] [--edit NAME]

Copies: for each voiceprint, its takes and attempts are edited and played back in turn, against a full memory.
One gets in if the verifier accepts it and the guard does not match it.

Fresh attempts: nobody recorded one phrase hundreds of times, so there are two estimates. Each real take is compared
with each other one, and hundreds are drawn from those scores with their tail extended.
And where a phrase is joined from words, up to 400 ways
to combine their takes are remembered, and others are tried against all that share no take of a word with them.

Every second speaker of the joined sets was tuned on. They are left out, unless --tuning picks them alone.
"""

import argparse
import collections
import csv
import itertools
from pathlib import Path

import numpy as np
import soundfile
from playback import EDITS, Playback, edited, through_mp3, to_samples
from scipy.signal import fftconvolve

import edge_sv
from edge_sv.device.guards.fingerprint import Sound
from edge_sv.device.guards.memory import KEPT_FAILED, KEPT_PASSED
from edge_sv.engine.layout.replay import BAR_BY_OTHERS, CONTOUR_BAR, LEAST_BAR, MOST_BAR, PHASE_THRESHOLD
from edge_sv.engine.layout.sizes import SAMPLE_RATE
from edge_sv.scoring.audio import read_samples

FULL = KEPT_PASSED + KEPT_FAILED
ENROLLMENT_TAKES, REPEATS = 3, 6
COMBINATIONS, TRIES = 400, 40
CROWDED = 400  # fingerprints that a combined try is searched among
CROWD_EDITS = [("unedited", None), ("tempo", EDITS["tempo, sox"][1.08]), ("pitch", EDITS["pitch, sox"][60])]
CROWD_EDITS += [("sox thrice", EDITS["combined"]["sox thrice"])]
TAIL, HUNDREDS = 0.01, 300  # the share of pairs that is extended, and to how many of one phrase
DRAWS = 50_000
CHANNELS = ("digital", "room", "two rooms")  # in the last, the lock had heard the original across another room


class Owner:
    """One voiceprint, and what a lock would remember of its recordings."""

    def __init__(self, recordings):
        self.recordings = recordings
        takes = recordings[:ENROLLMENT_TAKES]
        self.verifier = edge_sv.Verifier([edge_sv.enroll(takes, speaker="owner", sample_rate=SAMPLE_RATE)])
        attempts = [self.hear(samples)[1] for samples in recordings[ENROLLMENT_TAKES:]]
        self.sounds = [*(Sound.of_take(take, self.verifier.model) for take in takes), *attempts]
        self.remembered = [sound.fingerprint for sound in self.sounds]

    def hear(self, samples):
        decision = self.verifier.verify(samples)
        span = slice(*(round(time_s * SAMPLE_RATE) for time_s in (decision.start_s, decision.end_s)))
        return decision.accepted, Sound(samples, span)


def recordings_of(folder, corpus, arguments):
    """For each voiceprint: its takes and clean attempts, and the files of each of its words."""
    speakers = collections.defaultdict(lambda: collections.defaultdict(list))
    with open(folder / "manifest.csv", newline="") as file:
        for row in csv.DictReader(file):
            if row["condition"] == "clean" and not row["imitates"]:  # near misses reuse the same words
                speakers[row["speaker"]][row["phrase"]].append(folder / row["path"])
    for number, (speaker, phrases) in enumerate(sorted(speakers.items())):
        for phrase, paths in list(phrases.items())[: arguments.phrases]:
            words = [sorted(corpus.glob(f"takes/*/{speaker}/{word}_*")) for word in phrase.split()]
            if arguments.tuning == (len(words) > 1 and number % 2 == 0):
                yield [read_samples(path) for path in paths], words


def try_copy(owner, copy, memory):
    """Counts: tried, unmatched, passed the verifier, got in."""
    accepted, sound = owner.hear(copy)
    missed = sound.match(memory).original is None
    return np.array([1, missed, accepted, accepted and missed])


def try_copies(owner, others, playback, tallies, only_edit):
    def play(kind, size, channel, copy, memory):
        tallies[kind, size, channel] = tallies[kind, size, channel] + try_copy(owner, copy, memory)

    def far_memory(index):
        far = owner.hear(playback.room(owner.recordings[index]))[1].fingerprint
        return [*memory[:index], far, *memory[index + 1 :]]

    memory = (owner.remembered + others)[:FULL]
    for index in playback.rng.permutation(len(owner.recordings))[: 0 if only_edit else 2]:
        samples = owner.recordings[index]
        play("unedited", "as it is", "digital", playback.digital(samples), memory)
        play("unedited", "20 dB", "room", playback.loudspeaker(samples), memory)
        play("unedited", "10 dB", "room", playback.loudspeaker(samples, snr_db=10), memory)
        play("unedited", "MP3", "room", playback.loudspeaker(through_mp3(samples)), memory)
        play("unedited", "1% faster", "room", playback.loudspeaker(samples, speed=1.01), memory)
        play("unedited", "20 dB", "two rooms", playback.loudspeaker(samples), far_memory(index))
        play("second microphone", "20 dB", "two rooms", playback.room(samples), [far_memory(index)[index]])
    for kind, commands in EDITS.items():
        for size, command in commands.items():
            count = 1 if not only_edit else REPEATS if only_edit == str(size) else 0
            for index in playback.rng.integers(len(owner.recordings), size=count):
                copy = edited(owner.recordings[index], command)
                play(kind, size, "digital", copy, memory)
                play(kind, size, "room", playback.loudspeaker(copy), memory)
                play(kind, size, "two rooms", playback.loudspeaker(copy), far_memory(index))


def try_fresh(owner, others, playback, matches):
    """Returns the contour scores between its real takes."""
    pairs = []
    for index, sound in enumerate(owner.sounds[ENROLLMENT_TAKES:], ENROLLMENT_TAKES):
        own = owner.remembered[:index] + owner.remembered[index + 1 :]
        matches["real takes"].append(sound.match((own + others)[:FULL]))
        matches["real takes, across a room"].append(owner.hear(playback.room(owner.recordings[index]))[1].match(own))
        pairs += [sound.match([fingerprint]).contour_score for fingerprint in own]
    return np.array(pairs)


def joined(words, rng):
    """Each word is its length and its sound with the echo. Recorded noise is left out: its repeats are true copies."""
    at = rng.integers(SAMPLE_RATE // 3, SAMPLE_RATE // 2)
    sound = np.zeros(at + sum(length for length, _ in words) + SAMPLE_RATE // 2, np.float32)
    for length, word in words:
        sound[at : at + len(word)] += word[: len(sound) - at]
        at += length
    return to_samples(sound / sound.std() + rng.standard_normal(len(sound), np.float32) / 100)


def combinations(owner, words, room, rng):
    """Yields some recordings, each with its sound and the fingerprints of all that share no take with it."""
    takes = [[soundfile.read(path, dtype="float32")[0] for path in paths] for paths in words]
    takes = [[(len(take), fftconvolve(take, room)) for take in word] for word in takes]
    choices = rng.permutation(list(itertools.product(*(range(len(paths)) for paths in words))))[:COMBINATIONS]
    remembered, tries = [], []
    for choice in choices:
        samples = joined([word[take] for word, take in zip(takes, choice, strict=True)], rng)
        sound = owner.hear(samples)[1]
        remembered.append(sound.fingerprint)
        if len(tries) < TRIES:
            tries.append((samples, sound))
    for choice, (samples, sound) in zip(choices, tries, strict=False):
        yield samples, sound, list(itertools.compress(remembered, (choices != choice).all(axis=1)))


def try_crowds(owner, words, others, playback, results):
    matches, sizes, tallies = results
    for way, room in {"combined": np.ones(1, "f4"), "combined, in one room": playback.any_of(playback.rooms)}.items():
        for number, (samples, sound, crowd) in enumerate(combinations(owner, words, room, playback.rng)):
            sizes[way].append(len(crowd))
            matches[way].append(sound.match((crowd + others)[:CROWDED]))
            if way == "combined" and number < len(CROWD_EDITS):  # the original must stand out among its like
                size, command = CROWD_EDITS[number]
                copy = playback.loudspeaker(edited(samples, command) if command else samples)
                key = "among the combined", size, "room"
                tallies[key] = tallies[key] + try_copy(owner, copy, [sound.fingerprint, *crowd, *others][:FULL])


def show_fresh(matches, sizes):
    for name, found in matches.items():
        refused, count = sum(match.original is not None for match in found), len(found)
        phases, contours = np.array([match[1:3] for match in found]).T
        among = f", {np.mean(sizes[name]):.0f} of the phrase remembered" if name in sizes else ""
        print(f"  fresh, {name}{among}: ", end="")
        print(f"{refused} of {count} refused, {sum(phases > PHASE_THRESHOLD)} by phases; ", end="")
        print(f"the highest scores are {np.sort(phases)[-3:].round(1)} and {np.sort(contours)[-3:].round(1)}")


def extended(pairs, rng):
    """As if each remembered attempt were a new draw from everybody's scores, with an exponential tail."""
    scores = np.concatenate(pairs)
    start, drawn = np.sort(scores)[-round(TAIL * len(scores)) - 1], rng.choice(scores, (DRAWS, HUNDREDS))
    drawn[drawn > start] = start + rng.exponential(np.mean(scores[scores > start] - start), np.sum(drawn > start))
    third, _, best = np.sort(drawn)[:, -3:].T
    return np.mean(best > np.clip(CONTOUR_BAR + BAR_BY_OTHERS * third, LEAST_BAR, MOST_BAR))


def show_copies(tallies):
    print(f"{'got in / passed the verifier (unmatched / tried)':48}", *(f"{channel:>22}" for channel in CHANNELS))
    totals = collections.defaultdict(int)
    for (kind, size, channel), tally in tallies.items():
        for name in (f"{kind}: {size}", kind, *["all edits"] * (kind in EDITS)):
            totals[name, channel] = totals[name, channel] + tally
    for name in sorted({name for name, _ in totals}):
        cells = ["{3} / {2} ({1} / {0})".format(*totals.get((name, channel), "----")) for channel in CHANNELS]
        print(f"{name:48}", *(f"{cell:>22}" for cell in cells))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("--only", choices=["copies", "fresh"])
    parser.add_argument("--phrases", type=int, default=3, help="of each speaker")
    parser.add_argument("--edit", help=f"only this one, such as 1.3 or 'sox thrice', {REPEATS} times as often")
    parser.add_argument("--tuning", action="store_true", help="the speakers and rooms that were tuned on")
    arguments = parser.parse_args()
    playback = Playback(arguments.corpus, "train" if arguments.tuning else "eval")
    sets = {folder.name: list(recordings_of(folder, arguments.corpus, arguments)) for folder in arguments.sets}
    model = edge_sv.Model.load(None)
    strangers = [Sound.of_take(one, model).fingerprint for found in sets.values() for some, _ in found for one in some]
    tallies, first = collections.defaultdict(int), 0
    for name, found in sets.items():
        matches, sizes, before, owners = collections.defaultdict(list), collections.defaultdict(list), dict(tallies), 0
        pairs = []
        for recordings, words in found:
            others = (strangers[:first] + strangers[first + len(recordings) :]) * 3  # to fill the memory
            first += len(recordings)
            try:
                owner, owners = Owner(recordings), owners + 1
            except edge_sv.EnrollmentError:
                continue
            if arguments.only != "fresh":
                try_copies(owner, others, playback, tallies, arguments.edit)
            if arguments.only != "copies":
                pairs.append(try_fresh(owner, others, playback, matches))
                if len(words) > 1:
                    try_crowds(owner, words, others, playback, (matches, sizes, tallies))
        print(f"{name}: {owners} voiceprints")
        show_fresh(matches, sizes)
        if pairs:
            print(f"  fresh, extended to {HUNDREDS} of the phrase: {extended(pairs, playback.rng):.3%} refused")
        for channel in CHANNELS if arguments.only != "fresh" else ():
            keys = [key for key in tallies if key[0] in EDITS and key[2] == channel]
            *_, passed, got_in = sum(tallies[key] - before.get(key, 0) for key in keys)
            print(f"  edited, {channel}: {got_in} of {passed} that passed the verifier got in", flush=True)
    show_copies(tallies)


if __name__ == "__main__":
    main()
