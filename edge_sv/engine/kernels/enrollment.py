"""From takes to a voiceprint's parameters: `add_take` each, `add_other_speech` any, then `finish_enrollment`."""

import math

from edge_sv.engine.kernels.adaptation import adapt, assign_states, collect_frame, collect_take, limit_stays, realign
from edge_sv.engine.kernels.casts import as_bytes
from edge_sv.engine.kernels.copies import is_narrowed, make_copy
from edge_sv.engine.kernels.frontend import analyse_recording
from edge_sv.engine.kernels.jit import kernel
from edge_sv.engine.kernels.likelihoods import prepare_span
from edge_sv.engine.kernels.memory import clear
from edge_sv.engine.kernels.prints import link_print, print_bytes
from edge_sv.engine.kernels.takes import cut_take, find_speech, locate_phrase, same_recording
from edge_sv.engine.kernels.templates import (
    add_along_path,
    describe_take,
    embed_take,
    find_paths,
    most_typical,
    write_template,
)
from edge_sv.engine.kernels.vectors import add_scaled
from edge_sv.engine.kernels.voices import (
    commonness_of,
    is_heeded,
    note_qualities,
    own_voice,
    shifted_voice,
    strange_take,
)
from edge_sv.engine.layout.parameters import PackedModel, Print
from edge_sv.engine.layout.sizes import (
    HOP,
    LANES,
    MANNERS,
    MAX_TAKES,
    MIN_TAKES,
    NARROWED,
    RING_FRAMES,
    VOICE_TEMPLATES,
)
from edge_sv.engine.layout.state import (
    DIFFERENT,
    ENROLLED,
    NARROW,
    NOT_SPEECH,
    OTHER_VOICE,
    REPEATED,
    TOO_FEW_TAKES,
    TOO_MANY_TAKES,
    UNCLEAR,
    EnrollmentState,
    Take,
)
from edge_sv.engine.records import Samples

REALIGNMENTS = 3
LEAST_ARTICULATION, LEAST_TAKE_ARTICULATION = 4.0, 0.12  # of the mean take, and of any; two words have 15
AS_RECORDED, WORSE, NARROWER = range(3)  # a take, and the kinds of its copies
LEANING = 4.0  # how much more a voice template counts its own takes than the others


@kernel
def inspect_take(model: PackedModel, work: EnrollmentState, samples: Samples, count: int) -> int:
    """Cut it into the next free place. Returns ENROLLED, or what is wrong with it by itself."""
    take, settings = work.takes[work.count], model.enrolling
    fault = locate_phrase(model, work, samples, count)
    if work.speech.active == 0 or (fault != ENROLLED and not work.trusting):
        return fault
    cut_take(work.copy if work.speech.is_hushed else samples, count, work.speech, take)
    describe_take(model, work, take)
    take.trusted, take.vouched = work.trusting, work.vouching
    if take.trusted:
        return ENROLLED
    if model.phrase_network.qualities and take.articulation < LEAST_TAKE_ARTICULATION:
        return NOT_SPEECH
    if take.narrowness > settings.most_narrowness:
        return NARROW
    return UNCLEAR if take.clarity < settings.least_clarity else ENROLLED


@kernel
def add_take(model: PackedModel, work: EnrollmentState, samples: Samples, count: int) -> int:
    """`work` starts zeroed. Returns ENROLLED, or why the take is left out."""
    fault = TOO_MANY_TAKES if work.count == MAX_TAKES else inspect_take(model, work, samples, count)
    if fault != ENROLLED:
        return fault
    for number in range(0 if work.trusting else work.count):
        if same_recording(work.takes[work.count], work.takes[number]):
            work.original = number
            return REPEATED
    work.count += 1
    return ENROLLED


