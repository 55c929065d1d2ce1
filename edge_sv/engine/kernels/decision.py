"""From cues to a score, and from that to an answer. Fitting uses these very kernels."""

import math

from edge_sv.engine.kernels.casts import as_figures, as_floats, as_verdicts
from edge_sv.engine.kernels.jit import kernel
from edge_sv.engine.kernels.labels import same_label
from edge_sv.engine.kernels.memory import clear
from edge_sv.engine.kernels.reasons import explain
from edge_sv.engine.kernels.vectors import dot, log_add
from edge_sv.engine.layout.parameters import Bank, Cues, Policy
from edge_sv.engine.layout.sizes import CUES
from edge_sv.engine.layout.state import ACCEPTED, NO_CAUSE, NO_SPEECH, Figures, Verdict

CLEAR_FAILURE = 6.0
LEAST_SPEECH = 0.2
MOST_LIKENESS = 1.1  # of two unit vectors, one of them rounded
MOST_RATIO = 100.0  # of log-likelihoods, a frame; owners reach a tenth of it


@kernel
def crowd_threshold(policy: Policy, people: int) -> float:
    """Each further person is one more chance for an impostor, so the bar rises."""
    return policy.threshold + policy.crowd_slope * math.log(max(people, 1))


@kernel
def set_threshold(bank: Bank) -> None:
    people = 0
    for index in range(bank.count):
        earlier = 0
        while earlier < index and not same_label(bank.speakers[earlier].text, bank.speakers[index].text):
            earlier += 1
        people += earlier == index
    bank.threshold = crowd_threshold(bank.policy, people)


@kernel
def blank_figures(figures: Figures) -> None:
    figures.accepted, figures.reason, figures.cause = False, NO_SPEECH, NO_CAUSE
    figures.score = figures.hmm = figures.gmm = figures.ubm = figures.s1_eta = -math.inf


@kernel
def blank_verdict(bank: Bank, verdict: Verdict) -> None:
    clear(as_verdicts(verdict), 1)
    blank_figures(as_figures(verdict)[0])
    verdict.threshold = bank.threshold
    verdict.voice_margin = verdict.phrase_margin = verdict.level_db = verdict.noise_db = -math.inf


@kernel
def is_plausible(cues: Cues) -> bool:
    """No sound gives more than this, but damaged parameters can. A NaN fails every comparison."""
    for cue in range(CUES):
        if not abs(as_floats(cues)[cue]) < 1e4:
            return False
    likeness = max(
        abs(cues.phrase), abs(cues.voice), abs(cues.shifted_voice), abs(cues.own_phrase), abs(cues.commonness)
    )
    return likeness < MOST_LIKENESS and max(cues.s_hmm, abs(cues.s_gmm)) < MOST_RATIO


@kernel
def clearly_fails(policy: Policy, cues: Cues) -> bool:
    """The phrase check, by its own threshold. The voice then cannot matter, and its network is the costly one."""
    if policy.phrase_threshold == math.inf:
        return False
    shortfall = policy.phrase_threshold - dot(policy.phrase_weights, as_floats(cues), CUES)
    return cues.phrase < policy.least_phrase or shortfall > CLEAR_FAILURE


@kernel
def decide(bank: Bank, verdict: Verdict) -> None:
    """The alternative is composite, as in HiLAM eq. 3: an attempt must beat a wrong phrase and an impostor."""
    cues, policy = verdict.cues, bank.policy
    verdict.voice_margin = verdict.phrase_margin = -math.inf
    if not is_plausible(cues) or cues.speech < LEAST_SPEECH:
        blank_figures(as_figures(verdict)[0])
        return
    phrase, voice = dot(policy.phrase_weights, as_floats(cues), CUES), dot(policy.voice_weights, as_floats(cues), CUES)
    if policy.phrase_threshold == math.inf:
        verdict.score, verdict.is_whole = -log_add(-phrase, -voice), phrase > max(voice, 0.0)
    else:  # the score is the weaker check's, with the phrase's moved so that one threshold shows both
        verdict.phrase_margin = phrase - policy.phrase_threshold
        verdict.voice_margin = -math.inf if verdict.skipped_voice else voice - bank.threshold
        phrase += (bank.threshold if bank.threshold < math.inf else 0.0) - policy.phrase_threshold
        verdict.score, verdict.is_whole = min(phrase, voice), phrase >= bank.threshold
    verdict.threshold, verdict.accepted = bank.threshold, verdict.score >= bank.threshold
    if verdict.accepted:
        verdict.reason, verdict.cause = ACCEPTED, NO_CAUSE
    else:
        explain(policy, verdict, phrase, voice)


@kernel
def decide_each(bank: Bank, verdicts: list[Verdict], count: int) -> None:
    """Anew, for those that were scored."""
    for index in range(count):
        if verdicts[index].score > -math.inf:
            decide(bank, verdicts[index])
