"""The decision fitted on other people than it is measured on, and what each cue adds.

    python tools/benchmarks/accuracy.py SETS [--model MODEL]

SETS comes from build_sets.py and processed_doors.py in tools/data.
`arabic` and `mandarin`, with their one-door versions, are each scored with
weights and thresholds fitted on the other; `sentences` with those fitted on both. Trials are scored as for fitting, so
the cost counts misses and impostors, but no wrong phrases.
"""

import argparse
import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edge_sv.evaluation.corpus import read_corpus
from edge_sv.evaluation.metrics import Curve
from edge_sv.evaluation.protocol import build_protocol
from edge_sv.model.calibration import Rule
from edge_sv.model.model import Model
from edge_sv.training.calibrating import scored_trials
from edge_sv.training.fitting import ScoredTrials, fit_rule

FITTED_ON = {"arabic": ["mandarin"], "mandarin": ["arabic"], "sentences": ["arabic", "mandarin"]}
VERSIONS = ("", "-phone", "-far", "-noisy")
PROCESSED = ("-gated", "-subtracted", "-filtered")
LEFT_OUT = {
    "nothing": (),
    "the voice network": ("voice", "heard_commonness", "shifted_voice", "own_voice", "steadiness", "shared_channel"),
    "S1-eta": ("s1_capped",),
    "the cohort": ("heard_commonness",),
    "impostors made from the takes": ("shifted_voice",),
    "steadiness": ("steadiness",),
    "the quality outputs": ("shared_channel",),
    "sureness": ("sureness",),
    "the takes' likeness in voice": ("own_voice",),
    "the echo": ("echo",),
    "the pauses": ("pauses",),
    "the mismatch": ("mismatch",),
    "the mean phrase likeness": ("phrase",),
}
Corpora = dict[str, ScoredTrials]


def cost(trials: ScoredTrials, rule: Rule) -> float:
    scores = trials.scores(rule)
    curve = Curve(scores[trials.kinds == "target"], scores[trials.kinds == "impostor"])
    return float((curve.misses + 49.5 * curve.false_accepts).min())


def near_miss_eer(trials: ScoredTrials, rule: Rule) -> float:
    words = trials.check(rule.phrase_weights)
    return Curve(words[trials.kinds == "target"], words[trials.kinds == "near"]).equal_error_rate


def accepts(corpora: Sequence[ScoredTrials], rule: Rule, level: str) -> str:
    """Owners in the first; the others in the worst condition of any."""
    passed = [trials.scores(rule, level) >= rule.thresholds[level] for trials in corpora]
    rates = [f"owner {passed[0][corpora[0].kinds == 'target'].mean():.1%}"]
    for kind in [kind for kind in ("impostor", "near") if kind in corpora[0].kinds]:
        cells = [ok[cell & (one.kinds == kind)] for one, ok in zip(corpora, passed, strict=True) for cell in one.cells]
        rates.append(f"{kind} {max(map(np.mean, cells)):.2%}")
    return ", ".join(rates)


def report(shipped: Rule, corpora: Corpora) -> None:
    families = {name: [corpora[name + version] for version in VERSIONS] for name in FITTED_ON}
    for level in shipped.thresholds:
        for name, family in families.items():
            print(f"As shipped, {level}, {name}: {accepts(family, shipped, level)}")
    for part, cues in LEFT_OUT.items():
        rules = {
            name: fit_rule(
                [corpora[one + door] for one in others for door in VERSIONS + PROCESSED], shipped.false_accepts, cues
            )
            for name, others in FITTED_ON.items()
        }
        pooled = " | ".join(f"{cost(corpora[name], rule):.3f}" for name, rule in rules.items())
        doors = np.mean([cost(one, rule) for name, rule in rules.items() for one in families[name][1:]])
        near = ", ".join(f"{near_miss_eer(corpora[name], rules[name]):.1%}" for name in ("arabic", "mandarin"))
        print(f"| {part} | {pooled} | {doors:.3f} | {near} |", flush=True)
        for name, rule in () if cues else rules.items():
            print(f"Fitted on {' and '.join(FITTED_ON[name])}, {name}: {accepts(families[name], rule, 'balanced')}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", type=Path)
    parser.add_argument("--model")
    arguments = parser.parse_args()
    model = Model.load(arguments.model)
    names = [name + version for name in FITTED_ON for version in VERSIONS]
    names += [name + door for name in FITTED_ON["sentences"] for door in PROCESSED]
    protocols = {name: build_protocol(read_corpus(arguments.sets / name, ("speaker", "phrase"))) for name in names}
    unfitted = dataclasses.replace(model, calibration=None)
    report(
        model.calibration, {name: scored_trials(unfitted, protocol, False)[0] for name, protocol in protocols.items()}
    )


if __name__ == "__main__":
    main()
