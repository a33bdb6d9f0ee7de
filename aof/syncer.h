/* Makes durable what the writer has written: segments, their names, and HEAD. Only the writer's
 * thread calls it. A pass runs there or on the syncer's worker, never two at once, and covers all
 * that was written when it began, which is the group commit. After a failed sync there is no pass.
 *
 * A few more syncs, of the live segment alone, may overlap a pass. Linux reports a write error once
 * to each opening of a file, so with a shared one a sync could take the error that belongs to
 * another. Hence each has an opening of its own. That still misses an error which was reported
 * before it was opened, so a sync counts only when all that began before it have succeeded. */
#pragma once

#include "aof/packing_policy.h"
#include "aof/writer.h"

struct aof_syncer;

enum aof_sync_goal {
    AOF_SYNC_FRAMES = 1, /* sync what is written */
    AOF_SYNC_HEAD = 2,   /* have HEAD vouch for what is synced */
};

struct aof_sync_state {
    uint64_t synced_lsn;
    uint64_t head_lsn;         /* the highest that HEAD is known to vouch for durably */
    int64_t unsynced_since_ms; /* when the oldest unsynced frame was written; INT64_MAX if none */
    int64_t waiting_since_ms;  /* the same for frames that no pass has taken up */
    uint64_t syncs;
    struct sync_times times;
    struct disk_speed speed;
    bool can_overlap;
    bool is_refused; /* HEAD could not be written to name the live segment; another pass may do */
};

struct aof_syncer *aof_syncer_new(const struct aof_writer_options *options);
void aof_syncer_free(struct aof_syncer *s); /* Finishes the passes that were requested. */

/* Call before each segment is created. It opens HEAD, or makes it again if it was removed. */
MUST_USE enum status aof_syncer_open_head(struct aof_syncer *s, struct error *err);
bool aof_syncer_head_is_lost(const struct aof_syncer *s);
/* Takes over a new live segment, `size` bytes long and written through `lsn`. The writer may go on
 * using `file` until the next call. A pass then finishes off the previous one. */
void aof_syncer_adopt(struct aof_syncer *s, struct file *file,
                      const struct aof_segment_header *header, uint64_t size, uint64_t lsn);
/* The live segment has grown. */
void aof_syncer_wrote(struct aof_syncer *s, uint64_t size, uint64_t lsn, int64_t now_ms);

void aof_syncer_request(struct aof_syncer *s, unsigned goals); /* A pass on the worker. */
void aof_syncer_run(struct aof_syncer *s, unsigned goals);     /* One here, after all others. */
/* Starts a sync beside those under way. False if that cannot be done now. */
bool aof_syncer_overlap(struct aof_syncer *s);
bool aof_syncer_is_idle(const struct aof_syncer *s);

/* Fails once a sync has. With `is_refused`, `err` says why. */
MUST_USE enum status aof_syncer_state(struct aof_syncer *s, struct aof_sync_state *state,
                                      struct error *err);
struct histogram aof_syncer_durations(struct aof_syncer *s);
uint64_t aof_syncer_synced_lsn(const struct aof_syncer *s); /* Any thread may ask. */
