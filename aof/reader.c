#include "aof/reader.h"

#include <inttypes.h>

#include "aof/head.h"
#include "aof/seek.h"
#include "base/alloc.h"

struct position {
    uint64_t lsn, offset;
};

struct aof_reader {
    struct fs *fs;
    struct aof_reader_options options;
    struct fs_name folder_witness; /* the file that gave the identity, unless the caller did */
    struct aof_head head;
    bool head_lost;
    struct buffer segments; /* of uint64_t: their first LSNs, ascending */
    uint64_t vouched_lsn;

    uint64_t segment_lsn;   /* of the open segment; 0 before the first */
    uint64_t successor_lsn; /* of the next one in the list; 0 if there is none */
    struct aof_scanner scanner;
    uint64_t chain_salt;      /* of its predecessor, if that was read to the end; otherwise 0 */
    const char *header_fault; /* why its frames cannot be used */
    bool is_stranger;         /* it does not fit the chain, in a way that no crash explains */
    struct position next;
    /* All before `settled` is vouched for. `candidate` is the next position to become so. */
    struct position settled, candidate;

    const char *cause; /* why there is no frame at `next` */
    struct aof_stop stop;
    uint64_t total_bytes, earlier_bytes;
};

static uint64_t wanted_lsn(const struct aof_reader *r) {
    return MAX(r->next.lsn, r->options.from_lsn);
}

static struct fs_name name_of(const struct aof_reader *r, uint64_t segment_lsn) {
    return r->options.segment ? fs_name_of(r->options.segment) : aof_segment_name(segment_lsn);
}

/* The first LSN of the first segment that starts after `lsn`, or 0. */
static uint64_t segment_after(const struct aof_reader *r, uint64_t lsn) {
    const uint64_t *first = ARRAY_ITEMS(&r->segments, uint64_t);
    size_t low = 0, count = ARRAY_COUNT(&r->segments, uint64_t);
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (first[middle] <= lsn)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count ? first[low] : 0;
}

/* The header of a segment other than the open one; all zeros if it is damaged or gone. */
static enum status peek(const struct aof_reader *r, uint64_t segment_lsn,
                        struct aof_segment_header *header, uint64_t *size, struct error *err) {
    struct aof_scanner scanner = {0};
    *size = 0;
    enum status st = aof_scanner_open(&scanner, r->fs, name_of(r, segment_lsn).text, err);
    if (st == STATUS_OK) st = file_size(scanner.file, size, err);
    *header = scanner.header_is_sound ? scanner.header : (struct aof_segment_header){0};
    aof_scanner_close(&scanner);
    return st == STATUS_NOT_FOUND ? STATUS_OK : st;
}

/* ---- Which files make up the log ---- */

static bool is_foreign(struct aof_reader *r, struct folder_id folder, const char *name) {
    if (!folder_id_known(folder)) return false;
    if (!folder_id_known(r->options.folder)) {
        r->options.folder = folder;
        r->folder_witness = fs_name_of(name);
    }
    return !folder_id_equal(folder, r->options.folder);
}

static enum status refuse_foreign(struct aof_reader *r, const char *name, struct error *err) {
    if (r->options.ignore_foreign) return STATUS_OK;
    const char *witness = r->folder_witness.text;
    return error_set(err, STATUS_DAMAGED, "%s belongs to another data folder%s%s", name,
                     witness[0] ? " than " : "", witness);
}

static enum status read_head(struct aof_reader *r, struct error *err) {
    r->head = (struct aof_head){0};
    if (r->options.segment) return STATUS_OK;
    enum status st = aof_head_read(r->fs, &r->head, err);
    r->head_lost = st != STATUS_OK;
    if (st == STATUS_OK && is_foreign(r, r->head.folder, AOF_HEAD_NAME)) {
        r->head = (struct aof_head){0};
        r->head_lost = true;
        return refuse_foreign(r, AOF_HEAD_NAME, err);
    }
    return st == STATUS_NOT_FOUND || st == STATUS_DAMAGED ? STATUS_OK : st;
}

