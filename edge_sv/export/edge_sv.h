/* edge_sv: a pass-phrase voice lock. Link with libedge_sv.so, or with edge_sv.o and -lm.
 *
 * The library never allocates, and keeps no state of its own. You own all memory, aligned to 8 bytes
 * (64 is faster). A state must not move, and the bundle and voiceprints behind it must stay in
 * place, unchanged. States may share those; one state is for one thread at a time.
 * Init takes memory with any contents, but calloc's is best: pages that are never needed stay unused.
 * Audio is 16-bit mono PCM, counted in samples, at 16 kHz unless an init was given another rate.
 * Every function returns a negative edge_sv_error on failure. Treat each as "stay shut".
 *
 * To open something, make keys with edge_sv_guide_* and listen with edge_sv_lock_*. The functions
 * from "Verifying" on only score: they accept a recording, and let an impostor try for ever.
 */
#ifndef EDGE_SV_H
#define EDGE_SV_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum edge_sv_error {
    EDGE_SV_OK = 0,
    EDGE_SV_BAD_ARGUMENT = -1,      /* a null pointer, a count out of range, an unusable label */
    EDGE_SV_MISALIGNED = -2,
    EDGE_SV_TOO_SMALL = -3,         /* a buffer is */
    EDGE_SV_NOT_INITIALIZED = -4,   /* or its init failed, or it has moved */
    EDGE_SV_DAMAGED = -5,           /* not a whole bundle, voiceprint or key */
    EDGE_SV_OTHER_ENGINE = -6,      /* made for another version of the library */
    EDGE_SV_OTHER_MODEL = -7,       /* a voiceprint of another model than the bundle's */
    EDGE_SV_NO_VOICEPRINTS = -8,
    EDGE_SV_FULL = -9,              /* no spare place for a voiceprint */
    EDGE_SV_DECISION_WAITING = -10, /* call edge_sv_next_decision first */
    EDGE_SV_NEEDS_RESET = -11,      /* between edge_sv_feed and edge_sv_features */
    EDGE_SV_BAD_RATE = -12,         /* see edge_sv_resampler_size */
    EDGE_SV_UNSAVED = -13,          /* save the lock's block and call edge_sv_lock_saved first */
    EDGE_SV_BLOCK_MISSING = -14,    /* the saved block is null or empty */
    EDGE_SV_BLOCK_DAMAGED = -15,
    EDGE_SV_NEWER_FORMAT = -16,     /* a block or key of a newer library */
    EDGE_SV_NO_SUCH_KEY = -17,

    /* Why enrolment refuses a take. */
    EDGE_SV_SILENT = -101,
    EDGE_SV_CLIPPED = -102,
    EDGE_SV_TOO_SHORT = -103,       /* too little speech to be safe */
    EDGE_SV_TOO_LONG = -104,
    EDGE_SV_INTERRUPTED = -105,     /* a long pause, or more than the phrase */
    EDGE_SV_REPEATED = -106,        /* the same recording as an earlier take */
    EDGE_SV_DIFFERENT = -107,       /* one says something else: see edge_sv_enroll_culprit */
    EDGE_SV_TOO_FEW_TAKES = -108,
    EDGE_SV_TOO_MANY_TAKES = -109,
    EDGE_SV_NOT_SPEECH = -110,
    EDGE_SV_OTHER_VOICE = -111,     /* one is another person's: see edge_sv_enroll_culprit */
    EDGE_SV_UNCLEAR = -112,         /* too much noise or echo to tell voices apart */
    EDGE_SV_NARROW = -113,          /* too narrow a band for that */
    EDGE_SV_NOTHING_HEARD = -114,   /* no phrase with a pause after it, in 30 s */
    EDGE_SV_BROKEN = -115           /* audio was lost during it */
};

enum edge_sv_reason {
    EDGE_SV_ACCEPTED = 0,
    EDGE_SV_NO_SPEECH = 1,
    EDGE_SV_TOO_NOISY = 2,
    EDGE_SV_WRONG_PHRASE = 3,
    EDGE_SV_WRONG_VOICE = 4,

