#include "engine/types/set_algebra.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "engine/struct/intset.h"
#include "engine/types/member_batch.h"

static size_t size_of(const struct value *set) {
    return set->object ? set_count(set) : 0;
}

/* Finds the members of the first set that are in all of the others, or in none. */
static size_t select_members(const struct value *sets, size_t count, bool wanted_there,
                             size_t limit, member_sink *sink, void *context) {
    size_t found = 0;
    struct member_batch batch;
    member_batch_open(&batch, &sets[0]);
    bool joined = wanted_there && count > 1 && member_batch_join(&batch, &sets[1]);
    while (found < limit && member_batch_next(&batch)) {
        for (size_t i = joined ? 2 : 1; i < count && batch.count > 0; i++)
            member_batch_sift(&batch, &sets[i], wanted_there, NULL);
        size_t taken = MIN(batch.count, limit - found);
        if (sink) sink(context, batch.members, taken);
        found += taken;
    }
    return found;
}

static void append_members(void *list, const struct slice *members, size_t count) {
    for (size_t i = 0; i < count; i++) buffer_append_sized(list, members[i]);
}

/* An empty set for a result of `least` to `most` members. Members come in hash order, which would
 * crowd a table that grew as they came, so one that is sure to be needed is sized first. */
static struct value new_result(size_t least, size_t most, const struct value_env *env) {
    const struct engine_settings *settings = env->settings;
    bool is_big =
        least > (size_t)MAX(settings->set_max_intset_entries, settings->set_max_listpack_entries);
    return set_new(is_big ? most : 0, env);
}

/* Makes a set of the `count` sized strings in `list`, and frees that. */
static struct value set_from_list(struct buffer *list, size_t count, const struct value_env *env) {
    struct value result = new_result(count, count, env);
    for (struct cursor in = cursor_over(buffer_slice(list)); in.left > 0;)
        set_add(&result, cursor_sized(&in), env);
    buffer_free(list);
    return result;
}

static int by_size(const void *a, const void *b) {
    return (size_of(a) > size_of(b)) - (size_of(a) < size_of(b));
}

size_t set_intersect(struct value *sets, size_t count, size_t limit, member_sink *sink,
                     void *context) {
    qsort(sets, count, sizeof *sets, by_size);
    if (!sets[0].object) return 0;
    if (count < 2 || sets[0].encoding != SET_INTSET || sets[1].encoding != SET_INTSET)
        return select_members(sets, count, true, limit, sink, context);

    /* The two smallest are merged as numbers, and the outcome stands in for both. */
    struct value second = sets[1];
    struct intset *shared = intset_intersect(sets[0].object, second.object);
    size_t found = MIN(intset_count(shared), limit);
    if (count > 2 || sink) {
        sets[1] = (struct value){.object = shared, .type = TYPE_SET, .encoding = SET_INTSET};
        found = select_members(sets + 1, count - 1, true, limit, sink, context);
        sets[1] = second;
    }
    data_free(shared);
    return found;
}

struct value set_intersection(struct value *sets, size_t count, const struct value_env *env) {
    struct buffer list = {0};
    size_t found = set_intersect(sets, count, SIZE_MAX, append_members, &list);
    return set_from_list(&list, found, env);
}

/* Orders pointers into one array of sets: those to the same set together, the first first. */
static int by_identity(const void *a, const void *b) {
    const struct value *left = *(struct value *const *)a, *right = *(struct value *const *)b;
    if (left->object != right->object)
        return (uintptr_t)left->object < (uintptr_t)right->object ? -1 : 1;
    return (left > right) - (left < right);
}

/* Empties each later mention of a set, so that repeating a key does not multiply the work. */
static void drop_repeats(struct value *sets, size_t count) {
    if (count < 2) return;
    struct value **mentions = mem_alloc(count * sizeof *mentions);
    for (size_t i = 0; i < count; i++) mentions[i] = &sets[i];
    qsort(mentions, count, sizeof *mentions, by_identity);
    for (size_t i = count - 1; i > 0; i--)
        if (mentions[i]->object == mentions[i - 1]->object) mentions[i]->object = NULL;
    mem_free(mentions);
}

static void add_all(struct value *to, const struct value *from, const struct value_env *env) {
    struct member_batch batch;
    for (member_batch_open(&batch, from); member_batch_next(&batch);)
        for (size_t i = 0; i < batch.count; i++) set_add(to, batch.members[i], env);
}

struct value set_union(struct value *sets, size_t count, const struct value_env *env) {
    drop_repeats(sets, count);
    size_t largest = 0, total = 0;
    for (size_t i = 0; i < count; i++) {
        largest = MAX(largest, size_of(&sets[i]));
        total += size_of(&sets[i]);
    }
    struct value result = new_result(largest, total, env);
    for (size_t i = 0; i < count; i++) add_all(&result, &sets[i], env);
    if (result.encoding != SET_TABLE || set_count(&result) > total / 4 * 3) return result;

    /* The sets overlapped, so the table has far more room than it needs. */
    struct value fitted = set_type.copy(&result, env);
    value_free(&result);
    return fitted;
}

/* Takes time proportional to the total size, however many sets there are. */
static struct value subtract_from_copy(const struct value *sets, size_t count,
                                       const struct value_env *env) {
    struct value result = new_result(set_count(&sets[0]), set_count(&sets[0]), env);
    add_all(&result, &sets[0], env);
    for (size_t i = 1; i < count && set_count(&result) > 0; i++) {
        struct set_iterator it = {.set = &sets[i]};
        for (struct slice member; sets[i].object && set_next(&it, &member);)
            set_remove(&result, member);
    }
    return result;
}

struct value set_difference(struct value *sets, size_t count, const struct value_env *env) {
    if (!sets[0].object) return sets[0];
    size_t searches = 0, total = 0;
    for (size_t i = 0; i < count; i++) {
        searches += sets[i].object ? set_count(&sets[0]) : 0;
        total += size_of(&sets[i]);
    }
    drop_repeats(sets + 1, count - 1);
    /* A search costs about half as much as an insertion or a removal. */
    if (searches / 2 > total) return subtract_from_copy(sets, count, env);

    struct buffer list = {0};
    size_t found = select_members(sets, count, false, SIZE_MAX, append_members, &list);
    return set_from_list(&list, found, env);
}
