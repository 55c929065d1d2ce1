"""Fits a model's decision to scored trials: the two checks' weights, the thresholds, and the stream's gates."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from edge_sv.engine.records import Doubles
from edge_sv.engine.stream import decide_anew, pack_bank
from edge_sv.errors import SettingsError
from edge_sv.evaluation.corpus import Recording
from edge_sv.evaluation.protocol import Flags, Group
from edge_sv.model.calibration import NO_LIMIT, Calibration, Rule, Security
from edge_sv.model.model import Model
from edge_sv.training.regression import fit_logistic

AnyRule = TypeVar("AnyRule", bound=Rule)

DEFAULT_FALSE_ACCEPTS = 0.002
RELATIVE_RATES: dict[Security, float] = {"convenient": 4.0, "balanced": 1.0, "strict": 0.25}
# A near miss takes the owner's voice and most of the secret, so more of them may pass.
NEAR_MISS_RATES: dict[Security, float] = {"convenient": 0.06, "balanced": 0.03, "strict": 0.01}
TAIL_TRIALS, TAIL_SPAN = 50, 8

PHRASE_CUES = ("phrase", "mismatch")
VOICE_CUES = (
    *("voice", "s1_capped", "phrase"),  # how alike they are
    *("heard_commonness", "shifted_voice", "own_voice", "steadiness"),  # how alike anybody would be
    *("own_phrase", "sureness"),  # how well they were heard
    *("shared_channel", "pauses", "echo", "gating", "narrowness"),  # and what the channel adds
)
# How much each class of trial weighs against the targets: a lock works where false accepts are rare.
PHRASE_ALTERNATIVES = {"wrong": 3.0, "near": 1.0}
VOICE_ALTERNATIVES = {"impostor": 10.0}
# What a corpus cannot show is not fitted with the rest. It has one number of takes, and more takes make cleaner
# templates, which everybody matches better. Where each person has a microphone of their own, a narrow band looks
# less harmful than it is behind one telephone. And few corpora have been through a harsh noise suppressor or
# gate, or have a sound that comes and goes in the takes, makes them disagree, and ends up in the templates.
MARGINS = {"log_takes": -2.0, "narrowness": -8.0, "hollowness": -1.4, "gating": -6.0, "own_phrase": 7.0}
# Nor have corpora clipped endings, or long phrases, whose mean likeness one wrong word hardly lowers. These come on top
# of the threshold that near misses set.
PHRASE_MARGINS = {"cut_short": -8.0, "lengthiness": -1.5}
ATTEMPTS_AMONG_WRONG = 0.01  # the share of the owner's other phrases that may count as attempts
RIDGE = 1e-4


@dataclass(frozen=True)
class ScoredTrials:
    """One corpus's trials, each through `Stream.best_attempt` with a single voiceprint."""

    verdicts: NDArray[Any]  # records of `layout.state.Verdict`
    kinds: NDArray[np.str_]  # target, wrong, impostor or near; others are ignored
    recordings: Sequence[Recording] = ()  # what was heard in each trial,
    enrollments: Sequence[Group] = ()  # and against which takes

    def cues(self, names: Sequence[str]) -> Doubles:
        return np.stack([self.verdicts["cues"][name] for name in names], axis=1, dtype=np.float64)

    @property
    def scored(self) -> NDArray[np.bool_]:
        return np.asarray(np.isfinite(self.verdicts["score"]))

    @functools.cached_property
    def cells(self) -> list[Flags]:
        """The trials of each condition."""
        conditions = np.array([recording.condition for recording in self.recordings] or [""] * len(self.kinds))
        return [conditions == condition for condition in np.unique(conditions)]

    def decided(self, rule: Rule, security: Security = "balanced") -> NDArray[Any]:
        """The verdicts under that rule."""
        return decide_anew(pack_bank(Calibration({}, {}, {}).policy(0.0, security, rule)), self.verdicts)

    def scores(self, rule: Rule, security: Security = "balanced") -> Doubles:
        return np.asarray(self.decided(rule, security)["score"], np.float64)

    def check(self, weights: dict[str, float]) -> Doubles:
        """One check's weighted sum."""
        alone = Rule(weights, weights, {"balanced": 0.0}, phrase_thresholds={"balanced": 0.0})
        return np.asarray(self.decided(alone)["score"], np.float64)