static enum status list_one_file(struct aof_reader *r, struct error *err) {
    struct aof_scanner scanner = {0};
    enum status st = aof_scanner_open(&scanner, r->fs, r->options.segment, err);
    uint64_t first_lsn = scanner.header.first_lsn;
    if (!scanner.header_is_sound && !aof_segment_parse_name(r->options.segment, &first_lsn))
        first_lsn = 1;
    r->segments.size = 0;
    *ARRAY_PUSH(&r->segments, uint64_t) = first_lsn;
    aof_scanner_close(&scanner);
    return st;
}

/* Lists the segments, checks that they belong to this folder, and sums the sizes of the unread
 * ones. */
static enum status list_segments(struct aof_reader *r, uint64_t *bytes, struct error *err) {
    enum status st =
        r->options.segment ? list_one_file(r, err) : aof_segment_list(r->fs, &r->segments, err);
    uint64_t *first = ARRAY_ITEMS(&r->segments, uint64_t);
    size_t kept = 0;
    *bytes = 0;
    for (size_t i = 0; st == STATUS_OK && i < ARRAY_COUNT(&r->segments, uint64_t); i++) {
        struct aof_segment_header header = {0};
        uint64_t size = 0;
        if (first[i] > r->segment_lsn) st = peek(r, first[i], &header, &size, err);
        if (is_foreign(r, header.folder, name_of(r, first[i]).text)) {
            st = refuse_foreign(r, name_of(r, first[i]).text, err);
            continue;
        }
        *bytes = first[i] <= wanted_lsn(r) ? size : *bytes + size;
        first[kept++] = first[i];
    }
    r->segments.size = kept * sizeof *first;
    r->successor_lsn = segment_after(r, r->segment_lsn);
    return st;
}

/* HEAD is read first, so that on a live folder it vouches for nothing that the list lacks. */
static enum status survey_folder(struct aof_reader *r, uint64_t *bytes, struct error *err) {
    enum status st = read_head(r, err);
    if (st == STATUS_OK) st = list_segments(r, bytes, err);
    size_t count = ARRAY_COUNT(&r->segments, uint64_t);
    /* Without HEAD nothing shows that a segment was still new, so each is taken as durable. */
    if (count && (r->head_lost || r->options.segment))
        r->head.segment_lsn = ARRAY_ITEMS(&r->segments, uint64_t)[count - 1];
    r->vouched_lsn = MAX(r->vouched_lsn, r->head.synced_lsn);
    if (r->head.segment_lsn) r->vouched_lsn = MAX(r->vouched_lsn, r->head.segment_lsn - 1);
    return st;
}

enum status aof_reader_open(struct fs *fs, const struct aof_reader_options *options,
                            struct aof_reader **out, struct error *err) {
    struct aof_reader *r = mem_alloc(sizeof *r);
    *r = (struct aof_reader){.fs = fs, .options = *options};
    enum status st = survey_folder(r, &r->total_bytes, err);
    if (options->from_lsn == 0)
        r->options.from_lsn = r->successor_lsn ? r->successor_lsn : MAX(r->head.segment_lsn, 1);
    if (st != STATUS_OK) aof_reader_close(r);
    *out = st == STATUS_OK ? r : NULL;
    return st;
}

void aof_reader_close(struct aof_reader *r) {
    if (!r) return;
    aof_scanner_close(&r->scanner);
    buffer_free(&r->segments);
    mem_free(r);
}

/* ---- Reading in order ---- */

static const char *misfit(const struct aof_reader *r) {
    const struct aof_segment_header *header = &r->scanner.header;
    if (r->next.lsn > r->segment_lsn) return "the segment overlaps the one before it";
    if (!r->scanner.header_is_sound) return NULL;
    if (header->first_lsn != r->segment_lsn) return "the header's first LSN is not the name's";
    if (r->chain_salt && header->previous_salt && r->chain_salt != header->previous_salt)
        return "the segment does not continue the one before it: one is from a copy of this folder";
    return NULL;
}

static enum status open_segment(struct aof_reader *r, struct error *err) {
    enum status st = aof_scanner_open(&r->scanner, r->fs, name_of(r, r->segment_lsn).text, err);
    r->header_fault = misfit(r);
    r->is_stranger = r->header_fault != NULL;
    if (!r->is_stranger && !r->scanner.header_is_sound)
        r->header_fault = r->scanner.file ? "bad segment header" : "the segment is missing";
    r->next.offset = r->header_fault ? 0 : AOF_SEGMENT_HEADER_SIZE;
    r->settled = r->candidate = (struct position){.lsn = r->segment_lsn};
    return st == STATUS_NOT_FOUND ? STATUS_OK : st;
}

