"""Write one-door sets for channels that nothing is fitted on, from the clean recordings of a set.

    python tools/data/other_doors.py CORPUS SET OUT [--phrases N]        needs sox with AMR, and ffmpeg

OUT gets a folder for each channel. Every recording comes through it; in `narrow-attempt`, all but the takes.
"""

import argparse
import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile
from doors import RATE, clean_rows, in_noise, in_room, read_clips, write_clips, write_manifest

RAW = ["-t", "raw", "-r", str(RATE), "-e", "floating-point", "-b", "32", "-c", "1"]
FFMPEG, FLOATS = ["ffmpeg", "-v", "error"], ["-f", "f32le", "-ar", str(RATE), "-ac", "1"]
Channel = Callable[[np.ndarray], np.ndarray]


def through(*commands: list[str]) -> Channel:
    def run(samples: np.ndarray) -> np.ndarray:
        data = samples.astype(np.float32).tobytes()
        for command in commands:
            data = subprocess.run(command, input=data, capture_output=True, check=True).stdout
        return np.resize(np.frombuffer(data, np.float32), len(samples))

    return run


def sox(effects: str) -> Channel:
    return through(["sox", "-R", *RAW, "-", *RAW, "-", *effects.split()])


def ffmpeg(filters: str) -> Channel:
    return through([*FFMPEG, *FLOATS, "-i", "-", "-af", filters, *FLOATS, "-"])


def channels(corpus: Path) -> dict[str, Channel]:
    """Each takes all the recordings, end to end and at one level."""
    rooms = [soundfile.read(path)[0] for path in corpus.glob("eval/rooms/*")]
    *_, second, longest = sorted(rooms, key=lambda room: np.average(np.arange(len(room)), weights=room**2))
    machine = soundfile.read(corpus / "eval/noise/washing_machine.opus")[0]
    suppress, gate = ffmpeg("afftdn=nr=25:nf=-35:tn=1"), ffmpeg("agate=threshold=0.015:ratio=10:range=0.01:release=30")

    seconds = np.arange(round(1.3 * RATE)) / RATE
    ring = sum(np.sin(2 * np.pi * hz * seconds) for hz in (620, 1480, 2710)) * np.exp(-6 * seconds)
    return {
        "300-3400": sox("sinc 300-3400"),
        "500-2500": sox("sinc 500-2500"),
        "0-5500": sox("sinc -5500"),
        "amr": through(
            ["sox", "-R", *RAW, "-", "-t", "amr-nb", "-C", "2", "-r", "8000", "-"],
            ["sox", "-t", "amr-nb", "-", *RAW, "-"],
        ),
        "opus-8k": through(
            [*FFMPEG, *FLOATS, "-i", "-", "-c:a", "libopus", "-b:a", "8k", "-application", "voip", "-f", "ogg", "-"],
            [*FFMPEG, "-i", "-", *FLOATS, "-"],
        ),
        "clipped": lambda samples: samples.clip(-4 * samples.std(), 4 * samples.std()),
        "suppressed": lambda samples: suppress(in_noise(samples, machine, 9.5)),
        "worst-room": lambda samples: in_room(samples, longest),
        "gated-room": lambda samples: gate(in_room(samples, second)),
        "suppressed-room": lambda samples: suppress(in_noise(in_room(samples, second), machine, 15.5)),
        "ringing": lambda samples: in_noise(samples, ring, 10),
        "compressed": sox("compand 0.005,0.1 -70,-70,-55,-35,0,-20"),
        "narrow-attempt": sox("rate 8000 rate 16000"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in "corpus", "set", "out":
        parser.add_argument(name, type=Path)
    parser.add_argument("--phrases", type=int, default=2)
    arguments = parser.parse_args()
    rows = clean_rows(arguments.set)
    phrases = sorted({row["phrase"] for row in rows if row["role"] == "enroll"})[: arguments.phrases]
    rows = [row for row in rows if (row["imitates"] or row["phrase"]) in phrases]
    clips = read_clips(arguments.set, rows)
    for name, channel in channels(arguments.corpus).items():
        folder = arguments.out / f"{arguments.set.name}-{name}"
        write_clips(folder, rows, clips, channel(np.concatenate(clips)))
        for row, clip in zip(rows, clips, strict=True):
            if name == "narrow-attempt" and row["role"] == "enroll":
                write_clips(folder, [row], [clip], clip)
        write_manifest(folder, rows)


if __name__ == "__main__":
    main()
