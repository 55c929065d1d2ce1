"""A voiceprint's templates: the embeddings of its takes, warped onto the most typical take and averaged."""

import math

from edge_sv.engine.kernels.acoustics import clarity, depth, narrowness, steepest_fall
from edge_sv.engine.kernels.frontend import analyse_recording, frame_at
from edge_sv.engine.kernels.jit import kernel
from edge_sv.engine.kernels.lanes import larger, load, spread, square_root, store
from edge_sv.engine.kernels.memory import clear, copy_rows
from edge_sv.engine.kernels.network import measure_level
from edge_sv.engine.kernels.phrase_check import embed_phrase, keep_to_speech, measure_loudness
from edge_sv.engine.kernels.vectors import add_row, dot, pack_row, row_likeness, unpack_row
from edge_sv.engine.kernels.voice_check import embed_voice
from edge_sv.engine.kernels.warping import warp_template, weighted_mean
from edge_sv.engine.layout.parameters import PackedModel, Print
from edge_sv.engine.layout.sizes import CEPSTRA, LANES, MIN_TAKES, STEP_FRAMES
from edge_sv.engine.layout.state import Embeddings, EnrollmentState, Front, Take
from edge_sv.engine.records import Floats, Int8s

MARGIN_STEPS = 3
WINDOW_HOPS = 3  # the first frames' windows reach before the recording
WHOLE_SHARE = 0.7


@kernel
def phrase_size(model: PackedModel) -> int:
    return model.phrase_network.size if model.phrase_network.layer_count else CEPSTRA


@kernel
def embed_cepstra(front: Front, take: Take, embeddings: Embeddings) -> None:
    """Stands in for the phrase network where a model has none, to compare takes."""
    for at in range(0, CEPSTRA, LANES):
        sums = squares = spread(0)
        for number in range(take.first, take.end):
            values = load(frame_at(front, number).cepstra, at)
            sums, squares = sums + values, squares + values * values
        mean = sums / (take.end - take.first)
        # Unscaled, the first few cepstra would drown the rest, and any two phrases would look alike.
        scale = 1 / square_root(larger(squares / (take.end - take.first) - mean * mean, 1e-3))
        for step in range(take.steps):
            cepstra = frame_at(front, take.first + step * STEP_FRAMES).cepstra
            store(embeddings[step], at, (load(cepstra, at) - mean) * scale)


