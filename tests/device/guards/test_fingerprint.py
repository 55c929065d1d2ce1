import subprocess

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st
from lock_tools import RATE, said_again, samples
from real_speech import THREE, say
from scipy.signal import fftconvolve

from edge_sv import Model, demo
from edge_sv.device.guards import fingerprint
from edge_sv.device.guards.fingerprint import FINGERPRINT_BYTES, Fingerprint, Sound
from edge_sv.engine.layout import replay
from edge_sv.engine.layout.replay import MIDDLE_BIN, PHASE_STEPS, PHASE_THRESHOLD, STEP, WINDOW
from edge_sv.engine.records import allocate, view

RECORDINGS = [*demo.TAKES, demo.TARGET, demo.WRONG_PHRASE, demo.IMPOSTOR]


EDITS = [
    *(f"sox in.wav out.wav {effect}" for effect in ("speed 1.03", "speed 0.88", "tempo 1.08", "tempo 0.75")),
    *(f"sox in.wav out.wav {effect}" for effect in ("pitch 60", "pitch -250", "pitch -80 tempo 1.2")),
    "rubberband --tempo 1.3 in.wav out.wav",
    "rubberband --formant --pitch 3 in.wav out.wav",
]


def stored(*recordings):
    return [Sound(audio).fingerprint for audio in recordings]


def original_of(audio, fingerprints):
    return Sound(audio).match(fingerprints).original


def spoken(audio):
    return Sound.of_take(audio, Model.load())


def through(audio, *responses):
    sound = audio.astype(float)
    for path in responses:
        sound = fftconvolve(sound, soundfile.read(path)[0])[: len(audio)]
    return (sound * 20000 / abs(sound).max()).astype(np.int16)


def takes_of(corpus, speaker):
    return [through(say(corpus, speaker, THREE, take)) for take in range(1, 11)]