    /* Only from a lock. */
    EDGE_SV_REPLAY = 5,             /* a recording of a take or of an earlier attempt */
    EDGE_SV_LOCKED_OUT = 6,         /* during a delay; its scores are withheld */
    EDGE_SV_SAVED_TOO_LATE = 7      /* an acceptance whose block took over 10 s to save */
};

/* What was wrong with the sound of a rejected attempt. Show it to the owner, never to whoever is at the door. */
enum edge_sv_cause {
    EDGE_SV_CAUSE_NONE = 0,
    EDGE_SV_CAUSE_NOISE = 1,
    EDGE_SV_CAUSE_ECHO = 2,            /* or noise that comes and goes */
    EDGE_SV_CAUSE_CLIPPING = 3,
    EDGE_SV_CAUSE_FAINTNESS = 4,
    EDGE_SV_CAUSE_NARROW_BAND = 5,     /* narrower than the takes' */
    EDGE_SV_CAUSE_PRONUNCIATION = 6    /* the phrase, but with a part unclear or missing */
};

#define EDGE_SV_LABEL_BYTES 448

typedef struct {
    int64_t accepted;                  /* 1 or 0 */
    int64_t reason;                    /* an edge_sv_reason; -1 if there was no decision */
    int64_t start_sample, end_sample;  /* at 16 kHz, since the last reset */
    float score, threshold;            /* the threshold rises with the number of people */
    float hmm, gmm, ubm, s1_eta;       /* like the score, minus infinity if nothing could be scored */
    int64_t cause;                     /* an edge_sv_cause */
    char speaker[EDGE_SV_LABEL_BYTES]; /* both empty unless accepted */
    char phrase[EDGE_SV_LABEL_BYTES];
} edge_sv_decision;

/* For a screen. Nothing here takes part in a decision. */
typedef struct {
    int64_t hearing;                   /* 1 while there is sound. For a guide: once speech has started */
    int64_t wait_ms;                   /* a lock: what is left of the delay */
    int64_t failures;                  /* a lock: in a row */
    int64_t takes;                     /* a guide: how many it has kept */
    float level, level_db;             /* of the last 30 ms: 0 to 1 for a meter, and from full scale */
    float progress;                    /* 0 to 1: how far through a phrase the speech has come */
    float hmm, gmm, ubm;               /* log-likelihoods of the last frame; 0 unless it is hearing */
    float threshold;
} edge_sv_status;

/* Differs between any two libraries that cannot read each other's bundles and voiceprints. */
int64_t edge_sv_engine_id(void);

/* English for an edge_sv_error, edge_sv_reason or edge_sv_cause. Each writes at most `room` bytes, the last
 * a zero, and returns the length. EDGE_SV_TEXT_BYTES holds any. A refusal's text says what the speaker can do. */
#define EDGE_SV_TEXT_BYTES 192
int64_t edge_sv_error_text(int64_t error, char *text, int64_t room);
int64_t edge_sv_reason_text(int64_t reason, char *text, int64_t room);
int64_t edge_sv_cause_text(int64_t cause, char *text, int64_t room);

/* ---- Making a key ----
 *
 * A key is one person's phrase: its labels, its takes, those learned since, and the voiceprint made of them.
 * It holds the phrase in the owner's voice, so store it as a secret. Every later library reads it.
 *
 * A call that makes a key leaves it in the first bytes of its working memory, wipes the rest, and returns its
 * size. Copy it out or `realloc`. Such a call is slow, so keep it off the audio thread. */

/* A guide listens for 3 to 20 takes, and finds where each ends. Do not feed a lock meanwhile. */
int64_t edge_sv_guide_size(const void *bundle, int64_t bundle_size, int64_t takes, int64_t sample_rate);
int64_t edge_sv_guide_init(void *guide, int64_t guide_size, const void *bundle, int64_t bundle_size, int64_t takes,
                           int64_t sample_rate);

/* The microphone's next samples, up to a second of them. Returns 0 while the take goes on, 1 when it has ended
 * and is kept, or a refusal (-101 and below). After a refusal show its text and go on feeding.
 * With all the takes kept it returns EDGE_SV_FULL. It runs a network, so call it from no real-time callback. */