def fit_check(
    corpora: Sequence[ScoredTrials], names: Sequence[str], against: dict[str, float], least_score: float = -1e30
) -> dict[str, float]:
    """On the trials that reached a score. Each condition of each corpus counts the same."""
    rows, labels, weights = [], [], []
    for trials in corpora:
        cues, reached = trials.cues(names), trials.verdicts["score"] >= least_score
        for cell, (kind, weight) in itertools.product(trials.cells, {"target": 1.0, **against}.items()):
            chosen = cell & (trials.kinds == kind)
            rows.append(cues[chosen & reached])
            labels.append(np.full(len(rows[-1]), kind == "target"))
            weights.append(np.full(len(rows[-1]), weight / max(chosen.sum(), 1)))
    importance = np.concatenate(weights) / sum(len(trials.cells) for trials in corpora)
    slopes, bias = fit_logistic(np.concatenate(rows), np.concatenate(labels), importance, RIDGE)
    return dict(zip(names, slopes.tolist(), strict=True)) | {"bias": bias}


def with_margins(weights: dict[str, float], corpora: Sequence[ScoredTrials]) -> dict[str, float]:
    """The usual trial keeps its score."""
    usual = np.median(np.concatenate([trials.cues(list(MARGINS))[trials.scored] for trials in corpora]), axis=0)
    changed = {name: weights.get(name, 0.0) + margin for name, margin in MARGINS.items()}
    return weights | changed | {"bias": weights["bias"] - float(usual @ list(MARGINS.values()))}


def passing_at_most(scores: Doubles, rate: float) -> float:
    """The least threshold that at most this share of the scores reach."""
    allowed = int(rate * len(scores))
    return float(np.sort(scores)[-1 - allowed]) + 1e-4 if allowed < len(scores) else -math.inf


def fit_threshold(corpora: Sequence[ScoredTrials], scores: Sequence[Doubles], rates: dict[str, float]) -> float:
    """One that keeps each class's limit in every condition of every corpus."""
    return max(
        passing_at_most(values[cell & (trials.kinds == kind)], rate)
        for trials, values in zip(corpora, scores, strict=True)
        for cell in trials.cells
        for kind, rate in rates.items()
    )


def check_enough_trials(corpora: Sequence[ScoredTrials], false_accepts: float) -> None:
    if not 0 < false_accepts < 0.25:
        raise SettingsError(f"the false-accept rate must lie between 0 and 25%, not {false_accepts:.2%}")
    for kind, least in {"target": 10, "wrong": 10, "impostor": math.ceil(1 / false_accepts)}.items():
        if (count := sum(int((trials.scored & (trials.kinds == kind)).sum()) for trials in corpora)) < least:
            raise SettingsError(
                f"calibrating for {false_accepts:.2%} needs {least} {kind} trials, but there are {count}"
            )


def phrase_threshold(corpora: Sequence[ScoredTrials], scores: Sequence[Doubles], wrong: float, near: float) -> float:
    threshold = fit_threshold(corpora, scores, {"wrong": wrong, "near": near})
    if any("near" in trials.kinds for trials in corpora):
        return threshold
    # With no near misses to go by: about as many owners fail where that many near misses would pass.
    owners = [
        values[trials.scored & (trials.kinds == "target")] for trials, values in zip(corpora, scores, strict=True)
    ]
    return max(threshold, float(np.quantile(np.concatenate(owners), 0.0015 / near)))


