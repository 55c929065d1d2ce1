"""Write one-door sets in which the microphone gates or suppresses noise, as voice devices do.

    python tools/data/processed_doors.py SOURCES SET OUT

OUT gets a folder for each kind of processor. Each phrase of SET has a door of its own there: a room and a noise from
SOURCES, which is CORPUS/train to fit or CORPUS/eval to measure, and the processor's settings.
Its speakers have other names at each door, so no trial crosses two.
"""

import argparse
import zlib
from pathlib import Path

import numpy as np
import soundfile
from doors import LEVEL, RATE, clean_rows, in_noise, in_room, read_clips, write_clips, write_manifest
from scipy.ndimage import maximum_filter1d, uniform_filter
from scipy.signal import istft, lfilter, stft

WINDOW, GATE_HOP = 512, 80
IN_A_ROOM = 0.75
NOISE_S = 30


def gate(samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
    levels = np.sqrt(np.add.reduceat(samples**2, np.arange(0, len(samples), GATE_HOP)) / GATE_HOP)
    held = maximum_filter1d(levels, random.integers(2, 12))
    gains = np.clip((held / (LEVEL * random.uniform(0.15, 0.6))) ** random.uniform(2, 8), random.uniform(0.01, 0.06), 1)
    return samples * np.interp(np.arange(len(samples)), (np.arange(len(gains)) + 0.5) * GATE_HOP, gains)


def masked(samples: np.ndarray, random: np.random.Generator, smoothly: bool) -> np.ndarray:
    """Spectral subtraction leaves chirps of noise behind. A Wiener filter on smoothed ratios dulls the onsets."""
    spectra = stft(samples, nperseg=WINDOW)[2]
    power = np.abs(spectra) ** 2 + 1e-20
    ratios = power / (3.5 * random.uniform(1, 4) * np.quantile(power, 0.25, axis=1, keepdims=True))
    if smoothly:
        memory = random.uniform(0.3, 0.7)
        excess = uniform_filter(lfilter([1 - memory], [1, -memory], np.maximum(ratios - 1, 0)), (3, 1))
        gains = excess / (1 + excess)
    else:
        gains = 1 - 1 / np.maximum(uniform_filter(ratios, (1, 3)), 1)
    return istft(spectra * np.maximum(gains, random.uniform(0.03, 0.15)), nperseg=WINDOW)[1][: len(samples)]


def at_a_door(samples: np.ndarray, kind: str, sources: Path, random: np.random.Generator) -> np.ndarray:
    if random.random() < IN_A_ROOM:
        samples = in_room(samples, soundfile.read(random.choice(sorted(sources.glob("rooms/*"))))[0])
    noise, paths = np.zeros(0), sorted(sources.glob("noise/*"))
    while len(noise) < NOISE_S * RATE:
        sound = soundfile.read(random.choice(paths))[0]
        noise = np.concatenate([noise, sound / sound.std()])
    noise += lfilter([0.3], [1, -0.95], random.standard_normal(len(noise)))
    if kind == "gated":
        return gate(in_noise(samples, noise, random.uniform(20, 40)), random)
    return masked(in_noise(samples, noise, random.uniform(10, 25)), random, smoothly=kind == "filtered")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in "sources", "set", "out":
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    rows = [row | {"speaker": f"{row['speaker']} {row['phrase']}"} for row in clean_rows(arguments.set)]
    rows = [row for row in rows if not row["imitates"]]
    for kind in "gated", "subtracted", "filtered":
        folder = arguments.out / f"{arguments.set.name}-{kind}"
        random = np.random.default_rng(zlib.crc32(folder.name.encode()))
        for phrase in sorted({row["phrase"] for row in rows}):
            own = [row for row in rows if row["phrase"] == phrase]
            clips = read_clips(arguments.set, own)
            write_clips(folder, own, clips, at_a_door(np.concatenate(clips), kind, arguments.sources, random))
        write_manifest(folder, rows)


if __name__ == "__main__":
    main()
