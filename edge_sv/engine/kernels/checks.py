"""The checks that run on a candidate span only, and the decision."""

import math

from edge_sv.engine.kernels.acoustics import clarity, echo, mean_energy, narrowness
from edge_sv.engine.kernels.casts import as_alignments
from edge_sv.engine.kernels.decision import blank_verdict, clearly_fails, decide
from edge_sv.engine.kernels.frontend import frame_at
from edge_sv.engine.kernels.jit import kernel
from edge_sv.engine.kernels.likelihoods import cohort_norm, prepare_span, s1_eta, score_span
from edge_sv.engine.kernels.phrase_check import check_phrase, hear_phrase
from edge_sv.engine.kernels.reasons import NARROWER, describe_hearing
from edge_sv.engine.kernels.vad import stands_out
from edge_sv.engine.kernels.voice_check import check_voice, hear_voice
from edge_sv.engine.layout.parameters import Cues, Print
from edge_sv.engine.layout.sizes import HOP, MIN_TAKES, REACH_FRAMES, STEP_FRAMES
from edge_sv.engine.layout.state import (
    NO_SPEECH,
    Front,
    StreamState,
    Verdict,
)

S1_CAP, MOST_PAUSES = 2.5, 0.3
TWO_WORDS = math.log(1.65)  # seconds of slow speech
DEEPEST_DB, CLEAREST = 10.0, 0.88  # takes that no processor has touched seldom exceed these
CLEAR = 0.72  # takes that are clearer than this are no safer
# Hours of talk hold stretches that are a little like any phrase. After other talk, an attempt needs more likeness.
AMID_TALK, TALK_HOPS, LEAST_TALK_FRAMES = 0.06, 300, 10


@kernel
def describe_takes(voice: Print, cues: Cues) -> None:
    cues.log_length, cues.log_takes = math.log(voice.speech_frames / 100), math.log(voice.heeded / MIN_TAKES)
    cues.lengthiness = max(cues.log_length - TWO_WORDS, 0.0)
    cues.murkiness, cues.echo = max(CLEAR - voice.clarity, 0.0), echo(voice.steepest_fall)
    cues.pauses = min(math.log(voice.frames / voice.speech_frames), MOST_PAUSES)
    cues.hollowness, cues.gating = max(voice.depth - DEEPEST_DB, 0.0), max(voice.clarity - CLEAREST, 0.0)


@kernel
def check_likelihoods(stream: StreamState, index: int, first: int, end: int, verdict: Verdict) -> None:
    model, bank, scratch, cues = stream.model[0], stream.bank[0], stream.scratch, verdict.cues
    prepare_span(model, stream.front, first, end, scratch)
    score_span(model, scratch, bank.prints[index:], 1, as_alignments(scratch.alignment))
    cues.s_hmm, cues.s_gmm = scratch.alignment.s_hmm, scratch.alignment.s_gmm
    verdict.s1_eta = cues.s1_eta = s1_eta(cues.s_hmm, cues.s_gmm, bank.policy.eta)
    cues.s1_capped = min(cues.s1_eta, S1_CAP)
    verdict.ubm = scratch.span.ubm
    verdict.hmm, verdict.gmm = verdict.ubm + cues.s_hmm, verdict.ubm + cues.s_gmm
    if model.cohort.count:
        score_span(model, scratch, model.cohort.members, model.cohort.count, stream.cohort)
        background = scratch.span.background if model.cohort.follows_test else bank.prints[index].to[0].background
        cues.t_norm = cohort_norm(model.cohort, stream.cohort, background, cues.s_hmm)


@kernel
def noise_share(front: Front, first: int, end: int) -> float:
    """The noise floor over the span's mean energy; 1 if nothing in the span stands out from it."""
    loudest, floor = 0.0, math.inf
    for number in range(first, end):
        frame = frame_at(front, number)
        loudest, floor = max(loudest, frame.energy), min(floor, frame.floor)
    return floor / mean_energy(front, first, end) if stands_out(loudest, floor) else 1.0


@kernel
def follows_talk(stream: StreamState, first: int, energy: float) -> bool:
    """Whether there was about as loud a sound in the seconds before that frame."""
    since, loud = frame_at(stream.front, first).hop - TALK_HOPS, 0
    for number in range(max(first - TALK_HOPS, stream.searched - REACH_FRAMES, 0), first):
        frame = frame_at(stream.front, number)
        loud += frame.hop >= since and frame.energy * 2 > energy
    return loud >= LEAST_TALK_FRAMES


@kernel
def judge(
    stream: StreamState, index: int, first: int, end: int, found_first: int, found_end: int, verdict: Verdict
) -> bool:
    """Check frames `first` to `end`, around those where the phrase was found. False if that is no attempt."""
    model, policy, voice = stream.model[0], stream.bank[0].policy, stream.bank[0].prints[index].to[0]
    front, scratch, cues = stream.front, stream.scratch, verdict.cues
    blank_verdict(stream.bank[0], verdict)
    verdict.print_index, cues.speech, cues.bias = index, 1, 1
    if noise_share(front, first, end) >= 1:
        return False
    verdict.first, verdict.end = first, end
    describe_takes(voice, cues)
    if model.phrase_network.layer_count:
        hear_phrase(model.phrase_network, front, first, end, found_first, found_end, scratch, stream.phrase_pass)
        check_phrase(model.phrase_network, voice, stream.phrase_pass.steps, scratch, cues)
        if cues.phrase < policy.least_phrase and not stream.patient:
            return False
        verdict.first = first + scratch.warp.steps[0] * STEP_FRAMES
        verdict.end = min(end, first + (scratch.warp.steps[voice.steps - 1] + 1) * STEP_FRAMES)
        verdict.skipped_voice = clearly_fails(policy, cues)
    heard_narrowness = narrowness(front, verdict.first, verdict.end, scratch.bands)
    cues.narrowness, verdict.narrowing = (heard_narrowness + voice.narrowness) / 2, heard_narrowness - voice.narrowness
    if model.phrase_network.layer_count and not verdict.skipped_voice:
        hear_voice(model.voice_network, front, first, end, verdict.first, verdict.end, scratch, stream.voice_pass)
        check_voice(model.voice_network, voice, first, verdict.narrowing > NARROWER, scratch, stream.voice_pass, cues)
    cues.clarity = clarity(front, first, end)
    first, end = verdict.first, verdict.end
    check_likelihoods(stream, index, first, end, verdict)
    verdict.noise, verdict.energy = noise_share(front, first, end), mean_energy(front, first, end)
    verdict.start_sample = max(frame_at(front, first).hop - 1, 0) * HOP
    verdict.end_sample = frame_at(front, end - 1).hop * HOP
    describe_hearing(front, voice, verdict)
    decide(stream.bank[0], verdict)
    least = policy.sure_phrase + AMID_TALK * follows_talk(stream, first, verdict.energy)
    is_close = verdict.score >= policy.least_score or cues.phrase >= least
    return verdict.accepted != 0 or (is_close and verdict.reason != NO_SPEECH)
