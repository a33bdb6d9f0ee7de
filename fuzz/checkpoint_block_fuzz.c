/* A checkpoint's blocks, of every type of value, through the loader. An input is a byte of flags,
 * then the records of a block and any further chunks of value 1, each after a varint size. They are
 * wrapped as pieces with good checksums. What loads must survive being saved and loaded again. */
#include "engine/dispatch/dispatch.h"
#include "engine/engine.h"
#include "engine/keyspace/block.h"
#include "engine/keyspace/db.h"
#include "engine/sections.h"
#include "fuzz/harness.h"
#include "recovery/rescue/scavenge.h"

enum { SMALL_ENCODINGS = 1, ENVELOPES = 2 };

static const struct checkpoint_label blank_label = {.version = CHECKPOINT_FORMAT_VERSION};

static struct engine *new_engine(uint8_t flags, uint64_t seed) {
    struct engine_settings settings = {0};
    settings_init(engine_setting_table, &settings);
    settings.databases = 1;
    if (flags & SMALL_ENCODINGS)
        settings.hash_max_listpack_entries = settings.set_max_intset_entries =
            settings.set_max_listpack_entries = settings.zset_max_listpack_entries =
                settings.list_max_listpack_size = 2;
    struct hash_secret secret;
    random_fill(&(struct random){seed}, secret.bytes, sizeof secret.bytes);
    return engine_new(&settings, &secret, seed, (struct engine_host){0});
}

struct image {
    struct buffer bytes;
    struct checkpoint_label label;
    uint32_t block_count;
};

static void add_piece(struct image *image, const struct snapshot_block *block) {
    struct aof_packer packer = {0};
    uint8_t header[PIECE_HEADER_SIZE];
    uint32_t serial = block->value_id ? (uint32_t)image->label.chunk_count++ : image->block_count++;
    struct slice stored =
        piece_encode(block, serial, checkpoint_salt(&image->label), &packer, header);
    buffer_append(&image->bytes, slice_make(header, sizeof header));
    buffer_append(&image->bytes, stored);
    buffer_free(&packer.packed);
}

static void wrap_input(struct cursor in, struct image *image) {
    struct snapshot_block block = {0};
    for (uint32_t count = 0; in.left; count++) {
        block.bytes.size = 0;
        size_t size = cursor_varint(&in);
        buffer_append(&block.bytes, cursor_take(&in, MIN(size, in.left)));
        block.value_id = count > 0;
        block.chunk_number = count - 1;
        add_piece(image, &block);
    }
    buffer_free(&block.bytes);
}

/* Frees the image. */
static enum status load(struct image *image, struct engine *engine) {
    struct key_set lost;
    struct error err;
    key_set_init(&lost, &engine->secret);
    enum status st = scavenge_keys(buffer_slice(&image->bytes), &image->label, engine, &lost, &err);
    key_set_clear(&lost);
    buffer_free(&image->bytes);
    return st;
}

static void check_round_trip(struct engine *engine, uint8_t flags) {
    struct image image = {0};
    struct snapshot_block block = {0};
    struct snapshot *snapshot = snapshot_begin(engine);
    while (snapshot_next(snapshot, &block)) add_piece(&image, &block);
    snapshot_end(snapshot);
    buffer_free(&block.bytes);
    struct engine *again = new_engine(flags ^ SMALL_ENCODINGS, 2);
    FUZZ_CHECK(load(&image, again) == STATUS_OK);
    FUZZ_CHECK(engine_digest(again) == engine_digest(engine));
    engine_free(again);
}

/* The other decoders, on bytes that follow a good label or stand for a packed piece. */
static void try_envelopes(struct slice bytes) {
    struct buffer encoded = {0}, again = {0};
    checkpoint_label_encode(&blank_label, &encoded);
    buffer_append(&encoded, bytes);
    struct manifest manifest = {0};
    struct error err;
    if (manifest_decode(buffer_slice(&encoded), MIB, &manifest, &err) == STATUS_OK) {
        manifest_encode(&manifest, &again);
        FUZZ_CHECK(slice_equal(buffer_slice(&again), buffer_slice(&encoded)));
    }
    struct cursor in = cursor_over(bytes);
    struct piece piece = {.expanded_size = cursor_varint(&in)};
    piece.stored = cursor_take(&in, in.left);
    struct slice expanded;
    if (piece_expand(&piece, &again, &expanded) && piece.expanded_size)
        FUZZ_CHECK(expanded.size == piece.expanded_size);
    buffer_free(&manifest.databases);
    buffer_free(&encoded);
    buffer_free(&again);
}

/* A file's name and a label come back as they were written, and no other bytes pass for them. */
static void try_name_and_label(struct slice bytes) {
    struct buffer copy = {0};
    buffer_append(&copy, bytes);
    uint64_t lsn;
    if (checkpoint_parse_name(buffer_string(&copy), &lsn))
        FUZZ_CHECK(strcmp(checkpoint_name(lsn).text, buffer_string(&copy)) == 0);
    struct cursor in = cursor_over(bytes);
    struct checkpoint_label label;
    struct error err;
    copy.size = 0;
    if (checkpoint_label_decode(&in, &label, &err) == STATUS_OK) {
        checkpoint_label_encode(&label, &copy);
        FUZZ_CHECK(slice_equal(buffer_slice(&copy), slice_prefix(bytes, copy.size)));
    }
    buffer_free(&copy);
}