@kernel
def embed_take(model: PackedModel, work: EnrollmentState, take: Take, as_voice: bool) -> int:
    """The take or copy that was analysed last, into the scratch. Returns the step at which the phrase starts."""
    margin = min(MARGIN_STEPS, take.first // STEP_FRAMES)
    network = model.voice_network if as_voice else model.phrase_network
    first, end = take.first - margin * STEP_FRAMES, min(take.end + MARGIN_STEPS * STEP_FRAMES, take.hops)
    measure_level(network, work.front, take.first, take.end, work.scratch.activations)
    if as_voice:
        embed_voice(network, work.front, first, end, work.scratch)
    else:
        embed_phrase(network, work.front, first, end, work.scratch)
    return margin


@kernel
def write_template(sums: Embeddings, rows: int, size: int, template: Int8s) -> None:
    for row in range(rows):
        pack_row(sums[row], size, template, row)


@kernel
def articulation(take: Take, size: int, speech: Floats, mean: Floats) -> float:
    """How many steps are surely speech, and of other sounds than the rest. A noise has next to none."""
    clear(mean, size)
    weight, sums = 1e-6, 0.0
    for step in range(take.steps):
        add_row(mean, take.template, step, size, take.loudness[step] * take.sureness[step])
        weight += take.loudness[step]
    for step in range(take.steps):
        sure, likeness = take.sureness[step], row_likeness(take.template, step, size, mean) / weight
        distance = sure * sure - 2 * sure * likeness + dot(mean, mean, size) / weight**2
        sums += take.loudness[step] * speech[step] * distance
    return sums


@kernel
def describe_take(model: PackedModel, work: EnrollmentState, take: Take) -> None:
    """All that is needed of a take that has been cut, to compare it with others."""
    scratch = work.scratch
    take.steps = (take.end - take.first + STEP_FRAMES - 1) // STEP_FRAMES
    analyse_recording(model.front, work.front, take.samples, take.hops)
    take.clarity = clarity(work.front, min(WINDOW_HOPS, take.first), take.hops)
    take.steepest_fall = steepest_fall(work.front, take.first, take.end)
    take.narrowness = narrowness(work.front, take.first, take.end, scratch.bands)
    take.depth = depth(work.front, take.first, take.end, scratch.bands)
    measure_loudness(work.front, take.first, take.end, take.loudness)
    if model.phrase_network.layer_count:
        start, size = embed_take(model, work, take, False), model.phrase_network.size
        keep_to_speech(take.loudness, scratch.speech[start:], take.steps)
        for step in range(take.steps):
            take.sureness[step] = scratch.sureness[start + step]
        copy_rows(take.template, scratch.embeddings[start * size :], take.steps * size)
        take.articulation = articulation(take, size, scratch.speech[start:], scratch.pooled)
    else:
        embed_cepstra(work.front, take, work.take_sums)
        write_template(work.take_sums, take.steps, CEPSTRA, take.template)


@kernel
def agreement(model: PackedModel, work: EnrollmentState, take: Take, other: Take) -> float:
    """How well `other` says all that `take` says. Leaves the path in `work.scratch.warp`."""
    warp, weights = work.scratch.warp, take.loudness
    warp_template(
        take.template, weights, take.steps, phrase_size(model), other.template, other.loudness, other.steps, warp
    )
    return weighted_mean(warp.likeness, weights, take.steps)


@kernel
def most_typical(model: PackedModel, work: EnrollmentState) -> int:
    """The take that agrees best with the others. Sets each take's `agreement` with it."""
    for one in range(work.count):
        for other in range(one):
            work.agreements[one][other] = agreement(model, work, work.takes[one], work.takes[other])
            work.agreements[other][one] = agreement(model, work, work.takes[other], work.takes[one])
        work.agreements[one][one] = 1
    typical, best = 0, -math.inf
    for one in range(work.count):
        sums = 0.0
        for other in range(work.count):
            sums += work.agreements[one][other] + work.agreements[other][one]
        if sums > best:
            typical, best = one, sums
    for one in range(work.count):
        take = work.takes[one]
        take.agreement = work.agreements[typical][one]
        # A knock in either take spoils one direction only. So does half a phrase, but that is short.
        if take.active >= WHOLE_SHARE * work.takes[typical].active:
            take.agreement = max(take.agreement, work.agreements[one][typical])
    return typical


@kernel
def add_along_path(sums: Embeddings, rows: int, size: int, take: Take, embeddings: Int8s, weight: float) -> None:
    for row in range(rows):
        add_row(sums[row], embeddings, take.path[row], size, weight)


@kernel
def find_paths(model: PackedModel, work: EnrollmentState, voice: Print, typical: Take) -> None:
    """Warp the typical take onto each take, and sum up how loud and how consistent they are along the way."""
    for number in range(work.count):
        take = work.takes[number]
        agreement(model, work, typical, take)
        for row in range(voice.steps):
            take.path[row] = work.scratch.warp.steps[row]
            voice.loudness[row] += take.loudness[take.path[row]] / work.count
            voice.sureness[row] += take.sureness[take.path[row]] / work.count
        # Leave out what this take has around the phrase and the typical one has not: a knock, a breath.
        take.skipped = skipped = take.path[0]
        take.end = min(take.end, take.first + (take.path[voice.steps - 1] + 1) * STEP_FRAMES)
        take.first += skipped * STEP_FRAMES
        for row in range(voice.steps):
            take.path[row] -= skipped
    size, here, weight, phrase = model.phrase_network.size, work.scratch.warp.row, 0.0, 0.0
    for number in range(MIN_TAKES):  # later ones may be from other days and rooms
        for other_number in range(number):
            one, other = work.takes[number], work.takes[other_number]
            for row in range(voice.steps):
                unpack_row(one.template, one.path[row] + one.skipped, size, here)
                weight += voice.loudness[row]
                phrase += voice.loudness[row] * row_likeness(
                    other.template, other.path[row] + other.skipped, size, here
                )
    voice.own_phrase = phrase / weight
