#include "recovery/key_set.h"

#include "base/alloc.h"

struct member {
    size_t size;
    uint8_t bytes[]; /* the database, then the name */
};

enum { DB_SIZE = sizeof(uint32_t) };

static struct slice member_bytes(const void *item) {
    const struct member *m = item;
    return slice_make(m->bytes, m->size);
}

static const struct table_type member_type = {.key = member_bytes};

int db_key_compare(const void *a, const void *b) {
    const struct db_key *x = a, *y = b;
    if (x->db != y->db) return x->db < y->db ? -1 : 1;
    return slice_compare(x->name, y->name);
}

void key_set_init(struct key_set *s, const struct hash_secret *secret) {
    s->probe = (struct buffer){0};
    table_init(&s->members, &member_type, secret);
}

void key_set_clear(struct key_set *s) {
    table_clear(&s->members, mem_free);
    buffer_free(&s->probe);
}

static struct member *find(struct key_set *s, struct db_key key, uint64_t *hash,
                           struct table_slot *slot) {
    s->probe.size = 0;
    buffer_append_le(&s->probe, key.db, DB_SIZE);
    buffer_append(&s->probe, key.name);
    *hash = table_hash(&s->members, buffer_slice(&s->probe));
    return table_find(&s->members, buffer_slice(&s->probe), *hash, slot);
}

bool key_set_has(struct key_set *s, struct db_key key) {
    uint64_t hash;
    return find(s, key, &hash, NULL) != NULL;
}

void key_set_add(struct key_set *s, struct db_key key) {
    uint64_t hash;
    if (find(s, key, &hash, NULL)) return;
    struct member *m = mem_alloc(sizeof *m + s->probe.size);
    m->size = s->probe.size;
    slice_copy(m->bytes, buffer_slice(&s->probe));
    table_insert(&s->members, m, hash);
}

void key_set_remove(struct key_set *s, struct db_key key) {
    uint64_t hash;
    struct table_slot slot;
    struct member *m = find(s, key, &hash, &slot);
    if (!m) return;
    table_remove(&s->members, slot, hash);
    mem_free(m);
}

void key_set_list(const struct key_set *s, struct buffer *keys) {
    struct table_iterator it = {0};
    for (const struct member *m; (m = table_next(&s->members, &it));)
        *ARRAY_PUSH(keys, struct db_key) = (struct db_key){(uint32_t)load_le(m->bytes, DB_SIZE),
                                                           slice_after(member_bytes(m), DB_SIZE)};
}