int64_t edge_sv_guide_feed(void *guide, const int16_t *pcm, int64_t count);

/* Audio was lost here. A take that it falls into is refused as EDGE_SV_BROKEN. */
int64_t edge_sv_guide_gap(void *guide);

/* In place of edge_sv_guide_feed: one whole recording of up to 30 s. Returns 1 or a refusal. */
int64_t edge_sv_guide_take(void *guide, const int16_t *pcm, int64_t count);

int64_t edge_sv_guide_status(const void *guide, edge_sv_status *status);

/* Makes the key. Labels are as for edge_sv_enroll_finish, and are checked first: with good ones and too few takes
 * it returns EDGE_SV_TOO_FEW_TAKES and changes nothing. If it refuses a take, that one is dropped: go on feeding, and
 * finish again. */
int64_t edge_sv_guide_finish(void *guide, const char *speaker, const char *phrase);

typedef struct {
    int64_t takes;                     /* all of them */
    int64_t learned;                   /* of those */
    int64_t reserved[6];
    char speaker[EDGE_SV_LABEL_BYTES];
    char phrase[EDGE_SV_LABEL_BYTES];
} edge_sv_key_info;

int64_t edge_sv_key_describe(const void *key, int64_t key_size, edge_sv_key_info *info);

/* Makes the key anew for this library and model, from all its takes. With `forgetting` 1, without the learned. */
int64_t edge_sv_key_rebuild_size(const void *bundle, int64_t bundle_size, const void *key, int64_t key_size);
int64_t edge_sv_key_rebuild(void *work, int64_t work_size, const void *bundle, int64_t bundle_size, const void *key,
                            int64_t key_size, int64_t forgetting);

/* ---- The lock ----
 *
 * The verifier behind a growing delay and a replay guard. What they remember is one block of bytes, which you
 * store. It has fingerprints and no audio, and every later library reads it. A decision comes only out of
 * edge_sv_lock_saved, so after each call that changes the lock:
 *
 *     while ((size = edge_sv_lock_unsaved(lock)) > 0) {
 *         if (!replace_file_and_sync(path, EDGE_SV_LOCK_BLOCK(lock), size)) return;  // it stays shut
 *         if (edge_sv_lock_saved(lock, now_ms(), &decision) == 1 && decision.accepted) open_the_door();
 *     }
 *
 * `now_ms` is by a clock that nobody can set: CLOCK_BOOTTIME, elapsedRealtime(), performance.now().
 * One block serves one lock at a time. */

/* A field that is 0 has its default, and a null pointer stands for all zeros. */
typedef struct {
    int64_t sample_rate;               /* 16000 */
    int64_t keys;                      /* 4: room beside the bundle's voiceprints */
    int64_t kept_accepted;             /* 256, up to 4096: attempts in the owner's voice that cannot be replayed */
    int64_t kept_rejected;             /* 64, up to 4096. Each of either kind adds 6.5 KB to the block */
    int64_t failures;                  /* 5, up to 100: in a row, that bring the first delay */
    int64_t first_delay_ms;            /* 10000, from 100 to 900000. It doubles with each further failure */
    int64_t longest_delay_ms;          /* 300000, likewise */
    int64_t no_learning;               /* 1: never offer a lesson */
} edge_sv_lock_settings;

int64_t edge_sv_lock_size(const void *bundle, int64_t bundle_size, const edge_sv_lock_settings *settings);

/* `block` is what you saved last. It is copied. If it is missing or damaged the lock stays shut.
 * `boot` is any number that changes whenever the clock starts again, such as a count of boots. When it has
 * changed, or is 0 because you have none, or the clock has gone back, a delay starts again in full. */
int64_t edge_sv_lock_init(void *lock, int64_t lock_size, const void *bundle, int64_t bundle_size,
                          const edge_sv_lock_settings *settings, const void *block, int64_t block_size,
                          int64_t boot, int64_t now_ms);

/* With nothing remembered, so recordings of earlier attempts work again. Call it before the first enrolment, or
 * when the owner has proved who they are in another way: never just because edge_sv_lock_init failed. */
