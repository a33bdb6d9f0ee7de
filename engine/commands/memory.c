#include "engine/commands/memory.h"

#include <stdio.h>

#include "base/alloc.h"
#include "engine/commands/argument.h"
#include "engine/commands/memory_doctor.h"
#include "engine/keyspace/db.h"
#include "engine/keyspace/snapshot.h"
#include "engine/script/libraries.h"
#include "engine/script/scripts.h"
#include "engine/upkeep/eviction.h"

enum { PURGE_SLABS_MAX = 256 }; /* some milliseconds; compaction goes on by itself */

static enum status cmd_usage(struct call *call) {
    for (size_t i = 3; i < call->argc; i += 2) {
        int64_t samples;
        if (!slice_is(call->argv[i], "samples") || i + 1 == call->argc)
            return call_fail_syntax(call);
        if (!arg_int64(call, call->argv[i + 1], &samples)) return STATUS_INVALID;
        if (samples < 0) return call_fail_syntax(call);
    }
    struct key key;
    key_peek(call, call->db, call->argv[2], &key);
    if (!key.entry) return reply_null(call->reply);
    return reply_integer(call->reply, (int64_t)entry_memory(key.entry));
}

static void reply_figure(struct reply *r, const char *name, size_t figure) {
    reply_text(r, name);
    reply_integer(r, (int64_t)figure);
}

static void reply_share(struct reply *r, const char *name, size_t part, size_t whole,
                        double scale) {
    reply_text(r, name);
    reply_double(r, whole ? scale * (double)part / (double)whole : 0);
}

/* Returns how many pairs that made: none if the host tells nothing of its process. */
static size_t reply_host_figures(struct call *call, size_t used, size_t heap_resident) {
    const struct engine_listener *listener = &call->engine->listener;
    if (!listener->measure_memory) return 0;
    struct host_memory host = listener->measure_memory(listener->context);
    struct reply *r = call->reply;
    reply_figure(r, "peak.allocated", host.peak_bytes);
    reply_share(r, "peak.percentage", used, host.peak_bytes, 100);
    reply_figure(r, "startup.allocated", host.startup_bytes);
    reply_figure(r, "clients.normal", host.client_bytes);
    reply_share(r, "fragmentation", host.resident_bytes, used, 1);
    reply_figure(r, "fragmentation.bytes", host.resident_bytes - used);
    reply_share(r, "rss-overhead.ratio", host.resident_bytes, heap_resident, 1);
    reply_figure(r, "rss-overhead.bytes", host.resident_bytes - heap_resident);
    return 8;
}

static enum status cmd_stats(struct call *call) {
    struct engine *engine = call->engine;
    struct reply *r = call->reply;
    size_t data = eviction_used_memory(engine), keys = 0, table_bytes = 0;
    size_t mark = reply_mark(r), pairs = 0;
    for (uint32_t i = 0; i < engine->settings.databases; i++) {
        const struct table *entries = &engine->dbs[i]->entries;
        if (entries->count == 0) continue;
        char name[32];
        snprintf(name, sizeof name, "db.%u", i);
        reply_text(r, name);
        reply_map(r, 2);
        size_t bytes = table_memory(entries);
        table_bytes += bytes;
        reply_figure(r, "overhead.hashtable.main", bytes);
        reply_figure(r, "overhead.hashtable.expires", 0); /* Deadlines have no table. */
        keys += entries->count;
        pairs++;
    }
    struct mem_stats heap = mem_stats();
    size_t used = MAX(heap.allocated, data);
    struct libraries_usage libraries = libraries_usage(engine->libraries);
    const struct {
        const char *name;
        size_t figure;
    } figures[] = {
        {"total.allocated", used},
        {"aof.buffer", engine->effects.bytes.capacity},
        {"checkpoint.buffer", snapshot_memory(engine->snapshot)},
        {"functions.caches", libraries.code_bytes},
        {"script.VMs", scripts_memory(engine->scripts) + libraries.interpreter_bytes},
        {"overhead.db.hashtable.lut", table_bytes},
        {"overhead.total", used - data},
        {"keys.count", keys},
        {"keys.bytes-per-key", keys ? (data - EVICTION_EMPTY_BYTES) / keys : 0},
        {"dataset.bytes", data},
        {"allocator.allocated", heap.allocated},
        {"allocator.active", heap.active},
        {"allocator.resident", heap.resident},
        {"allocator-fragmentation.bytes", heap.active - heap.allocated},
        {"allocator-rss.bytes", heap.resident - heap.active},
    };
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        reply_figure(r, figures[i].name, figures[i].figure);
    reply_share(r, "dataset.percentage", data, used, 100);
    reply_share(r, "allocator-fragmentation.ratio", heap.active, heap.allocated, 1);
    reply_share(r, "allocator-rss.ratio", heap.resident, heap.active, 1);
    pairs += COUNT_OF(figures) + 3 + reply_host_figures(call, used, heap.resident);
    return reply_header_at(r, mark, REPLY_MAP, pairs);
}

static enum status cmd_doctor(struct call *call) {
    struct buffer text = {0};
    memory_diagnose(call->engine, &text);
    return reply_report(call->reply, &text);
}

static void append_text(void *buffer, const char *text) {
    buffer_append(buffer, slice_of(text));
}

static enum status cmd_malloc_stats(struct call *call) {
    struct buffer text = {0};
    mem_describe(append_text, &text);
    return reply_report(call->reply, &text);
}

static enum status cmd_purge(struct call *call) {
    size_t slabs = 0;
    for (int64_t i = 0; i < call->engine->settings.databases; i++)
        while (slabs < PURGE_SLABS_MAX && db_compact(call->engine->dbs[i])) slabs++;
    mem_purge();
    return reply_ok(call->reply);
}

/* clang-format off */
static const struct command memory_subcommands[] = {
    {.name = "usage", .run = cmd_usage, .arity = -3, .flags = CMD_READ,
     .keys = {KEY_AT(2, KEY_INSPECTS)}, .syntax = "key [SAMPLES count]",
     .summary = "Gives the bytes that a key and its value take.",
     .difference = "The figure is the same for any number of samples."},
    {.name = "stats", .run = cmd_stats, .arity = 2, .syntax = "",
     .summary = "Gives figures on the use of memory.",
     .difference = "It has only the fields that have a meaning here."},
    {.name = "doctor", .run = cmd_doctor, .arity = 2, .syntax = "",
     .summary = "Describes anything unusual in the use of memory, with advice."},
    {.name = "malloc-stats", .run = cmd_malloc_stats, .arity = 2, .syntax = "",
     .summary = "Gives the allocator's own report.",
     .difference = "The slabs that hold keys and short values are not in it."},
    {.name = "purge", .run = cmd_purge, .arity = 2, .syntax = "",
     .summary = "Gives unused memory back to the system now."},
    {0},
};

const struct command memory_commands[] = {
    {.name = "memory", .arity = -2, .subcommands = memory_subcommands, .syntax = "",
     .summary = "Tells where the memory goes."},
    {0},
};
/* clang-format on */
