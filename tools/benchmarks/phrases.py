"""Measure that only the owner's whole phrase opens the lock, and that only one person's speech enrols.

    python tools/benchmarks/phrases.py CORPUS [--model MODEL] [--only PART...]

Phrases are drawn at random from the isolated words of CORPUS/takes/arabic and mandarin. Takes 1 to 3 enrol.
"""

import argparse
import collections
import functools
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import soundfile
from scipy.linalg import solve_toeplitz
from scipy.signal import butter, fftconvolve, find_peaks, lfilter, sosfiltfilt

import edge_sv

RATE = 16000
Sound = np.ndarray
Outcomes = Iterator[tuple[str, bool]]


@functools.cache
def read(path: Path) -> Sound:
    return soundfile.read(path)[0]


def without_last_syllable(word: Sound) -> Sound:
    """Cut at the valley before the last peak of the vowels' band. A word of one syllable goes whole."""
    band = sosfiltfilt(butter(2, [300, 2500], "band", fs=RATE, output="sos"), word)
    level = 10 * np.log10(np.convolve(band**2, np.hanning(960), "same")[::160] + 1e-9)
    peaks = find_peaks(np.r_[-99, level, -99], height=level.max() - 18, prominence=4, distance=10)[0] - 1
    return word[: 160 * (peaks[-2] + level[peaks[-2] : peaks[-1]].argmin()) if len(peaks) > 1 else 0]


def loud_part(word: Sound) -> slice:
    """Within 25 dB of its peak."""
    power = np.convolve(word**2, np.ones(160), "same")
    loud = np.flatnonzero(power > power.max() / 300)
    return slice(loud[0], loud[-1])


def whispered(sound: Sound, random: np.random.Generator) -> Sound:
    """Its spectral envelope, by linear prediction, on noise."""
    whisper, taper, sound = np.zeros(len(sound)), np.hanning(480), np.diff(sound, prepend=0)
    for start in range(0, len(sound) - 480, 240):
        frame = sound[start : start + 480] * taper
        lags = np.correlate(frame, frame, "full")[479:498] + np.r_[1e-9, np.zeros(18)]
        predictor = solve_toeplitz(lags[:-1], lags[1:])
        gain = np.sqrt(max(lags[0] - predictor @ lags[1:], 0) / 480)
        whisper[start : start + 480] += taper * lfilter([gain], np.r_[1, -predictor], random.normal(size=480))
    return whisper


def at_tempo(sound: Sound, tempo: float) -> Sound:
    raw = ["-t", "f32", "-r", str(RATE), "-c", "1", "-"]
    command = ["sox", "-R", *raw, *raw, "tempo", "-s", str(tempo)]
    return np.frombuffer(subprocess.run(command, input=sound.astype("f").tobytes(), capture_output=True).stdout, "f")