def with_thresholds(rule: AnyRule, corpora: Sequence[ScoredTrials], false_accepts: float) -> AnyRule:
    """`balanced` lets in that share of impostors and of wrong phrases in the worst condition, also in a household."""
    has_two_checks = rule.phrase_weights != rule.voice_weights
    words = [trials.check(rule.phrase_weights) for trials in corpora]
    scores = [trials.check(rule.voice_weights) if has_two_checks else trials.scores(rule) for trials in corpora]
    # Where impostors run out, their tail is continued at the slope that it has where there are enough to tell.
    most = max((cell & (trials.kinds == "impostor")).sum() for trials in corpora for cell in trials.cells)
    readable = min(max(false_accepts, TAIL_TRIALS / most), 0.1)
    rare, common = (fit_threshold(corpora, scores, {"impostor": readable * times}) for times in (1, TAIL_SPAN))
    slope, thresholds, phrase_thresholds = (rare - common) / math.log(TAIL_SPAN), {}, {}
    for level, relative in RELATIVE_RATES.items():
        rate = false_accepts * relative
        # A single likelihood ratio cannot see one changed word; holding it to that limit would lock the owner out.
        rates = {"impostor": rate} if has_two_checks else {"impostor": rate, "wrong": rate}
        continued = rare + slope * math.log(readable / rate) if rate < readable else -math.inf
        thresholds[level] = max(fit_threshold(corpora, scores, rates), continued)
        if has_two_checks:
            phrase_thresholds[level] = phrase_threshold(corpora, words, rate, NEAR_MISS_RATES[level])
    fitted = {"thresholds": thresholds, "phrase_thresholds": phrase_thresholds}
    return dataclasses.replace(rule, **fitted, crowd_slope=slope, false_accepts=false_accepts)  # type: ignore[arg-type]


def with_other_phrases(corpora: Sequence[ScoredTrials]) -> list[ScoredTrials]:
    """A corpus in which each person has one phrase can only teach the voice check."""
    return [trials for trials in corpora if "wrong" in trials.kinds]


def fit_rule(corpora: Sequence[ScoredTrials], false_accepts: float, left_out: Sequence[str] = ()) -> Calibration:
    phrase_cues = [name for name in PHRASE_CUES if name not in left_out]
    phrase = fit_check(with_other_phrases(corpora), phrase_cues, PHRASE_ALTERNATIVES)
    voice = fit_check(corpora, [name for name in VOICE_CUES if name not in left_out], VOICE_ALTERNATIVES)
    rule = with_thresholds(Calibration(phrase, with_margins(voice, corpora), {}), corpora, false_accepts)
    return dataclasses.replace(rule, phrase_weights=phrase | PHRASE_MARGINS)


def calibrate(model: Model, corpora: Sequence[ScoredTrials], false_accepts: float = DEFAULT_FALSE_ACCEPTS) -> Model:
    check_enough_trials(corpora, false_accepts)
    if model.recipe.decision.score == "checks":
        calibration = fit_rule(corpora, false_accepts)
    else:
        calibration = with_thresholds(Calibration.unfitted(model.recipe.decision), corpora, false_accepts)
    return dataclasses.replace(model, calibration=with_gates(calibration, with_other_phrases(corpora)))


def with_gates(calibration: Calibration, corpora: Sequence[ScoredTrials]) -> Calibration:
    """A stream checks only what could be accepted, and reports only what is close to the phrase."""
    verdicts, kinds = (np.concatenate([getattr(trials, name) for trials in corpora]) for name in ("verdicts", "kinds"))
    scores, threshold = (
        np.concatenate([one.scores(calibration, "convenient") for one in corpora]),
        calibration.threshold("convenient"),
    )
    accepted = verdicts[(kinds == "target") & (scores >= threshold)]
    if not len(accepted):
        raise SettingsError("at that false-accept rate no owner is accepted: check the labels, or allow a higher rate")
    # Less than accepted owners reach, because talk just before the phrase upsets the online normalization.
    owners = verdicts["online_ratio"][kinds == "target"]
    least_ratio = float(min(0.75 * np.quantile(accepted["online_ratio"], 0.01), np.quantile(owners, 0.01)))
    if not calibration.phrase_thresholds:
        close = passing_at_most(scores[kinds == "wrong"], ATTEMPTS_AMONG_WRONG)
        return dataclasses.replace(calibration, least_ratio=least_ratio, least_score=min(close, threshold))
    like_the_phrase = passing_at_most(verdicts["cues"]["phrase"][kinds == "wrong"], ATTEMPTS_AMONG_WRONG)
    least = min(like_the_phrase, float(accepted["cues"]["phrase"].min()))
    return dataclasses.replace(
        calibration, least_ratio=least_ratio, least_phrase=least, sure_phrase=least, least_score=-NO_LIMIT
    )