def plain_phase_score(audio, data):
    """The statistic as its description gives it, at the original speed."""
    points = view(np.frombuffer(data, np.uint8), replay.Phases)
    padded = np.pad(audio.astype(float), WINDOW // 2)
    spectra = np.fft.rfft([padded[at : at + WINDOW] * np.hanning(WINDOW) for at in range(0, len(audio) + 1, STEP)])
    floor = np.sort(abs(spectra) ** 2, axis=0)[len(spectra) // 4] + 1
    phasors = np.pad(spectra / np.sqrt(abs(spectra) ** 2 + 4 * floor), ((200, 200), (0, 0)))
    products = pairs = 0
    for track, count in enumerate(points["counts"]):
        frames = points["frames"][track, :count].astype(int)
        terms = phasors[200 + np.arange(len(spectra))[:, None] + frames, MIDDLE_BIN + int(points["bins"][track])]
        terms *= np.exp(-2j * np.pi * points["phases"][track, :count] / PHASE_STEPS)
        apart = abs(frames[:, None] - frames) > 28
        products, pairs = products + (terms @ apart * terms.conj()).real.sum(axis=1), pairs + apart.sum()
    return products.max() / np.sqrt(pairs)


def test_the_kernels_compute_the_described_phase_statistic():
    [original], copy = stored(samples(demo.TARGET)), samples(demo.TARGET)[123:]
    expected = plain_phase_score(copy, original.data)
    assert Sound(copy).match([original]).phase_score == pytest.approx(expected, rel=0.01)
    assert expected > 5 * PHASE_THRESHOLD


@pytest.mark.parametrize("speed", [0.99, 0.9995, 1.003, 1.01])
def test_the_phases_alone_find_a_copy_at_a_slightly_other_speed_among_many(speed):
    memory = stored(*map(said_again, range(30)), samples(demo.TARGET))
    match = Sound(soxr.resample(samples(demo.TARGET), RATE * speed, RATE)).match(memory)
    assert match.original == 30 and match.phase_score > PHASE_THRESHOLD


def test_each_recording_matches_itself_and_no_other():
    memory = stored(*map(samples, RECORDINGS))
    for index, path in enumerate(RECORDINGS):
        copy = np.concatenate([np.zeros(777, np.int16), samples(path) // 3])
        assert original_of(copy, memory) == index
        assert original_of(copy, memory[:index] + memory[index + 1 :]) is None


def test_real_speech_is_recognised_through_each_loudspeaker_and_room(corpus):
    takes = [samples(path) for path in sorted((corpus / "takes/sentences/s01").iterdir())[:10]]
    memory = stored(*takes)
    assert all(original_of(take, memory[:index]) is None for index, take in enumerate(takes))
    for loudspeaker in (corpus / "eval/loudspeakers").iterdir():
        for index, room in enumerate(sorted((corpus / "eval/rooms").iterdir())):
            played = soxr.resample(takes[index].astype(float), RATE * 1.0001, RATE)
            assert original_of(through(played, loudspeaker, room), memory) == index


@pytest.mark.parametrize("speaker", ["a01", "a05"])
def test_an_edited_copy_is_found_among_the_speakers_takes(corpus, require, tmp_path, speaker):
    takes = takes_of(corpus, speaker)
    memory = [spoken(take).fingerprint for take in takes]
    for index, command in enumerate(EDITS):
        soundfile.write(tmp_path / "in.wav", takes[index], RATE)
        program, *options = command.split()
        subprocess.run([require(program), *options], cwd=tmp_path, check=True, capture_output=True)
        copy = soundfile.read(tmp_path / "out.wav", dtype="int16")[0]
        played = through(copy, corpus / "eval/loudspeakers/loudspeaker0.flac", corpus / "eval/rooms/room07.flac")
        assert [spoken(audio).match(memory).original for audio in (copy, played)] == [index, index], command


@pytest.mark.parametrize("speaker", ["a01", "a05"])
def test_an_edited_copy_is_found_when_the_original_was_heard_across_another_room(corpus, speaker):
    takes, rooms = takes_of(corpus, speaker), sorted((corpus / "eval/rooms").iterdir())
    memory = [spoken(through(take, rooms[index - 1])).fingerprint for index, take in enumerate(takes)]
    for index, room in enumerate(rooms):
        copy = soxr.resample(takes[index].astype(float), RATE * (1.05 if index % 2 else 0.95), RATE)
        played = through(copy, corpus / "eval/loudspeakers/loudspeaker0.flac", room)
        assert spoken(played).match(memory).original == index, room.name


@pytest.mark.parametrize("room", ["eval/rooms/room02", "eval/rooms/room04", "train/rooms/room02"])
def test_a_room_that_rings_alike_for_every_take_gives_them_no_phases_in_common(corpus, room):
    for speaker in ("a19", "a20"):
        sounds = [spoken(through(take, corpus / f"{room}.flac")) for take in takes_of(corpus, speaker)]
        for index, sound in enumerate(sounds):
            assert sound.match([earlier.fingerprint for earlier in sounds[:index]]).phase_score < PHASE_THRESHOLD


def test_other_phrases_are_no_copies(corpus):
    phrases = "w18 w14", "w11 w15", "w12 w16", "w00 w08"
    said = [(who, words) for who in ("m24", "m28") for words in phrases]
    sounds = {one: [spoken(through(say(corpus, *one, take))) for take in range(1, 11)] for one in said}
    for one in said:
        others = [sound.fingerprint for other in said if other != one for sound in sounds[other]]
        assert [sound.match(others).original for sound in sounds[one]] == [None] * 10, one


def test_genuine_attempts_raise_the_bar_and_failed_ones_do_not(corpus):
    fresh, *others = (spoken(take) for take in takes_of(corpus, "a01"))
    like_it = [spoken(through(say(corpus, "a01", THREE, 1)[cut:])).fingerprint for cut in (100, 200, 300)]
    memory = [sound.fingerprint for sound in others]
    assert fresh.match(memory, like_it).contour_bar == fresh.match(memory).contour_bar < 2
    assert fresh.match(memory + like_it).contour_bar == replay.MOST_BAR


def test_fresh_takes_of_a_phrase_are_no_copies(corpus):
    refused = []
    for folder in sorted((corpus / "takes/sentences").iterdir()):
        sounds = [spoken(samples(path)) for path in sorted(folder.iterdir())[:10]]
        memory = [sound.fingerprint for sound in sounds]
        refused += [sound.match(memory[:index]).original is not None for index, sound in enumerate(sounds)]
    assert (sum(refused), len(refused)) == (0, 120)


@pytest.mark.parametrize("mains_hz", [50, 60])
def test_a_loud_buzz_behind_two_takes_does_not_make_them_copies(mains_hz):
    def buzzing(path):
        audio = samples(path)
        times = np.arange(len(audio)) / RATE
        buzz = sum(np.sin(2 * np.pi * mains_hz * k * times + k * k) / k**0.5 for k in range(1, 70))
        return Sound((audio / 2 + buzz * audio.std() / buzz.std() / 2 / 10**0.5).astype(np.int16))

    assert buzzing(demo.TARGET).match([buzzing(path).fingerprint for path in demo.TAKES]).original is None


@pytest.mark.parametrize("length", [0, 1, 300, 5000])
def test_silence_and_scraps_match_nothing(length):
    sound = Sound(np.zeros(length, np.int16))
    assert sound.match([sound.fingerprint, *stored(samples(demo.TARGET))]).original is None


def test_a_copy_is_found_when_its_span_leaves_out_the_loudest_part():
    audio = samples(demo.TARGET).copy()
    audio[18000:] //= 8
    assert Sound(audio[50:], slice(17000, 37000)).match([Sound(audio, slice(7000, 37000)).fingerprint]).original == 0


def test_an_overlong_attempt_is_known_by_its_middle():
    audio = np.concatenate([samples(path) for path in RECORDINGS])
    assert len(audio) > replay.FRAMES * STEP
    assert original_of(audio[100:] // 2, stored(samples(demo.STRANGER), audio)) == 1


def test_the_callers_memory_need_not_be_zeroed(monkeypatch):
    def dirty(size):
        memory = allocate(size)
        memory[:] = 0xFF
        return memory

    def results():
        sound = Sound(samples(demo.TARGET), slice(4000, 36000))
        return sound.fingerprint.data, sound.match(stored(*map(samples, demo.TAKES)))

    expected = results()
    monkeypatch.setattr(fingerprint, "allocate", dirty)
    assert results() == expected


@given(st.integers(0, 2**32 - 1), st.integers(-1, replay.LONGEST + 1), st.sampled_from([1, 8000, 200_000]))
def test_a_fingerprint_of_random_bytes_stays_in_bounds_and_has_no_phases_in_common(seed, frames, length):
    garbage = np.random.default_rng(seed).integers(0, 256, FINGERPRINT_BYTES, np.uint8)
    view(garbage, replay.Fingerprint)["contour"]["frames"] = frames
    sound = Sound(np.resize(samples(demo.TARGET), length))
    assert sound.match([Fingerprint(garbage.tobytes())]).phase_score < PHASE_THRESHOLD
