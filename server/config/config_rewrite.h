/* CONFIG REWRITE: makes a config file give the values that are in use. Only the lines of settings
 * that differ are touched, so comments, order and directives that mean nothing here all stay. */
#pragma once

#include "server/config/config.h"

/* Appends to `out` the new form of `text`, which on its own gives the values in `saved`. The
 * lines of `users` replace all its `user` lines. */
void config_rewrite_text(struct slice text, struct config_view saved, struct config_view wanted,
                         struct slice users, struct buffer *out);
/* Replaces the file in one step, keeping its mode. */
MUST_USE enum status config_rewrite_file(const char *path, struct config_view wanted,
                                         struct slice users, struct error *err);