@kernel
def prepare_speech(model: PackedModel, work: EnrollmentState, samples: Samples, count: int) -> int:
    """Prepare the speech in up to RING_FRAMES hops as a span; returns its number of rows."""
    find_speech(samples, min(count, RING_FRAMES * HOP), work.speech)
    if work.speech.active == 0:
        return 0
    analyse_recording(model.front, work.front, samples, min(count // HOP, RING_FRAMES))
    prepare_span(model, work.front, work.speech.first, work.speech.end, work.scratch)
    return work.scratch.span.count


@kernel
def add_other_speech(model: PackedModel, work: EnrollmentState, samples: Samples, count: int) -> int:
    """More of the speaker, for the middle layer. Returns the frames of speech in it."""
    rows = prepare_speech(model, work, samples, count)
    for row in range(rows):
        collect_frame(model, work, row, 0, 1.0, work.other_speech)
    return rows


@kernel
def lay_out_print(model: PackedModel, work: EnrollmentState, voice: Print, typical: Take) -> None:
    frames = speech = 0
    for number in range(work.count):
        frames += work.takes[number].end - work.takes[number].first
        speech += work.takes[number].active
    states = max(min(model.enrolling.most_states, int(frames / work.count / model.enrolling.state_frames)), 1)
    blocks, steps = states // LANES + 1, typical.steps if model.phrase_network.layer_count else 0
    size = print_bytes(model, blocks, steps)
    clear(as_bytes(voice), size)
    voice.size, voice.states, voice.blocks, voice.steps = size, states, blocks, steps
    voice.frames, voice.speech_frames = frames // work.count, speech // work.count
    voice.takes = voice.heeded = work.count
    link_print(model, voice)


@kernel
def prepare_take(model: PackedModel, work: EnrollmentState, take: Take, samples: Samples) -> None:
    analyse_recording(model.front, work.front, samples, take.hops)
    prepare_span(model, work.front, take.first, take.end, work.scratch)


@kernel
def train_alignment(model: PackedModel, work: EnrollmentState, voice: Print) -> None:
    for round_number in range(REALIGNMENTS + 1):
        for number in range(work.count):
            take = work.takes[number]
            prepare_take(model, work, take, take.samples)
            if round_number == 0:
                assign_states(work, voice, take, False)
            else:
                realign(model, work, voice, take)
            collect_take(model, work, take, 1.0)
        adapt(model, work, voice)


@kernel
def absorb(model: PackedModel, work: EnrollmentState, voice: Print, number: int, kind: int, weight: float) -> None:
    """Count a take, or its copy of that kind, towards the HMM and the templates."""
    take = work.takes[number]
    prepare_take(model, work, take, take.samples if kind == AS_RECORDED else work.copy)
    if is_heeded(voice, number):
        collect_take(model, work, take, weight)
    if not voice.steps:
        return
    start, size = embed_take(model, work, take, False), model.phrase_network.size
    add_along_path(work.phrase_sums, voice.steps, size, take, work.scratch.embeddings[start * size :], weight)
    if not is_heeded(voice, number):
        return
    start, size = embed_take(model, work, take, True), model.voice_network.size
    voices = work.scratch.voices[start * size :]
    # Half a voice would blur the templates that serve every channel.
    sums = work.voice_sums[NARROWED] if kind == NARROWER else work.take_sums
    add_along_path(sums, voice.steps, size, take, voices, weight)
    if kind == AS_RECORDED:
        note_qualities(work, voice, take, start)


@kernel
def absorb_with_copies(model: PackedModel, work: EnrollmentState, voice: Print, number: int) -> None:
    take, settings, size = work.takes[number], model.enrolling, model.voice_network.size
    # The copies are not new evidence of the speaker, so together they count as less than that many takes.
    weight = 1 / math.sqrt(1 + settings.copy_count)
    clear(work.take_sums, voice.steps)
    absorb(model, work, voice, number, AS_RECORDED, 2 * weight if settings.copy_count else 1.0)
    for index in range(settings.copy_count):
        copy = settings.copies[index]
        make_copy(work, take, copy)
        absorb(model, work, voice, number, NARROWER if is_narrowed(copy) else WORSE, weight)
    write_template(work.take_sums, voice.steps, size, take.voice)
    take.commonness = commonness_of(model, work, voice, take.voice)
    for manner in range(MANNERS):
        leaning = LEANING if manner == number * MANNERS // work.count else 1.0
        for row in range(voice.steps):
            add_scaled(work.voice_sums[manner][row], work.take_sums[row], leaning, size)


@kernel
def absorb_takes(model: PackedModel, work: EnrollmentState, voice: Print) -> None:
    clear(work.phrase_sums, voice.steps)
    for template in range(VOICE_TEMPLATES):
        clear(work.voice_sums[template], voice.steps)
    work.seed = 0
    for number in range(work.count):
        absorb_with_copies(model, work, voice, number)
    adapt(model, work, voice)


@kernel
def describe_channel(work: EnrollmentState, voice: Print) -> None:
    """As the mean of the takes that teach the voice."""
    voice.depth = voice.clarity = voice.steepest_fall = voice.narrowness = 0
    clear(voice.qualities, LANES)
    for number in range(work.count):
        take, share = work.takes[number], is_heeded(voice, number) / voice.heeded
        voice.depth += take.depth * share
        voice.clarity += take.clarity * share
        voice.steepest_fall += take.steepest_fall * share
        voice.narrowness += take.narrowness * share
        add_scaled(voice.qualities, take.qualities, share, LANES)


@kernel
def wordless_take(work: EnrollmentState) -> int:
    """The least like speech, if the new takes together are too little like it; else -1."""
    culprit, surplus = -1, 0.0
    for number in range(work.count):
        take = work.takes[number]
        if not take.trusted:
            surplus += take.articulation - LEAST_ARTICULATION
            if culprit < 0 or take.articulation < work.takes[culprit].articulation:
                culprit = number
    return culprit if surplus < 0 else -1


@kernel
def odd_take(model: PackedModel, work: EnrollmentState) -> int:
    """The take that most clearly says something else than the typical one, or -1."""
    culprit, least = -1, model.enrolling.least_agreement
    for number in range(work.count):
        if work.takes[number].agreement < least and not work.takes[number].trusted:
            culprit, least = number, work.takes[number].agreement
    return culprit


@kernel
def finish_enrollment(model: PackedModel, work: EnrollmentState, voice: Print) -> int:
    """Write a voiceprint into `print_capacity` bytes. Returns ENROLLED, or a refusal about `work.culprit`."""
    if work.count < MIN_TAKES:
        return TOO_FEW_TAKES
    work.culprit = wordless_take(work) if model.phrase_network.qualities else -1
    if work.culprit >= 0:
        return NOT_SPEECH
    typical = work.takes[most_typical(model, work)]
    work.culprit = odd_take(model, work)
    if work.culprit >= 0:
        return DIFFERENT
    lay_out_print(model, work, voice, typical)
    if voice.steps:
        find_paths(model, work, voice, typical)
    train_alignment(model, work, voice)
    prepare_take(model, work, typical, typical.samples)
    voice.background = work.scratch.span.background
    for number in range(work.count):
        limit_stays(voice, work.takes[number])
    absorb_takes(model, work, voice)
    describe_channel(work, voice)
    if not voice.steps:
        return ENROLLED
    work.culprit = strange_take(model, work, voice)
    if work.culprit >= 0:
        return OTHER_VOICE
    if voice.doubted:
        absorb_takes(model, work, voice)
        describe_channel(work, voice)
    write_template(work.phrase_sums, voice.steps, model.phrase_network.size, voice.phrase_template)
    size = model.voice_network.size
    for template in range(VOICE_TEMPLATES):
        write_template(
            work.voice_sums[template], voice.steps, size, voice.voice_template[template * voice.steps * size :]
        )
    voice.commonness = commonness_of(model, work, voice, voice.voice_template)
    voice.own_voice, voice.shifted_voice = own_voice(work, voice), shifted_voice(model, work, voice)
    return ENROLLED
