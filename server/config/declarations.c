#include "server/config/declarations.h"

#include "base/alloc.h"

void declarations_add(struct declarations *list, struct declaration declaration) {
    struct slice *words = mem_alloc(declaration.word_count * sizeof *words);
    for (size_t i = 0; i < declaration.word_count; i++)
        words[i] = slice_make(mem_copy_string(declaration.words[i]), declaration.words[i].size);
    declaration.words = words;
    declaration.place = mem_copy_string(slice_of(declaration.place));
    *ARRAY_PUSH(&list->items, struct declaration) = declaration;
}

void declarations_free(struct declarations *list) {
    for (size_t i = 0; i < declarations_count(list); i++) {
        const struct declaration *d = declarations_at(list, i);
        for (size_t at = 0; at < d->word_count; at++) mem_free((void *)d->words[at].data);
        mem_free((void *)d->words);
        mem_free((void *)d->place);
    }
    buffer_free(&list->items);
}

const struct declaration *declarations_find(const struct declarations *list, struct slice name) {
    for (size_t i = declarations_count(list); i-- > 0;)
        if (slice_equal(declarations_at(list, i)->words[0], name)) return declarations_at(list, i);
    return NULL;
}
