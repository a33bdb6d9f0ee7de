#include "tools/crashtest/damage.h"

#include "aof/head.h"
#include "aof/reader.h"
#include "recovery/checkpoint/format.h"

static bool classify(const char *name, enum damage_target *target) {
    uint64_t lsn;
    if (strcmp(name, AOF_HEAD_NAME) == 0)
        *target = DAMAGE_TO_HEAD;
    else if (aof_segment_parse_name(name, &lsn))
        *target = DAMAGE_TO_SEGMENT;
    else if (checkpoint_parse_name(name, &lsn))
        *target = DAMAGE_TO_CHECKPOINT;
    else
        return false;
    return true;
}

static bool choose_file(struct damage *d, const struct sim_disk *disk, struct random *r) {
    const struct buffer *entries = &disk->folder.entries;
    uint64_t seen = 0;
    for (size_t i = 0; i < ARRAY_COUNT(entries, struct sim_entry); i++) {
        const struct sim_entry *entry = &ARRAY_ITEMS(entries, struct sim_entry)[i];
        enum damage_target target;
        if (entry->inode->content.cache.size == 0 || !classify(entry->name.text, &target)) continue;
        if (!random_one_in(r, ++seen)) continue;
        d->name = entry->name;
        d->target = target;
    }
    return seen > 0;
}

/* Much of a file may be padding, so a few draws look for a byte that is in use. */
static size_t choose_byte(struct slice bytes, struct random *r) {
    size_t at = 0;
    for (int draws = 0; draws < 200; draws++) {
        at = random_below(r, bytes.size);
        if (bytes.data[at - random_below(r, MIN(at + 1, 8))]) break;
    }
    return at;
}

/* The first LSN of the sound frame that holds that byte of a segment, or 0. */
static uint64_t frame_lsn_at(struct sim_disk *disk, const char *segment, size_t at) {
    struct aof_reader *reader;
    struct aof_frame frame;
    struct error ignored;
    uint64_t lsn = 0;
    enum status st = aof_reader_open(&disk->fs, &(struct aof_reader_options){.segment = segment},
                                     &reader, &ignored);
    while (st == STATUS_OK && !lsn && (st = aof_reader_next(reader, &frame, &ignored)) == STATUS_OK)
        if (frame.offset <= at && at < aof_frame_end(&frame)) lsn = frame.first_lsn;
    aof_reader_close(reader);
    return lsn;
}

void damage_inflict(struct damage *d, struct sim_disk *disk, bool is_shut_down, struct random *r) {
    if (!choose_file(d, disk, r)) return;
    const char *name = d->name.text;
    buffer_append(&d->original, sim_disk_contents(disk, name));
    size_t at = choose_byte(buffer_slice(&d->original), r);
    d->bit = 8 * at + random_below(r, 8);
    d->kind = DAMAGE_FLIP;
    if (is_shut_down && random_one_in(r, 3))
        d->kind =
            d->target == DAMAGE_TO_SEGMENT && random_one_in(r, 2) ? DAMAGE_DELETE : DAMAGE_TRUNCATE;
    static const char *const verbs[] = {
        [DAMAGE_FLIP] = "flip a bit of", [DAMAGE_DELETE] = "delete", [DAMAGE_TRUNCATE] = "cut"};
    if (disk->trace) fprintf(disk->trace, "damage: %s %s (byte %zu)\n", verbs[d->kind], name, at);

    if (d->kind == DAMAGE_FLIP && d->target == DAMAGE_TO_SEGMENT)
        d->frame_lsn = frame_lsn_at(disk, name, at);
    if (d->kind == DAMAGE_FLIP) sim_disk_flip_bit(disk, name, d->bit);
    if (d->kind == DAMAGE_TRUNCATE) sim_disk_put(disk, name, slice_make(d->original.data, at));
    if (d->kind == DAMAGE_DELETE) fs_discard(&disk->fs, name);
}

/* Whether the flipped bit's sector is still there, and has not been written anew. */
static bool flip_remains(struct damage *d, const struct sim_disk *disk) {
    struct slice now = sim_disk_contents(disk, d->name.text);
    size_t at = d->bit / 8, start = at - at % SIM_SECTOR_SIZE;
    if (now.size <= at) return false;
    d->original.data[at] ^= (uint8_t)(1 << d->bit % 8);
    struct slice sector = slice_prefix(slice_after(now, start), SIM_SECTOR_SIZE);
    return slice_equal(sector,
                       slice_prefix(slice_after(buffer_slice(&d->original), start), sector.size));
}

/* A segment that recovery did without may still be needed by a fallback to an older checkpoint. */
static bool loss_remains(const struct damage *d, struct sim_disk *disk) {
    struct aof_head head;
    struct error ignored;
    if (d->target == DAMAGE_TO_HEAD) /* A full disk may have kept it from being replaced. */
        return aof_head_read(&disk->fs, &head, &ignored) != STATUS_OK;
    struct slice now = sim_disk_contents(disk, d->name.text);
    return d->target == DAMAGE_TO_SEGMENT &&
           now.size == (d->kind == DAMAGE_TRUNCATE ? d->bit / 8 : 0) &&
           slice_equal(now, slice_prefix(buffer_slice(&d->original), now.size));
}

void damage_undo(struct damage *d, struct sim_disk *disk, bool was_refused) {
    if (d->kind == DAMAGE_FLIP) {
        if (flip_remains(d, disk)) sim_disk_flip_bit(disk, d->name.text, d->bit);
    } else if (d->kind != DAMAGE_NONE && (was_refused || loss_remains(d, disk))) {
        sim_disk_put(disk, d->name.text, buffer_slice(&d->original));
    }
    buffer_free(&d->original);
    *d = (struct damage){0};
}
