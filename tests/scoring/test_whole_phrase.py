"""Only the owner's whole phrase opens it. These speakers are among those that the decision was fitted on."""

import dataclasses
import functools

import numpy as np
import pytest
import soundfile
import soxr
from real_speech import RATE, SIX, THREE, enrolled, say, word
from scipy.ndimage import uniform_filter1d
from scipy.signal import fftconvolve

import edge_sv

SPEAKERS, TAKES = ("a01", "a06", "a09"), (4, 5)
voiceprint = functools.cache(enrolled)


def events(verifier, samples):
    verifier.reset()
    return verifier.feed(samples) + verifier.flush()


def accepted(corpus, phrase, words, **options):
    verifiers = {who: edge_sv.Verifier([voiceprint(corpus, who, phrase)]) for who in SPEAKERS}
    tries = [(who, take) for who in SPEAKERS for take in TAKES]
    return np.mean([any(events(verifiers[who], say(corpus, who, words, take, **options))) for who, take in tries])


@pytest.mark.parametrize(("phrase", "pause_s"), [(THREE, 0), (THREE, 0.6), (SIX, 0)])
def test_the_phrase_itself_passes(corpus, phrase, pause_s):
    assert accepted(corpus, phrase, phrase, pause_s=pause_s) > 0.8


@pytest.mark.parametrize(
    ("phrase", "words"),
    [
        (THREE, "cancel forward seven"),
        (THREE, "open forward"),
        (THREE, "forward seven open"),
        (SIX, SIX.replace("cancel", "left")),
        (SIX, SIX.replace("cancel", "left cancel")),
        (SIX, SIX.removeprefix("open ")),
    ],
)
def test_a_word_replaced_missing_moved_or_inserted_does_not(corpus, phrase, words):
    assert accepted(corpus, phrase, words) <= (1 / 6 if "left record" in words else 0)  # one of six, for a like word


