"""What the kernels write. Zeroed memory is a valid start for all of it."""

from dataclasses import dataclass
from typing import Annotated

from edge_sv.engine.layout.parameters import Bank, Cues, FeatureRows, PackedModel, Rows
from edge_sv.engine.layout.sizes import (
    BANDS,
    BINS,
    CEPSTRA,
    DECISION_QUEUE,
    EMBEDDING,
    FEATURES,
    FLOOR_WINDOWS,
    HOP,
    LANES,
    MAX_COMPONENTS,
    MAX_PHRASE_FRAMES,
    MAX_PHRASE_STEPS,
    MAX_STEPS,
    MAX_TAKE_FRAMES,
    MAX_TAKES,
    RING_FRAMES,
    SAMPLE_RING_HOPS,
    SLOTS,
    STEP_TILE,
    TAKE_SAMPLES,
    VOICE_TEMPLATES,
)
from edge_sv.engine.records import ANY, Floats, Int8s, Ints, Samples, aligned

Embeddings = Annotated[Floats, ANY, EMBEDDING]
RoundedRows = Annotated[Int8s, ANY, FEATURES]
WARP_STEPS = aligned(MAX_STEPS, LANES)
MoveRows = Annotated[Int8s, ANY, WARP_STEPS]
Halves = Annotated[Floats, ANY, BINS + LANES]
BandRows = Annotated[Floats, ANY, BANDS]
SlotRows = Annotated[Floats, ANY, SLOTS]

ACCEPTED, NO_SPEECH, TOO_NOISY, WRONG_PHRASE, WRONG_VOICE = range(5)
NO_CAUSE, NOISE, ECHO, CLIPPING, FAINTNESS, NARROW_BAND, PRONUNCIATION = range(7)
(
    ENROLLED,
    SILENT,
    CLIPPED,
    TOO_SHORT,
    TOO_LONG,
    INTERRUPTED,
    REPEATED,
    DIFFERENT,
    TOO_FEW_TAKES,
    TOO_MANY_TAKES,
    NOT_SPEECH,
    OTHER_VOICE,
    UNCLEAR,
    NARROW,
) = range(14)


@dataclass
class Spectrum:
    halves: Annotated[Floats, 2, 2, BINS + LANES]  # the FFT passes real and imaginary parts back and forth
    power: Annotated[Floats, BINS]


@dataclass
class Vad:
    """Energies are mean squares of x[n] - x[n - 8], which ignores DC and plays down rumble."""

    recent: Annotated[Floats, 2]  # of the last two hops
    minima: Annotated[Floats, FLOOR_WINDOWS]  # of `energy`, in each of the last windows
    energy: float  # over 30 ms
    floor: float
    peak: float  # lately
    open_until: int  # a hop


@dataclass
class Frame:
    power: Annotated[Floats, BANDS]
    cepstra: Annotated[Floats, CEPSTRA]
    hop: int  # the one that ends its window, counted from the stream's start
    opened: int  # the first frame since the VAD opened
    reach: int  # frames after it that its deltas may read; 0 only for the last before the VAD closes
    is_pause: int
    energy: float
    floor: float
    peak: float  # of its last hop's samples; 0 if that came before the VAD opened
    at_peak: float  # how many of them are about as large


@dataclass
class Front:
    """Frames are numbered as computed, with none while the VAD is closed: ready <= computed."""

    hop_samples: Annotated[Samples, LANES + HOP]  # the end of the last hop, then the one being filled
    filled: int
    hops: int
    vad: Vad
    is_open: int
    next_hop: int  # the first with no frame yet
    opened: int
    computed: int
    ready: int  # frames whose deltas can be taken
    mean: Annotated[Floats, FEATURES]  # of the online normalization
    variance: Annotated[Floats, FEATURES]
    memory: float  # frames that those stand for
    emphasized: Annotated[Floats, 2 * SAMPLE_RING_HOPS * HOP]  # a ring written twice, so no window wraps
    energies: Annotated[Floats, SAMPLE_RING_HOPS]
    spectrum: Spectrum
    assembled: Annotated[Floats, FEATURES + 2 * CEPSTRA]
    frames: Annotated[list[Frame], RING_FRAMES]  # last, because a reset need not clear it


@dataclass
class Selection:
    """One frame's best components."""

    ubm: float
    likelihoods: Annotated[Floats, MAX_COMPONENTS]
    remaining: Annotated[Floats, MAX_COMPONENTS]  # the same, less the selected
    components: Annotated[Ints, MAX_COMPONENTS]
    shares: Annotated[Floats, MAX_COMPONENTS]  # their log posteriors
    centred: FeatureRows  # frame - mean
    rounded: RoundedRows  # the same in 7 bits


