/* The store: an engine whose changes go to the log and to checkpoints, and come back at start-up.
 * One thread at a time. A turn of the host's loop:
 *
 *   store_set_time, then run requests on store_engine()
 *   store_commit            writes their effects as one frame
 *   store_commit_point      send the replies whose client's `awaited` it has reached
 *   store_tick              background work; it can give clients output and commit more
 *   wait                    for clients or store_wake_fd, no longer than the tick said
 *
 * A full, unwritable or removed folder is not a failure: writes are refused before they are
 * applied, and resume by themselves. A failed sync of the log is final: nothing more is committed,
 * store_commit and store_tick fail from then on, and the host must drop the replies that it holds
 * and close. */
#pragma once

#include "engine/engine.h"
#include "recovery/recover.h"
#include "store/settings.h"
#include "store/space.h"

/* The error reply to a write that the disk cannot take is this, as in Redis, and the cause. */
#define STORE_DISK_REFUSAL "MISCONF Errors writing to the AOF file: "

struct store;

struct store_options {
    const struct store_settings *settings;         /* copied */
    const struct engine_settings *engine_settings; /* copied */
    struct observer observer; /* hears what was recovered, and of checkpoints and a full disk */
    bool memory_only;         /* no folder at all */
    const char *redis_dir;    /* where else Redis's files may be, or NULL */

    const struct platform *platform; /* copied; NULL for the system's */
    struct fs *fs;                   /* borrowed until close; NULL to open `settings->dir` */
};

/* Locks the folder, creating it if need be, and recovers its data or takes over Redis's
 * (recovery/redis_files.h). A refusal writes nothing but LOCK. With the log and `save` both off, a
 * folder that cannot be written is just loaded, and the store is then in memory only.
 *   STATUS_BUSY     another store has the folder
 *   STATUS_DAMAGED  the message names the file, the offset and the cairn-recover command to use */
MUST_USE enum status store_open(const struct store_options *options, struct store **out,
                                struct error *err);

enum store_final_checkpoint {
    STORE_SAVE_IF_NEEDED, /* if the log lacks changes or the dump is stale: see saves.c */
    STORE_SAVE,
    STORE_NO_SAVE,
};

/* For a clean end: gives up a checkpoint under way, perhaps takes a last one, and syncs the log.
 * After success only store_commit_point and store_close may follow. After a failure that is not
 * final (store_failure), the store can go on. Once a script has written, it takes no checkpoint. */
MUST_USE enum status store_shutdown(struct store *s, enum store_final_checkpoint checkpoint,
                                    struct error *err);
/* Without store_shutdown this is as good as a kill. The engine's clients must be gone. Accepts
 * NULL. */
void store_close(struct store *s);

/* The same for the store's whole life. Its `listener` and `settings` are the host's to change. */
struct engine *store_engine(const struct store *s);

/* Gives the engine the clock's time. */
void store_set_time(struct store *s);
/* With `may_block` the host has nothing else to do, as with a lone client, and a sync that
 * `always` needs runs here rather than on the worker. Effects that the disk has no room for stay
 * in memory, uncommitted, and are retried. Cheap when there are none. */
MUST_USE enum status store_commit(struct store *s, bool may_block, struct error *err);
/* The one meaning of "committed": written, and synced if the policy demands it. A write that a full
 * disk keeps in memory is just one whose commit is late. */
struct commit_point store_commit_point(const struct store *s);

/* For a host that chooses the moment of each sync that replies wait for: see aof/writer.h. */
void store_leave_syncs_to_host(struct store *s);
struct sync_state store_sync_state(const struct store *s);
MUST_USE enum status store_start_sync(struct store *s, enum sync_place place, struct error *err);

/* Sets the time, does about a millisecond of what is due (engine_tick, checkpoints) and commits.
 * Call it on every turn, and again within `*wait_ms`, which is from 0 to AOF_POLL_MS. This and
 * store_commit may be called while a script is interrupted, and then only attend to syncs. */
