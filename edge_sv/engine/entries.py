"""The kernels that can be called from outside, with C linkage.

A signature has one letter for the result and one for each argument:
v nothing, p pointer, i 64-bit integer, d double. The compiler checks them against the kernels.
"""

PREFIX, PUBLIC_PREFIX = "edge_sv_private_", "edge_sv_"

# Short calls, which gain more from skipping the GIL's release than other threads lose.
HOLD_THE_GIL = ("feed", "round_samples")

# What only training and evaluation call. Libraries for devices leave them out.
TRAINING_ENTRIES = {
    "likelihoods": {"score_span": "vpppip", "s1_eta": "dddd", "t_norm": "dddddd"},
    "offline": {
        "mel_spectrogram": "vpppip",
        "unnormalize_speech": "vpp",
        "accumulate_em": "dppippp",
        "best_attempts": "vppipiip",
        "s1_eta_each": "vppidp",
        "t_norm_each": "vpppiddp",
    },
}

# What the rest of the Python side calls.
ENTRIES = {
    "stream": {
        "stream_size": "ipp",
        "start": "vppp",
        "reset": "vp",
        "feed": "ippi",
        "flush": "vp",
        "take_verdict": "ipp",
        "begin_recording": "vp",
        "end_recording": "vpp",
        "extract": "ippip",
        "score_frames": "vppipp",
        "search_scored": "vpp",
    },
    "enrollment": {
        "inspect_take": "ipppi",
        "add_take": "ipppi",
        "add_other_speech": "ipppi",
        "prepare_speech": "ipppi",
        "finish_enrollment": "ippp",
    },
    "api_checks": {"source_id": "i"},
    "decision": {"decide_each": "vppi", "crowd_threshold": "dpi", "set_threshold": "vp"},
    "labels": {"label_bytes": "ip", "hidden_point": "ip"},
    "channels": {"follow_channel": "ipppip", "give_channel": "ippip"},
    "scratch": {"enrollment_bytes": "ip", "link_enrollment": "vppp"},
    "prints": {"print_capacity": "ip", "is_whole_print": "ippi"},
    "takes": {"find_speech": "ipip", "locate_phrase": "ipppi"},
    "learning": {
        "is_close": "ip",
        "is_confident": "ip",
        "is_anchored": "ip",
        "describe_lesson": "vpiip",
        "choose_place": "ipp",
    },
    "passes": {"check_pass": "ipii"},
    "nesting": {"lies_inside": "ipii"},
    "pcm": {"round_samples": "dpip"},
    "replay": {"describe_sound": "vppiiip", "find_original": "ippii"},
    "guards": {
        "follow_clock": "ipiii",
        "rule_on": "iiiiii",
        "count_attempt": "ippiii",
        "take_back_failure": "vp",
        "is_passed": "iii",
        "surplus": "ipii",
    },
    "endings": {
        "note_gap": "vp",
        "is_look_due": "ipi",
        "follow_speech": "vppi",
        "is_overdue": "ipi",
        "share_of_speech": "dpd",
    },
    "progress": {"describe_progress": "vpp"},
}

# The C API of edge_sv.h.
PUBLIC_ENTRIES = {
    "api_checks": {"engine_id": "i"},
    "api_stream": {
        "state_size": "ipii",
        "init": "ipipii",
        "add_voiceprint": "ippi",
        "feed": "ippi",
        "flush": "ip",
        "reset": "ip",
        "next_decision": "ipp",
        "stream_status": "ipp",
        "verify": "ippip",
        "feature_count": "ip",
        "most_feature_rows": "ii",
        "features": "ippiipi",
    },
    "api_enrollment": {
        "enroll_size": "ii",
        "enroll_size_for": "ipii",
        "enroll_init": "ipipii",
        "enroll_take": "ippi",
        "enroll_vouch": "ipi",
        "voiceprint_capacity": "ip",
        "enroll_finish": "ippppi",
        "enroll_culprit": "ip",
    },
    "api_texts": {"error_text": "iipi", "reason_text": "iipi", "cause_text": "iipi"},
    "resampling": {"resampler_size": "ii"},
    "api_input": {"floats_to_pcm": "ipip", "resampler_init": "ipii", "resample": "ippipi"},
    "api_guide": {
        "guide_size": "ipiii",
        "guide_init": "ipipiii",
        "guide_feed": "ippi",
        "guide_gap": "ip",
        "guide_take": "ippi",
        "guide_status": "ipp",
        "guide_finish": "ippp",
    },
    "api_keys": {"key_describe": "ipip", "key_rebuild_size": "ipipi", "key_rebuild": "ipipipii"},
    "api_lock_setup": {
        "lock_size": "ipip",
        "lock_init": "ipipippiii",
        "lock_init_anew": "ipipipii",
        "lock_add_key": "ippi",
        "lock_adopt_key": "ippi",
        "lock_remove_key": "ippp",
    },
    "api_lock": {
        "lock_feed": "ippii",
        "lock_flush": "ipi",
        "lock_reset": "ip",
        "lock_unsaved": "ip",
        "lock_saved": "ipip",
        "lock_status": "ipip",
        "lock_clear_delay": "ip",
    },
    "api_learning": {"lock_lesson_size": "ip", "lock_lesson": "ippi", "learn": "ipi"},
}


def _symbols(prefix: str, entries: dict[str, dict[str, str]]) -> dict[str, tuple[str, str, str]]:
    return {
        prefix + name: (module, name, signature)
        for module, signatures in entries.items()
        for name, signature in signatures.items()
    }


# Each symbol, with its kernel's module, name and signature.
PUBLIC_SYMBOLS = _symbols(PUBLIC_PREFIX, PUBLIC_ENTRIES)  # for phones and browsers
DEVICE_SYMBOLS = PUBLIC_SYMBOLS | _symbols(PREFIX, ENTRIES)  # for boards, which may run the light runtime
SYMBOLS = DEVICE_SYMBOLS | _symbols(PREFIX, TRAINING_ENTRIES)  # of this machine's own engine
