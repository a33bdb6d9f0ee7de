#include "server/manual.h"

#include <inttypes.h>
#include <stdlib.h>

#include "engine/commands/families.h"
#include "server/commands/families.h"
#include "server/config/directives.h"

enum { PAGE_WIDTH = 100 };

/* A bar would end a table's cell, even inside backquotes. */
static void append_cell_text(struct buffer *out, const char *text) {
    for (; text && *text; text++) {
        if (*text == '|') buffer_append_u8(out, '\\');
        buffer_append_u8(out, (uint8_t)*text);
    }
}

static void write_command(const struct command *c, struct buffer *out) {
    if (c->parent && strcmp(c->name, "help") == 0) return;
    if (c->run || c->difference) {
        buffer_append(out, SLICE("| `"));
        for (const char *letter = c->full_name; *letter; letter++)
            buffer_append_u8(out, *letter == '|' ? ' ' : ascii_upper((uint8_t)*letter));
        if (c->syntax && c->syntax[0]) buffer_append_u8(out, ' ');
        append_cell_text(out, c->syntax);
        buffer_append(out, SLICE("` | "));
        append_cell_text(out, c->summary);
        buffer_append(out, SLICE(" | "));
        append_cell_text(out, c->difference);
        buffer_append(out, c->difference ? SLICE(" |\n") : SLICE("|\n"));
    }
    for (const struct command *sub = c->subcommands; sub && sub->name; sub++)
        write_command(sub, out);
}

static int by_group_and_name(const void *left, const void *right) {
    const struct command *a = *(const struct command *const *)left;
    const struct command *b = *(const struct command *const *)right;
    int order = strcmp(a->group, b->group);
    return order ? order : strcmp(a->name, b->name);
}

void manual_write_commands(struct buffer *out) {
    struct registry *registry = registry_new(engine_families);
    server_add_commands(registry);
    size_t count = registry_count(registry);
    struct buffer list = {0};
    const struct command **sorted = buffer_extend(&list, count * sizeof *sorted);
    for (size_t i = 0; i < count; i++) sorted[i] = registry_at(registry, i);
    qsort(sorted, count, sizeof *sorted, by_group_and_name);

    for (size_t i = 0; i < count; i++) {
        if (i == 0 || strcmp(sorted[i]->group, sorted[i - 1]->group) != 0)
            buffer_printf(out, "\n## %s\n\n| Command | Purpose | Unlike Redis |\n|---|---|---|\n",
                          sorted[i]->group);
        write_command(sorted[i], out);
    }
    buffer_free(&list);
    registry_free(registry);
}

static void append_values(const struct setting *s, struct buffer *out) {
    if (s->kind == SETTING_BOOL) buffer_append(out, SLICE("yes, no "));
    for (size_t i = 0; s->kind == SETTING_CHOICE && s->choices[i]; i++)
        buffer_printf(out, "%s%s", s->choices[i], s->choices[i + 1] ? ", " : " ");
    if (s->kind != SETTING_INTEGER && s->kind != SETTING_BYTES) return;
    buffer_printf(out, "%s", s->kind == SETTING_BYTES ? "bytes, " : "");
    if (s->min <= INT32_MIN)
        buffer_append(out, SLICE("an integer "));
    else if (s->max >= INT32_MAX)
        buffer_printf(out, "from %" PRId64 " ", s->min);
    else
        buffer_printf(out, "%" PRId64 " to %" PRId64 " ", s->min, s->max);
}

static void write_settings(const char *title, const struct setting *table, struct buffer *out) {
    buffer_printf(out, "\n## %s\n\n| Setting | Default | Values | Meaning |\n|---|---|---|---|\n",
                  title);
    for (const struct setting *s = table; s->name; s++) {
        buffer_printf(out, "| `%s` | `%s` | ", s->name, s->initial[0] ? s->initial : "\"\"");
        append_values(s, out);
        buffer_append(out, SLICE("| "));
        append_cell_text(out, s->summary);
        if (s->alias) buffer_printf(out, " Also `%s`.", s->alias);
        buffer_printf(out, "%s |\n", s->flags & SETTING_FIXED ? " *Start-up only.*" : "");
    }
}

static void write_directives(struct buffer *out) {
    buffer_append(out, SLICE("\n## Directives that stop the start\n\n"
                             "| Directive | Unless it is | Why |\n|---|---|---|\n"));
    for (const struct refused_directive *d = refused_directives; d->name; d++) {
        buffer_printf(out, "| `%s` | ", d->name);
        if (d->harmless) buffer_printf(out, "`%s` ", d->harmless[0] ? d->harmless : "\"\"");
        buffer_printf(out, "| %s |\n", d->reason);
    }
    buffer_append(out, SLICE("\n## Directives that are ignored\n\n"));
    size_t line_start = out->size;
    static struct config any;
    for (const char *const *name = ignored_directives; *name; name++) {
        if (config_find(config_view(&any), slice_of(*name)).row) continue;
        if (out->size - line_start + strlen(*name) + strlen("`` ") > PAGE_WIDTH) {
            out->data[out->size - 1] = '\n';
            line_start = out->size;
        }
        buffer_printf(out, "`%s` ", *name);
    }
    out->data[out->size - 1] = '\n';
}

void manual_write_settings(struct buffer *out) {
    write_settings("Persistence", store_setting_table, out);
    write_settings("Server", server_setting_table, out);
    write_settings("Replication", replication_setting_table, out);
    write_settings("Data and memory", engine_setting_table, out);
    write_directives(out);
}