int64_t edge_sv_lock_init_anew(void *lock, int64_t lock_size, const void *bundle, int64_t bundle_size,
                               const edge_sv_lock_settings *settings, int64_t boot, int64_t now_ms);

/* Listen for a key, or for a voiceprint of edge_sv_enroll_finish, in place of any with the same labels. It must
 * stay in place until it is replaced or removed. Its takes cannot be replayed from now on, even after that, so
 * add a new key and save the block before you store the key. Resets the stream.
 * After an update it returns EDGE_SV_OTHER_ENGINE or EDGE_SV_OTHER_MODEL: call edge_sv_key_rebuild. */
int64_t edge_sv_lock_add_key(void *lock, const void *key, int64_t key_size);
int64_t edge_sv_lock_remove_key(void *lock, const char *speaker, const char *phrase);

/* The next samples, any number. Returns how many it took: it stops early after an attempt. Then save, and feed
 * the rest. While anything is unsaved it returns EDGE_SV_UNSAVED. */
int64_t edge_sv_lock_feed(void *lock, const int16_t *pcm, int64_t count, int64_t now_ms);

/* When the microphone stops: decide on what has been heard. Then save. */
int64_t edge_sv_lock_flush(void *lock, int64_t now_ms);

/* After any gap in the audio: forget the stream and a waiting decision. The guards forget nothing. */
int64_t edge_sv_lock_reset(void *lock);

/* The size of the block if it has to be saved, else 0. The block lies in the lock's memory. */
int64_t edge_sv_lock_unsaved(void *lock);
#define EDGE_SV_LOCK_BLOCK_OFFSET 64
#define EDGE_SV_LOCK_BLOCK(lock) ((const void *)((const char *)(lock) + EDGE_SV_LOCK_BLOCK_OFFSET))

/* Say that the block is safely stored. Returns 1 and fills in the decision that waited for that, or 0 if none did.
 * If the block has changed since edge_sv_lock_unsaved, it returns 0 and has to be saved again. */
int64_t edge_sv_lock_saved(void *lock, int64_t now_ms, edge_sv_decision *decision);

int64_t edge_sv_lock_status(void *lock, int64_t now_ms, edge_sv_status *status);

/* Forget the failures, when the owner has proved who they are in another way. Then save. */
int64_t edge_sv_lock_clear_delay(void *lock);

/* ---- Learning ----
 *
 * Some accepted attempts become takes of their key, so that it follows its owner's voice and room. A bundle's
 * voiceprints have no audio, and do not learn. After an acceptance: */

/* 1. Bytes of working memory for its lesson, or 0 if it has none. */
int64_t edge_sv_lock_lesson_size(const void *lock);

/* 2. Move the lesson there. This is quick. */
int64_t edge_sv_lock_lesson(void *lock, void *work, int64_t work_size);

/* 3. On any thread, while the lock goes on listening. It reads the bundle and all the keys that the lock had in
 * step 2, so free none meanwhile. `time_s` is since 1970. Makes a key, or returns 0 if it is not sure enough of
 * the voice or has learned enough today. */
int64_t edge_sv_learn(void *work, int64_t time_s);

/* 4. As edge_sv_lock_add_key; then save, and store the new key in place of the old. If that has been replaced or
 * removed since step 2, it returns EDGE_SV_NO_SUCH_KEY: drop the new one. */
int64_t edge_sv_lock_adopt_key(void *lock, const void *key, int64_t key_size);

/* ---- Other input ---- */

/* Floats from -1 to 1, as a browser gives them, to PCM. Returns EDGE_SV_BAD_ARGUMENT for a NaN or one beyond 8. */
int64_t edge_sv_floats_to_pcm(const float *floats, int64_t count, int16_t *pcm);

/* To 16 kHz, for the functions below: a lock and a guide have their own. The rates are those of sound cards:
 * 8000, 11025, 16000, 22050, 24000, 32000, 44100, 48000, 88200, 96000, 176400, 192000, and others as round. */
int64_t edge_sv_resampler_size(int64_t sample_rate);
int64_t edge_sv_resampler_init(void *resampler, int64_t resampler_size, int64_t sample_rate);

