/* Follows the log of a folder that this process is writing, and gives its frames as they lie on the
 * disk, a piece at a time. It checks only their headers: whoever gets the bytes checks the rest
 * with an aof_assembler. The caller says how far the log is written, so nothing here guesses. */
#pragma once

#include "aof/frame.h"
#include "aof/segment.h"

/* All zeros is a closed one. */
struct aof_tail {
    struct fs *fs;
    struct file *file;
    uint64_t salt;
    uint64_t offset;     /* of the next byte to give */
    uint64_t frame_end;  /* where the next frame starts, */
    uint64_t next_lsn;   /* and its first LSN */
    uint64_t wanted_lsn; /* Frames before it are passed over. */
    size_t read_size;    /* a guess, since the file goes on with zeros */
    bool is_unread;
};

/* A run of one segment's bytes. */
struct aof_piece {
    uint64_t salt, offset;
    struct slice bytes;
};

/* Both fail if the log no longer has that LSN, or no frame starts with it. */
MUST_USE enum status aof_tail_open(struct aof_tail *t, struct fs *fs, uint64_t from_lsn,
                                   struct error *err);
/* Does one read, and appends the piece to `out`. It may be empty although there is more. */
MUST_USE enum status aof_tail_read(struct aof_tail *t, uint64_t through_lsn, struct buffer *out,
                                   struct aof_piece *piece, struct error *err);
void aof_tail_close(struct aof_tail *t);

static inline bool aof_tail_has_more(const struct aof_tail *t, uint64_t through_lsn) {
    return t->offset < t->frame_end || t->next_lsn <= through_lsn;
}

/* The last LSN that has been given whole. Inside a frame, that is not known, and this is 0. */
static inline uint64_t aof_tail_given_lsn(const struct aof_tail *t) {
    return t->offset < t->frame_end ? 0 : MAX(t->next_lsn, t->wanted_lsn) - 1;
}

/* Makes frames of pieces, which may be anything. All zeros is a new one. No I/O. */
struct aof_assembler {
    struct buffer bytes, expanded;
    size_t used;
    uint64_t salt, offset; /* of the first byte that is not used */
};

/* Returns false unless the piece starts a frame or continues the last piece. */
MUST_USE bool aof_assembler_add(struct aof_assembler *a, struct aof_piece piece);
/* The next frame, good until the next call. STATUS_NOT_FOUND if it is not whole yet. */
MUST_USE enum status aof_assembler_peek(struct aof_assembler *a, struct aof_frame *frame,
                                        struct error *err);
void aof_assembler_drop(struct aof_assembler *a, const struct aof_frame *frame);
void aof_assembler_free(struct aof_assembler *a);
