#include "tools/inspect/report/bursts.h"

#include <stdlib.h>

#include "recovery/author_filter.h"

enum { PAUSE_MS = 2000, OPEN_CAPACITY = 1 << 12 };

struct burst {
    uint64_t hash;
    struct hazard hazard;
};

struct name {
    uint64_t hash;
    uint64_t connection; /* the hash of the only one that has used it; 0 if several have */
};

struct bursts bursts_make(void) {
    return (struct bursts){.ages = key_ages_make(),
                           .of_connections = sketch_make(sizeof(struct burst), OPEN_CAPACITY),
                           .of_clients = sketch_make(sizeof(struct burst), OPEN_CAPACITY),
                           .names = sketch_make(sizeof(struct name), OPEN_CAPACITY)};
}

static size_t kept_count(const struct bursts *b) {
    return ARRAY_COUNT(&b->incidents, struct hazard);
}

void bursts_free(struct bursts *b) {
    bursts_end_all(b);
    for (size_t i = 0; i < kept_count(b); i++)
        hazard_free(&ARRAY_ITEMS(&b->incidents, struct hazard)[i]);
    buffer_free(&b->incidents);
    key_ages_free(&b->ages);
    sketch_free(&b->of_connections);
    sketch_free(&b->of_clients);
    sketch_free(&b->names);
}

static uint64_t hash_of(const struct sketch *s, const struct author *a, struct slice detail) {
    return sketch_hash(s, sketch_hash(s, sketch_hash(s, a->kind, a->user), a->name), detail);
}

static void narrow_prefix(struct hazard *hazard, struct slice key) {
    size_t size = 0;
    while (size < MIN(hazard->prefix_size, key.size) &&
           (uint8_t)hazard->prefix[size] == key.data[size])
        size++;
    hazard->prefix_size = size;
}

/* ---- From bursts to incidents. Each of these takes over the hazard. ---- */

/* The largest first, and then the latest. */
static int compare_incidents(const void *a, const void *b) {
    const struct hazard *x = a, *y = b;
    if (hazard_key_count(x) != hazard_key_count(y))
        return hazard_key_count(x) > hazard_key_count(y) ? -1 : 1;
    return (x->first_lsn < y->first_lsn) - (x->first_lsn > y->first_lsn);
}

static void report(struct bursts *b, struct hazard *incident) {
    bool is_large = MAX(hazard_key_count(incident), incident->removals) >= FEWEST_OVERWRITES;
    if (hazard_key_count(incident) == 0 || (incident->deleted == 0 && !is_large)) {
        hazard_free(incident);
        return;
    }
    b->incident_count++;
    *ARRAY_PUSH(&b->incidents, struct hazard) = *incident;
    struct hazard *kept = ARRAY_ITEMS(&b->incidents, struct hazard);
    qsort(kept, kept_count(b), sizeof *kept, compare_incidents);
    if (kept_count(b) <= INCIDENTS_KEPT) return;
    hazard_free(&kept[INCIDENTS_KEPT]);
    b->incidents.size -= sizeof *kept;
}

/* It must mostly overlap the incident, or follow it. A short mistake amid the same client's steady
 * overwriting does neither. */
static bool belongs_to(const struct hazard *incident, const struct hazard *burst, bool is_named) {
    uint64_t start = MAX(incident->first_lsn, burst->first_lsn);
    uint64_t end = MIN(incident->last_lsn, burst->last_lsn);
    uint64_t span =
        MAX(incident->last_lsn, burst->last_lsn) - MIN(incident->first_lsn, burst->first_lsn);
    if (start <= end) return 2 * (end - start) >= span;
    bool are_brief = incident->units == incident->connections && burst->units == 1;
    return (is_named || are_brief) && burst->first_lsn > incident->last_lsn &&
           burst->first_ms - incident->last_ms <= PAUSE_MS;
}

static void merge(struct hazard *incident, struct hazard *burst) {
    if (burst->first_lsn < incident->first_lsn) {
        struct hazard later = *incident;
        *incident = *burst;
        *burst = later;
    }
    incident->last_lsn = MAX(incident->last_lsn, burst->last_lsn);
    incident->last_ms = MAX(incident->last_ms, burst->last_ms);
    incident->deleted += burst->deleted;
    incident->overwritten += burst->overwritten;
    incident->edited += burst->edited;
    incident->removals += burst->removals;
    incident->may_have_created |= burst->may_have_created;
    incident->units += burst->units;
    incident->connections += burst->connections;
    narrow_prefix(incident, slice_make(burst->prefix, burst->prefix_size));
    hazard_free(burst);
}

