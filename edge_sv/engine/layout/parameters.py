"""What the kernels only read: a model, voiceprints, and the policy that joins them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, cast

from edge_sv.engine.layout.sizes import (
    BANDS,
    BINS,
    CEPSTRA,
    CUES,
    DELTA_REACH,
    FEATURES,
    FFT_SIZE,
    LANES,
    MAX_COMPONENTS,
    SLOTS,
)
from edge_sv.engine.records import ANY, Bytes, Floats, Int8s, Ints

Rows = Annotated[Floats, ANY, LANES]
Terms = Annotated[Floats, ANY, 2, LANES]
Weights = Annotated[Int8s, ANY, 4 * LANES]  # four for each lane
FeatureRows = Annotated[Floats, ANY, FEATURES]


@dataclass
class Filterbank:
    window: Annotated[Floats, FFT_SIZE]  # zeros, then the taper
    window_samples: int
    butterfly_twiddles: Annotated[Floats, 3, 4, 4, 2, LANES]  # by stage, butterfly and output
    real_twiddles: Annotated[Floats, 2, BINS]
    bin_ranges: Annotated[Ints, BANDS // LANES, 3]  # for each 16 bands: the first bin of each half, and a count
    weights: Annotated[Floats, BANDS // LANES, BINS, LANES]


@dataclass
class FrontEnd:
    """A feature vector is c1 to cN, their deltas, the delta of c0, and the first double deltas."""

    filterbank: Filterbank
    cosines: Annotated[Floats, CEPSTRA // LANES, BANDS, LANES]  # to c1 ... cN, then c0
    cepstra: int
    delta_taps: Annotated[Floats, 2, 2 * DELTA_REACH + 1]  # regression over five frames, and that applied twice
    size: int  # of a feature vector, padded with zeros to a multiple of 4
    used: Annotated[Floats, FEATURES]  # 1 for a feature, 0 for padding
    typical_mean: Annotated[Floats, FEATURES]  # where the online normalization starts
    typical_variance: Annotated[Floats, FEATURES]
    kept_range: float  # frames of a span this far below its loudest are dropped; a natural logarithm


@dataclass
class Mixture:
    """A diagonal GMM. `scales` and `shifts` hold 16 components a row: (x * scale + shift)^2 is the exponent."""

    constants: Annotated[Floats, MAX_COMPONENTS]
    scales: Rows
    shifts: Rows
    means: FeatureRows
    variances: FeatureRows


@dataclass
class Plane:
    """Where one value of a network lies in the arena: a row for each step, with zeros all around."""

    start: int  # of the first step's row
    pitch: int  # bytes from one row to the next
    width: int  # of those, the activations


@dataclass
class PackedLayer:
    """A convolution over steps and bands, int8 in and out; a dense layer is the case of one position."""

    weights: Weights  # by 16 outputs, then tap, then 4 inputs
    scales: Floats
    biases: Floats
    outputs: int  # channels
    positions: int  # output bands
    taps: int  # steps that it reads
    dilation: int
    run: int  # consecutive inputs that it reads of each step
    stride: int  # inputs from one position to the next
    overhang: int  # inputs that the first position reads before the step's start
    source: Plane
    target: Plane  # of floats, in the last layer
    skip: Plane  # what is added before the activation,
    skip_gain: float  # times this


@dataclass
class PackedNetwork:
    layers: list[PackedLayer]
    layer_count: int  # 0: the model has no such network
    size: int  # of an embedding, which is the first of the outputs
    qualities: int  # the rest of them
    margin: int  # rows of zeros on each side of a plane
    reach: int  # steps on each side that an output depends on
    block: int  # steps that the planes hold
    arena_bytes: int
    smoothing: Annotated[Floats, BANDS // LANES, BANDS, LANES]  # gives the spectrum that a span is divided by
    floor: float  # power, after that division, below which the network hears nothing
    cohort: Int8s  # other people's embeddings: by 16 people, then element
    cohort_count: int


@dataclass
class Print:
    """A voiceprint's scoring parameters: each slot's means as offsets from the background's.

    Rows are ordered by component, then by block of 16 slots.
    """

    size: int  # bytes, with all that it links to
    states: int
    blocks: int
    background: int  # the one detected at enrolment
    frames: int  # the phrase's mean length
    longest_stay: Annotated[Floats, SLOTS]  # in searched frames
    terms: Terms  # the scale of the int8 weights, and the constant
    weights: Weights  # offset / variance
    exact_weights: Rows  # the same unrounded, in their place, if the model is exact
    steps: int  # of the templates
    loudness: Floats  # how much each step counts, 0 to 1
    sureness: Floats  # of the phrase network, at each step
    phrase_template: Int8s
    voice_template: Int8s  # VOICE_TEMPLATES of them, one after another
    qualities: Annotated[Floats, LANES]  # the voice network's, of the takes
    own_phrase: float  # these as in `Cues`, of the takes
    own_voice: float
    shifted_voice: float
    commonness: float
    narrowness: float
    clarity: float
    steepest_fall: float
    depth: float
    speech_frames: int
    takes: int
    doubted: int  # a bit for each take that may be another person's, and so teaches the words but not the voice
    heeded: int  # the number of the others


@dataclass
class PrintLink:
    to: list[Print]


def links_to(prints: Iterable[bytes]) -> list[PrintLink]:
    """For `records.pack`, which takes packed bytes in place of a link's target."""
    return [PrintLink(cast(list[Print], packed)) for packed in prints]


