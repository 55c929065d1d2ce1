"""The replay guard's records. `kernels.phases` and `kernels.contours` explain the two halves of a fingerprint."""

from dataclasses import dataclass
from typing import Annotated

from edge_sv.engine.layout.sizes import BINS, LANES
from edge_sv.engine.layout.state import Spectrum
from edge_sv.engine.records import Bytes, Floats, Int8s

WINDOW, STEP = 4 * BINS, 256  # samples in a frame and between frames: 64 ms takes in a room's early echoes
MARGIN = 32  # frames that are looked at on each side of an attempt
LONGEST = 576  # frames of an attempt: as far back as the search can reach
FRAMES = LONGEST + 2 * MARGIN

BAND_BINS, MIDDLE_BIN = 192, 109  # that phases are chosen from: 200 to 3200 Hz
TRACKS = 128  # the bins that are kept
POINTS = 8  # moments in each
PHASE_REACH = 128  # frames on each side of their middle
PHASE_STEPS = 32  # a power of two
PHASE_WIDTH = LONGEST + 2 * PHASE_REACH

MOMENTS = 128  # of a contour, at most
PEAKS = 8  # harmonics at each
PITCHES, PITCHES_AN_OCTAVE, LOWEST_BIN = 256, 64, 14  # 220 to 3500 Hz
MOST_SHIFT = 2 * LANES  # pitches up or down that a copy is looked for: half an octave
PITCH_MARGIN = MOST_SHIFT + LANES
SWELL_BANDS = 8
SLOW, QUICK, PACES = 0, 1, 2  # swells of syllables, and of the sounds within them
SWELL_STEPS, NO_SWELL = 4, 12  # a contour's steps in a usual swell, and the middle of their range
OUTLINE = 32  # moments that place a contour roughly
SMOOTHING_MARGIN = 2 * LANES

SUSPECTS = 24  # fingerprints that get a closer look, at most
PHASE_THRESHOLD = 7.5  # standard deviations
# A copy stands out from the owner's other attempts, however regular a speaker they are and however many there are.
# So the bar, in log odds, follows the third best score of those.
CONTOUR_BAR, BAR_BY_OTHERS, LEAST_BAR, MOST_BAR = 6.0, 0.5, -1.0, 5.0


@dataclass
class Phases:
    bins: Annotated[Int8s, TRACKS]  # from the middle of the band, the strongest first
    counts: Annotated[Int8s, TRACKS]  # of the points in use
    frames: Annotated[Int8s, TRACKS, POINTS]  # from the middle of the attempt
    phases: Annotated[Int8s, TRACKS, POINTS]  # from that of the bin's first point


@dataclass
class Contour:
    """Its moments are spread evenly over the attempt. All zeros is no contour, which matches nothing."""

    peaks: Annotated[Bytes, MOMENTS, PEAKS]  # pitches of the clearest harmonics; 0 ends a moment's list
    rises: Annotated[Bytes, MOMENTS, PEAKS]  # how surely each was rising
    swells: Annotated[Int8s, PACES, MOMENTS, SWELL_BANDS]  # against the moments around it
    frames: int
    lasting: float  # how clear its peaks are a little earlier and later: high for a monotone, or in a ringing room


@dataclass
class Fingerprint:
    """Stored in the guards' ledger: a change here, or in what the numbers mean, needs a new version of that."""

    phases: Phases
    contour: Contour


@dataclass
class FingerprintLink:
    to: list[Fingerprint]


@dataclass
class Spectrogram:
    """The attempt is frames MARGIN to `end`. Frames `low` to `high` were heard."""

    low: int
    end: int
    high: int
    turns: Annotated[Floats, 2, WINDOW]  # cosines and sines around the circle
    twiddles: Annotated[Floats, 4, 2, BINS]  # join the spectra of every fourth sample
    window: Annotated[Floats, WINDOW]
    transform: Spectrum
    column: Annotated[Floats, FRAMES, LANES]  # 16 bins through time
    rows: Annotated[Floats, FRAMES, 2, BINS]  # real and imaginary parts up to 4 kHz, until the contour's turn


@dataclass
class PhaseTable:
    """For each bin: loudness, and the real and imaginary part of its phase. The attempt starts at PHASE_REACH."""

    places: int  # for a fingerprint's middle
    cosines: Annotated[Floats, PHASE_STEPS]
    sines: Annotated[Floats, PHASE_STEPS]
    heights: Annotated[Floats, POINTS, BAND_BINS]  # of each bin's loudest moments, over its floor
    moments: Annotated[Floats, POINTS, BAND_BINS]
    strengths: Annotated[Floats, BAND_BINS]
    turned: Annotated[Floats, POINTS, 2, LANES]
    rounded: Annotated[Int8s, 3, LANES]
    rows: Annotated[Int8s, BAND_BINS, 3, PHASE_WIDTH]


@dataclass
class ContourTable:
    frames: int  # of the attempt, which starts at MARGIN
    lasting: float  # as in its own contour
    usual: Annotated[Floats, BINS]  # power, or ripple, over the attempt
    floor: Annotated[Floats, BINS]
    line: Annotated[Floats, BINS]
    padded: Annotated[Floats, BINS + 2 * SMOOTHING_MARGIN]
    bins: Annotated[Floats, PITCHES + 2 * PITCH_MARGIN]  # where each pitch lies
    strengths: Annotated[Floats, PEAKS]
    levels: Annotated[Floats, SWELL_BANDS, FRAMES]
    swells: Annotated[Floats, PACES, SWELL_BANDS, FRAMES]
    harmonics: Annotated[Int8s, FRAMES, PITCHES + 2 * PITCH_MARGIN]
    rises: Annotated[Int8s, FRAMES, PITCHES + 2 * PITCH_MARGIN]
    # The slow swells between each of 16 starts and each of 16 ends, as `add_products` reads them, and their sums.
    outlines: Annotated[Int8s, LANES, OUTLINE, SWELL_BANDS // 4, 4 * LANES]
    outline_sums: Annotated[Floats, LANES, LANES]
    # How well each moment of one contour fits, at 16 pitches and at 16 times around the expected ones.
    by_pitch: Annotated[Floats, MOMENTS, LANES]
    by_time: Annotated[Floats, MOMENTS, LANES]


@dataclass
class Suspect:
    """A fingerprint, and where in the sound it fits best."""

    index: int
    fit: float
    start: float  # a frame; for phases, the place of their middle
    end: float
    shift: int  # in pitches


@dataclass
class Sound:
    """The caller's memory for one attempt. It need not be zeroed, and holds no addresses."""

    fingerprint: Fingerprint
    phase_score: float  # the best that the last search found
    contour_score: float
    contour_bar: float  # that it had to pass
    candidate: Suspect
    suspects: Annotated[list[Suspect], SUSPECTS]
    phases: PhaseTable
    contours: ContourTable
    spectrogram: Spectrogram
