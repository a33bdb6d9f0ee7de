#include "tools/workload/draft.h"

#include "base/integer.h"

enum { RARE_PERCENT = 6 };

bool name_among(struct slice name, const char *alternatives) {
    for (const char *next = alternatives;; next++) {
        size_t size = strcspn(next, "|");
        if (slice_equal(name, slice_make(next, size))) return true;
        next += size;
        if (*next == '\0') return false;
    }
}

bool command_among(const struct command *command, const char *alternatives) {
    const struct command *top = command->parent ? command->parent : command;
    /* The group "set" is not the command SET, which goes by "SET". */
    bool is_set_command = strcmp(top->name, "set") == 0;
    return name_among(is_set_command ? SLICE("SET") : slice_of(top->name), alternatives) ||
           name_among(slice_of(top->group), alternatives);
}

bool draft_has_keyword(const struct draft *d, const char *alternatives) {
    for (size_t i = 0; i < d->term_count; i++)
        if (name_among(d->terms[i].node->name, alternatives)) return true;
    return false;
}

bool draft_follows(const struct draft *d, const char *alternatives) {
    return d->at > 0 && name_among(d->terms[d->at - 1].node->name, alternatives);
}

void put_one_of(struct draft *d, const char *alternatives) {
    buffer_append(d->out, dice_one_of(d->dice, alternatives));
}

void put_integer(struct draft *d, int64_t value) {
    buffer_commit(d->out, store_int64(buffer_reserve(d->out, INTEGER_TEXT_SIZE), value));
}

void put_between(struct draft *d, int64_t low, int64_t high) {
    put_integer(d, dice_between(d->dice, low, high));
}

bool put_rarely(struct draft *d, const char *alternatives) {
    /* One bad argument among hundreds would spoil nearly every bulk command. */
    if (d->bulk || !dice_percent(d->dice, RARE_PERCENT)) return false;
    put_one_of(d, alternatives);
    return true;
}