class Bench:
    def __init__(self, corpus: Path, model: str | None) -> None:
        self.corpus, self.model, self.random = corpus, edge_sv.Model.load(model), np.random.default_rng(0)
        self.people = [folder for name in ("arabic", "mandarin") for folder in sorted(corpus.glob(f"takes/{name}/*"))]

    def vocabulary(self, person: Path) -> list[str]:
        return list(self.random.permutation(sorted({path.stem.split("_")[0] for path in person.iterdir()})))

    def words(self, person: Path, phrase: Sequence[str], take: int) -> list[Sound]:
        return [read(person / f"{word}_{take:02}.opus") for word in phrase]

    def record(self, words: Sequence[Sound]) -> Sound:
        speech = np.concatenate(words)
        padded = np.pad(speech, (self.random.integers(6400, 12800), 9600))
        return (padded + self.random.normal(0, max(speech.std() / 100, 5e-5), len(padded))).clip(-1, 1)

    def takes(self, person: Path, phrase: Sequence[str]) -> list[Sound]:
        return [self.record(self.words(person, phrase, take)) for take in (1, 2, 3)]

    def enroll(self, takes: Sequence[Sound], label: str = "door") -> edge_sv.Voiceprint | None:
        try:
            return edge_sv.enroll(takes, speaker="owner", phrase=label, sample_rate=RATE, model=self.model)
        except edge_sv.EnrollmentError:
            return None

    def heard(self, verifier: edge_sv.Verifier, words: Sequence[Sound]) -> list[str | None]:
        """The labels that a stream accepts."""
        verifier.reset()
        return [found.phrase for found in verifier.feed(self.record(words)) + verifier.flush() if found]

    def near_misses(self) -> Outcomes:
        talk = [read(path)[8000:40000] for path in sorted(self.corpus.glob("eval/background/speech*"))]
        for length in 2, 3, 4, 6, 8:
            for person in self.people * 6:
                vocabulary = self.vocabulary(person)
                phrase, spare = vocabulary[:length], vocabulary[length:]
                yield f"{length} words: refused", (voiceprint := self.enroll(self.takes(person, phrase))) is None
                verifier = voiceprint and edge_sv.Verifier([voiceprint])
                for take in self.random.choice(range(4, 11), 3, replace=False) if verifier else ():
                    words, (other,) = (
                        self.words(person, phrase, take),
                        self.words(person, [self.random.choice(spare)], take),
                    )
                    at, gap, loud = self.random.integers(length), self.random.integers(1, length), loud_part(words[-1])
                    ways = {
                        "as it is": words,
                        "one replaced": [*words[:at], other, *words[at + 1 :]],
                        "one inserted": [*words[:gap], other, *words[gap:]],
                        "first missing": words[1:],
                        "last syllable missing": [*words[:-1], without_last_syllable(words[-1])],
                        "last 0.2 s missing": [*words[:-1], words[-1][: max(loud.stop - RATE // 5, loud.start)]],
                    }
                    for name, said in ways.items():
                        yield f"{length} words: {name}", bool(self.heard(verifier, said))
                if verifier and self.heard(verifier, words):
                    before, after = (talk[index] for index in self.random.integers(len(talk), size=2))
                    speech, pause = np.concatenate(words), np.zeros(RATE // 10)
                    before, after = (sound * speech.std() / sound.std() for sound in (before, after))
                    spaced = [np.pad(word[loud_part(word)], (0, int(0.7 * RATE))) for word in words]
                    ways = {
                        "0.7 s after one word": [*words[: gap - 1], spaced[gap - 1], *words[gap:]],
                        "0.7 s after every word": spaced,
                        "tempo 0.8": [at_tempo(speech, 0.8)],
                        "tempo 1.25": [at_tempo(speech, 1.25)],
                        "amid talk": [before, pause, speech, pause, after],
                    }
                    for name, said in ways.items():
                        yield f"{length} words: still passes, {name}", bool(self.heard(verifier, said))

    def nested(self) -> Outcomes:
        for person in (self.people * 2)[:52]:
            phrase = self.vocabulary(person)[: self.random.integers(3, 5)]
            long = self.enroll(self.takes(person, phrase), "long")
            for place, part in {"beginning": phrase[:2], "ending": phrase[-2:]}.items():
                if not long or not (short := self.enroll(self.takes(person, part), "short")):
                    continue
                verifier = edge_sv.Verifier([long, short])
                for label, said in {"long": phrase, "short": part}.items():
                    for take in 4, 6, 8:
                        words = self.words(person, said, take)
                        decision = verifier.verify(self.record(words))
                        for way, labels in {
                            "feed": self.heard(verifier, words),
                            "verify": [decision.phrase] * bool(decision),
                        }.items():
                            yield f"{place}, {label} said, {way}: accepted", bool(labels)
                            if labels:
                                yield f"{place}, {label} said, {way}: right label", labels == [label]

    def strangers(self) -> Outcomes:
        for person in self.people * 30:
            phrase = self.vocabulary(person)[: self.random.integers(2, 5)]
            takes = self.takes(person, phrase)
            yield "true enrolment refused", (voiceprint := self.enroll(takes)) is None
            others = [other for other in self.people if other != person and other.parent == person.parent]
            for other in self.random.choice(others, 1) if voiceprint else ():
                foreign = self.record(self.words(other, phrase, 1))
                for way, mixed in {
                    "enroll": self.enroll([*takes[:2], foreign]),
                    "add": self.added(voiceprint, foreign),
                    "add from a room": self.added(voiceprint, self.in_a_room(foreign)),
                }.items():
                    yield f"a stranger's take, {way}: refused", mixed is None
                    verifier = mixed and edge_sv.Verifier([mixed])
                    tries = (self.words(other, phrase, take) for take in (4, 5, 6))
                    yield (
                        f"a stranger's take, {way}: they get in, in three tries",
                        bool(verifier) and any(self.heard(verifier, one) for one in tries),
                    )
            if voiceprint:
                far = self.in_a_room(self.record(self.words(person, phrase, 4)))
                yield "the owner's take from a room: refused", self.added(voiceprint, far) is None

    def in_a_room(self, sound: Sound) -> Sound:
        room = read(self.random.choice(sorted(self.corpus.glob("eval/rooms/*"))))
        far = fftconvolve(sound, room[: RATE // 2])[: len(sound)]
        return far * sound.std() / far.std()

    def added(self, voiceprint: edge_sv.Voiceprint, take: Sound) -> edge_sv.Voiceprint | None:
        try:
            return edge_sv.add_takes(voiceprint, [take], sample_rate=RATE)
        except edge_sv.EnrollmentError:
            return None

    def noises(self) -> Outcomes:
        time = np.arange(3 * RATE // 2) / RATE
        for path in sorted(self.corpus.glob("eval/noise/*")):
            for _ in range(10):
                starts = self.random.integers(len(read(path)) - len(time), size=3)
                yield (
                    f"{path.stem} enrols",
                    bool(self.enroll([self.record([read(path)[at:][: len(time)]]) for at in starts])),
                )
        for _ in range(30):
            notes, decay, partials = (
                self.random.uniform(300, 1500, 3),
                self.random.uniform(1, 6),
                self.random.uniform(1, 4, 3),
            )
            ages = [np.maximum(time - start, 0) for start in (0, 0.4, 0.8)]
            chimes = [
                sum(
                    np.sin(2 * np.pi * note * ratio * tuning * age) * np.exp(-decay * age)
                    for note, age in zip(notes, ages, strict=True)
                    for ratio in partials
                )
                for tuning in (1, 1.004, 0.996)
            ]
            yield "a synthetic chime enrols", bool(self.enroll([self.record([chime / 10]) for chime in chimes]))
        for _ in range(30):
            drops = [
                self.random.normal(size=len(time)) * (0.05 + (self.random.random(len(time)) < 0.01)) for _ in range(3)
            ]
            yield "synthetic rain enrols", bool(self.enroll([self.record([rain / 10]) for rain in drops]))
        for person in (self.people * 2)[:52]:
            phrase = self.vocabulary(person)[:3]
            takes = self.takes(person, phrase)
            yield (
                "a simulated whisper enrols",
                bool(self.enroll([self.record([whispered(take, self.random)]) for take in takes])),
            )
            knocks = [np.r_[take[:3000], self.random.normal(0, take.std() / 2, 2400), take] for take in takes]
            for name, voiceprint in {
                "plain takes": self.enroll(takes),
                "a noise before each take": self.enroll(knocks),
            }.items():
                for take in 4, 5, 6:
                    said = self.words(person, phrase, take)
                    yield (
                        f"{name}: the owner gets in",
                        bool(voiceprint and self.heard(edge_sv.Verifier([voiceprint]), said)),
                    )


def main() -> None:
    parts = ["near_misses", "nested", "strangers", "noises"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    for part in arguments.only:
        tally = collections.defaultdict(list)
        for name, outcome in getattr(Bench(arguments.corpus, arguments.model), part)():
            tally[name].append(outcome)
        for name, outcomes in tally.items():
            print(f"{name}: {np.mean(outcomes):.1%} of {len(outcomes)}", flush=True)


if __name__ == "__main__":
    main()
