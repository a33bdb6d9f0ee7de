#include "engine/keyspace/heat.h"

enum {
    HEAT_MAX = (1 << NOTES_HEAT_BITS) - 1,
    PERIOD_MASK = (1 << NOTES_PERIOD_BITS) - 1,
    KEEP_PLAIN_HEAT = 3, /* Reading a new string back once or twice does not make it hot. */
    UNPACK_HEAT = 8,
    WORD_COUNT = HEAT_RANGE_COUNT / 64,
};
#define RANGE_WIDTH (TABLE_END / HEAT_RANGE_COUNT)

void range_set_add(struct range_set *set, uint64_t hash) {
    uint64_t range = table_position(hash) / RANGE_WIDTH, bit = (uint64_t)1 << range % 64;
    if (set->count == 0) set->next_word = range / 64;
    set->count += !(set->words[range / 64] & bit);
    set->words[range / 64] |= bit;
}

void range_set_take(struct range_set *set, uint64_t *from, uint64_t *to) {
    while (!set->words[set->next_word]) set->next_word = (set->next_word + 1) % WORD_COUNT;
    uint64_t *word = &set->words[set->next_word];
    *from = (set->next_word * 64 + (uint64_t)__builtin_ctzll(*word)) * RANGE_WIDTH;
    *to = *from + RANGE_WIDTH;
    *word &= *word - 1;
    set->count--;
}

static void range_set_move(struct range_set *from, struct range_set *to) {
    if (from->count == 0) return;
    for (size_t i = 0; i < WORD_COUNT; i++) {
        to->count += (size_t)__builtin_popcountll(from->words[i] & ~to->words[i]);
        to->words[i] |= from->words[i];
    }
    *from = (struct range_set){0};
}

static void end_periods(struct heat *heat, uint32_t count) {
    heat->period += count;
    heat->period_bytes = 0;
    range_set_move(&heat->postponed, &heat->to_pack);
}

static void count_bytes(struct engine *engine, const struct key *key) {
    size_t limit = (size_t)engine->settings.maxmemory;
    if (!limit) return;
    engine->heat->period_bytes += MIN(string_size(&key->value), (size_t)STRING_PACKED_MAX);
    if (engine->heat->period_bytes >= limit / 2) end_periods(engine->heat, 1);
}

static unsigned heat_of(const struct heat *heat, struct string_notes notes) {
    uint32_t periods = (heat->period - notes.period) & PERIOD_MASK;
    return periods < NOTES_HEAT_BITS ? (unsigned)notes.heat >> periods : 0;
}

bool heat_keeps_plain(const struct heat *heat, const struct entry *e) {
    return heat_of(heat, *entry_notes(e)) >= KEEP_PLAIN_HEAT;
}

bool heat_calls_for_unpacking(const struct heat *heat, const struct entry *e) {
    return entry_notes(e)->is_packed && heat_of(heat, *entry_notes(e)) >= UNPACK_HEAT;
}

void heat_note_use(struct engine *engine, const struct key *key) {
    struct heat *heat = engine->heat;
    struct string_notes *notes = entry_notes(key->entry);
    if (!engine->settings.maxmemory && !notes->is_packed) return;
    notes->heat = MIN(heat_of(heat, *notes) + 1, (unsigned)HEAT_MAX);
    notes->period = heat->period & PERIOD_MASK;
    if (heat_calls_for_unpacking(heat, key->entry)) range_set_add(&heat->to_unpack, key->hash);
    count_bytes(engine, key);
}

void heat_note_change(struct engine *engine, const struct key *key) {
    const struct string_notes *notes = entry_notes(key->entry);
    if (notes->is_packed || notes->is_incompressible) return;
    range_set_add(&engine->heat->to_pack, key->hash);
    if (notes->heat == 0) count_bytes(engine, key); /* Otherwise its use has been counted. */
}

void heat_note_loading(struct heat *heat) {
    memset(heat->to_pack.words, 0xff, sizeof heat->to_pack.words);
    heat->to_pack.count = HEAT_RANGE_COUNT;
}

void heat_cool_all(struct heat *heat) {
    end_periods(heat, NOTES_HEAT_BITS);
}
