#include "tools/inspect/figures/survival.h"

enum { DB_LIMIT = 1 << 16 }; /* higher databases are taken for lower ones */

/* Keys belong to places rather than databases, so that neither a swap nor a flush visits any. */
struct database {
    uint32_t place;      /* that this database's keys are in */
    uint64_t flushed_at; /* for the place of this number */
};

struct survivor {
    uint64_t hash;
    uint64_t bytes;
    uint64_t born_at;
    uint32_t place;
};

struct survival survival_make(void) {
    return (struct survival){.keys = sketch_make(sizeof(struct survivor), SURVIVAL_CAPACITY)};
}

void survival_free(struct survival *s) {
    sketch_free(&s->keys);
    buffer_free(&s->databases);
}

static struct database *database(struct survival *s, uint32_t db) {
    db %= DB_LIMIT;
    for (uint32_t next; (next = (uint32_t)ARRAY_COUNT(&s->databases, struct database)) <= db;)
        *ARRAY_PUSH(&s->databases, struct database) = (struct database){.place = next};
    return &ARRAY_ITEMS(&s->databases, struct database)[db];
}

static uint64_t bytes_of(const struct survival *s, const struct survivor *row) {
    uint64_t flushed_at = ARRAY_ITEMS(&s->databases, struct database)[row->place].flushed_at;
    return row->born_at > MAX(flushed_at, s->all_flushed_at) ? row->bytes : 0;
}

static uint64_t draw_lot(struct survival *s, uint64_t bytes) {
    if (bytes >= s->threshold_bytes) return bytes;
    return random_below(&s->random, s->threshold_bytes) < bytes ? s->threshold_bytes : 0;
}

static bool stays(void *context, void *row) {
    struct survivor *survivor = row;
    survivor->bytes = draw_lot(context, bytes_of(context, survivor));
    return survivor->bytes > 0;
}

static void make_room(struct survival *s) {
    sketch_retain(&s->keys, stays, s);
    while (s->keys.count > SURVIVAL_CAPACITY / 4 * 3) {
        s->threshold_bytes += s->threshold_bytes / 2 + 8;
        sketch_retain(&s->keys, stays, s);
    }
}

/* Gives the key `bytes` more, and returns what it had and has lost. */
static uint64_t apply(struct survival *s, const struct touch *touch, uint64_t bytes) {
    uint32_t place = database(s, touch->db)->place;
    uint64_t hash = sketch_hash(&s->keys, place, touch->key);
    struct survivor *row = sketch_find(&s->keys, hash);
    uint64_t had = row ? bytes_of(s, row) : 0, lost = touch->effect == EFFECT_EDITED ? 0 : had;
    bytes = touch->effect == EFFECT_DELETED ? 0 : had - lost + bytes;
    if (!row) {
        bytes = draw_lot(s, bytes);
        if (bytes == 0) return 0;
        if (sketch_is_full(&s->keys)) make_room(s);
        row = sketch_add(&s->keys, hash);
    }
    *row = (struct survivor){.hash = hash, .bytes = bytes, .born_at = s->clock, .place = place};
    return lost;
}

static void apply_to_keys(struct survival *s, const struct footprint *f, uint64_t bytes) {
    size_t written = 0;
    for (size_t i = 0; i < f->count; i++) written += f->touches[i].effect != EFFECT_READ;
    for (size_t i = 0; i < f->count && written; i++) {
        if (f->touches[i].effect == EFFECT_READ) continue;
        uint64_t share = bytes / written--;
        apply(s, &f->touches[i], share);
        bytes -= share;
    }
}

static void swap(struct survival *s, uint32_t a, uint32_t b) {
    uint32_t place_of_a = database(s, a)->place, place_of_b = database(s, b)->place;
    database(s, a)->place = place_of_b;
    database(s, b)->place = place_of_a;
}

void survival_add(struct survival *s, const struct change *c, const struct footprint *f) {
    s->clock++;
    switch (f->scope) {
    case SCOPE_KEYS: apply_to_keys(s, f, c->size_bytes); break;
    case SCOPE_MOVE: apply(s, &f->touches[1], apply(s, &f->touches[0], 0) + c->size_bytes); break;
    case SCOPE_FLUSH_DB: database(s, database(s, c->db)->place)->flushed_at = s->clock; break;
    case SCOPE_FLUSH_ALL: s->all_flushed_at = s->clock; break;
    case SCOPE_SWAP_DBS: swap(s, f->dbs[0], f->dbs[1]); break;
    }
}

uint64_t survival_bytes(const struct survival *s) {
    uint64_t sum = 0;
    for (size_t i = 0; i < s->keys.count; i++) sum += bytes_of(s, sketch_row(&s->keys, i));
    return sum;
}
