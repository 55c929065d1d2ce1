"""`edge-sv enroll`"""

import argparse
import dataclasses

from edge_sv.cli import DONE, common, guests
from edge_sv.device.store import Store
from edge_sv.engine.layout.sizes import MIN_TAKES, SAMPLE_RATE
from edge_sv.engine.records import Samples
from edge_sv.errors import EnrollmentError, SettingsError
from edge_sv.scoring.audio import read_samples
from edge_sv.scoring.enroller import check_take_count
from edge_sv.scoring.enrollment import MAX_OTHER_SPEECH_S, enroll
from edge_sv.scoring.history import Limits
from edge_sv.scoring.voiceprint import DEFAULT_PHRASE, Voiceprint


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s SPEAKER [--phrase LABEL] [TAKE...] [options]"
    parser.add_argument("speaker", metavar="SPEAKER", help="the person's name, in any script")
    # With nargs="*" argparse would not find takes that follow an option.
    parser.add_argument(
        "takes", nargs="+", default=[], metavar="TAKE", help="3 to 20 recordings of the phrase; none: the microphone"
    ).required = False
    parser.add_argument(
        "--phrase",
        default=DEFAULT_PHRASE,
        metavar="LABEL",
        help=f"a public label such as front-door, never the secret words themselves (default: {DEFAULT_PHRASE})",
    )
    existing = parser.add_mutually_exclusive_group()
    existing.add_argument("--replace", action="store_true", help="overwrite the voiceprint of this name and label")
    existing.add_argument("--add", action="store_true", help="add takes to it, say from another day or room")
    parser.add_argument("--vouch", action="store_true", help="the takes are this person's, even if they sound unlike")
    guests.add_limit_options(parser)
    parser.add_argument(
        "--other-speech",
        nargs="+",
        action="extend",
        default=[],
        metavar="FILE",
        help="the same person saying anything else, for the speaker's GMM; put it after the takes",
    )
    parser.add_argument("--count", type=int, metavar="N", help="takes from the microphone (default: 3; with --add, 1)")
    common.add_device_option(parser)
    common.add_channel_option(parser)
    parser.add_argument("--satellite", action="store_true", help="record through a satellite of a running `serve`")
    common.add_model_option(parser)
    common.add_store_options(parser)
    common.add_json_option(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.add and arguments.other_speech:
        raise SettingsError("--add only adds takes: to change the other speech, enrol again with --replace")
    if arguments.add and (arguments.until or arguments.uses):
        raise SettingsError("--add only adds takes: change a guest's limits with `edge-sv limit`")
    if arguments.takes and (arguments.count is not None or arguments.device):
        raise SettingsError("--count and --device are for the microphone: leave them out, or the files")
    if arguments.satellite and (arguments.takes or arguments.device):
        raise SettingsError("--satellite records the takes itself: leave it out, or the files and --device")
    if arguments.satellite and arguments.channel is not None:
        raise SettingsError("a satellite's channel is chosen by `serve`: give --channel to that")
    config = common.load_config(arguments)
    store = common.open_store(config, arguments)
    arguments.takes = common.recordings(arguments.takes, arguments)
    arguments.other_speech = common.recordings(arguments.other_speech, arguments)
    arguments.channel = config.channel
    if not arguments.add:
        common.check_new_labels(arguments)
        store.check_room(arguments.speaker, arguments.phrase, replace=arguments.replace)
    if not arguments.takes:
        voiceprint = _from_microphone(arguments, store, config.device)
    elif arguments.add:
        voiceprint = store.add_takes(arguments.speaker, arguments.phrase, arguments.takes, vouch=arguments.vouch)
    else:
        voiceprint = _enroll(arguments, store, arguments.takes)
    access = guests.access_of(store, store.get(voiceprint.speaker, voiceprint.phrase))  # it may have inherited limits
    if arguments.json:
        common.say_json(common.facts_of(voiceprint) | (access.facts if access.text else {}))
    else:
        common.say(
            f"Enrolled {voiceprint.speaker} from {len(voiceprint.flac_takes)} takes, "
            f"under the public label '{voiceprint.phrase}'.\nThe phrase is {common.strength_of(voiceprint)}."
        )
        for index in voiceprint.doubted_takes:
            common.say(
                f"Take {index + 1} may be another person's, so it teaches the words but not the voice. "
                "Add one more with --add; if they were in another mood or room, do that there, with --vouch."
            )
        if access.text:
            common.say(f"Access: {access.text}.")
    return DONE


def _enroll(arguments: argparse.Namespace, store: Store, takes: list[str] | list[Samples]) -> Voiceprint:
    voiceprint = enroll(
        takes,
        speaker=arguments.speaker,
        phrase=arguments.phrase,
        sample_rate=SAMPLE_RATE,
        model=store.model,
        other_speech=arguments.other_speech,
        vouch=arguments.vouch,
    )
    store.save(dataclasses.replace(voiceprint, limits=Limits(arguments.until, arguments.uses)), arguments.replace)
    return voiceprint


def _from_microphone(arguments: argparse.Namespace, store: Store, device: str | None) -> Voiceprint:
    from edge_sv.cli.guided import guide
    from edge_sv.device.audio.microphone import Microphone
    from edge_sv.engine.runtime import engine

    # Whatever can fail or take time comes before anybody is asked to speak.
    origins = store.get(arguments.speaker, arguments.phrase).origins if arguments.add else ()
    stored = len(origins)
    count = arguments.count if arguments.count is not None else 1 if arguments.add else MIN_TAKES
    if count < 1:
        raise SettingsError(f"--count must be 1 or more, not {count}")
    check_take_count(sum(not origin.is_learned for origin in origins) + count)
    for path in arguments.other_speech:
        read_samples(path, limit_s=MAX_OTHER_SPEECH_S)
    store.model.packed  # noqa: B018
    engine()

    def finish(takes: list[Samples]) -> Voiceprint:
        if not arguments.add:
            return _enroll(arguments, store, takes)
        try:
            return store.add_takes(
                arguments.speaker, arguments.phrase, takes, sample_rate=SAMPLE_RATE, vouch=arguments.vouch
            )
        except EnrollmentError as error:  # its index counts the stored takes too
            is_new = error.take is not None and error.take >= stored
            raise EnrollmentError(str(error), error.take - stored if error.take and is_new else None) from error

    if arguments.satellite:
        from edge_sv.cli.satellite import guide_satellite

        return guide_satellite(store, count, finish)
    with store.enrolling(), Microphone(device, arguments.channel) as microphone:
        return guide(microphone, store.model, count, finish, show_meter=not arguments.json)
