#include "tools/crashtest/disk/sim_content.h"

void sim_content_free(struct sim_content *c) {
    buffer_free(&c->cache);
    buffer_free(&c->medium);
    buffer_free(&c->dirty);
}

static void pad_with_zeros(struct buffer *b, size_t size) {
    size_t missing = size - MIN(size, b->size);
    memset(buffer_extend(b, missing), 0, missing);
}

static size_t sector_count(const struct sim_content *c) {
    return howmany(c->cache.size, SIM_SECTOR_SIZE);
}

static struct slice sector_of(struct slice bytes, size_t sector) {
    return slice_prefix(slice_after(bytes, sector * SIM_SECTOR_SIZE), SIM_SECTOR_SIZE);
}

static void mark_dirty(struct sim_content *c, size_t offset, size_t size) {
    size_t first = offset / SIM_SECTOR_SIZE;
    if (size) memset(c->dirty.data + first, 1, howmany(offset + size, SIM_SECTOR_SIZE) - first);
}

void sim_content_resize(struct sim_content *c, size_t size) {
    size_t old_size = c->cache.size;
    pad_with_zeros(&c->cache, size);
    c->cache.size = size;
    pad_with_zeros(&c->medium, size);
    pad_with_zeros(&c->dirty, sector_count(c));
    if (size > old_size) mark_dirty(c, old_size, size - old_size);
}

void sim_content_write(struct sim_content *c, size_t offset, struct slice bytes) {
    if (bytes.size == 0) return;
    sim_content_resize(c, MAX(c->cache.size, offset + bytes.size));
    slice_copy(c->cache.data + offset, bytes);
    mark_dirty(c, offset, bytes.size);
}

void sim_content_replace(struct sim_content *c, struct slice bytes) {
    sim_content_resize(c, bytes.size);
    for (size_t i = 0; i < sector_count(c); i++)
        if (!slice_equal(sector_of(bytes, i), sector_of(buffer_slice(&c->cache), i)))
            sim_content_write(c, i * SIM_SECTOR_SIZE, sector_of(bytes, i));
}

static void store_sector(struct sim_content *c, size_t sector) {
    struct slice cached = sector_of(buffer_slice(&c->cache), sector);
    slice_copy(c->medium.data + sector * SIM_SECTOR_SIZE, cached);
    c->dirty.data[sector] = 0;
}

static void settle_size(struct sim_content *c) {
    c->synced_size = c->medium.size = c->cache.size;
    c->dirty.size = sector_count(c);
}

void sim_content_sync(struct sim_content *c) {
    for (size_t i = 0; i < sector_count(c); i++)
        if (c->dirty.data[i]) store_sector(c, i);
    settle_size(c);
}

void sim_content_write_back(struct sim_content *c, struct random *r) {
    for (size_t i = 0; i < sector_count(c); i++)
        if (c->dirty.data[i] && random_one_in(r, 2)) store_sector(c, i);
}

void sim_content_fail_sync(struct sim_content *c, struct random *r) {
    if (random_one_in(r, 2)) sim_content_write_back(c, r);
    if (c->dirty.size) memset(c->dirty.data, 0, c->dirty.size);
}

void sim_content_evict(struct sim_content *c) {
    struct slice stored = slice_prefix(buffer_slice(&c->medium), c->cache.size);
    for (size_t i = 0; i < sector_count(c); i++)
        if (!c->dirty.data[i])
            slice_copy(c->cache.data + i * SIM_SECTOR_SIZE, sector_of(stored, i));
}

/* Part of the sector arrives, and perhaps noise where it was to change. */
static void tear_sector(struct sim_content *c, size_t sector, struct random *r) {
    struct slice cached = sector_of(buffer_slice(&c->cache), sector);
    uint8_t *stored = c->medium.data + sector * SIM_SECTOR_SIZE;
    size_t split = random_below(r, cached.size);
    bool front_arrives = random_one_in(r, 2), noisy = random_one_in(r, 2);
    for (size_t i = 0; i < cached.size; i++) {
        if ((i < split) == front_arrives)
            stored[i] = cached.data[i];
        else if (noisy && stored[i] != cached.data[i])
            stored[i] = (uint8_t)random_next(r);
    }
}

static size_t size_after_power_cut(const struct sim_content *c, struct random *r) {
    size_t low = MIN(c->synced_size, c->cache.size), high = MAX(c->synced_size, c->cache.size);
    switch (random_below(r, 4)) {
    case 0: return c->synced_size;
    case 1: return low + random_below(r, high - low + 1);
    default: return c->cache.size;
    }
}

void sim_content_cut_power(struct sim_content *c, struct random *r) {
    static const unsigned arrival_percents[] = {0, 30, 70, 95, 100};
    unsigned arrival_percent = arrival_percents[random_below(r, COUNT_OF(arrival_percents))];
    for (size_t i = 0; i < sector_count(c); i++) {
        if (!c->dirty.data[i]) continue;
        if (random_below(r, 100) < arrival_percent)
            store_sector(c, i);
        else if (random_one_in(r, 4))
            tear_sector(c, i, r);
    }
    size_t size = size_after_power_cut(c, r);
    c->cache.size = c->dirty.size = 0;
    buffer_append(&c->cache, slice_prefix(buffer_slice(&c->medium), size));
    pad_with_zeros(&c->dirty, sector_count(c));
    settle_size(c);
}
