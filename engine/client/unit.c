#include "engine/client/unit.h"

#include "engine/client/tracking.h"

static NO_INLINE void wake_listeners(struct engine *engine, struct commit_point cause) {
    while (!link_alone(&engine->unit_listeners)) {
        struct client *client = CONTAINER_OF(engine->unit_listeners.next, struct client, listening);
        link_remove(&client->listening);
        client_await(client, cause);
        client_wake(client);
    }
}

struct commit_point unit_end(struct engine *engine) {
    if (UNLIKELY(engine->tracking)) tracking_end_unit(engine);
    struct effects *effects = &engine->effects;
    bool is_visible = effects->unit_visible;
    effects_end_unit(effects);
    struct commit_point shown =
        visibility_end_unit(&engine->visibility, is_visible ? effects->lsn : 0);
    if (UNLIKELY(!link_alone(&engine->unit_listeners))) wake_listeners(engine, shown);
    return shown;
}

void unit_add_listener(struct client *client) {
    if (link_alone(&client->listening))
        link_before(&client->engine->unit_listeners, &client->listening);
}

void unit_wake_listeners_early(struct engine *engine) {
    wake_listeners(engine, unit_latest_write(engine));
}

struct commit_point unit_latest_write(struct engine *engine) {
    struct commit_point latest = engine->visibility.latest;
    if (!engine->effects.unit_visible) return latest;
    engine->visibility.is_strict =
        true; /* whatever it goes on to do, as someone now waits for it */
    latest.lsn = engine->effects.lsn + 1;
    return latest;
}
