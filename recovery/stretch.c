#include "recovery/stretch.h"

#include <inttypes.h>
#include <stdio.h>

#include "aof/scanner.h"
#include "base/integer.h"
#include "recovery/folder.h"

#define MARK_PREFIX "flush-"
#define FIRST_SEARCH_BYTES (16 * KIB)

/* ---- Marks ---- */

struct fs_name flush_mark_name(uint64_t lsn) {
    struct fs_name name = {0};
    snprintf(name.text, sizeof name.text, MARK_PREFIX "%020" PRIu64, lsn);
    return name;
}

bool flush_mark_parse_name(const char *name, uint64_t *lsn) {
    return strlen(name) > strlen(MARK_PREFIX) &&
           parse_uint64(slice_of(name + strlen(MARK_PREFIX)), lsn) &&
           strcmp(name, flush_mark_name(*lsn).text) == 0;
}

enum status flush_mark_create(struct fs *fs, uint64_t lsn, struct error *err) {
    struct file *file;
    enum status st = fs_open(fs, flush_mark_name(lsn).text, FILE_CREATE, &file, err);
    file_close(file);
    return st;
}

/* The highest of an ascending array's that is below `lsn`, or 0. */
static uint64_t highest_below(const struct buffer *lsns, uint64_t lsn) {
    size_t count = ARRAY_COUNT(lsns, uint64_t);
    while (count > 0 && ARRAY_ITEMS(lsns, uint64_t)[count - 1] >= lsn) count--;
    return count ? ARRAY_ITEMS(lsns, uint64_t)[count - 1] : 0;
}

bool flush_mark_explains_gap(struct fs *fs, const struct buffer *checkpoint_lsns,
                             uint64_t first_lsn, uint64_t last_lsn) {
    struct buffer marks = {0};
    struct error ignored;
    bool explains = fs_list_numbered(fs, flush_mark_parse_name, &marks, &ignored) == STATUS_OK &&
                    highest_below(&marks, first_lsn) > highest_below(checkpoint_lsns, last_lsn);
    buffer_free(&marks);
    return explains;
}

/* ---- Segments ---- */

struct segment_facts {
    struct aof_segment_header header; /* all zeros if it is damaged */
    uint64_t size;
    int64_t first_ms, last_ms;
    uint64_t last_offset; /* of the last frame, if that was searched for */
};

static enum status find_last_write(struct aof_scanner *scanner, struct segment_facts *facts,
                                   struct error *err) {
    for (uint64_t span = FIRST_SEARCH_BYTES;; span *= 8) {
        uint64_t from = facts->size - MIN(span, facts->size), at = from;
        struct aof_frame frame;
        enum status st;
        while ((st = aof_scanner_search(scanner, at, &frame, err)) == STATUS_OK) {
            facts->last_ms = MAX(facts->last_ms, frame.time_ms);
            facts->last_offset = frame.offset;
            at = aof_frame_end(&frame);
        }
        if (st != STATUS_NOT_FOUND) return st;
        if (at > from) facts->size = at;
        if (at > from || from == 0) return STATUS_OK;
    }
}

static enum status find_first_write(struct aof_scanner *scanner, struct segment_facts *facts,
                                    struct error *err) {
    uint8_t bytes[AOF_FRAME_HEADER_SIZE];
    size_t got;
    struct aof_frame frame;
    enum status st =
        file_read(scanner->file, AOF_SEGMENT_HEADER_SIZE, bytes, sizeof bytes, &got, err);
    if (st == STATUS_OK && !aof_frame_decode_header(slice_make(bytes, got), facts->header.salt,
                                                    AOF_SEGMENT_HEADER_SIZE, &frame))
        facts->first_ms = facts->last_ms = frame.time_ms;
    return st;
}

static enum status examine_segment(struct fs *fs, uint64_t first_lsn, int64_t horizon_ms,
                                   struct segment_facts *facts, struct error *err) {
    struct aof_scanner scanner = {0};
    enum status st = aof_scanner_open(&scanner, fs, aof_segment_name(first_lsn).text, err);
    *facts = (struct segment_facts){0};
    if (scanner.header_is_sound) facts->header = scanner.header;
    if (st == STATUS_OK) st = file_size(scanner.file, &facts->size, err);
    if (st == STATUS_OK) st = find_first_write(&scanner, facts, err);
    if (st == STATUS_OK && facts->first_ms && facts->first_ms <= horizon_ms)
        st = find_last_write(&scanner, facts, err);
    aof_scanner_close(&scanner);
    return st;
}

/* A failed write can leave a sound header, so the last frame is read whole. */
static bool ends_at(struct fs *fs, uint64_t first_lsn, uint64_t lsn) {
    struct segment_facts facts;
    struct aof_scanner scanner = {0};
    struct aof_frame frame;
    const char *fault;
    struct error ignored;
    enum status st = examine_segment(fs, first_lsn, INT64_MAX, &facts, &ignored);
    if (st == STATUS_OK)
        st = aof_scanner_open(&scanner, fs, aof_segment_name(first_lsn).text, &ignored);
    if (st == STATUS_OK)
        st = aof_scanner_read(&scanner, facts.last_offset, &frame, &fault, &ignored);
    aof_scanner_close(&scanner);
    return st == STATUS_OK && !fault && aof_frame_last_lsn(&frame) == lsn;
}

