#include "tools/inspect/report/key_ages.h"

enum { CAPACITY = 1 << 19 };

struct key_age {
    uint64_t hash;
    uint64_t lsn; /* or KEY_ABSENT */
};

struct key_ages key_ages_make(void) {
    struct key_ages a = {.keys = sketch_make(sizeof(struct key_age), CAPACITY),
                         .is_complete = true};
    for (; a.last_space < KEY_AGES_DATABASES; a.last_space++) a.spaces[a.last_space] = a.last_space;
    return a;
}

void key_ages_free(struct key_ages *a) {
    sketch_free(&a->keys);
}

uint64_t key_ages_touch(struct key_ages *a, const struct touch *touch, uint64_t lsn) {
    if (touch->db >= KEY_AGES_DATABASES) {
        a->is_complete = false;
        return 0;
    }
    uint64_t hash = sketch_hash(&a->keys, a->spaces[touch->db], touch->key);
    struct key_age *age = sketch_find(&a->keys, hash);
    uint64_t before = age ? age->lsn : a->is_complete ? KEY_ABSENT : 0;
    if (!age && sketch_is_full(&a->keys)) {
        a->is_complete = false;
        return before;
    }
    if (!age) age = sketch_add(&a->keys, hash);
    bool keeps_age = touch->effect == EFFECT_EDITED && before != KEY_ABSENT;
    age->lsn = touch->effect == EFFECT_DELETED ? KEY_ABSENT : keeps_age ? before : lsn;
    return before;
}

void key_ages_wipe(struct key_ages *a, const struct footprint *f) {
    if (f->scope != SCOPE_SWAP_DBS) {
        for (uint32_t db = 0; db < KEY_AGES_DATABASES; db++)
            if (footprint_covers(f, db)) a->spaces[db] = ++a->last_space;
    } else if (MAX(f->dbs[0], f->dbs[1]) < KEY_AGES_DATABASES) {
        uint64_t first = a->spaces[f->dbs[0]];
        a->spaces[f->dbs[0]] = a->spaces[f->dbs[1]];
        a->spaces[f->dbs[1]] = first;
    } else {
        a->is_complete = false;
    }
}
