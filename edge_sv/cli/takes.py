"""`edge-sv takes`"""

import argparse

from edge_sv.cli import DONE, common, guests
from edge_sv.cli.columns import in_columns
from edge_sv.device.store import Store
from edge_sv.engine.layout.sizes import MIN_TAKES
from edge_sv.errors import SettingsError
from edge_sv.scoring.enrollment import without_takes
from edge_sv.scoring.history import ADDED, CONFIRMED
from edge_sv.scoring.voiceprint import Voiceprint


def add_arguments(parser: argparse.ArgumentParser) -> None:
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--remove", type=int, metavar="N", help="remove take number N")
    action.add_argument("--forget", action="store_true", help="remove every take that was learned or confirmed")
    guests.add_person_options(parser, phrase=True)


def run(arguments: argparse.Namespace) -> int:
    store, speaker, phrase = guests.open_person(arguments)
    voiceprints = store.of_person(speaker, phrase)
    if arguments.forget:
        for one in voiceprints:
            store.kept.forget(one.speaker, one.phrase)
            _remove(store, one, [index for index, origin in enumerate(one.origins) if origin.is_learned], arguments)
    elif arguments.remove is not None:
        if len(voiceprints) > 1:
            labels = ", ".join(one.phrase for one in voiceprints)
            raise SettingsError(f"{speaker} has several phrases: choose one of {labels} with --phrase")
        _remove(store, voiceprints[0], _chosen(voiceprints[0], arguments.remove), arguments)
    else:
        _show(voiceprints, arguments.json)
    return DONE


def _chosen(voiceprint: Voiceprint, number: int) -> list[int]:
    origins = voiceprint.origins
    if not 1 <= number <= len(origins):
        raise SettingsError(f"{voiceprint.speaker} has takes 1 to {len(origins)}, and no take {number}")
    if not origins[number - 1].is_learned and sum(not origin.is_learned for origin in origins) <= MIN_TAKES:
        raise SettingsError(f"{MIN_TAKES} enrolled takes must stay: first add another, with `edge-sv enroll --add`")
    gone = origins[number - 1]
    if gone.kind not in (ADDED, CONFIRMED):
        return [number - 1]
    # If it was a stranger's, so may be whatever the lock has learned by itself since.
    return [number - 1, *(index for index in range(number, len(origins)) if not origins[index].is_answered_for)]


def _remove(store: Store, voiceprint: Voiceprint, indices: list[int], arguments: argparse.Namespace) -> None:
    rest = without_takes(voiceprint, indices)
    if indices:
        store.update(voiceprint, rest)
    if arguments.json:
        common.say_json(common.facts_of(rest) | {"removed": len(indices)})
    else:
        count = common.count_of(len(indices), "take")
        common.say(f"Removed {count} of {rest.speaker}, {rest.phrase}. {len(rest.origins)} are left.")


def _show(voiceprints: list[Voiceprint], as_json: bool) -> None:
    rows = [["PHRASE LABEL", "TAKE", "DATE", "ORIGIN", "SOURCE"]]
    for one in voiceprints:
        for number, origin in enumerate(one.origins, 1):
            date = "unknown" if origin.time is None else common.local_time(origin.time)
            is_doubted = number - 1 in one.doubted_takes
            kind = origin.kind + (", doubted" if is_doubted else ", vouched for" if origin.vouched else "")
            rows.append([one.phrase, str(number), date, kind, origin.source or ""])
            if as_json:
                facts = {"take": number, "time": origin.time, "origin": origin.kind, "source": origin.source}
                facts |= {"doubted": is_doubted, "vouched": origin.vouched}
                common.say_json({"speaker": one.speaker, "phrase": one.phrase} | facts)
    if not as_json:
        common.say("\n".join(in_columns(rows)))
