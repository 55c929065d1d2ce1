"""What a voiceprint says besides its sound: where each take came from, and the limits of a guest."""

from dataclasses import dataclass
from typing import Annotated, Final, Literal

from edge_sv.engine.layout.access import Lesson
from edge_sv.errors import SettingsError
from edge_sv.settings import Between

ENROLLED: Final = "enrolled"
ADDED: Final = "added"
LEARNED: Final = "learned"
CONFIRMED: Final = "confirmed"
MAX_USES = 1_000_000
LAST_TIME = 32_000_000_000  # about the year 2984

Time = Annotated[int, Between(0, LAST_TIME)]  # seconds since 1970


@dataclass(frozen=True)
class Origin:
    kind: Literal["enrolled", "added", "learned", "confirmed"] = ENROLLED
    time: Time | None = None
    source: str | None = None  # the microphone that a learned take came from
    lesson: Lesson | None = None  # only a learned or confirmed take has one
    vouched: bool = False  # it teaches the voice, however unlike the other takes it sounds

    @property
    def is_learned(self) -> bool:
        return self.lesson is not None

    @property
    def is_answered_for(self) -> bool:
        """A person has said whose it is."""
        return self.kind != LEARNED


@dataclass(frozen=True)
class Limits:
    """True if there are any."""

    until: int | None = None  # seconds since 1970; from then on it is refused
    uses: int | None = None
    suspended: bool = False
    serial: str | None = None  # the store gives one, under which its ledger counts the uses and the time

    def __post_init__(self) -> None:
        for name, value, most in (("until", self.until, LAST_TIME), ("uses", self.uses, MAX_USES)):
            if value is not None and not (type(value) is int and 1 <= value <= most):
                raise SettingsError(f"{name} must be a whole number from 1 to {most}, not {value!r:.40}")

    @property
    def run_out(self) -> bool:
        return self.until is not None or self.uses is not None

    def __bool__(self) -> bool:
        return self.run_out or self.suspended
