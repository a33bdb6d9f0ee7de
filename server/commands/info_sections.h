/* The sections of INFO that are not in info.c. */
#pragma once

#include "server/core/server.h"

void commandstats_section(struct server *s, struct buffer *out);
void latencystats_section(struct server *s, struct buffer *out);
void hotkeys_section(struct server *s, struct buffer *out);
void keysizes_section(struct server *s, struct buffer *out); /* It goes through every key. */