/* Programs on one host that give no name are told apart by how their keys begin. */
static uint64_t client_hash(const struct bursts *b, const struct hazard *burst) {
    struct author author = hazard_author(burst);
    if (author.name.size) return hash_of(&b->of_clients, &author, SLICE(""));
    size_t size = 0;
    while (size < burst->prefix_size && !strchr(":0123456789", burst->prefix[size])) size++;
    author.name = slice_make(burst->prefix, size);
    return ~hash_of(&b->of_clients, &author, author_host(&author));
}

static void end_burst(struct bursts *b, struct hazard *burst) {
    struct author author = hazard_author(burst);
    uint64_t hash = client_hash(b, burst);
    struct burst *open = sketch_find(&b->of_clients, hash);
    if (open && belongs_to(&open->hazard, burst, author.name.size > 0)) {
        merge(&open->hazard, burst);
    } else if (open) {
        report(b, &open->hazard);
        open->hazard = *burst;
    } else if (author.kind == AUTHOR_UNKNOWN || sketch_is_full(&b->of_clients)) {
        report(b, burst);
    } else {
        *(struct burst *)sketch_add(&b->of_clients, hash) = (struct burst){hash, *burst};
    }
}

struct sweep {
    struct bursts *bursts;
    int64_t before_ms;
};

static bool keep_burst(void *context, void *row) {
    struct sweep *sweep = context;
    struct hazard *burst = &((struct burst *)row)->hazard;
    if (burst->last_ms >= sweep->before_ms) return true;
    end_burst(sweep->bursts, burst);
    return false;
}

static bool keep_incident(void *context, void *row) {
    struct sweep *sweep = context;
    struct hazard *incident = &((struct burst *)row)->hazard;
    if (incident->last_ms >= sweep->before_ms) return true;
    report(sweep->bursts, incident);
    return false;
}

static void end_bursts(struct bursts *b, int64_t before_ms) {
    if (b->of_connections.count)
        sketch_retain(&b->of_connections, keep_burst, &(struct sweep){b, before_ms});
}

static void end_incidents(struct bursts *b, int64_t before_ms) {
    if (b->of_clients.count)
        sketch_retain(&b->of_clients, keep_incident, &(struct sweep){b, before_ms});
}

void bursts_end_all(struct bursts *b) {
    end_bursts(b, INT64_MAX);
    end_incidents(b, INT64_MAX);
}

void bursts_finish(struct bursts *b) {
    bursts_end_all(b);
    struct hazard *kept = ARRAY_ITEMS(&b->incidents, struct hazard);
    for (size_t i = 0; i < kept_count(b); i++) {
        const struct name *name =
            sketch_find(&b->names, sketch_hash(&b->names, 0, hazard_author(&kept[i]).name));
        kept[i].owns_name = name && name->connection;
    }
}

/* ---- From commands to bursts ---- */

static void note_name(struct bursts *b, struct slice text, uint64_t connection) {
    uint64_t hash = sketch_hash(&b->names, 0, text);
    struct name *name = sketch_find(&b->names, hash);
    if (name && name->connection != connection) name->connection = 0;
    if (!name && !sketch_is_full(&b->names))
        *(struct name *)sketch_add(&b->names, hash) = (struct name){hash, connection};
}

static bool continues(const struct hazard *burst, const struct change *c) {
    if (c->lsn == burst->last_lsn) return true;
    return c->time_ms - burst->last_ms <= PAUSE_MS &&
           (c->author.kind != AUTHOR_UNKNOWN || c->lsn == burst->last_lsn + 1);
}

static bool suits_glob(uint8_t byte) {
    return byte >= ' ' && byte <= '~' && !strchr("*?[]\\", byte);
}

static struct hazard begin_burst(const struct change *c, struct slice key, uint64_t lacks_through) {
    struct hazard burst = hazard_begin(c, lacks_through);
    buffer_append_u8(&burst.text, ' ');
    append_shortened(&burst.text, key, key.size);
    burst.units = burst.connections = 1;
    for (size_t *n = &burst.prefix_size;
         *n < MIN(key.size, sizeof burst.prefix) && suits_glob(key.data[*n]); ++*n)
        burst.prefix[*n] = (char)key.data[*n];
    return burst;
}