def test_nor_does_half_of_the_last_word(corpus):
    for who in SPEAKERS:
        samples = say(corpus, who, THREE, 4)
        end = len(samples) - RATE * 3 // 5
        cut = np.delete(samples, slice(end - len(word(corpus, who, "seven", 4)) // 2, end))
        verifier = edge_sv.Verifier([voiceprint(corpus, who, THREE)])
        assert verifier.verify(samples) and not verifier.verify(cut)


@pytest.mark.parametrize("short", ["open forward", "forward seven"])
def test_a_phrase_inside_another_gives_the_label_of_what_was_said(corpus, short):
    labelled = {"long": THREE, "short": short}
    verifier = edge_sv.Verifier([voiceprint(corpus, "a01", words, phrase=label) for label, words in labelled.items()])
    for label, words in labelled.items():
        for samples in (say(corpus, "a01", words, take) for take in TAKES):
            assert [found.phrase for found in events(verifier, samples)] == [label]
            assert verifier.verify(samples).phrase == label


def test_an_unrelated_phrase_makes_another_no_slower(corpus):
    door, gate = (
        voiceprint(corpus, "a01", "open forward"),
        voiceprint(corpus, "a01", "cancel record nine", phrase="gate"),
    )
    samples = say(corpus, "a01", "open forward", 4)

    def accepted_at(verifier):
        return next(at for at in range(0, len(samples), 160) if any(verifier.feed(samples[at : at + 160])))

    assert accepted_at(edge_sv.Verifier([door, gate])) == accepted_at(edge_sv.Verifier([door]))


def test_whoever_says_the_phrase_has_made_an_attempt_but_talk_is_none(corpus):
    verifier = edge_sv.Verifier([voiceprint(corpus, "a01", THREE)])
    others = [folder.name for folder in sorted(corpus.glob("takes/arabic/*")) if folder.name != "a01"]
    found = [events(verifier, say(corpus, who, THREE, 4)) for who in others]
    assert np.mean([len(some) == 1 for some in found]) >= 0.85 and not any(map(any, found))
    for path in sorted(corpus.glob("eval/background/speech*"))[:10]:
        assert not events(verifier, soundfile.read(path)[0])


def test_the_scout_spares_talk_the_phrase_network(corpus):
    verifier = edge_sv.Verifier([voiceprint(corpus, "a01", THREE)])
    pause = np.zeros(RATE)
    pieces = [soundfile.read(path)[0][RATE : 3 * RATE] for path in sorted(corpus.glob("eval/background/speech*"))[:20]]
    assert not events(verifier, np.concatenate([part for piece in pieces for part in (piece, pause)]))
    assert verifier.stream.state["checks"] <= 6  # without it, all twenty


def test_a_stranger_is_counted_in_a_crowd_of_other_phrases(corpus):
    names = SIX.split()
    phrases = [f"{first} {second}" for first in names[:4] for second in names if first != second]
    verifier = edge_sv.Verifier([enrolled(corpus, "a01", words, phrase=words) for words in phrases])
    found = [events(verifier, say(corpus, "a06", words, 4)) for words in phrases]
    assert np.mean([len(some) == 1 for some in found]) >= 0.85 and not any(map(any, found))


def test_eight_slow_words_enrol_and_pass_with_a_pause_after_each(corpus):
    eight = f"{SIX} left two"
    verifier = edge_sv.Verifier([voiceprint(corpus, "a01", eight)])
    samples = say(corpus, "a01", eight, 4, pause_s=0.55)
    assert len(samples) > 10 * RATE and any(events(verifier, samples))


def test_another_persons_take_is_refused_by_name_unless_vouched_for(corpus):
    own, foreign = [say(corpus, "a01", THREE, take) for take in (1, 2)], say(corpus, "a06", THREE, 1)
    with pytest.raises(edge_sv.EnrollmentError, match="take 2 does not sound like the person") as refusal:
        edge_sv.enroll([own[0], foreign, own[1]], speaker="ana", sample_rate=RATE)
    assert refusal.value.take == 1
    stored, two = voiceprint(corpus, "a01", THREE), [foreign, say(corpus, "a06", THREE, 2)]
    with pytest.raises(edge_sv.EnrollmentError, match="does not sound like the person"):
        edge_sv.add_takes(stored, two, sample_rate=RATE)
    vouched = edge_sv.add_takes(stored, [foreign], sample_rate=RATE, vouch=True)
    assert len(edge_sv.add_takes(vouched, [say(corpus, "a01", THREE, 4)], sample_rate=RATE).takes) == 5


def test_a_like_voice_among_the_takes_teaches_the_words_only(corpus, tmp_path):
    takes = [say(corpus, who, "dogs", take) for who, take in (("s17", 1), ("s17", 2), ("s01", 1))]
    doubting, vouching = (edge_sv.enroll(takes, speaker="ana", sample_rate=RATE, vouch=on) for on in (False, True))
    assert (doubting.doubted_takes, vouching.doubted_takes) == ([2], [])
    owner, stranger = say(corpus, "s17", "dogs", 4), say(corpus, "s01", "dogs", 2)
    assert edge_sv.Verifier([doubting]).verify(owner) and not edge_sv.Verifier([doubting]).verify(stranger)
    assert edge_sv.Verifier([vouching]).verify(stranger)
    for before in doubting, vouching:  # a rebuild neither forgets the doubt nor the owner's word
        dataclasses.replace(before, built_with="another release").save(tmp_path / "ana")
        assert edge_sv.Voiceprint.load(tmp_path / "ana").parameters == before.parameters


@pytest.mark.parametrize("is_gated", [False, True])
def test_an_echo_raises_the_bar_even_behind_a_noise_gate(corpus, is_gated):
    room = np.random.default_rng(0).normal(size=RATE) * np.exp(-7 * np.arange(RATE) / RATE)

    def heard(who, take):
        sound = fftconvolve(say(corpus, who, "kids", take), room)[: -RATE // 2]
        sound *= 0.03 / sound.std()
        return sound * (uniform_filter1d(sound**2, 400) > 0.01**2) if is_gated else sound

    takes = [heard("s01", take) for take in (1, 2, 3)]
    verifier = edge_sv.Verifier([edge_sv.enroll(takes, speaker="ana", sample_rate=RATE)])
    assert verifier.verdict(takes[0])["cues"]["gating" if is_gated else "echo"] > (0.08 if is_gated else 4)
    others = [folder.name for folder in sorted(corpus.glob("takes/sentences/*")) if folder.name != "s01"]
    assert any(verifier.verify(heard("s01", take)) for take in (4, 5, 6))
    assert not any(verifier.verify(heard(who, take)) for who in others for take in (1, 4))


def test_a_bang_between_the_words_of_a_take_does_not_hide_them(corpus):
    takes = [say(corpus, "a01", THREE, take, pause_s=0.4) / 30 for take in (1, 2, 3)]
    at, ages = RATE * 7 // 10 + len(word(corpus, "a01", "open", 1)), np.arange(RATE // 5)
    takes[0][at : at + len(ages)] += np.random.default_rng(0).uniform(-0.9, 0.9, len(ages)) * np.exp(-ages / 1500)
    banged = edge_sv.enroll(takes, speaker="a01", sample_rate=RATE)
    assert banged.speech_s == pytest.approx(voiceprint(corpus, "a01", THREE).speech_s, rel=0.15)
    assert edge_sv.Verifier([banged]).verify(say(corpus, "a01", THREE, 4))


def test_a_second_of_silence_breaks_a_take_but_a_breath_bridges_it(corpus):
    takes = [say(corpus, "m14", "w10 w06", take) for take in (1, 2, 3)]  # the third has a second's gap, with a click
    assert edge_sv.enroll(takes, speaker="m14", sample_rate=RATE)
    takes[0] = say(corpus, "m14", "w10 w06", 1, pause_s=1)
    with pytest.raises(edge_sv.EnrollmentError, match="take 1 has a long pause"):
        edge_sv.enroll(takes, speaker="m14", sample_rate=RATE)


def test_talk_that_is_a_little_like_the_phrase_is_no_attempt(corpus):
    talk = np.concatenate([soundfile.read(path)[0] for path in sorted(corpus.glob("eval/background/speech*"))[30:45]])
    for who in "a13", "a15", "a17":
        assert not events(edge_sv.Verifier([voiceprint(corpus, who, "record start open")]), talk)


@pytest.mark.parametrize("model", ["default", "small"])
@pytest.mark.parametrize("name", ["running_tap", "washing_machine"])
def test_noise_is_no_phrase(corpus, name, model):
    noise, quiet = (
        soundfile.read(corpus / f"eval/noise/{name}.opus")[0],
        np.random.default_rng(0).normal(0, 1e-4, 12000),
    )
    takes = [np.r_[quiet, noise[number * 50000 :][:24000], quiet] for number in (1, 2, 3)]
    with pytest.raises(edge_sv.EnrollmentError, match="no speech"):
        edge_sv.enroll(takes, speaker="tap", sample_rate=RATE, model=model)


def test_a_noise_before_each_take_is_left_out(corpus):
    random, takes = np.random.default_rng(0), [say(corpus, "a09", THREE, take) for take in (1, 2, 3)]
    knocked = [np.r_[take[:3000], random.normal(0, take.std() / 2, 2400), take] for take in takes]
    found = edge_sv.enroll(knocked, speaker="ana", sample_rate=RATE)
    assert found.speech_s == pytest.approx(voiceprint(corpus, "a09", THREE).speech_s, abs=0.1)
    assert all(edge_sv.Verifier([found]).verify(say(corpus, "a09", THREE, take)) for take in TAKES)


@pytest.mark.parametrize("model", ["default", "small"])
def test_behind_one_telephone_no_impostor_gets_in(corpus, model):
    def narrow(who, take):
        return soxr.resample(say(corpus, who, "kids", take), RATE, 8000)

    # The third take is in another mood, so the owner has to vouch for it.
    takes = [narrow("s06", take) for take in (1, 2, 3)]
    verifier = edge_sv.Verifier([edge_sv.enroll(takes, speaker="ana", sample_rate=8000, model=model, vouch=True)], 8000)
    others = [folder.name for folder in sorted(corpus.glob("takes/sentences/*")) if folder.name != "s06"]
    assert any(verifier.verify(narrow("s06", take)) for take in (4, 5, 6))
    assert not any(verifier.verify(narrow(who, take)) for who in others for take in (1, 4))


def test_a_band_too_narrow_to_be_safe_is_refused(corpus):
    takes = [
        soxr.resample(soxr.resample(say(corpus, "a01", THREE, take), RATE, 4400), 4400, RATE) for take in (1, 2, 3)
    ]
    with pytest.raises(edge_sv.EnrollmentError, match="too narrow a band"):
        edge_sv.enroll(takes, speaker="ana", sample_rate=RATE)
