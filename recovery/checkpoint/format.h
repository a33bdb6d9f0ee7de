/* The bytes of a checkpoint, apart from LMDB's own and the records inside blocks. No I/O here, and
 * the decoders take any bytes. docs/formats.md draws the layouts.
 *
 * A checkpoint is one immutable LMDB file with three databases: "manifest", "blocks" and "chunks".
 * Blocks, chunks and the sections (engine/sections.h) are *pieces*, each with a header and
 * checksums of its own, so that salvage can find them without LMDB. After LMDB's last page comes a
 * trailer with a checksum of all before it, since LMDB has none and can crash on a damaged page. */
#pragma once

#include "aof/frame.h"
#include "aof/segment.h"
#include "engine/keyspace/snapshot.h"

enum {
    CHECKPOINT_FORMAT_VERSION = 2,
    CHECKPOINT_OLDEST_VERSION = 1, /* that is read. It has no sections. */
    CHECKPOINT_LABEL_SIZE = 60,
    CHECKPOINT_TRAILER_SIZE = CHECKPOINT_LABEL_SIZE + 8,
    PIECE_HEADER_SIZE = 52,
    PIECE_KEY_SIZE = 16,
};

#define CHECKPOINT_MAGIC SLICE("cairnckp")
#define PIECE_MARKER SLICE("\304BLK")
#define MANIFEST_TABLE "manifest" /* also the manifest's key in it */
#define SECTIONS_KEY "sections"   /* the other key there */
#define SECTIONS_VALUE_ID UINT64_MAX
#define BLOCK_TABLE "blocks"
#define CHUNK_TABLE "chunks"

struct fs_name checkpoint_name(uint64_t lsn);
MUST_USE bool checkpoint_parse_name(const char *name, uint64_t *lsn);

/* Which checkpoint this is. It starts both the manifest and the trailer. */
struct checkpoint_label {
    uint32_t version;
    struct folder_id folder;
    uint64_t lsn;
    uint64_t key_count, chunk_count; /* which tell salvage what is missing */
};

static inline bool checkpoint_has_sections(const struct checkpoint_label *label) {
    return label->version > CHECKPOINT_OLDEST_VERSION;
}

void checkpoint_label_encode(const struct checkpoint_label *label, struct buffer *out);
/* STATUS_DAMAGED, or STATUS_INVALID for a sound label of an unknown format version. */
MUST_USE enum status checkpoint_label_decode(struct cursor *in, struct checkpoint_label *label,
                                             struct error *err);
/* The seed of its pieces' checksums, which keeps a value from passing for a piece. */
uint64_t checkpoint_salt(const struct checkpoint_label *label);

struct manifest_database {
    uint32_t index;
    uint64_t key_count;
    uint64_t block_bytes; /* expanded */
};

struct manifest {
    struct checkpoint_label label;
    int64_t time_ms; /* of the cut */
    struct hash_secret secret;
    uint64_t largest_value_bytes; /* of any value's further chunks together, expanded */
    struct buffer databases;      /* of struct manifest_database: those with keys, ascending */
};

void manifest_encode(const struct manifest *m, struct buffer *out);
/* Refuses figures that a file of `file_bytes` could not hold. The caller frees `databases`. */
MUST_USE enum status manifest_decode(struct slice bytes, uint64_t file_bytes, struct manifest *m,
                                     struct error *err);

/* A piece's key in LMDB, big-endian so that the order of writing is the order of keys. `serial`
 * counts the earlier pieces of its kind, and tells apart blocks that have the same range. */
void piece_key_encode(const struct snapshot_block *block, uint32_t serial,
                      uint8_t key[PIECE_KEY_SIZE]);

struct piece {
    uint64_t value_id; /* 0 for a block of records */
    uint32_t number;   /* a block's database, or a chunk's number */
    uint32_t serial;
    uint64_t expanded_size; /* 0 if it is not packed */
    uint64_t checksum;
    struct slice stored;
};

/* Fills in `header`, and returns what to store after it: the block's bytes, or the packer's. */
struct slice piece_encode(const struct snapshot_block *block, uint32_t serial, uint64_t salt,
                          struct aof_packer *packer, uint8_t header[PIECE_HEADER_SIZE]);
/* Whether `bytes` starts with a sound header and as many bytes as that states. */
MUST_USE bool piece_decode(struct slice bytes, uint64_t salt, struct piece *piece);
/* Checks the stored bytes, which is needless in a file whose trailer has been checked. */
MUST_USE bool piece_is_intact(const struct piece *piece, uint64_t salt);
/* Points `*bytes` at the stored bytes, or at `scratch`. */
MUST_USE bool piece_expand(const struct piece *piece, struct buffer *scratch, struct slice *bytes);
