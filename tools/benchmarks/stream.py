"""Measure always-on listening: what `Verifier.feed` finds, how soon, and what it lets in.

    python tools/benchmarks/stream.py CORPUS SET...

Every voiceprint listens to its own trials, spliced into long streams, and to CORPUS/eval/background.
"""

import argparse
import collections
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from evaluation_set import Clip, EvaluationSet, Key

import edge_sv
from edge_sv.engine.layout.sizes import SAMPLE_RATE
from edge_sv.engine.records import Samples
from edge_sv.scoring.audio import read_samples

CHUNK = 512
GAP_S = 0.1  # between the phrase and the talk beside it
TALK = slice(8000, 40000)  # two seconds of a background recording
HOUSEHOLD, HOUSEHOLDS = 5, 24  # people in one, and how many are drawn for each set


def events(
    verifier: edge_sv.Verifier, parts: Sequence[Samples], chunk: int
) -> list[list[tuple[float, edge_sv.Decision]]]:
    """For each part of one stream its decisions, each with the seconds into the part at which it came."""
    samples, starts = np.concatenate(parts), np.cumsum([0, *map(len, parts)]) / SAMPLE_RATE
    verifier.reset()
    timed = [(at + chunk, d) for at in range(0, len(samples), chunk) for d in verifier.feed(samples[at : at + chunk])]
    found: list[list[tuple[float, edge_sv.Decision]]] = [[] for _ in parts]
    for at, decision in timed + [(len(samples), decision) for decision in verifier.flush()]:
        part = int(np.searchsorted(starts, (decision.start_s + decision.end_s) / 2)) - 1
        found[part].append((at / SAMPLE_RATE - starts[part], decision))
    return found


def accepted(verifier: edge_sv.Verifier, clips: Sequence[Clip]) -> list[list[edge_sv.Decision]]:
    found = events(verifier, [clip.samples for clip in clips], 1 << 16) if clips else []
    return [[decision for _, decision in decisions if decision] for decisions in found]


def amid_talk(clip: Clip, talk: Sequence[Samples], random: np.random.Generator) -> Samples:
    """Somebody else speaks, as loudly, up to the phrase and again from its end."""
    before, after = (talk[index][TALK] for index in random.integers(len(talk), size=2))
    level = clip.speech(0).std()
    parts = [before * level / before.std(), clip.speech(GAP_S), after * level / after.std()]
    return np.concatenate(parts).clip(-32768, 32767).astype(np.int16)


def listen(data: EvaluationSet, key: Key, verifier: edge_sv.Verifier, talk: Sequence[Samples], tally: dict) -> None:
    random = np.random.default_rng(0)
    targets = data.trials(key, "target")
    verified = [verifier.verify(clip.samples).accepted for clip in targets]
    streams = {"alone": [clip.samples for clip in targets], "amid talk": [amid_talk(c, talk, random) for c in targets]}
    for name, parts in streams.items():
        for clip, was_verified, found in zip(targets, verified, events(verifier, parts, CHUNK), strict=True):
            delays = [at - clip.end / SAMPLE_RATE for at, decision in found if decision]
            if name == "alone":
                tally["owner accepted"].append(bool(delays))
                tally["delay"] += delays
            if was_verified:
                tally[f"verified, and accepted {name}"].append(bool(delays))
                tally["verified, with more than one event"].append(len(found) > 1)
    for kind in "wrong", "impostor", "near":
        for clip in data.trials(key, kind):
            (timed,) = events(verifier, [clip.samples], 1 << 16)
            tally[f"{kind} accepted, {clip.condition}"].append(any(decision for _, decision in timed))
            tally[f"{kind} counted as an attempt"].append(bool(timed))
    own_words = [clip.speech(0.05) for clip in data.trials(key, "wrong") if clip.condition == targets[0].condition]
    tally["own words"].append(unwanted(verifier, np.concatenate(own_words)) if own_words else (0, 0, 0))


def unwanted(verifier: edge_sv.Verifier, samples: Samples) -> tuple[float, int, int]:
    """Minutes, acceptances and rejections."""
    found = [decision.accepted for _, decision in events(verifier, [samples], 1 << 16)[0]]
    return len(samples) / SAMPLE_RATE / 60, found.count(True), found.count(False)


def households(data: EvaluationSet, voiceprints: dict[Key, edge_sv.Voiceprint], tally: dict, every: int) -> None:
    """Five people share each phrase; everybody else is an impostor who knows it."""
    phrases = sorted({phrase for _, phrase in voiceprints})[::every]
    for phrase in phrases:
        people = [key for key in voiceprints if key[1] == phrase]
        clips = [clip for clip in data.tests if clip.key[1] == phrase and not clip.imitates]
        random = np.random.default_rng(len(clips) + len(phrase))
        for _ in range(HOUSEHOLDS // len(phrases) if len(people) > HOUSEHOLD else 0):
            members = [people[index] for index in random.permutation(len(people))[:HOUSEHOLD]]
            verifier = edge_sv.Verifier([voiceprints[key] for key in members])
            for clip, found in zip(clips, accepted(verifier, clips), strict=True):
                if clip.key in members:
                    tally["household: member accepted"].append(any(d.speaker == clip.key[0] for d in found))
                    tally["household: wrong member named"].append(any(d.speaker != clip.key[0] for d in found))
                else:
                    tally[f"household: outsider accepted, {clip.condition}"].append(bool(found))


def report(name: str, tally: dict) -> None:
    median, late = 1000 * np.percentile(tally.pop("delay"), [50, 95])
    print(f"{name}: from the phrase's end to its acceptance {median:.0f} ms at the median, {late:.0f} ms at p95")
    for what in "background", "own words":
        minutes, acceptances, rejections = np.sum(rows := tally.pop(what), axis=0)
        print(
            f"  {what}: {acceptances:.0f} acceptances and {rejections:.0f} rejections by {len(rows)} voiceprints "
            f"in {minutes / len(rows):.1f} minutes each"
        )
    for what, outcomes in tally.items():
        if outcomes:
            print(f"  {what}: {np.mean(outcomes):.2%} of {len(outcomes)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("--model")
    parser.add_argument(
        "--every",
        type=int,
        default=1,
        metavar="N",
        help="use every Nth voiceprint only, and households of every Nth phrase",
    )
    arguments = parser.parse_args()
    background = {path.stem: read_samples(path) for path in sorted((arguments.corpus / "eval/background").iterdir())}
    talk = [samples for name, samples in background.items() if name.startswith("speech")]
    joined = np.concatenate(list(background.values()))
    for folder in arguments.sets:
        data, tally = EvaluationSet(folder), collections.defaultdict(list)
        voiceprints = data.enroll(arguments.model)
        for key in list(voiceprints)[:: arguments.every]:
            verifier = edge_sv.Verifier([voiceprints[key]])
            listen(data, key, verifier, talk, tally)
            tally["background"].append(unwanted(verifier, joined))
        households(data, voiceprints, tally, arguments.every)
        report(data.name, tally)


if __name__ == "__main__":
    main()
