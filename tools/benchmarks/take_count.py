"""How far more takes raise the voice check of the closest impostors, which the cue `log_takes` must take off again.

    python tools/benchmarks/take_count.py ~/.cache/edge-sv-sets/{arabic,mandarin}

A set has ten takes of a phrase. Beyond ten they come again, in another condition where there is one.
"""

import argparse
import collections
import dataclasses
import math
import random
from pathlib import Path

import numpy as np
from sampled_set import SampledSet

import edge_sv
from edge_sv.engine.records import Doubles, Samples
from edge_sv.scoring.audio import read_samples
from edge_sv.scoring.enroller import Enroller

COUNTS = 4, 5, 7, 10, 20
IMPOSTORS, CLOSEST = 100, 14


def uncorrected(first: edge_sv.Voiceprint, takes: list[Samples], heard: list[Samples]) -> Doubles:
    """Each recording's voice margin without the correction; minus infinity where the voice was not checked."""
    enroller = Enroller(first.model, trusting=True)
    for take in takes:
        enroller.add_take(take, vouched=True)
    verifier = edge_sv.Verifier([dataclasses.replace(first, parameters=enroller.finish())])
    weight = first.model.calibration.voice_weights.get("log_takes", 0.0) if first.model.calibration else 0.0
    return np.array(
        [found["voice_margin"] - weight * found["cues"]["log_takes"] for found in map(verifier.verdict, heard)]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--voiceprints", type=int, default=7, help="of each set")
    arguments, rises = parser.parse_args(), collections.defaultdict(list)
    for folder in arguments.folders:
        data = SampledSet(folder, arguments.voiceprints, seed=2)
        for key in data.keys:
            if not (first := data.enroll(key)):
                continue
            rows, later = data.impostors(key), [path for paths in data.owner(key).values() for path in paths][:14]
            heard = [read_samples(row.path) for row in random.Random(0).sample(rows, min(IMPOSTORS, len(rows)))]
            takes, before = (first.takes + list(map(read_samples, later))) * 2, uncorrected(first, first.takes, heard)
            closest = [index for index in np.argsort(-before)[:CLOSEST] if math.isfinite(before[index])]
            for count in COUNTS:
                after = uncorrected(first, takes[:count], [heard[index] for index in closest])
                rises[count] += list(filter(math.isfinite, after - before[closest]))
    for count, values in rises.items():
        print(
            f"{count:2} takes: {np.mean(values):+.2f}, which is {np.mean(values) / math.log(count / 3):.2f} log(n / 3)"
        )


if __name__ == "__main__":
    main()
