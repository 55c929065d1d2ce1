"""One person's pass-phrase: its takes, and the scoring parameters that a model makes of them."""

import dataclasses
import io
import os
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from edge_sv.engine.layout.identity import PARAMETERS_VERSION
from edge_sv.engine.layout.parameters import Print
from edge_sv.engine.layout.sizes import FRAMES_PER_SECOND, MAX_LABEL_LENGTH, SAMPLE_RATE
from edge_sv.engine.records import Samples, view
from edge_sv.engine.runtime import engine
from edge_sv.errors import EnrollmentError, FileError, SettingsError
from edge_sv.files import AnyPath, read_sealed, write_sealed
from edge_sv.model.model import Model, ModelChoice
from edge_sv.scoring.enroller import Enroller
from edge_sv.scoring.history import Limits, Origin
from edge_sv.settings import parse

DEFAULT_PHRASE = "phrase-1"
FAIR_SPEECH_S, STRONG_SPEECH_S = 0.8, 1.2


def checked_label(text: Any, what: str) -> str:
    """A name in any script, spelt one way however it was typed."""
    label = unicodedata.normalize("NFC", text).strip() if isinstance(text, str) else ""
    spelt = label.encode(errors="surrogatepass")
    if not spelt or engine().label_bytes(spelt) != len(spelt):
        raise SettingsError(f"the {what} must be 1 to {MAX_LABEL_LENGTH} printable characters, not {text!r:.120}")
    return label


def checked_new_label(text: Any, what: str) -> str:
    """One to enrol under must also look like what it is. Those already stored need not, so that nobody is lost."""
    label = checked_label(text, what)
    if point := engine().hidden_point(label.encode()):
        character = f"U+{point:04X} {unicodedata.name(chr(point), '')}".strip()
        raise SettingsError(f"the {what} holds an invisible or direction-changing character, {character}: retype it")
    return label


def build_key(model: Model) -> str:
    """Parameters are only ever used with the model and the version that made them."""
    return f"{model.identity}-{PARAMETERS_VERSION}"


def compress(samples: Samples) -> bytes:
    import soundfile

    flac = io.BytesIO()
    soundfile.write(flac, samples, SAMPLE_RATE, format="FLAC", subtype="PCM_16")
    return flac.getvalue()


def decompress(flac: bytes) -> Samples:
    import soundfile

    try:
        samples: Samples = soundfile.read(io.BytesIO(flac), dtype="int16")[0]
    except soundfile.LibsndfileError as error:
        raise FileError(f"a voiceprint's take cannot be decoded: {error.error_string}") from error
    return samples


