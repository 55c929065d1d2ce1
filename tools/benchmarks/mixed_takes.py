"""How often a stranger's take is kept, and lets them in, when everybody comes through the set's own channel.

    python tools/benchmarks/mixed_takes.py SET... [--model MODEL]

Each voiceprint's third take is replaced by that of several other people in turn, who then try three times.
"""

import argparse
import functools
import math
import random
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from evaluation_set import Clip, EvaluationSet

import edge_sv

TRIES, LEAST_MIXTURES = 3, 350


def enrolled(model: edge_sv.Model, clips: Sequence[Clip]) -> edge_sv.Voiceprint | None:
    try:
        takes = [clip.samples for clip in clips]
        return edge_sv.enroll(takes, speaker="owner", sample_rate=16000, model=model)
    except edge_sv.EnrollmentError:
        return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("--model")
    arguments, chance = parser.parse_args(), random.Random(0)
    enroll = functools.partial(enrolled, edge_sv.Model.load(arguments.model))
    for data in map(EvaluationSet, arguments.sets):
        true, outcomes = [enroll(takes) for takes in data.takes.values()], []
        for key, takes in data.takes.items():
            others = [one for one in data.takes if one[1] == key[1] and one != key]
            for other in chance.sample(others, min(math.ceil(LEAST_MIXTURES / len(true)), len(others))):
                mixed, own = enroll([*takes[:2], data.takes[other][0]]), data.trials(other, "target")
                tries = [clip for clip in own if clip.condition == own[0].condition][:TRIES]
                gets_in = mixed and any(edge_sv.Verifier([mixed]).verify(clip.samples) for clip in tries)
                outcomes.append((not mixed, bool(mixed and 2 in mixed.doubted_takes), bool(gets_in)))
        refused, doubted, got_in = np.mean(outcomes, axis=0)
        print(
            f"{data.name}: of {len(true)} true enrolments {true.count(None)} refused and "
            f"{sum(bool(one and one.doubted_takes) for one in true)} with a doubted take; "
            f"of {len(outcomes)} strangers {refused:.1%} refused, {doubted:.1%} doubted and {got_in:.1%} got in",
            flush=True,
        )


if __name__ == "__main__":
    main()