static void try_sections(struct slice bytes) {
    struct engine *engine = new_engine(0, 1), *again = new_engine(0, 2);
    struct buffer saved = {0};
    struct error err;
    if (sections_load(engine, bytes, &err) == STATUS_OK) {
        sections_save(engine, &saved);
        FUZZ_CHECK(sections_load(again, buffer_slice(&saved), &err) == STATUS_OK);
        FUZZ_CHECK(engine_digest(again) == engine_digest(engine));
    }
    buffer_free(&saved);
    engine_free(engine);
    engine_free(again);
}

void fuzz_one(struct slice input) {
    struct cursor in = cursor_over(input);
    uint8_t flags = cursor_u8(&in);
    if (flags & ENVELOPES) {
        try_name_and_label(slice_make(in.next, in.left));
        try_sections(slice_make(in.next, in.left));
        try_envelopes(cursor_take(&in, in.left));
        return;
    }
    struct image image = {0};
    wrap_input(in, &image);
    struct engine *engine = new_engine(flags, 1);
    if (load(&image, engine) == STATUS_OK) check_round_trip(engine, flags);
    engine_free(engine);
}

/* Saves the one key. A small `budget` gives a short input several chunks. */
static void add_seed(struct fuzz_plan *plan, struct engine *engine, size_t budget) {
    struct table_iterator it = {0};
    const struct entry *e = table_next(&engine->dbs[0]->entries, &it);
    struct value value = entry_value(e);
    struct buffer seed = {0}, chunk = {0}, block = {0};
    struct save_cursor at = {0};
    bool done = value_type(&value)->save(&value, &at, budget, &chunk);
    block_append(&block, &(struct block_record){entry_key(e), entry_deadline_ms(e), value.type,
                                                buffer_slice(&chunk), !done});
    buffer_append_u8(&seed, 0);
    buffer_append_sized(&seed, buffer_slice(&block));
    while (!done) {
        chunk.size = 0;
        done = value_type(&value)->save(&value, &at, budget, &chunk);
        buffer_append_sized(&seed, buffer_slice(&chunk));
    }
    fuzz_seed(plan, buffer_slice(&seed));
    buffer_free(&seed);
    buffer_free(&chunk);
    buffer_free(&block);
}

/* `script` is commands apart by semicolons, of words apart by spaces. */
static void add_seeds(struct fuzz_plan *plan, const char *script, uint8_t flags) {
    struct engine *engine = new_engine(flags, 1);
    struct client client;
    client_init(&client, engine);
    struct slice argv[16];
    for (size_t argc = 0; *script;) {
        size_t size = strcspn(script, " ;");
        argv[argc++] = slice_make(script, size);
        script += size;
        if (*script++ == ' ') continue;
        dispatch_one(&client, argv, argc);
        argc = 0;
    }
    client_destroy(&client);
    add_seed(plan, engine, 4);
    add_seed(plan, engine, 64 * KIB);
    engine_free(engine);
}

void fuzz_describe(struct fuzz_plan *plan) {
    static const char *const scripts[] = {
        "SET k text PXAT 99999999999999;",
        "SET k -12345;",
        "SETBIT k 3000000 1;",
        "PFADD k a b c;",
        "RPUSH k a 1 -70000 b c;",
        "SADD k 1 -2 70000;",
        "SADD k a b 3;",
        "HSET k a 1 b two c 3;",
        "HSET k a 1 b two c 3;HPEXPIREAT k 99999999999 FIELDS 1 b;",
        "ZADD k 1.5 a -inf b 7 c 7 d;",
        "XADD k 1-1 f v;XADD k 2-1 g w;XGROUP CREATE k g 0;XREADGROUP GROUP g c STREAMS k >;",
    };
    fuzz_target(plan, "recovery/checkpoint/format.c");
    fuzz_target(plan, "recovery/rescue/scavenge.c");
    fuzz_target(plan, "engine/keyspace/block.c");
    fuzz_target(plan, "engine/keyspace/loader.c");
    fuzz_target(plan, "engine/sections.c");
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        add_seeds(plan, scripts[i], 0);
        add_seeds(plan, scripts[i], SMALL_ENCODINGS);
    }
    const uint8_t manifest[1 + 208 + 20] = {ENVELOPES};
    fuzz_seed(plan, slice_make(manifest, sizeof manifest));
    fuzz_seed(plan, SLICE("\2checkpoint-00000000000000000042.mdb"));
    fuzz_seed(plan, SLICE("\2\1\15#!lua name=a\n"));
    struct buffer label = {0};
    buffer_append_u8(&label, ENVELOPES);
    checkpoint_label_encode(&blank_label, &label);
    fuzz_seed(plan, buffer_slice(&label));
    buffer_free(&label);
    /* More keys than a table sized for none has room for in one segment. */
    struct buffer crowd = {0}, records = {0};
    for (uint16_t i = 0; i < 2000; i++)
        block_append(&records, &(struct block_record){slice_make(&i, sizeof i), NO_DEADLINE,
                                                      TYPE_STRING, SLICE("\0"), 0});
    buffer_append_u8(&crowd, 0);
    buffer_append_sized(&crowd, buffer_slice(&records));
    fuzz_seed(plan, buffer_slice(&crowd));
    buffer_free(&crowd);
    buffer_free(&records);
    fuzz_max_size(plan, 16 * KIB);
}
