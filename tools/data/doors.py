"""What the scripts share that put a set's clean recordings through one channel, end to end and at one level."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import fftconvolve

RATE, LEVEL = 16000, 0.03
Row = dict[str, str]  # of a manifest


def clean_rows(folder: Path) -> list[Row]:
    with open(folder / "manifest.csv", newline="") as file:
        return [row for row in csv.DictReader(file) if row["condition"] == "clean"]


def levelled(samples: np.ndarray) -> np.ndarray:
    return samples * LEVEL / samples.std()


def read_clips(folder: Path, rows: Sequence[Row]) -> list[np.ndarray]:
    return [levelled(soundfile.read(folder / row["path"])[0]) for row in rows]


def in_room(samples: np.ndarray, room: np.ndarray) -> np.ndarray:
    return levelled(fftconvolve(samples, room)[: len(samples)])


def in_noise(samples: np.ndarray, noise: np.ndarray, snr_db: float) -> np.ndarray:
    return samples + np.resize(levelled(noise), len(samples)) * 10 ** (-snr_db / 20)


def write_clips(folder: Path, rows: Sequence[Row], clips: Sequence[np.ndarray], heard: np.ndarray) -> None:
    """`heard` is what the channel has made of the clips."""
    folder.mkdir(parents=True, exist_ok=True)
    for row, piece in zip(rows, np.split(levelled(heard), np.cumsum([len(clip) for clip in clips])[:-1]), strict=True):
        soundfile.write(folder / row["path"], piece.clip(-1, 1), RATE, "PCM_16")


def write_manifest(folder: Path, rows: Sequence[Row]) -> None:
    with open(folder / "manifest.csv", "w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
