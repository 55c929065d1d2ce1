"""What stored parameters and compiled code are checked against."""

import functools
import hashlib
import os
from pathlib import Path

# Of bundles and of voiceprints' parameters. Raise it with any change to their layout or to what their numbers mean:
# the test of golden parameters fails until you do. Voiceprints are then rebuilt from their takes.
PARAMETERS_VERSION = 7

CHECKED_VARIABLE = "EDGE_SV_CHECKED"  # 1: this machine's engine checks the bounds of its arrays


def is_checked() -> bool:
    return os.environ.get(CHECKED_VARIABLE) == "1"


@functools.cache
def source_digest() -> str:
    """Changes whenever the compiled engine could, but not with line ends. It is for the code cache only."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"), key=Path.as_posix)
    return hashlib.sha256("".join(path.read_text("utf-8") for path in sources).encode()).hexdigest()[:16]


def as_number(digest: str) -> int:
    """Sixteen hexadecimal digits as an integer that kernels can hold, never negative."""
    return int(digest, 16) >> 1
