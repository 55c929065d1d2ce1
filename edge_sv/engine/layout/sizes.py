"""Fixed sizes and limits. A frame is 10 ms; a step, which the networks count in, is three frames."""

LANES = 16
DOT_PRODUCT_SYMBOL = "edge_sv_add_products"

SAMPLE_RATE = 16000
HOP = 160  # samples from one frame to the next
FRAMES_PER_SECOND = SAMPLE_RATE // HOP
PRE_EMPHASIS = 0.97
FFT_SIZE = 512
BINS = FFT_SIZE // 2
BANDS = 64
CEPSTRA = 32
FEATURES = 64
DELTA_REACH = 4  # frames on each side that double deltas look at

MAX_COMPONENTS = 256
# A centred feature is rounded to `FEATURE_ZERO + value * FEATURE_SCALE`, within 0 to 127.
FEATURE_SCALE, FEATURE_ZERO = 14.0, 64.0
SLOTS = 32  # of a voiceprint: slot 0 is the speaker's GMM, the others are the states of the phrase
SEARCH_STRIDE = 2  # the online pass scores every second frame, so a state lasts at least 20 ms

RING_PARTS, RING_PART_BITS = 5, 8
RING_FRAMES = RING_PARTS << RING_PART_BITS  # holds eight slow words with a pause after each
RING_SLACK = 128  # frames that the features stage may run ahead of the search
REACH_FRAMES = RING_FRAMES - RING_SLACK  # that can be looked back on
SPAN_MARGIN_FRAMES = 12
LONGEST_SPAN_FRAMES = REACH_FRAMES - 2 * SPAN_MARGIN_FRAMES
STAGE_SAMPLES = 32 * HOP
STAGE_FRAMES = 64
SAMPLE_RING_HOPS = 32  # a power of two
FLOOR_WINDOWS = 8
RIVALS = 4  # voiceprints checked for one utterance
DECISION_QUEUE = 16  # a power of two
CUES = 32

STEP_FRAMES = 3
MAX_STEPS = RING_FRAMES // STEP_FRAMES + 1
BLOCK_STEPS = 126  # that a network takes at once; a longer span goes through it in overlapping blocks
STEP_TILE = 6  # steps that share each load of weights; the sums of more would not fit the registers of NEON or AVX2
EMBEDDING = 128  # the longest that a template holds
TEMPLATE_SCALE = 200.0  # a unit embedding is stored as int8, times this
INPUT_SCALE = 10.0  # a network reads its input in tenths

MANNERS = 3  # voice templates: each leans towards a third of the takes
NARROWED = MANNERS  # and one is of the copies that have a telephone's band
VOICE_TEMPLATES = NARROWED + 1
MIN_TAKES, MAX_TAKES = 3, 20
MAX_TAKE_FRAMES = 30 * FRAMES_PER_SECOND
MAX_PHRASE_FRAMES = 9 * FRAMES_PER_SECOND
MAX_PHRASE_STEPS = MAX_PHRASE_FRAMES // STEP_FRAMES + 2
TAKE_MARGIN_FRAMES = 21
TAKE_SAMPLES = (MAX_PHRASE_FRAMES + 2 * TAKE_MARGIN_FRAMES) * HOP
MAX_VOICEPRINTS = 1000
MAX_LABEL_LENGTH = 100  # characters