/* A segment that replaced a torn one may name no predecessor, although no LSN is missing. */
static bool leads_to(struct fs *fs, const struct aof_segment_header *previous,
                     const struct aof_segment_header *next, uint64_t next_lsn) {
    if (next->previous_salt) return next->previous_salt == previous->salt;
    return ends_at(fs, previous->first_lsn, next_lsn - 1);
}

/* ---- The survey ---- */

struct survey {
    struct fs *fs;
    struct stretch *stretches;
    size_t count;
};

static struct stretch *stretch_with(const struct survey *s, uint64_t lsn) {
    size_t low = 0;
    for (size_t high = s->count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        *(s->stretches[middle].base_lsn < lsn ? &low : &high) = middle;
    }
    return &s->stretches[low];
}

static bool is_last(const struct survey *s, const struct stretch *stretch) {
    return stretch == &s->stretches[s->count - 1];
}

static enum status add_segments(const struct survey *s, const struct buffer *segments,
                                int64_t horizon_ms, struct error *err) {
    struct stretch *previous = NULL;
    struct aof_segment_header previous_header = {0};
    for (size_t i = 0; i < ARRAY_COUNT(segments, uint64_t); i++) {
        uint64_t first_lsn = ARRAY_ITEMS(segments, uint64_t)[i];
        struct stretch *stretch = stretch_with(s, first_lsn);
        if (i + 1 == ARRAY_COUNT(segments, uint64_t) && !is_last(s, stretch)) {
            stretch->is_broken = true; /* Logging ended here. The newest segment never goes. */
            stretch = &s->stretches[s->count - 1];
        }
        struct segment_facts facts;
        /* The last two may still have room reserved, which the search for their end leaves out. */
        bool is_recent = i + 2 >= ARRAY_COUNT(segments, uint64_t);
        enum status st =
            examine_segment(s->fs, first_lsn, is_recent ? INT64_MAX : horizon_ms, &facts, err);
        if (st != STATUS_OK) return st;
        if (first_lsn == stretch->base_lsn + 1) stretch->lacks_start = false;
        stretch->log_bytes += facts.size;
        if (!stretch->first_ms) stretch->first_ms = facts.first_ms;
        stretch->last_ms = MAX(stretch->last_ms, facts.last_ms);
        if (previous && !leads_to(s->fs, &previous_header, &facts.header, first_lsn))
            previous->is_broken = true;
        previous = stretch;
        previous_header = facts.header;
    }
    return STATUS_OK;
}

static enum status add_marks(const struct survey *s, struct error *err) {
    struct buffer marks = {0};
    enum status st = fs_list_numbered(s->fs, flush_mark_parse_name, &marks, err);
    for (size_t i = 0; st == STATUS_OK && i < ARRAY_COUNT(&marks, uint64_t); i++)
        stretch_with(s, ARRAY_ITEMS(&marks, uint64_t)[i])->has_flush = true;
    buffer_free(&marks);
    return st;
}

static enum status list_bases(struct fs *fs, struct folder_id folder, uint64_t newest_lsn,
                              struct buffer *stretches, struct error *err) {
    struct buffer lsns = {0};
    enum status st = folder_list_checkpoints(fs, &lsns, err);
    stretches->size = 0;
    *ARRAY_PUSH(stretches, struct stretch) = (struct stretch){.lacks_start = true};
    for (size_t i = 0; st == STATUS_OK && i < ARRAY_COUNT(&lsns, uint64_t); i++) {
        uint64_t lsn = ARRAY_ITEMS(&lsns, uint64_t)[i];
        if (lsn > newest_lsn || folder_checkpoint_is_foreign(fs, lsn, folder)) continue;
        if (lsn == 0) stretches->size = 0;
        /* A base that cannot be read still counts. It is judged when something depends on it. */
        uint64_t base_bytes = fs_size_or_zero(fs, checkpoint_name(lsn).text);
        *ARRAY_PUSH(stretches, struct stretch) =
            (struct stretch){.base_lsn = lsn, .base_bytes = base_bytes, .lacks_start = true};
    }
    buffer_free(&lsns);
    return st;
}

enum status stretch_survey(struct fs *fs, struct folder_id folder, uint64_t newest_lsn,
                           int64_t horizon_ms, struct buffer *stretches, struct error *err) {
    struct buffer segments = {0};
    enum status st = list_bases(fs, folder, newest_lsn, stretches, err);
    struct survey s = {fs, ARRAY_ITEMS(stretches, struct stretch),
                       ARRAY_COUNT(stretches, struct stretch)};
    if (st == STATUS_OK) st = aof_segment_list(fs, &segments, err);
    if (st == STATUS_OK) st = add_segments(&s, &segments, horizon_ms, err);
    if (st == STATUS_OK) st = add_marks(&s, err);
    buffer_free(&segments);
    for (struct stretch *stretch = s.stretches; !is_last(&s, stretch); stretch++) {
        stretch->is_broken |= stretch->lacks_start;
        /* Writes that were never logged came no later than the checkpoint that holds them. */
        if (stretch->is_broken && !(stretch->has_flush && stretch->last_ms))
            stretch->last_ms =
                MAX(stretch->last_ms, folder_checkpoint_written_ms(fs, stretch[1].base_lsn));
    }
    if (s.count > 1 && s.stretches->base_bytes + s.stretches->log_bytes == 0)
        buffer_drop_front(stretches, sizeof(struct stretch));
    return st;
}
