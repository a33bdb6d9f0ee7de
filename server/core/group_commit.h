/* Decides when a sync starts under `appendfsync always`, and on which thread.
 *
 * Say 50 clients write in a loop, and a sync takes 4 ms. If each sync began as the last one ended,
 * the clients that were just answered would always miss it by a few microseconds, and every write
 * would wait for two. So the next sync is put off while they keep coming back, and all 50 share it.
 *
 * A sync also costs the machine as much as serving several requests. While the server is busy with
 * clients that need none, a few writers wait a little for more to join them.
 *
 * Writers that cannot all be gathered, such as deep pipelines, would leave the server idle for most
 * of each sync. Their syncs overlap, on a disk that is no slower for it. */
#pragma once

#include "store/store.h"

struct group_commit {
    uint64_t committed_lsn;
    size_t held_count;     /* as last seen */
    size_t expected_count; /* as many were held when the last sync ended */
    int64_t ended_us;      /* when it did */
    int64_t joined_us;     /* when the last writer came */
    int64_t started_us;    /* when the last sync did */
    int64_t wanted_us;     /* when the first came that no sync covers; or 0 */
};

/* What the server has just seen. */
struct group_facts {
    struct sync_state sync;
    uint64_t committed_lsn;
    size_t held_count;       /* connections whose replies wait for a commit */
    size_t connection_count; /* of all kinds */
    bool serves_others;      /* it is answering clients that wait for nothing */
    bool has_backlog;        /* more requests than one round takes */
    int64_t now_us;
};

struct group_decision {
    bool starts;
    enum sync_place place;
    int64_t ask_again_us; /* how soon, if the sync is being put off; otherwise 0 */
};

struct group_decision group_commit_decide(struct group_commit *g, const struct group_facts *facts);