static enum status seek_in_segment(struct aof_reader *r, struct error *err) {
    uint64_t lsn = r->options.from_lsn;
    bool is_inside = r->segment_lsn < lsn && (!r->successor_lsn || lsn < r->successor_lsn);
    if (!is_inside || r->header_fault) return STATUS_OK;
    struct aof_frame frame;
    enum status st = aof_seek_lsn(&r->scanner, lsn, &frame, err);
    if (st == STATUS_OK) r->next = (struct position){frame.first_lsn, frame.offset};
    return st == STATUS_NOT_FOUND ? STATUS_OK : st;
}

static enum status enter_successor(struct aof_reader *r, struct error *err) {
    bool is_chained = !r->header_fault && r->next.lsn == r->successor_lsn;
    r->chain_salt = is_chained ? r->scanner.header.salt : 0;
    r->earlier_bytes += r->next.offset;
    r->segment_lsn = r->successor_lsn;
    r->successor_lsn = segment_after(r, r->segment_lsn);
    r->next.lsn = MAX(r->next.lsn, r->segment_lsn);
    enum status st = open_segment(r, err);
    return st == STATUS_OK && r->options.seeks ? seek_in_segment(r, err) : st;
}

static void step_over(struct aof_reader *r, const struct aof_frame *frame) {
    r->next = (struct position){aof_frame_last_lsn(frame) + 1, aof_frame_end(frame)};
    r->vouched_lsn = MAX(r->vouched_lsn, frame->synced_lsn);
    if (r->candidate.lsn <= r->vouched_lsn + 1) {
        r->settled = r->candidate;
        r->candidate = r->next;
    }
}

/* STATUS_NOT_FOUND, with r->cause, if the next LSN is not where it should be. */
static enum status read_in_order(struct aof_reader *r, struct aof_frame *frame, struct error *err) {
    for (;;) {
        enum status st = STATUS_OK;
        while (st == STATUS_OK && r->successor_lsn && r->successor_lsn <= wanted_lsn(r))
            st = enter_successor(r, err);
        r->cause = r->segment_lsn ? r->header_fault : "the segment is missing";
        if (st == STATUS_OK && !r->cause)
            st = aof_scanner_read(&r->scanner, r->next.offset, frame, &r->cause, err);
        if (st != STATUS_OK) return st;
        if (!r->cause && frame->first_lsn != r->next.lsn) r->cause = "a frame is out of sequence";
        if (r->cause) return STATUS_NOT_FOUND;
        step_over(r, frame);
        if (r->next.lsn > r->options.from_lsn) return STATUS_OK;
    }
}

/* ---- Telling damage from a torn tail ---- */

static bool is_vouched_for(const struct aof_reader *r) {
    return r->vouched_lsn >= wanted_lsn(r);
}

/* Raises `vouched_lsn` to the highest LSN that a frame from `offset` on says was synced. Unless
 * that proves the unreadable part to be damage, it also finds the `end` of the data. */
static enum status examine_segment(struct aof_reader *r, struct aof_scanner *scanner,
                                   uint64_t offset, uint64_t *end, struct error *err) {
    enum status st = STATUS_OK;
    struct aof_frame frame;
    *end = offset;
    for (uint64_t at = offset; st == STATUS_OK; at = frame.offset + 1) {
        if (is_vouched_for(r)) return STATUS_OK;
        st = aof_scanner_search(scanner, at, &frame, err);
        if (st != STATUS_OK) break;
        r->vouched_lsn = MAX(r->vouched_lsn, frame.synced_lsn);
    }
    return st == STATUS_NOT_FOUND ? aof_scanner_data_end(scanner, offset, end, err) : st;
}

static enum status examine_tail(struct aof_reader *r, struct error *err) {
    struct aof_stop *stop = &r->stop;
    *stop = (struct aof_stop){.tail_end = r->next.offset};
    enum status st = STATUS_OK;
    if (r->scanner.file) st = examine_segment(r, &r->scanner, r->next.offset, &stop->tail_end, err);
    if (r->next.lsn == wanted_lsn(r)) stop->torn_bytes = stop->tail_end - r->next.offset;

