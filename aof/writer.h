/* Appends to the log, and says which LSNs may be acknowledged. One thread calls it; syncs run on a
 * worker of its own. A turn of the host's loop:
 *
 *   aof_writer_reserve      before each write is applied
 *   aof_writer_append       once for the batch; from here on it survives a kill
 *   aof_writer_poll         starts whichever sync is due
 *   aof_writer_committed_lsn replies up to this LSN may go out
 *
 * STATUS_FULL means that the disk refused something, for lack of room or for the reason in the
 * message; the call may be retried. STATUS_IO is a failed sync, and final: the files' contents are
 * unknown, no further LSN is committed, and every later call fails the same way. */
#pragma once

#include "aof/repair.h"
#include "base/clock.h"
#include "base/histogram.h"
#include "base/worker.h"

struct aof_writer;

enum aof_policy { AOF_ALWAYS, AOF_EVERYSEC, AOF_NO }; /* strictest first */

enum {
    AOF_POLL_MS = 100,         /* the longest that the host may leave between polls */
    AOF_MAX_LAG_MS = 1000,     /* everysec commits nothing while a write this old is unsynced */
    AOF_OVERLAPPING_SYNCS = 8, /* at most */
};

enum aof_logging {
    AOF_OFF,      /* LSNs advance and are committed at once; nothing is written */
    AOF_STARTING, /* promises no more than that, until a checkpoint covers the unlogged LSNs */
    AOF_ON,
};

struct aof_writer_options {
    struct fs *fs; /* these three are borrowed until close */
    const struct clock *clock;
    const struct scheduler *scheduler;
    struct job wake; /* runs on the worker after each sync: have the host poll soon */
    struct folder_id folder;
    struct aof_origin origin; /* from aof_repair; {.next_lsn = N} in a folder without a log */
    uint64_t seed;            /* for salts; clients must not be able to guess it */
    enum aof_policy policy;
};

/* Starts a freshly salted segment, with logging on. On a full disk it opens all the same, and has
 * no room until there is some. */
MUST_USE enum status aof_writer_open(const struct aof_writer_options *options,
                                     struct aof_writer **out, struct error *err);
/* For a clean shutdown: syncs, gives the reserve back, and has HEAD vouch for everything. */
MUST_USE enum status aof_writer_finish(struct aof_writer *w, struct error *err);
void aof_writer_close(struct aof_writer *w); /* Waits for a sync under way. Accepts NULL. */

/* Makes sure that a payload of this size, all that is not yet appended, will fit. Mostly that is
 * one comparison. If it must allocate, it takes up to `most_spare` more, for later writes. */
MUST_USE enum status aof_writer_reserve(struct aof_writer *w, uint64_t payload_bytes,
                                        uint64_t most_spare, struct error *err);
/* Gives back the room that is reserved and not written. */
void aof_writer_release_reserve(struct aof_writer *w);
/* Writes one frame straight from its payload. Its first LSN follows the last one appended. Call it
 * with logging off too, when the payload is ignored. A frame that `is_relaxed` is synced no
 * sooner than `everysec` would have it, as no reply waits for more. */
MUST_USE enum status aof_writer_append(struct aof_writer *w, const struct aof_frame *frame,
                                       bool is_relaxed, struct error *err);
/* Call after appends, after `wake`, and every AOF_POLL_MS. With `may_block` the host has nothing
 * else to do (a lone client), and a sync that `always` needs runs here, sparing two hand-offs. */
MUST_USE enum status aof_writer_poll(struct aof_writer *w, bool may_block, struct error *err);
/* As of the last poll or other call that returns a status. Never goes back. */
uint64_t aof_writer_committed_lsn(const struct aof_writer *w);
/* The same as it would be under `everysec`, unless the policy is `no`. */
uint64_t aof_writer_relaxed_lsn(const struct aof_writer *w);
/* The highest LSN that the log has made durable. Any thread may ask. */
uint64_t aof_writer_synced_lsn(const struct aof_writer *w);

/* Moving averages of how long a sync takes; 0 until there has been one. */
struct sync_times {
    int64_t usual_us;
    int64_t overlapping_us; /* of one that began while another ran */
};

struct sync_state {
    bool is_wanted; /* A reply waits for a sync that has not been asked for. */
    bool is_running;
    bool can_overlap; /* Another would begin at once all the same. */
    struct sync_times times;
};

enum sync_place {
    SYNC_HERE, /* on this thread, unless another sync is running */
    SYNC_ON_WORKER,
    SYNC_OVERLAPPING, /* on a worker, without waiting for other syncs to end */
};

/* For a host that knows better when such a sync should start: polls then start only the others. */
void aof_writer_leave_syncs_to_host(struct aof_writer *w);
struct sync_state aof_writer_sync_state(const struct aof_writer *w);
MUST_USE enum status aof_writer_start_sync(struct aof_writer *w, enum sync_place place,
                                           struct error *err);
/* Whether a frame that is not relaxed would gain nothing by being written before that start. */
bool aof_writer_frames_await_host(const struct aof_writer *w);

/* Syncs all that is appended, under any policy: in the background, or before returning. */
void aof_writer_request_sync(struct aof_writer *w);
MUST_USE enum status aof_writer_sync(struct aof_writer *w, struct error *err);
/* A stricter policy syncs first, so that its promise covers the earlier writes too. */
MUST_USE enum status aof_writer_set_policy(struct aof_writer *w, enum aof_policy policy,
                                           struct error *err);
/* Turning it off syncs first. Turning it on gives AOF_STARTING if LSNs have gone unlogged, and the
 * host then takes a checkpoint. */
MUST_USE enum status aof_writer_set_logging(struct aof_writer *w, bool on, struct error *err);
enum aof_logging aof_writer_logging(const struct aof_writer *w);

/* A checkpoint, in every state of logging, goes: append all; rotate; cut at the last LSN; write the
 * file; wait until the cut is synced (aof_writer_sync forces it); publish; tell the writer; remove
 * old files. Rotation does not wait for the disk. */
MUST_USE enum status aof_writer_rotate(struct aof_writer *w, struct error *err);
bool aof_writer_cut_is_synced(const struct aof_writer *w, uint64_t lsn);
MUST_USE enum status aof_writer_checkpointed(struct aof_writer *w, uint64_t lsn, struct error *err);

/* Whether the live segment or HEAD has been deleted or replaced. Rotation makes new ones, but only
 * its checkpoint makes the data safe again. */
bool aof_writer_files_are_lost(const struct aof_writer *w);

struct aof_writer_stats { /* since open */
    uint64_t frames;
    uint64_t payload_bytes;
    uint64_t written_bytes;  /* with headers, after compression */
    uint64_t reserved_bytes; /* and not yet written */
    uint64_t segment_lsn;    /* the first of the segment that is being written; 0 if none is */
    uint64_t syncs;
    uint64_t lag_stalls; /* times that everysec began to hold replies */
    bool sync_pending;
    bool sync_is_refused; /* for now, since HEAD cannot be written */
};

struct aof_writer_stats aof_writer_stats(const struct aof_writer *w);
struct histogram aof_writer_sync_durations(const struct aof_writer *w); /* since open */
