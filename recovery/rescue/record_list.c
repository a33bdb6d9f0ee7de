#include "recovery/rescue/record_list.h"

#include "base/alloc.h"
#include "base/text.h"
#include "engine/call/registry.h"

enum { SHOWN_ARGUMENTS = 6 };

void record_list_add(struct record_list *list, const struct engine *engine,
                     const struct record *record, struct slice reply) {
    if (++list->count > RECORD_LIST_LIMIT) return;
    const struct command *command = registry_by_opcode(engine->registry, record->opcode);
    struct buffer text = {0};
    buffer_append_upper(&text, slice_of(command ? command->name : "unknown"));
    for (size_t i = 1; i < MIN(record->argc, 1 + SHOWN_ARGUMENTS); i++) {
        buffer_append_u8(&text, ' ');
        text_append_brief(&text, record->argv[i]);
    }
    if (record->argc > 1 + SHOWN_ARGUMENTS)
        buffer_printf(&text, " and %zu more", record->argc - 1 - SHOWN_ARGUMENTS);
    *ARRAY_PUSH(&list->items, struct listed_record) =
        (struct listed_record){.lsn = record->lsn,
                               .db = record->db,
                               .command = mem_copy_string(buffer_slice(&text)),
                               .reply = reply.size ? mem_copy_string(reply) : NULL};
    buffer_free(&text);
}

void record_list_free(struct record_list *list) {
    struct listed_record *items = ARRAY_ITEMS(&list->items, struct listed_record);
    for (size_t i = 0; i < ARRAY_COUNT(&list->items, struct listed_record); i++) {
        mem_free(items[i].command);
        mem_free(items[i].reply);
    }
    buffer_free(&list->items);
}
