/* The records of an RDB file, parsed from memory. The file is "REDIS" and four digits of version,
 * or "VALKEY" and three; then records, each starting with an opcode or else with a key's form; and
 * after RDB_OP_END, from version 5, a CRC-64 of all before it, where 0 means that none was
 * computed. */
#pragma once

#include "engine/rdb/wire.h"
#include "recovery/redis/reader.h"

enum { RDB_MAGIC_SIZE = 9, RDB_VERSION_CHECKSUM = 5 };

enum rdb_opcode {
    RDB_OP_DIALECTS_OWN = 243, /* Redis: modules' data about a key. Valkey: slots being imported */
    RDB_OP_SLOT_SIZES,
    RDB_OP_MODULE_DATA = 247, /* RDB_OP_LIBRARY comes before it. */
    RDB_OP_IDLE_TIME,
    RDB_OP_FREQUENCY,
    RDB_OP_NOTE,
    RDB_OP_DB_SIZES,
    RDB_OP_DEADLINE_MS,
    RDB_OP_DEADLINE_SECONDS,
    RDB_OP_SELECT,
    RDB_OP_END,
};

/* All zeros but for what rdb_parse_magic sets. */
struct rdb_parser {
    enum rdb_dialect dialect;
    unsigned version;
    uint64_t stated_checksum; /* once it has given RDB_RECORD_END */
    uint32_t stream_db;       /* in which the stream after a full sync begins */
    struct buffer room, description;
};

enum rdb_record { RDB_RECORD_ITEM, RDB_RECORD_OTHER, RDB_RECORD_END };

bool rdb_has_magic(struct slice start);
/* Faults go to the wire. */
void rdb_parse_magic(struct rdb_parser *p, struct wire *w);
/* Takes a record, or a key with the records that describe it, and updates `item`, whose `db` and
 * `time_ms` carry over. After a failure it may be called again with more of the same bytes. */
enum rdb_record rdb_parse_record(struct rdb_parser *p, struct wire *w, struct redis_item *item);
void rdb_parser_free(struct rdb_parser *p);