@dataclass(frozen=True, eq=False)
class Voiceprint:
    """Made by `enroll`. It holds recordings of the phrase, so it is a secret."""

    speaker: str
    phrase: str  # a public label, not the words
    flac_takes: tuple[bytes, ...] = field(repr=False)
    flac_other_speech: tuple[bytes, ...] = field(repr=False)
    parameters: bytes = field(repr=False)  # a packed `layout.parameters.Print`
    built_with: str = field(repr=False)  # the `build_key` of those
    model: Model = field(repr=False)  # the one that a Verifier uses unless told
    origins: tuple[Origin, ...] = field(default=(), repr=False)  # of each take
    limits: Limits = field(default_factory=Limits)  # a `Lock` enforces them; a `Verifier` only scores

    def __post_init__(self) -> None:
        if len(self.origins) != len(self.flac_takes):  # release 0.1.0 noted none
            object.__setattr__(self, "origins", (Origin(),) * len(self.flac_takes))

    @property
    def takes(self) -> list[Samples]:
        """As 16-bit samples at 16 kHz."""
        return [decompress(flac) for flac in self.flac_takes]

    @property
    def other_speech(self) -> list[Samples]:
        return [decompress(flac) for flac in self.flac_other_speech]

    @property
    def speech_s(self) -> float:
        """Speech in a take, without the pauses."""
        return float(view(np.frombuffer(self.parameters, np.uint8), Print)["speech_frames"]) / FRAMES_PER_SECOND

    @property
    def strength(self) -> Literal["weak", "fair", "strong"]:
        """More speech tells people apart better."""
        return "weak" if self.speech_s < FAIR_SPEECH_S else "fair" if self.speech_s < STRONG_SPEECH_S else "strong"

    @property
    def doubted_takes(self) -> list[int]:
        """The indices of those that may be another person's. They teach the words, but not the voice."""
        bits = int(view(np.frombuffer(self.parameters, np.uint8), Print)["doubted"])
        return [index for index in range(len(self.flac_takes)) if bits >> index & 1]

    def enroller(self, model: Model) -> Enroller:
        """One that has been given all of its recordings."""
        enroller = Enroller(model, trusting=True)
        for number, (samples, origin) in enumerate(zip(self.takes, self.origins, strict=True), 1):
            enroller.add_take(samples, f"stored take {number}", vouched=origin.vouched)
        for samples in self.other_speech:
            enroller.add_other_speech(samples)
        return enroller

    def for_model(self, model: ModelChoice = None) -> "Voiceprint":
        """Itself if it was built with that model and this release, else rebuilt from its takes."""
        model = Model.load(model)
        if self.built_with == build_key(model):
            if not engine().is_whole_print(model.address, self.parameters, len(self.parameters)):
                raise FileError(f"the parameters of {self.speaker}'s voiceprint are damaged: their sizes are wrong")
            return self if model is self.model else dataclasses.replace(self, model=model)
        try:
            parameters = self.enroller(model).finish()
        except EnrollmentError as error:
            raise FileError(f"the voiceprint of {self.speaker} cannot be rebuilt: {error}") from error
        return dataclasses.replace(self, parameters=parameters, built_with=build_key(model), model=model)

    def save(self, path: AnyPath) -> None:
        """Atomically, readable by its owner only."""
        arrays = {"parameters": self.parameters}
        for kind, recordings in {"take": self.flac_takes, "other": self.flac_other_speech}.items():
            arrays |= {f"{kind}.{index}": flac for index, flac in enumerate(recordings)}
        header: dict[str, Any] = {"speaker": self.speaker, "phrase": self.phrase, "built_with": self.built_with}
        write_with_limits(path, header | {"origins": list(map(dataclasses.asdict, self.origins))}, arrays, self.limits)

    @classmethod
    def load(cls, path: AnyPath, model: ModelChoice = None) -> "Voiceprint":
        """Ready for `model`, the default one unless given: rebuilt, in memory, if it was saved under another."""
        header, arrays, _ = read_sealed(path, "voiceprint")
        model = Model.load(model)
        try:
            stored = cls(
                speaker=checked_label(header["speaker"], "speaker's name"),
                phrase=checked_label(header["phrase"], "phrase label"),
                flac_takes=tuple(array.tobytes() for name, array in arrays.items() if name.startswith("take.")),
                flac_other_speech=tuple(array.tobytes() for name, array in arrays.items() if name.startswith("other.")),
                parameters=arrays["parameters"].tobytes(),
                built_with=header["built_with"],
                model=model,
                origins=parse(tuple[Origin, ...], header.get("origins", []), "its origins"),
                limits=limits_in(header),
            )
            return stored.for_model(model)
        except (KeyError, SettingsError, FileError) as error:
            raise FileError(f"{os.fspath(path)} is not a usable voiceprint: {error}") from error


def write_with_limits(path: AnyPath, header: dict[str, Any], arrays: Mapping[str, Any], limits: Limits) -> None:
    """A release that knows no limits refuses format 2, where it would otherwise let a guest in for ever."""
    write_sealed(
        path, "voiceprint", header | {"limits": dataclasses.asdict(limits)}, arrays, version=2 if limits else 1
    )


def limits_in(header: dict[str, Any]) -> Limits:
    return parse(Limits, header.get("limits"), "its limits")
