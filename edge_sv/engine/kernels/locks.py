"""Inside a lock in C: keeping its voiceprints' takes in the block, and putting an attempt through the guards."""

from edge_sv.engine.kernels.api_checks import check_tag
from edge_sv.engine.kernels.api_stream import blank, describe
from edge_sv.engine.kernels.blocks import (
    LAST_NUMBER,
    add_slot,
    drop_oldest,
    renew,
    same_fingerprint,
    seal_block,
    slot_at,
)
from edge_sv.engine.kernels.casts import as_bytes, as_fingerprints, as_verdicts
from edge_sv.engine.kernels.guards import count_attempt, follow_clock, is_passed, rule_on
from edge_sv.engine.kernels.jit import kernel
from edge_sv.engine.kernels.replay import describe_sound, find_original
from edge_sv.engine.kernels.resampling import reset_resampler
from edge_sv.engine.kernels.stream import take_verdict
from edge_sv.engine.layout.api import BAD_ARGUMENT, OK, Outcome, SealedPrint
from edge_sv.engine.layout.guards import CONTEXT, LESSON_MARGIN, LOCKED_OUT, STANDS
from edge_sv.engine.layout.lock import BACKLOG, IN_KEY, LockSession, LockState
from edge_sv.engine.layout.saved import FAILED, PASSED, TAKE
from edge_sv.engine.layout.state import NO_CAUSE

TAG = int.from_bytes(b"edgesv:D", "little")


@kernel
def check_lock(session: LockSession) -> int:
    return check_tag(as_bytes(session), TAG)


@kernel
def check_time(now_ms: int) -> int:
    return OK if 0 <= now_ms <= LAST_NUMBER else BAD_ARGUMENT


@kernel
def note_change(lock: LockState) -> None:
    """Of the block, which has to be saved if it differs."""
    block, before = lock.block[0], lock.block[0].seal.checksum
    seal_block(block)
    lock.revision += block.seal.checksum != before


@kernel
def forget_audio(lock: LockState) -> None:
    lock.heard = 0
    reset_resampler(lock.resampler[0])


@kernel
def retire_takes(lock: LockState) -> None:
    """Those of voiceprints that have gone are remembered like accepted attempts from now on."""
    block, verifier = lock.block[0], lock.verifier[0]
    for index in range(block.count):
        slot, in_use = slot_at(block, index), False
        for owner in range(verifier.bank.count if slot.kind == TAKE else 0):
            sealed = verifier.owners[owner].to[0]
            for take in range(sealed.voice[0].takes):
                in_use = in_use or same_fingerprint(slot.fingerprint, sealed.fingerprints[take]) != 0
        if slot.kind == TAKE and not in_use:
            renew(block, slot, PASSED)
    drop_oldest(block, lock.rules)


@kernel
def remember_takes(lock: LockState, sealed: SealedPrint) -> None:
    """Of a voiceprint that the lock has now. Others are retired as late as can be: their keys may be yet to come."""
    block, lock.has_new_takes = lock.block[0], True
    for take in range(sealed.voice[0].takes):
        index = 0
        while index < block.count and not same_fingerprint(
            slot_at(block, index).fingerprint, sealed.fingerprints[take]
        ):
            index += 1
        if index < block.count:
            slot_at(block, index).kind = TAKE
            continue
        if block.count + 1 == lock.capacity:
            retire_takes(lock)
        add_slot(block, TAKE, sealed.fingerprints[take])


@kernel
def is_replay(lock: LockState) -> bool:
    """Fingerprint the last verdict's attempt, and look for its original."""
    verifier, block = lock.verifier[0], lock.block[0]
    start, end = verifier.verdict.start_sample, verifier.verdict.end_sample
    first = max(start - CONTEXT, lock.heard - BACKLOG, 0)
    count = max(min(end + CONTEXT, lock.heard) - first, 0)
    for at in range(count):
        lock.attempt[at] = lock.backlog[(first + at) % BACKLOG]
    lock.lesson_start, lock.lesson_end = max(start - first - LESSON_MARGIN, 0), min(end - first + LESSON_MARGIN, count)
    filterbank = verifier.bundle[0].model[0].front.filterbank
    describe_sound(filterbank, lock.attempt, count, start - first, end - first, lock.sound)
    genuine = 0
    for index in range(block.count):
        slot = slot_at(block, index)
        place = block.count - 1 - (index - genuine) if slot.kind == FAILED else genuine
        lock.links[place].to, genuine = as_fingerprints(slot.fingerprint), genuine + (slot.kind != FAILED)
    return find_original(lock.sound, lock.links, block.count, genuine) >= 0


@kernel
def refuse(outcome: Outcome, reason: int) -> None:
    """During a delay the scores go too, or they would let an impostor practise."""
    start, end, threshold = outcome.start_sample, outcome.end_sample, outcome.threshold
    score, hmm, gmm, ubm, s1_eta = outcome.score, outcome.hmm, outcome.gmm, outcome.ubm, outcome.s1_eta
    blank(outcome)
    outcome.reason, outcome.cause = reason, NO_CAUSE
    outcome.start_sample, outcome.end_sample, outcome.threshold = start, end, threshold
    if reason != LOCKED_OUT:
        outcome.score, outcome.hmm, outcome.gmm, outcome.ubm, outcome.s1_eta = score, hmm, gmm, ubm, s1_eta


@kernel
def guard_next(lock: LockState, now_ms: int) -> bool:
    """Put the stream's next verdict through the guards, if it has one. The outcome waits for the block to be saved."""
    verifier, block = lock.verifier[0], lock.block[0]
    if not take_verdict(verifier.stream[0], as_verdicts(verifier.verdict)):
        return False
    accepted, replayed, index = verifier.verdict.accepted != 0, is_replay(lock), verifier.verdict.print_index
    ruling = rule_on(accepted, False, follow_clock(block.delay, True, now_ms, now_ms), replayed, False)
    count_attempt(block.delay, lock.rules, accepted, ruling, now_ms)
    if lock.has_new_takes:
        retire_takes(lock)
    add_slot(block, PASSED if is_passed(accepted, replayed) else FAILED, lock.sound.fingerprint)
    drop_oldest(block, lock.rules)
    seal_block(block)
    blank(lock.outcome)
    describe(verifier, lock.outcome)
    if ruling != STANDS:
        refuse(lock.outcome, ruling)
    lock.lesson_of = index if lock.outcome.accepted and lock.learns and lock.holders[index].kind == IN_KEY else -1
    lock.revision, lock.has_new_takes, lock.is_waiting, lock.decided_ms = lock.revision + 1, False, True, now_ms
    return True