MUST_USE enum status store_tick(struct store *s, int *wait_ms, struct error *err);

/* Readable when a worker has finished something. Then call store_clear_wake and store_tick. */
int store_wake_fd(const struct store *s);
void store_clear_wake(struct store *s); /* Any thread may call these three. */
void store_wake(struct store *s);       /* Makes it readable. */

/* Why the store has failed for good, or NULL. */
const char *store_failure(const struct store *s);

/* To change settings: setting_parse on this struct, then store_apply_settings. If that fails, put
 * the old values back and apply them. */
struct store_settings *store_settings(struct store *s);
MUST_USE enum status store_apply_settings(struct store *s, struct error *err);

/* For WAITAOF: note `effects.lsn`, request a sync, and wait until the synced LSN reaches it. */
void store_request_sync(struct store *s);
uint64_t store_synced_lsn(const struct store *s);
/* Commits and syncs before returning, under any policy. STATUS_FULL if effects are left over. */
MUST_USE enum status store_sync(struct store *s, struct error *err);

/* For BGREWRITEAOF, even inside a transaction: a checkpoint starts at the next tick, or
 * after the one under way. STATUS_INVALID without a folder. */
MUST_USE enum status store_request_checkpoint(struct store *s, struct error *err);
/* Takes a checkpoint before returning, after finishing any that is under way. It may be
 * called from a command's handler; STATUS_BUSY if the current unit has changed something. */
MUST_USE enum status store_checkpoint(struct store *s, struct error *err);
/* The same two for BGSAVE and SAVE, which also write the dump. If only that fails, the checkpoint
 * stands. */
MUST_USE enum status store_request_save(struct store *s, struct error *err);
MUST_USE enum status store_save(struct store *s, struct error *err);
/* For DEBUG RELOAD: loads the dump into a second engine, and fails unless that is equal. */
MUST_USE enum status store_verify_dump(struct store *s, bool saves_first, struct error *err);

/* For INFO and LASTSAVE. */
struct store_info {
    struct recovery_report recovery;
    uint64_t lsn, committed_lsn, synced_lsn;

    enum aof_logging logging;
    struct aof_writer_stats log;
    uint64_t log_bytes;     /* since the last checkpoint's cut */
    uint64_t pending_bytes; /* of effects not yet written */
    enum space_state disk_state;
    bool disk_full; /* writes are being refused */
    uint64_t refused_writes;
    uint64_t spares_removed; /* times that a lack of room put older checkpoints at stake */

    struct history_info {
        uint64_t oldest_lsn;             /* The data can be rebuilt as of this and any later one. */
        int64_t oldest_ms;               /* Unix time of the first write after it, or now */
        uint64_t log_bytes;              /* all of it */
        uint64_t base_count, base_bytes; /* of the checkpoints before the newest */
        uint64_t flushes_apart;          /* stretches before `oldest_lsn` that stay for a flush */
    } history;

    struct checkpoint_info {
        bool running, scheduled;
        int64_t running_ms;
        uint64_t keys_done, keys_total; /* of the one that is running */
        uint64_t completed, failed;     /* since open */
        uint64_t failures_in_a_row;     /* 0 if the last one succeeded */
        const char *last_error;         /* empty then; good until the next call on the store */
        int64_t last_duration_ms;       /* -1 before the first */

        bool exists; /* the rest is about the last good one */
        uint64_t lsn, size_bytes;
        int64_t time_ms; /* Unix time; without a checkpoint, that of opening */
        uint64_t changes_since;
    } checkpoint;

    /* Of saves in Redis's sense. One with a dump succeeds when that is in place. */
    struct save_info {
        bool running, scheduled;
        int64_t running_ms, last_duration_ms; /* the second is -1 before the first */
        uint64_t completed, failures_in_a_row;
        int64_t time_ms; /* of the last good one; at first, as the checkpoint's */
        uint64_t changes_since;
    } save;
};

struct store_info store_info(const struct store *s);
struct histogram store_sync_durations(const struct store *s); /* of the log, since open */