@dataclass
class Name:
    text: Bytes  # UTF-8, then a zero


@dataclass
class PackedCopy:
    """A simulated room, noise and band that each take is also enrolled in."""

    reverberation_s: float  # RT60; 0 for none
    direct_db: float  # direct sound over reverberation
    snr_db: float
    noise_pole: float  # 0 is white; near 1 is rumble
    low_hz: float  # the band that is kept
    high_hz: float


@dataclass
class Enrolling:
    """The recipe's enrolment settings."""

    speaker_relevance: float
    state_relevance: float
    most_states: int
    state_frames: float  # the least mean length of a state
    copies: list[PackedCopy]
    copy_count: int
    least_agreement: float  # below this, a take says something else than the others
    least_voice: float  # below this, it is another person's
    least_clarity: float  # below this, voices cannot be told apart in it
    most_narrowness: float  # nor above this
    shifts: Annotated[Floats, 2, BANDS]  # for a longer and a shorter throat: the band that each band is read from


@dataclass
class PackedCohort:
    members: list[PrintLink]
    count: int
    follows_test: int  # 1: those of the background detected in the attempt (Ct); 0: at enrolment (Ce)
    theta: float
    beta: float  # 0: plain T-norm


@dataclass
class PackedModel:
    front: FrontEnd
    components: int
    selected: int  # components scored for each frame
    exact: int  # 1: offsets and features are not rounded to int8
    backgrounds: list[Mixture]  # the universal one, then any for a gender or channel
    background_count: int
    cohort: PackedCohort
    enrolling: Enrolling
    phrase_network: PackedNetwork
    voice_network: PackedNetwork
    scout_network: PackedNetwork  # a rough and very cheap stand-in for the phrase network


@dataclass
class Cues:
    """What is measured of a candidate. The decision is two weighted sums of these."""

    bias: float
    s1_eta: float
    s_hmm: float
    s_gmm: float
    t_norm: float
    phrase: float  # mean likeness of the phonetic embeddings to the template
    phrase_worst: float  # the same over the worst stretch
    voice: float  # mean likeness of the voice embeddings to the template
    commonness: float  # likeness of the attempt's and the owner's voice to the nearest of a cohort
    own_phrase: float  # the first takes' likeness to each other
    log_length: float  # of the seconds of speech in a take
    log_takes: float  # of the number that teach the voice, over the least
    second_opinion: float  # likeness by a speaker model of the user's choice
    mismatch: float  # the most evidence, in one stretch, of a sound that is wrong, missing or extra
    cut_short: float  # more of a syllable is missing than ever is in a whole phrase
    speech: float  # the share of the span that the phrase network takes for speech
    sureness: float  # of that network
    heard_commonness: float  # the attempt's part of `commonness`
    own_voice: float  # `own_phrase` for the voice, which a shared channel raises too
    steadiness: float  # how much the attempt's voice embeddings agree, which a channel's part in them does
    shared_channel: float  # how far the two channels have raised the likeness, by the voice network's qualities
    shifted_voice: float  # `voice` of impostors who are made from the takes, by moving their formants and pitch
    s1_capped: float  # S1-eta, up to where it stops saying who speaks and says how alike two moods are
    narrowness: float  # the share of the upper bands that the attempt and the takes lack
    murkiness: float  # how much noise or echo the takes have
    hollowness: float  # dB by which their spectra are emptier than speech is, as after noise suppression
    clarity: float  # of the attempt: how far its bands rise above their floors
    lengthiness: float  # `log_length` beyond that of two words
    echo: float  # dB by which the takes' sounds die away more slowly than close to a microphone
    gating: float  # how much quieter than any room the takes' pauses are: a noise gate hides the echo
    pauses: float  # the log of the takes' length over their speech: an echo, or a sound that goes on, fills them
    unused: Annotated[Floats, CUES - 31]  # the kernels weigh a whole vector


@dataclass
class Policy:
    """When to check a candidate, and when to accept it."""

    eta: float
    phrase_weights: Annotated[Floats, CUES]
    voice_weights: Annotated[Floats, CUES]
    threshold: float  # for one person
    phrase_threshold: float  # infinite if the two checks share the other
    crowd_slope: float  # its rise for each e-fold more
    least_ratio: float  # mean hmm - ubm of the online pass that makes a candidate
    least_phrase: float  # phrase likeness that makes it worth the other checks
    least_score: float  # a rejected candidate is an attempt with this score,
    sure_phrase: float  # or with this phrase likeness, whoever speaks


@dataclass
class Bank:
    policy: Policy
    prints: list[PrintLink]
    speakers: list[Name]  # of the prints
    count: int
    threshold: float  # for as many people as that is; `set_threshold` writes it