@dataclass
class Tokens:
    """The best path into each state."""

    ratio: Annotated[Floats, SLOTS]  # its sum of hmm - ubm
    length: Annotated[Floats, SLOTS]  # in scored frames
    stay: Annotated[Floats, SLOTS]  # of those, in this state


@dataclass
class Candidate:
    """The best token to have left the last state lately."""

    ratio: float
    first: int
    end: int
    waiting: int  # 1 until it is checked
    looks: int  # times that it has been
    looked_at: int  # the frame of the last time


@dataclass
class Track:
    """The search for one voiceprint."""

    ratios: Annotated[Floats, SLOTS]  # log-likelihood of each slot minus the background's, for the last frame
    evidence: Annotated[Floats, SLOTS]  # what the tokens gained from it
    tokens: Tokens
    candidate: Candidate
    blocks: int  # of its slots that a token can reach in the next frame
    promise: float  # of the utterance that is being looked at


@dataclass
class Alignment:
    """One voiceprint's pass through a whole span. The sums end as means per frame."""

    ratios: Annotated[Floats, SLOTS]
    tokens: Tokens
    s_hmm: float
    s_gmm: float


@dataclass
class Span:
    """Exactly normalized features of some frames."""

    count: int
    background: int  # the likeliest
    ubm: float  # its mean log-likelihood
    frames: Annotated[Ints, RING_FRAMES]  # where each row came from, counted from the span's start
    features: FeatureRows


@dataclass
class Activations:
    level: Annotated[Floats, 2, BANDS]
    lengths: Annotated[Floats, MAX_STEPS]  # of the embeddings, before they were made unit vectors
    tile: Annotated[Floats, STEP_TILE, LANES]
    arena: Int8s  # for any network's planes


@dataclass
class Warp:
    """A template laid onto some steps."""

    steps: Annotated[Ints, MAX_PHRASE_STEPS]  # for each row of the template
    likeness: Annotated[Floats, MAX_PHRASE_STEPS]  # there
    weights: Annotated[Floats, MAX_PHRASE_STEPS]  # of the rows, in comparing voices
    row: Annotated[Floats, EMBEDDING]
    insertions: Annotated[Floats, WARP_STEPS]  # these three for each step
    matched: Annotated[Floats, WARP_STEPS]
    stretches: Annotated[Floats, WARP_STEPS]
    costs: Annotated[Floats, 2, WARP_STEPS + LANES]
    columns: Rows  # the steps' embeddings, sixteen side by side
    moves: MoveRows


@dataclass
class Scratch:
    """Room to check one span. Its links lead into memory that `kernels.scratch` sizes for the model."""

    selection: Selection
    span: Span
    alignment: Alignment
    activations: Activations
    warp: Warp
    loudness: Annotated[Floats, MAX_STEPS]  # of each step's speech, 0 to 1
    speech: Annotated[Floats, MAX_STEPS]  # the chance that it has any
    sureness: Annotated[Floats, MAX_STEPS]
    pooled: Annotated[Floats, EMBEDDING]
    bands: Annotated[Floats, BANDS]
    embeddings: Int8s  # of the phrase network, a row for each step as in a template
    voices: Int8s
    qualities: Floats  # LANES for each step


@dataclass
class Figures:
    """What callers are told of an attempt, in Python and in C. Scores are minus infinity if nothing could be scored."""

    accepted: int
    reason: int
    start_sample: int
    end_sample: int
    score: float
    threshold: float
    hmm: float
    gmm: float
    ubm: float
    s1_eta: float
    cause: int  # of a rejection; for the owner, never for whoever is at the door


@dataclass
class Verdict(Figures):
    print_index: int
    first: int  # frames
    end: int
    is_whole: int  # 1 if the phrase check passed, so that no more of the phrase can follow
    skipped_voice: int  # 1 if the phrase failed so clearly that the voice was not heard
    energy: float  # the mean
    noise: float  # the floor over that
    online_ratio: float  # mean hmm - ubm of the token that found it
    voice_margin: float  # over each check's threshold; minus infinity unless it was made and has one of its own
    phrase_margin: float
    level_db: float  # `energy` and the floor, from full scale
    noise_db: float
    clipped: float  # the share of the samples
    narrowing: float  # narrowness beyond the takes'
    dulling: float  # clarity below the takes'
    cues: Cues


@dataclass
class Utterance:
    """Sound since the last long pause."""

    peak: float  # energy
    end: int  # after its last loud frame


