#include "server/core/hotkeys.h"

#include <sys/resource.h>

#include "base/alloc.h"
#include "server/core/timing.h"

static int64_t microseconds(struct timeval time) {
    return time.tv_sec * 1000000 + time.tv_usec;
}

static struct hotkeys_span span_since(const struct server *s, struct hotkeys_span start) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (struct hotkeys_span){clock_steady_us(s->platform.clock) - start.elapsed_us,
                                 microseconds(usage.ru_utime) - start.user_us,
                                 microseconds(usage.ru_stime) - start.system_us};
}

struct hotkeys_span hotkeys_span(const struct server *s) {
    return s->hotkeys->is_active ? span_since(s, s->hotkeys->began) : s->hotkeys->span;
}

void hotkeys_reset(struct server *s) {
    if (!s->hotkeys) return;
    heavy_keys_free(&s->hotkeys->by_ns);
    heavy_keys_free(&s->hotkeys->by_bytes);
    key_list_free(&s->hotkeys->keys);
    mem_free(s->hotkeys);
    s->hotkeys = NULL;
}

void hotkeys_start(struct server *s, struct hotkeys_options options) {
    hotkeys_reset(s);
    struct hotkeys *h = s->hotkeys = mem_alloc(sizeof *h);
    *h = (struct hotkeys){.options = options,
                          .is_active = true,
                          .began_unix_ms = s->engine->clock_us / 1000,
                          .began = span_since(s, (struct hotkeys_span){0}),
                          .secret = s->engine->secret,
                          .random = s->engine->random};
    heavy_keys_init(&h->by_ns, &h->secret);
    heavy_keys_init(&h->by_bytes, &h->secret);
    timing_update(s);
}

void hotkeys_stop(struct server *s) {
    s->hotkeys->span = hotkeys_span(s);
    s->hotkeys->is_active = false;
    timing_update(s);
}

void hotkeys_tick(struct server *s) {
    if (!hotkeys_are_tracked(s->hotkeys)) return;
    int64_t duration_s = s->hotkeys->options.duration_s;
    if (duration_s && hotkeys_span(s).elapsed_us / 1000000 >= duration_s) hotkeys_stop(s);
}

void hotkeys_note(struct hotkeys *h, const struct request *request, uint64_t elapsed_ns,
                  size_t reply_bytes) {
    size_t count = key_list_find(&h->keys, request->command, request->argv, request->argc);
    if (count == 0) return;
    size_t bytes = resp_request_size(request->argv, request->argc) + reply_bytes;
    h->all_ns += elapsed_ns;
    h->all_bytes += bytes;
    if (random_below(&h->random, (uint64_t)h->options.sample_ratio) != 0) return;
    h->sampled_bytes += bytes / count * count;
    for (size_t i = 0; i < count; i++) {
        struct slice key = key_list_at(&h->keys, i);
        if (h->options.by_time) heavy_keys_add(&h->by_ns, key, elapsed_ns / count);
        if (h->options.by_bytes) heavy_keys_add(&h->by_bytes, key, bytes / count);
    }
}
