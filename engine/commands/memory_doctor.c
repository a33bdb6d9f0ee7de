#include "engine/commands/memory_doctor.h"

#include "base/alloc.h"
#include "engine/client/tracking.h"
#include "engine/script/scripts.h"
#include "engine/upkeep/eviction.h"

#define NOTABLE_BYTES (32 * MIB) /* Less is not worth anyone's time. */

/* Whether `bytes` is both notable and over half of `base`. */
static bool stands_out(size_t bytes, size_t base) {
    return bytes > NOTABLE_BYTES && bytes > base / 2;
}

static size_t excess(size_t bytes, size_t over) {
    return bytes - MIN(bytes, over);
}

static void diagnose_limit(const struct engine *engine, size_t data, struct buffer *out) {
    size_t limit = (size_t)engine->settings.maxmemory;
    if (limit && data > limit / 10 * 9 && engine->settings.maxmemory_policy == EVICT_NOTHING)
        buffer_printf(out,
                      "The data takes %zu%% of maxmemory, and the policy is noeviction, so writes "
                      "fail at the limit. Raise it, delete keys, or choose a policy that evicts.\n",
                      100 * data / limit);
    size_t tracked_limit = (size_t)engine->settings.tracking_table_max_keys;
    if (tracked_limit && tracking_totals(engine).keys >= tracked_limit)
        buffer_printf(out, "The table of CLIENT TRACKING is full, so clients are told to drop keys "
                           "that have not changed. Raise tracking-table-max-keys, or use BCAST.\n");
}

static void diagnose_host(struct host_memory host, size_t used, size_t data, struct buffer *out) {
    if (stands_out(excess(host.peak_bytes, used), used))
        buffer_printf(out,
                      "Use peaked at %zu MB, and is %zu MB now. Size the machine for the peak; "
                      "CONFIG RESETSTAT forgets it.\n",
                      host.peak_bytes / MIB, used / MIB);
    if (stands_out(excess(host.resident_bytes, used), used))
        buffer_printf(out,
                      "The process holds %zu MB of the machine's memory, and uses %zu MB of it. "
                      "After many deletions the rest goes back by itself; MEMORY PURGE hastens "
                      "that.\n",
                      host.resident_bytes / MIB, used / MIB);
    if (stands_out(host.client_bytes, data))
        buffer_printf(out,
                      "Connections hold %zu MB. CLIENT LIST shows which, under tot-mem. Look for "
                      "replies that go unread and very long pipelines; maxmemory-clients bounds "
                      "them.\n",
                      host.client_bytes / MIB);
}

void memory_diagnose(const struct engine *engine, struct buffer *out) {
    size_t size_before = out->size;
    size_t data = eviction_used_memory(engine), used = MAX(mem_stats().allocated, data);
    diagnose_limit(engine, data, out);
    const struct engine_listener *listener = &engine->listener;
    if (listener->measure_memory)
        diagnose_host(listener->measure_memory(listener->context), used, data, out);
    if (stands_out(scripts_memory(engine->scripts), data))
        buffer_printf(out,
                      "Lua holds %zu MB, with %zu scripts. Pass values as arguments instead of "
                      "writing them into a script's text; SCRIPT FLUSH frees it all.\n",
                      scripts_memory(engine->scripts) / MIB, scripts_count(engine->scripts));
    if (out->size == size_before)
        buffer_printf(out, "Nothing is unusual: the data takes %zu KB of the %zu KB in use.\n",
                      data / KIB, used / KIB);
}