@dataclass
class PhrasePass:
    """The frames that `Scratch.embeddings` are of. A rival voiceprint may use them again."""

    first: int
    end: int
    found_first: int  # those that set the level
    found_end: int
    steps: int  # 0: none


@dataclass
class VoicePass:
    """The frames that `Scratch.voices` are of. A rival voiceprint or a later look may use them again."""

    first: int
    steps: int  # 0: none
    phrase_first: int
    phrase_end: int


@dataclass
class StreamState:
    """Followed in memory by what its scratch links to, a Track for each voiceprint, and the cohort's Alignments."""

    model: list[PackedModel]
    bank: list[Bank]
    tracks: list[Track]
    cohort: list[Alignment]
    searched: int  # frames
    patient: int  # 1 for a whole recording: wait for the best candidate, and always check one
    next_check: int  # no candidate is due before this frame
    barrier: int  # no span starts before this frame
    checks: int  # candidates checked
    ubm: float  # of the last scored frame
    features: Annotated[Floats, FEATURES]
    latest: Verdict
    best: Verdict
    rejection: Verdict  # held back in case the phrase is not over yet
    holds_rejection: int
    spoken_until: int  # the frame after the last speech since that
    shorter: Verdict  # held back in case it is part of a longer phrase,
    shorter_until: int  # until this frame; 0 if there is none
    longer: Verdict  # on that one
    phrase_pass: PhrasePass
    voice_pass: VoicePass
    utterance: Utterance
    queue: Annotated[list[Verdict], DECISION_QUEUE]
    queued: int
    taken: int
    front: Front
    scratch: Scratch


@dataclass
class Speech:
    """Where the speech in a recording lies, in hops."""

    first: int
    end: int
    active: int  # hops of speech between them
    elsewhere: int  # hops of speech beyond a long pause
    floor: float  # the least of the energies
    is_hushed: int  # it was found in `EnrollmentState.copy`
    chances: Annotated[Floats, MAX_TAKE_FRAMES]  # of speech, by the phrase network
    energies: Annotated[Floats, MAX_TAKE_FRAMES]
    is_speech: Annotated[Int8s, MAX_TAKE_FRAMES]


@dataclass
class Take:
    """The phrase, with a margin on each side."""

    hops: int
    first: int  # the phrase's frames
    end: int
    active: int
    loudest: int  # a frame
    offset: float  # the mean of its samples
    steps: int
    skipped: int  # steps cut off its start after those were embedded
    trusted: int  # 1: it passed once, and must not be refused now
    vouched: int  # 1: the owner says that it is theirs
    agreement: float  # with the other takes
    voice_agreement: float
    articulation: float
    narrowness: float
    clarity: float
    steepest_fall: float
    depth: float
    commonness: float
    qualities: Annotated[Floats, LANES]
    path: Annotated[Ints, MAX_PHRASE_STEPS]  # its step for each row of the templates
    states: Annotated[Int8s, MAX_PHRASE_FRAMES]  # for each frame of the phrase
    loudness: Annotated[Floats, MAX_PHRASE_STEPS]
    sureness: Annotated[Floats, MAX_PHRASE_STEPS]
    template: Annotated[Int8s, MAX_PHRASE_STEPS * EMBEDDING]  # of the phrase network
    voice: Annotated[Int8s, MAX_PHRASE_STEPS * EMBEDDING]  # a template of this take and its copies
    samples: Annotated[Samples, TAKE_SAMPLES]


@dataclass
class Moments:
    """The frames that one component accounts for."""

    counts: Annotated[Floats, SLOTS]
    sums: Annotated[Floats, SLOTS, FEATURES]


@dataclass
class EnrollmentState:
    count: int  # takes
    culprit: int  # the take that a refusal is about
    original: int  # the take that it repeats
    trusting: int  # these two go to each take that is added
    vouching: int
    seed: int
    speech: Speech
    front: Front
    scratch: Scratch
    offsets: Annotated[Floats, 3, FEATURES]
    stays: SlotRows  # `Tokens.stay` after each frame: the way back
    agreements: Annotated[Floats, MAX_TAKES, MAX_TAKES]
    phrase_sums: Annotated[Floats, MAX_PHRASE_STEPS, EMBEDDING]
    voice_sums: Annotated[Floats, VOICE_TEMPLATES, MAX_PHRASE_STEPS, EMBEDDING]
    take_sums: Annotated[Floats, MAX_PHRASE_STEPS, EMBEDDING]
    wet: Floats  # a copy in the making
    copy: Annotated[Samples, TAKE_SAMPLES]
    other_speech: list[Moments]
    moments: list[Moments]
    takes: Annotated[list[Take], MAX_TAKES]