static struct hazard *burst_for(struct bursts *b, uint64_t connection, const struct change *c,
                                struct slice key, uint64_t lacks_through) {
    struct burst *open = sketch_find(&b->of_connections, connection);
    if (open && continues(&open->hazard, c)) return &open->hazard;
    if (open) end_burst(b, &open->hazard);
    if (!open && sketch_is_full(&b->of_connections)) end_bursts(b, INT64_MAX);
    if (!open) open = sketch_add(&b->of_connections, connection);
    open->hazard = begin_burst(c, key, lacks_through);
    return &open->hazard;
}

enum harm { HARM_NONE, HARM_DELETE, HARM_OVERWRITE, HARM_EDIT, HARM_REMOVAL };

/* Pops and the trimming of streams are how queues work, and so are left out. */
static enum harm harm_of_edit(const struct change *c) {
    switch (c->command ? c->command->opcode : OP_NONE) {
    case OP_HSET:
    case OP_HSETEX:
    case OP_LSET:
    case OP_SETRANGE:
    case OP_ZADD: return HARM_EDIT;
    case OP_HDEL:
    case OP_LREM:
    case OP_LTRIM:
    case OP_SREM:
    case OP_XDEL:
    case OP_ZREM:
    case OP_ZREMRANGEBYRANK:
    case OP_ZREMRANGEBYSCORE: return HARM_REMOVAL;
    default: return HARM_NONE;
    }
}

static enum harm harm_of(const struct change *c, const struct footprint *f,
                         const struct touch *touch) {
    if (c->author.kind == AUTHOR_EXPIRY || c->author.kind == AUTHOR_EVICTION) return HARM_NONE;
    if (touch->effect == EFFECT_DELETED)
        return f->scope == SCOPE_KEYS ? HARM_DELETE : HARM_NONE; /* a move */
    if (c->author.kind == AUTHOR_UNKNOWN) return HARM_NONE;
    return touch->effect == EFFECT_REPLACED ? HARM_OVERWRITE : harm_of_edit(c);
}

/* An incident is kept until each burst that could join it has ended, unless that is a long one. */
static void pass_time(struct bursts *b, int64_t now_ms) {
    if (now_ms - b->swept_ms < PAUSE_MS) return;
    b->swept_ms = now_ms;
    end_bursts(b, now_ms - PAUSE_MS);
    end_incidents(b, now_ms - 4 * PAUSE_MS);
}

void bursts_add(struct bursts *b, const struct change *c, const struct footprint *f,
                uint64_t lacks_through) {
    pass_time(b, c->time_ms);
    uint64_t connection = hash_of(&b->of_connections, &c->author, c->author.address);
    if (c->author.name.size) note_name(b, c->author.name, connection);
    if (footprint_is_wide(f)) key_ages_wipe(&b->ages, f);
    for (const struct touch *touch = f->touches; touch < f->touches + f->count; touch++) {
        if (touch->effect == EFFECT_READ) continue;
        enum harm harm = harm_of(c, f, touch);
        struct touch aging =
            *touch; /* A harmful edit renews a key's age, so that it counts once. */
        if (harm == HARM_EDIT || harm == HARM_REMOVAL) aging.effect = EFFECT_REPLACED;
        uint64_t made_lsn = key_ages_touch(&b->ages, &aging, c->lsn);
        if (made_lsn == KEY_ABSENT || harm == HARM_NONE) continue;
        struct hazard *burst = burst_for(b, connection, c, touch->key, lacks_through);
        burst->units += c->lsn > burst->last_lsn;
        burst->last_lsn = c->lsn;
        burst->last_ms = c->time_ms;
        narrow_prefix(burst, touch->key);
        burst->removals += harm == HARM_REMOVAL;
        if (made_lsn >= burst->first_lsn) continue;
        ++*(harm == HARM_DELETE      ? &burst->deleted
            : harm == HARM_OVERWRITE ? &burst->overwritten
                                     : &burst->edited);
        burst->may_have_created |=
            (harm == HARM_OVERWRITE || harm == HARM_EDIT) && made_lsn == 0 && !b->ages.is_complete;
    }
}
