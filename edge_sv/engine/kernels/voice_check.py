"""Whether a span is in the owner's voice. Voices are compared sound by sound, along the phrase check's path."""

import math

from edge_sv.engine.kernels.jit import kernel
from edge_sv.engine.kernels.lanes import Lanes, exp, lane_numbers, load, multiply_add, spread, total, where
from edge_sv.engine.kernels.memory import clear
from edge_sv.engine.kernels.network import embed, measure_level
from edge_sv.engine.kernels.vectors import add_scaled, make_unit, row_likeness, unpack_row
from edge_sv.engine.layout.parameters import Cues, PackedNetwork, Print
from edge_sv.engine.layout.sizes import LANES, MANNERS, NARROWED, STEP_FRAMES, TEMPLATE_SCALE, VOICE_TEMPLATES
from edge_sv.engine.layout.state import Front, Scratch, VoicePass
from edge_sv.engine.records import Floats

SHARPNESS = 25.0  # of the soft maximum over the cohort
NARROWED_HANDICAP = 0.02  # that template and the attempt both lack the upper bands, and `narrowness` sees only one
MARGIN_FRAMES = 2 * STEP_FRAMES
SAME_SPAN_FRAMES = 3 * STEP_FRAMES  # at each end


@kernel
def embed_voice(network: PackedNetwork, front: Front, first: int, end: int, scratch: Scratch) -> int:
    """After `measure_level`."""
    return embed(network, front, first, end, scratch.activations, scratch.voices, scratch.qualities, LANES)


@kernel
def commonness(network: PackedNetwork, voice: Floats) -> float:
    """A soft maximum of a unit vector's likeness to the people of the cohort."""
    sums = spread(1e-20)
    for first in range(0, network.cohort_count, LANES):
        people, even, odd = network.cohort[first * network.size :], spread(0), spread(0)
        for at in range(0, network.size, 2):
            even = multiply_add(voice[at], load(people, at * LANES), even)
            odd = multiply_add(voice[at + 1], load(people, (at + 1) * LANES), odd)
        sums += exp((even + odd) * (SHARPNESS / TEMPLATE_SCALE))
    return math.log(total(sums) / max(network.cohort_count, 1)) / SHARPNESS


@kernel
def shared_channel(one: Lanes, other: Lanes) -> float:
    """Of two recordings' mean qualities, in the form that the network was trained for."""
    return total(where(lane_numbers() < 0.5, one + other, 0.25 * one * other))


@kernel
def hear_voice(
    network: PackedNetwork,
    front: Front,
    first: int,
    end: int,
    phrase_first: int,
    phrase_end: int,
    scratch: Scratch,
    last: VoicePass,
) -> None:
    """Embed the phrase, with such margins as lie within `first` to `end`, unless the last pass was of the same."""
    if last.steps and max(abs(phrase_first - last.phrase_first), abs(phrase_end - last.phrase_end)) <= SAME_SPAN_FRAMES:
        return
    measure_level(network, front, phrase_first, phrase_end, scratch.activations)
    last.first, last.phrase_first, last.phrase_end = max(phrase_first - MARGIN_FRAMES, first), phrase_first, phrase_end
    last.steps = embed_voice(network, front, last.first, min(phrase_end + MARGIN_FRAMES, end), scratch)


@kernel
def check_voice(
    network: PackedNetwork, voice: Print, first: int, is_narrower: bool, scratch: Scratch, last: VoicePass, cues: Cues
) -> None:
    """After `hear_voice`. The path counts its steps from the frame `first`."""
    warp, size, skipped = scratch.warp, network.size, (last.first - first + 1) // STEP_FRAMES
    sums, templates = warp.weights, VOICE_TEMPLATES if is_narrower else MANNERS
    clear(sums, templates)
    clear(scratch.pooled, size)
    weight, loudness, qualities = 1e-6, 1e-6, spread(0)
    for row in range(voice.steps):
        step = min(max(warp.steps[row] - skipped, 0), last.steps - 1)
        counts = voice.loudness[row] * voice.sureness[row] * scratch.sureness[warp.steps[row]]
        unpack_row(scratch.voices, step, size, warp.row)
        for template in range(templates):
            likeness = row_likeness(voice.voice_template, template * voice.steps + row, size, warp.row)
            sums[template] += counts * likeness
        add_scaled(scratch.pooled, warp.row, voice.loudness[row], size)
        qualities += load(scratch.qualities, step * LANES) * voice.loudness[row]
        weight, loudness = weight + counts, loudness + voice.loudness[row]
    cues.voice = -1  # the best of the templates, for takes may be from other days, rooms or moods
    for template in range(templates):
        cues.voice = max(cues.voice, sums[template] / weight - NARROWED_HANDICAP * (template == NARROWED))
    cues.steadiness = make_unit(scratch.pooled, size) / loudness
    # As in T-norm, a voice that is like many others has to match better.
    cues.heard_commonness = commonness(network, scratch.pooled)
    cues.commonness = (voice.commonness + cues.heard_commonness) / 2
    cues.shared_channel = shared_channel(load(voice.qualities, 0), qualities / loudness)
    cues.own_voice, cues.shifted_voice = voice.own_voice, voice.shifted_voice
