/* WATCH: sets a client's `dirty_watch` when a key that it watches changes. */
#pragma once

#include "engine/client/client.h"

struct watches *watches_new(const struct engine *engine);
void watches_free(struct watches *w);

size_t watches_key_count(const struct watches *w);

void watch_add(struct client *client, struct slice key);
void watches_clear(struct client *client);
void watches_move(struct client *client, struct watches *to); /* for client_move */

void watches_touch(struct watches *w, uint32_t db, struct slice key);
/* The same, only for the clients with `watches_quiet_changes`. */
void watches_touch_quietly(struct watches *w, uint32_t db, struct slice key);
/* Touches, in database `index`, each watched key that `db` has. */
void watches_touch_keys_of(struct watches *w, uint32_t index, const struct db *db);

/* The database of one of a client's watches. */
struct waiters;
struct db *watches_db_of(const struct engine *engine, const struct waiters *waiters);