/* The next samples, any number. `room` is at least count * 16000 / sample_rate + 1. Returns how many it wrote. */
int64_t edge_sv_resample(void *resampler, const int16_t *pcm, int64_t count, int16_t *resampled, int64_t room);

/* ---- Verifying, with no guards ---- */

/* Bytes of state for a bundle from `edge-sv export bundle`, with room for `spare` more voiceprints. */
int64_t edge_sv_state_size(const void *bundle, int64_t bundle_size, int64_t spare);
int64_t edge_sv_init(void *state, int64_t state_size, const void *bundle, int64_t bundle_size, int64_t spare);

/* Listen for one from edge_sv_enroll_finish as well. Resets the stream. To drop one, init again. */
int64_t edge_sv_add_voiceprint(void *state, const void *voiceprint, int64_t size);

/* The next samples, any number. Returns how many it took: it stops early when a decision is ready.
 * Then take the decisions and feed the rest. */
int64_t edge_sv_feed(void *state, const int16_t *pcm, int64_t count);

/* Returns 1 and fills in the decision, or 0 if none is waiting. */
int64_t edge_sv_next_decision(void *state, edge_sv_decision *decision);

/* At the end of a stream: decide on what has been heard. Take the decisions afterwards. */
int64_t edge_sv_flush(void *state);

/* Forget the stream, waiting decisions included. */
int64_t edge_sv_reset(void *state);

int64_t edge_sv_stream_status(const void *state, edge_sv_status *status);

/* The best attempt in one whole recording; there is always a decision. Resets the stream. */
int64_t edge_sv_verify(void *state, const int16_t *pcm, int64_t count, edge_sv_decision *decision);

/* ---- Features alone, for the graph of `edge-sv export onnx` ---- */

int64_t edge_sv_feature_count(const void *state); /* floats in a row */
int64_t edge_sv_most_feature_rows(int64_t count); /* the room that `count` samples need */

/* In place of edge_sv_feed. Writes a row for every 20 ms while there is sound, and returns their
 * number. `last` is 1 at the end of a stream, else 0. */
int64_t edge_sv_features(void *state, const int16_t *pcm, int64_t count, int64_t last, float *rows, int64_t room);

/* ---- Enrolling a bare voiceprint ---- */

/* Bytes of working memory for up to that many takes, 3 to 20. The second has room for any shipped
 * model; the first is exact, and serves any model. */
int64_t edge_sv_enroll_size_for(const void *bundle, int64_t bundle_size, int64_t takes);
int64_t edge_sv_enroll_size(int64_t takes);

/* A voiceprint holds no audio and fits one library and model. So keep the takes, as a secret, and
 * after an update enrol them again with `rebuilding` 1, which does not refuse what passed before. */
int64_t edge_sv_enroll_init(void *work, int64_t work_size, const void *bundle, int64_t bundle_size,
                            int64_t rebuilding);

/* One recording of the phrase, up to 30 s. A refused take is left out: ask for it again. */
int64_t edge_sv_enroll_take(void *work, const int16_t *pcm, int64_t count);

/* With 1, the owner vouches for the takes that follow. Without it, one that sounds like another person's is refused
 * as EDGE_SV_OTHER_VOICE or, in doubt, teaches the words but not the voice. So vouch for the same takes in a rebuild. */
int64_t edge_sv_enroll_vouch(void *work, int64_t vouching);

/* Bytes that any voiceprint fits in. */
int64_t edge_sv_voiceprint_capacity(const void *work);

/* Writes the voiceprint, wipes the working memory, and returns the voiceprint's size. Labels are UTF-8,
 * 1 to 100 characters and none a control or needlessly invisible; `phrase` is a public label, never the words. */
int64_t edge_sv_enroll_finish(void *work, const char *speaker, const char *phrase, void *voiceprint,
                              int64_t capacity);

/* After edge_sv_enroll_finish refuses a take: which of the kept takes, from 0. Init again and replace that one. */
int64_t edge_sv_enroll_culprit(const void *work);

#ifdef __cplusplus
}
#endif

#endif