    struct aof_scanner later = {0};
    for (uint64_t lsn = r->successor_lsn; lsn && st == STATUS_OK && !is_vouched_for(r);
         lsn = segment_after(r, lsn)) {
        uint64_t end = 0;
        st = aof_scanner_open(&later, r->fs, name_of(r, lsn).text, err);
        if (st == STATUS_OK) st = examine_segment(r, &later, 0, &end, err);
        if (st == STATUS_NOT_FOUND) st = STATUS_OK;
        stop->torn_bytes += end;
    }
    aof_scanner_close(&later);
    return st;
}

static uint64_t salt_to_continue(const struct aof_reader *r) {
    if (r->next.lsn != wanted_lsn(r)) return 0;
    if (r->header_fault) return r->chain_salt;
    const struct aof_segment_header *header = &r->scanner.header;
    return r->next.lsn == r->segment_lsn ? header->previous_salt : header->salt;
}

static void describe_stop(struct aof_reader *r) {
    struct aof_stop *stop = &r->stop;
    if (r->segment_lsn) stop->file = name_of(r, r->segment_lsn);
    stop->offset = r->next.offset;
    stop->cause = r->cause;
    stop->next_lsn = wanted_lsn(r);
    stop->vouched_lsn = r->vouched_lsn;
    stop->head_lost = r->head_lost && r->segments.size > 0;
    stop->segment_lsn = r->segment_lsn;
    stop->settled_lsn = MAX(r->vouched_lsn, r->options.from_lsn - 1);
    stop->settled_offset = r->settled.offset;
    stop->previous_salt = salt_to_continue(r);
    stop->in_segment = r->next.lsn == stop->next_lsn;
}

/* A segment that simply ends was either cut short or has lost its successor. */
static enum status name_the_gap(struct aof_reader *r, struct error *err) {
    struct aof_segment_header after = {0};
    uint64_t size = 0, unused;
    enum status st = r->scanner.file ? file_size(r->scanner.file, &size, err) : STATUS_OK;
    if (st == STATUS_OK && r->successor_lsn) st = peek(r, r->successor_lsn, &after, &unused, err);
    if (st != STATUS_OK || (r->stop.in_segment && (r->header_fault || size > r->next.offset)))
        return st;

    bool was_cut = r->stop.in_segment && (after.previous_salt == r->scanner.header.salt ||
                                          r->head.segment_lsn <= r->segment_lsn);
    r->stop.cause = was_cut ? "the segment ends early" : "the segment is missing";
    if (!was_cut) {
        r->stop.file = aof_segment_name(r->stop.next_lsn);
        r->stop.offset = 0;
    }
    return STATUS_OK;
}

static enum status report_damage(struct aof_reader *r, struct error *err) {
    const struct aof_stop *stop = &r->stop;
    r->stop.torn_bytes = 0;
    enum status st = name_the_gap(r, err);
    if (st != STATUS_OK) return st;
    if (is_vouched_for(r))
        error_set(err, STATUS_DAMAGED,
                  "%s; LSN %" PRIu64 " cannot be read, and the log was synced through LSN %" PRIu64,
                  stop->cause, stop->next_lsn, stop->vouched_lsn);
    else
        error_set(err, STATUS_DAMAGED, "%s; LSN %" PRIu64 " and later cannot be read", stop->cause,
                  stop->next_lsn);
    return error_wrap(err, STATUS_DAMAGED, "%s: byte %" PRIu64, stop->file.text, stop->offset);
}

static enum status judge(struct aof_reader *r, struct error *err) {
    describe_stop(r);
    bool lacks_durable_segment = r->head.segment_lsn == wanted_lsn(r) &&
                                 (r->segment_lsn != r->head.segment_lsn || r->header_fault);
    if (is_vouched_for(r) || lacks_durable_segment || r->is_stranger) return report_damage(r, err);
    if (r->stop.torn_bytes == 0)
        r->stop.cause = NULL;
    else if (!r->stop.in_segment || r->stop.tail_end == r->stop.offset)
        r->stop.cause = "a gap comes before the next segment";
    return error_set(err, STATUS_NOT_FOUND, "the log ends before LSN %" PRIu64, r->stop.next_lsn);
}

