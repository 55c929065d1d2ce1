"""Options that several commands share, and how results are printed."""

import argparse
import dataclasses
import json
import logging
import math
import os
import sys
import time
from collections.abc import Sequence
from typing import Any

from edge_sv.cli.terminal import OWN_ESCAPE, visible
from edge_sv.device.config import Config
from edge_sv.device.store import Store
from edge_sv.engine.layout.channels import MAX_CHANNELS
from edge_sv.errors import FileError
from edge_sv.files import AnyPath
from edge_sv.model.calibration import SECURITY_LEVELS
from edge_sv.scoring.channels import file_or_channel
from edge_sv.scoring.decision import Decision
from edge_sv.scoring.verifier import BACKENDS
from edge_sv.scoring.voiceprint import Voiceprint, checked_new_label

logger = logging.getLogger("edge_sv")

GREEN, RED, YELLOW, CYAN, DIM, BOLD = "32", "31", "33", "36", "2", "1"
ADVICE = {
    "weak": "so little speech tells voices apart poorly; a phrase of four or more words is much safer",
    "fair": "one more word would make it strong",
    "strong": "",
}


def filled(text: str) -> str:
    """An unset shell variable must not turn into the current folder, or into anybody."""
    if not text.strip():
        raise argparse.ArgumentTypeError("it is empty")
    return text


def add_store_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--store", type=filled, metavar="DIR", help="the voiceprint folder (default: $EDGE_SV_STORE, or your own)"
    )
    parser.add_argument(
        "--config", type=filled, metavar="FILE", help="the YAML settings (default: $EDGE_SV_CONFIG, or your own)"
    )


def add_model_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", type=filled, help="a shipped model (default, small, paper) or a model file")


def add_scoring_options(parser: argparse.ArgumentParser, *, speaker: bool = True) -> None:
    """What `verifier_options` reads."""
    if speaker:
        parser.add_argument(
            "--speaker", action="append", type=filled, metavar="NAME", help="accept only this person; may be repeated"
        )
    add_model_option(parser)
    parser.add_argument("--security", choices=SECURITY_LEVELS, help="how high the threshold is (default: balanced)")
    parser.add_argument("--eta", type=float, help="the weight of a wrong phrase in S1-eta (default: the model's)")
    parser.add_argument(
        "--second-opinion", type=filled, metavar="FILE.onnx", help="a speaker model to ask about each candidate"
    )
    parser.add_argument("--backend", choices=BACKENDS, default="kernels", help="what scores the Gaussians")


def add_device_option(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--device", type=filled, metavar="NAME", help="the audio input: see `edge-sv devices`")


def channel_number(text: str) -> int:
    if text not in map(str, range(1, MAX_CHANNELS + 1)):
        raise argparse.ArgumentTypeError(f"channels count from 1, up to {MAX_CHANNELS}: there is no channel {text:.40}")
    return int(text)


def add_channel_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--channel", type=channel_number, metavar="N", help="use only this one, from 1 (default: the one with speech)"
    )


def recordings(paths: Sequence[AnyPath], arguments: argparse.Namespace) -> list[AnyPath]:
    """With `--channel`, that channel of each."""
    return [file_or_channel(path, arguments.channel) for path in paths]


def check_new_labels(arguments: argparse.Namespace) -> None:
    """Raises what `enroll` would, so that nobody records takes in vain."""
    checked_new_label(arguments.speaker, "speaker's name")
    checked_new_label(arguments.phrase, "phrase label")


def add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print results as JSON, one a line")


def with_options(config: Config, arguments: argparse.Namespace) -> Config:
    keys = "store", "model", "security", "eta", "second_opinion", "device", "channel"
    given = {key: getattr(arguments, key, None) for key in keys}
    changes: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    return dataclasses.replace(config, **changes)


def load_config(arguments: argparse.Namespace) -> Config:
    """An option beats the environment, which beats the file."""
    config = Config.load(arguments.config)
    return with_options(dataclasses.replace(config, store=os.environ.get("EDGE_SV_STORE") or config.store), arguments)


def open_store(config: Config, arguments: argparse.Namespace) -> Store:
    """A model that is named for one command leaves the files as the usual model made them."""
    return Store(config.store, config.model, write_back=getattr(arguments, "model", None) is None)


def verifier_options(arguments: argparse.Namespace, config: Config, store: Store | None = None) -> dict[str, Any]:
    """The keyword arguments of every Verifier and Lock that a command makes."""
    return {
        "speaker": getattr(arguments, "speaker", None),
        "security": config.security,
        "model": store.model if store else config.model,
        "eta": config.eta,
        "second_opinion": config.second_opinion,
        "backend": getattr(arguments, "backend", "kernels"),
    }


def usable_voiceprints(store: Store) -> list[Voiceprint]:
    """Reports the damaged ones. Raises if that leaves none."""
    voiceprints, problems = store.load()
    for problem in problems:
        logger.warning("A voiceprint is left out: %s", problem)
    if not voiceprints:
        raise nobody_enrolled(store)
    return voiceprints


def nobody_enrolled(store: Store) -> FileError:
    return FileError(f"there is no usable voiceprint in {store.folder}: start with `edge-sv enroll NAME`")


def is_terminal() -> bool:
    return sys.stdout.isatty() and os.environ.get("TERM") != "dumb"


def coloured(text: str, colour: str) -> str:
    is_wanted = is_terminal() and not os.environ.get("NO_COLOR")
    return f"{OWN_ESCAPE}[{colour}m{text}{OWN_ESCAPE}[0m" if is_wanted else text


def say(text: str = "") -> None:
    """Print at once, also a name that the terminal's encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)


def say_json(values: dict[str, Any]) -> None:
    say(json.dumps(values))


def count_of(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def local_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))


def verdict_of(decision: Decision) -> str:
    if decision:
        return f"{coloured('ACCEPTED', f'{BOLD};{GREEN}')} {decision.speaker}, {decision.phrase}"
    return f"{coloured('REJECTED', f'{BOLD};{RED}')} {decision.reason}"


def say_decision(decision: Decision, as_json: bool, prefix: str = "", **extra: Any) -> None:
    prefix = visible(prefix)
    if as_json:
        say_json(decision.as_dict() | extra)
    elif math.isfinite(decision.score):
        likelihoods = f"hmm {decision.hmm:.1f}, gmm {decision.gmm:.1f}, ubm {decision.ubm:.1f}"
        say(f"{prefix}{verdict_of(decision)}  {coloured(f'(score {decision.score:.2f}; {likelihoods})', DIM)}")
    else:
        say(f"{prefix}{verdict_of(decision)}")


def facts_of(voiceprint: Voiceprint) -> dict[str, Any]:
    return {
        "speaker": voiceprint.speaker,
        "phrase": voiceprint.phrase,
        "takes": len(voiceprint.flac_takes),
        "speech_s": voiceprint.speech_s,
        "strength": voiceprint.strength,
        "doubted_takes": [index + 1 for index in voiceprint.doubted_takes],
    }


def strength_of(voiceprint: Voiceprint) -> str:
    advice = ADVICE[voiceprint.strength]
    return f"{voiceprint.strength} ({voiceprint.speech_s:.1f} s of speech){': ' if advice else ''}{advice}"