/* Sees what a writer has done meanwhile, which includes replacing a segment that was empty. */
static enum status look_again(struct aof_reader *r, struct error *err) {
    uint64_t bytes;
    aof_scanner_refresh(&r->scanner);
    enum status st = list_segments(r, &bytes, err);
    bool is_unread = r->segment_lsn && r->next.lsn == r->segment_lsn;
    return st == STATUS_OK && is_unread ? open_segment(r, err) : st;
}

enum status aof_reader_next(struct aof_reader *r, struct aof_frame *frame, struct error *err) {
    enum status st = read_in_order(r, frame, err);
    if (LIKELY(st != STATUS_NOT_FOUND)) return st;

    /* On a live log, the frame may have been written and synced since the read failed, and would
     * then pass for damage. So the read is tried again after gathering the evidence. */
    uint64_t bytes;
    st = survey_folder(r, &bytes, err);
    if (st == STATUS_OK) st = examine_tail(r, err);
    if (st == STATUS_OK) st = look_again(r, err);
    if (st != STATUS_OK) return st;
    st = read_in_order(r, frame, err);
    return st == STATUS_NOT_FOUND ? judge(r, err) : st;
}

void aof_reader_refresh(struct aof_reader *r) {
    aof_scanner_refresh(&r->scanner);
}

/* ---- Salvage ---- */

/* Moves to the open segment's next sound frame that does not go back in time. */
static enum status resynchronise(struct aof_reader *r, struct error *err) {
    struct aof_frame frame;
    for (uint64_t at = r->next.offset;; at = frame.offset + 1) {
        const char *cause;
        enum status st = aof_scanner_search(&r->scanner, at, &frame, err);
        if (st == STATUS_OK) st = aof_scanner_read(&r->scanner, frame.offset, &frame, &cause, err);
        if (st != STATUS_OK) return st;
        if (cause || frame.first_lsn < r->next.lsn) continue;
        if (r->successor_lsn && frame.first_lsn >= r->successor_lsn) return STATUS_NOT_FOUND;
        r->next = (struct position){frame.first_lsn, frame.offset};
        r->header_fault = NULL;
        r->is_stranger = false;
        return STATUS_OK;
    }
}

/* The salt of a segment with a bad header is also in its successor, or in HEAD. */
static enum status resynchronise_without_header(struct aof_reader *r, struct error *err) {
    struct aof_segment_header after = {0};
    uint64_t size;
    enum status st = r->successor_lsn ? peek(r, r->successor_lsn, &after, &size, err) : STATUS_OK;
    if (st != STATUS_OK) return st;
    uint64_t salts[] = {after.previous_salt, r->head.segment_salt,
                        r->is_stranger ? 0 : r->scanner.header.salt};
    st = STATUS_NOT_FOUND;
    for (size_t i = 0; i < COUNT_OF(salts) && st == STATUS_NOT_FOUND; i++) {
        if (!salts[i]) continue;
        r->scanner.header.salt = salts[i];
        st = resynchronise(r, err);
    }
    return st;
}

enum status aof_reader_skip_damage(struct aof_reader *r, struct error *err) {
    for (;;) {
        enum status st = STATUS_NOT_FOUND;
        if (r->scanner.file)
            st = r->header_fault ? resynchronise_without_header(r, err) : resynchronise(r, err);
        if (st != STATUS_NOT_FOUND) return st;
        if (!r->successor_lsn) return error_set(err, st, "no sound frame follows");
        st = enter_successor(r, err);
        if (st != STATUS_OK) return st;
    }
}

const struct aof_stop *aof_reader_stop(const struct aof_reader *r) {
    return &r->stop;
}

uint64_t aof_reader_next_lsn(const struct aof_reader *r) {
    return r->next.lsn;
}

struct fs *aof_reader_fs(const struct aof_reader *r) {
    return r->fs;
}

struct folder_id aof_reader_folder(const struct aof_reader *r) {
    return r->options.folder;
}

const char *aof_reader_file(const struct aof_reader *r) {
    return r->scanner.file ? file_name(r->scanner.file) : "";
}

uint64_t aof_reader_total_bytes(const struct aof_reader *r) {
    return r->total_bytes;
}

uint64_t aof_reader_done_bytes(const struct aof_reader *r) {
    return MIN(r->earlier_bytes + r->next.offset, r->total_bytes);
}
