#include "engine/struct/rank_tree.h"

#include <assert.h>

#include "base/data.h"

enum {
    LEAF_CAPACITY = 62,
    BRANCH_CAPACITY = 63,
    SPILL_MIN_ROOM = 6, /* with less room next door, a spill would soon be needed again */
    MAX_HEIGHT = 10,
    POINTER_BITS = 48,
    HINT_BITS = 16,
    HINT_MAX = (1 << HINT_BITS) - 1,
};

/* A *key* is a score as an unsigned integer with the same order. */
struct leaf {
    uint64_t base; /* an item's hint is (key - base) >> shift */
    uint32_t shift;
    uint32_t count;
    uint64_t words[LEAF_CAPACITY];
};

struct branch {
    uint32_t count;
    uint32_t sizes[BRANCH_CAPACITY];
    uint64_t keys[BRANCH_CAPACITY]; /* of `firsts` */
    void *children[BRANCH_CAPACITY];
    uint64_t firsts[BRANCH_CAPACITY]; /* words, as in a leaf */
};

/* The way to a place in a leaf. Step 0 is the leaf's parent, and the last is the root. */
struct path {
    struct step {
        struct branch *branch;
        size_t index;
    } steps[MAX_HEIGHT];
    struct leaf *leaf;
    size_t index;
};

/* Leaves */

static struct rank_item *item_in(uint64_t word) {
    return (struct rank_item *)(word << HINT_BITS >> HINT_BITS);
}

static struct rank_item *leaf_item(const struct leaf *leaf, size_t index) {
    return item_in(leaf->words[index]);
}

static bool leaf_scale_holds(const struct leaf *leaf, uint64_t key) {
    return key >= leaf->base && (key - leaf->base) >> leaf->shift <= HINT_MAX;
}

/* In place in a word. A key beyond the scale gets the hint of the nearer end. */
static uint64_t leaf_hint(const struct leaf *leaf, uint64_t key) {
    if (key < leaf->base) return 0;
    return MIN((key - leaf->base) >> leaf->shift, HINT_MAX) << POINTER_BITS;
}

/* Gives hints to the new items from `from` up to `to`. If they fall outside the scale, the whole
 * leaf gets a new scale. Its items take up the middle quarter, which leaves room for later items on
 * both sides. */
static void leaf_set_hints(struct leaf *leaf, size_t from, size_t to) {
    if (to - from == leaf->count ||
        !leaf_scale_holds(leaf, double_to_ordered(leaf_item(leaf, from)->score)) ||
        !leaf_scale_holds(leaf, double_to_ordered(leaf_item(leaf, to - 1)->score))) {
        from = 0;
        to = leaf->count;
        uint64_t low = double_to_ordered(leaf_item(leaf, 0)->score);
        uint64_t span = double_to_ordered(leaf_item(leaf, to - 1)->score) - low;
        int span_bits = 64 - __builtin_clzll(span | 1);
        leaf->shift = (uint32_t)MAX(span_bits - (HINT_BITS - 2), 0);
        leaf->base =
            span_bits > 61 ? 0 : low - MIN(low, (uint64_t)(HINT_MAX * 3 / 8) << leaf->shift);
    }
    for (size_t i = from; i < to; i++) {
        const struct rank_item *item = leaf_item(leaf, i);
        leaf->words[i] = leaf_hint(leaf, double_to_ordered(item->score)) | (uintptr_t)item;
    }
}

/* Moves the items from `from` on so that they start at `to`: opens a gap, or closes one. */
static void leaf_shift(struct leaf *leaf, size_t from, size_t to) {
    memmove(&leaf->words[to], &leaf->words[from], (leaf->count - from) * sizeof *leaf->words);
    leaf->count += (uint32_t)(to - from);
}

/* `words` are pointers to items, with or without hints. */
static void leaf_insert(struct leaf *leaf, size_t at, const void *words, size_t count) {
    leaf_shift(leaf, at, at + count);
    memcpy(&leaf->words[at], words, count * sizeof *leaf->words);
    leaf_set_hints(leaf, at, at + count);
}

/* Branches */

static void branch_copy(struct branch *to, size_t at, const struct branch *from, size_t start,
                        size_t count) {
    memmove(&to->sizes[at], &from->sizes[start], count * sizeof *to->sizes);
    memmove(&to->keys[at], &from->keys[start], count * sizeof *to->keys);
    memmove(&to->children[at], &from->children[start], count * sizeof *to->children);
    memmove(&to->firsts[at], &from->firsts[start], count * sizeof *to->firsts);
}

static void branch_shift(struct branch *branch, size_t from, size_t to) {
    branch_copy(branch, to, branch, from, branch->count - from);
    branch->count += (uint32_t)(to - from);
}

/* The number of items under the first `count` children. */
static size_t branch_total(const struct branch *branch, size_t count) {
    uint64_t pairs = 0; /* Two sums side by side; neither can carry, since the total fits. */
    for (size_t i = 0; i + 1 < count; i += 2) pairs += load_le(&branch->sizes[i], 8);
    return (uint32_t)pairs + (pairs >> 32) + (count % 2 ? branch->sizes[count - 1] : 0);
}

/* Nodes of either kind. Level 0 is that of the leaves. */

static size_t node_size(unsigned level) {
    return level ? mem_good_size(sizeof(struct branch)) : sizeof(struct leaf);
}

static size_t node_capacity(unsigned level) {
    return level ? BRANCH_CAPACITY : LEAF_CAPACITY;
}

static size_t node_count(const void *node, unsigned level) {
    return level ? ((const struct branch *)node)->count : ((const struct leaf *)node)->count;
}

static void *node_new(struct rank_tree *t, unsigned level) {
    t->memory += node_size(level);
    return data_zalloc(node_size(level));
}

static void node_free(struct rank_tree *t, void *node, unsigned level) {
    t->memory -= node_size(level);
    data_free(node);
}

static void node_move(void *to, size_t at, void *from, size_t start, size_t count, unsigned level) {
    if (count == 0) return;
    if (level == 0) {
        struct leaf *source = from;
        for (size_t i = 0; i < count; i++) PREFETCH(leaf_item(source, start + i));
        leaf_insert(to, at, &source->words[start], count);
        leaf_shift(source, start + count, start);
    } else {
        branch_shift(to, at, at + count);
        branch_copy(to, at, from, start, count);
        branch_shift(from, start + count, start);
    }
}

/* Brings what `parent` knows of a child, which is at `level` and not empty, up to date. */
static void describe_child(struct branch *parent, size_t index, unsigned level) {
    const struct leaf *leaf = parent->children[index];
    const struct branch *branch = parent->children[index];
    parent->sizes[index] = level ? (uint32_t)branch_total(branch, branch->count) : leaf->count;
    parent->firsts[index] = level ? branch->firsts[0] : leaf->words[0];
    parent->keys[index] = level ? branch->keys[0] : double_to_ordered(leaf_item(leaf, 0)->score);
}

/* Divides the contents of child `index` and the next so that the first has `wanted` of them. The
 * second is freed if that leaves it none. */
static void share(struct rank_tree *t, struct branch *parent, size_t index, size_t wanted,
                  unsigned level) {
    void *left = parent->children[index], *right = parent->children[index + 1];
    size_t had = node_count(left, level);
    if (wanted < had)
        node_move(right, 0, left, wanted, had - wanted, level);
    else
        node_move(left, had, right, 0, wanted - had, level);
    describe_child(parent, index, level);
    if (node_count(right, level) > 0) {
        describe_child(parent, index + 1, level);
        return;
    }
    node_free(t, right, level);
    branch_shift(parent, index + 2, index + 1);
}

/* The contents of child `index` and the next together. */
static size_t pair_count(const struct branch *parent, size_t index, unsigned level) {
    if (level == 0) return parent->sizes[index] + parent->sizes[index + 1];
    return node_count(parent->children[index], level) +
           node_count(parent->children[index + 1], level);
}

/* Searching */

/* A place in the order: before the items that equal it, or after them. */
struct probe {
    uint64_t key;
    struct slice member;
    bool by_score, by_member, after;
};

static struct probe probe_after(const struct rank_item *item) {
    return (struct probe){.key = double_to_ordered(item->score),
                          .member = rank_item_member(item),
                          .by_score = true,
                          .by_member = true,
                          .after = true};
}

static bool precedes(const struct rank_item *item, const struct probe *probe) {
    uint64_t key = double_to_ordered(item->score);
    if (probe->by_score && key != probe->key) return key < probe->key;
    int order = probe->by_member ? slice_compare(rank_item_member(item), probe->member) : 0;
    return order < 0 || (order == 0 && probe->after);
}

/* How many of `count` sorted words, at least one, are no more than `limit`. It does not branch on
 * them, since such a branch goes the unexpected way half the time. */
static size_t count_up_to(const uint64_t *words, size_t count, uint64_t limit) {
    size_t low = 0;
    for (size_t half; (half = count / 2) > 0; count -= half)
        low += words[low + half - 1] <= limit ? half : 0;
    return low + (words[low] <= limit);
}

/* Finds the first of the items from `low` up to `high` that does not precede the probe. */
static size_t break_tie(const uint64_t *words, size_t low, size_t high, const struct probe *probe) {
    while (low < high) {
        size_t middle = (low + high) / 2;
        PREFETCH(item_in(words[(low + middle) / 2]));
        PREFETCH(item_in(words[(middle + high) / 2]));
        if (precedes(item_in(words[middle]), probe))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The last child whose first item precedes the probe, or else the first child. */
static size_t branch_search(const struct branch *branch, const struct probe *probe) {
    size_t low = 0, high = branch->count;
    if (probe->by_score) {
        low = high = count_up_to(branch->keys, branch->count, probe->key);
        if (UNLIKELY(high > 0 && branch->keys[high - 1] == probe->key))
            low = count_up_to(branch->keys, high, probe->key - 1);
    }
    if (UNLIKELY(low < high)) low = break_tie(branch->firsts, low, high, probe);
    return low - (low > 0);
}

/* How many items precede the probe. */
static size_t leaf_search(const struct leaf *leaf, const struct probe *probe) {
    size_t low = 0, high = leaf->count;
    if (probe->by_score) {
        uint64_t hint = leaf_hint(leaf, probe->key);
        low = high = count_up_to(leaf->words, leaf->count, hint | UINT64_MAX >> HINT_BITS);
        while (low > 0 && leaf->words[low - 1] >= hint) PREFETCH(leaf_item(leaf, --low));
    }
    return break_tie(leaf->words, low, high, probe);
}

/* Fills in all of the path but the place in the leaf. The tree is not empty. */
static void descend(const struct rank_tree *t, const struct probe *probe, struct path *path) {
    void *node = t->root;
    for (unsigned level = t->height; level-- > 0;) {
        struct branch *branch = node;
        size_t index = branch_search(branch, probe);
        path->steps[level] = (struct step){branch, index};
        node = branch->children[index];
        prefetch_lines(level ? (void *)((struct branch *)node)->keys : node, 0,
                       sizeof(struct leaf));
    }
    path->leaf = node;
}

static void find_probe(const struct rank_tree *t, const struct probe *probe, struct path *path) {
    descend(t, probe, path);
    path->index = leaf_search(path->leaf, probe);
}

static void find_item(const struct rank_tree *t, const struct rank_item *item, struct path *path) {
    struct probe probe = probe_after(item);
    descend(t, &probe, path);
    const struct leaf *leaf = path->leaf;
    size_t index =
        count_up_to(leaf->words, leaf->count, leaf_hint(leaf, probe.key) | UINT64_MAX >> HINT_BITS);
    do {
        assert(index > 0);
    } while (leaf_item(leaf, --index) != item);
    path->index = index;
}

/* `rank` may be the count, for the place after the last item. */
static void find_rank(const struct rank_tree *t, size_t rank, struct path *path) {
    void *node = t->root;
    size_t size = t->count;
    for (unsigned level = t->height; level-- > 0;) {
        struct branch *branch = node;
        size_t index = 0;
        if (rank < size / 2) {
            while (rank >= branch->sizes[index]) rank -= branch->sizes[index++];
        } else {
            index = branch->count;
            do size -= branch->sizes[--index];
            while (rank < size);
            rank -= size;
        }
        path->steps[level] = (struct step){branch, index};
        node = branch->children[index];
        size = branch->sizes[index];
    }
    path->leaf = node;
    path->index = rank;
}

static size_t path_rank(const struct rank_tree *t, const struct path *path) {
    size_t rank = path->index;
    for (unsigned level = 0; level < t->height; level++)
        rank += branch_total(path->steps[level].branch, path->steps[level].index);
    return rank;
}

size_t rank_tree_rank(const struct rank_tree *t, const struct rank_item *item) {
    struct path path;
    find_item(t, item, &path);
    return path_rank(t, &path);
}

static size_t count_below(const struct rank_tree *t, struct probe probe) {
    if (t->count == 0) return 0;
    struct path path;
    find_probe(t, &probe, &path);
    return path_rank(t, &path);
}

size_t rank_tree_count_below_score(const struct rank_tree *t, double score, bool or_equal) {
    return count_below(
        t, (struct probe){.key = double_to_ordered(score), .by_score = true, .after = or_equal});
}

size_t rank_tree_count_below(const struct rank_tree *t, double score, struct slice member,
                             bool or_equal) {
    return count_below(t, (struct probe){.key = double_to_ordered(score),
                                         .member = member,
                                         .by_score = true,
                                         .by_member = true,
                                         .after = or_equal});
}

size_t rank_tree_count_below_member(const struct rank_tree *t, struct slice member, bool or_equal) {
    return count_below(t, (struct probe){.member = member, .by_member = true, .after = or_equal});
}

void rank_tree_read(const struct rank_tree *t, size_t rank, size_t count,
                    struct rank_item **items) {
    assert(rank + count <= t->count);
    for (size_t done = 0; done < count;) {
        struct path path;
        find_rank(t, rank + done, &path);
        for (size_t i = path.index; i < path.leaf->count && done < count; i++) {
            struct rank_item *item = leaf_item(path.leaf, i);
            PREFETCH(item);
            PREFETCH((char *)item + 20); /* A short member may cross into the next line. */
            items[done++] = item;
        }
    }
}

void rank_tree_prefetch(const struct rank_tree *t, double score) {
    if (t->height == 0) return;
    uint64_t key = double_to_ordered(score);
    const void *node = t->root;
    for (unsigned level = t->height; level > 0; level--) {
        const struct branch *branch = node;
        size_t index = count_up_to(branch->keys, branch->count, key);
        index -= index > 0;
        PREFETCH(&branch->sizes[index]);
        node = branch->children[index];
    }
    prefetch_lines(node, 0, sizeof(struct leaf));
}

/* Changing */

/* Tells the branches above that the leaf has `added` more items, from the path's place on. */
static void note_change(struct rank_tree *t, const struct path *path, ptrdiff_t added) {
    t->count += (size_t)added;
    bool new_first = path->index == 0 && path->leaf->count > 0;
    for (unsigned level = 0; level < t->height; level++) {
        struct step step = path->steps[level];
        step.branch->sizes[step.index] += (uint32_t)added;
        if (LIKELY(!new_first)) continue;
        step.branch->firsts[step.index] = path->leaf->words[0];
        step.branch->keys[step.index] = double_to_ordered(leaf_item(path->leaf, 0)->score);
        new_first = step.index == 0;
    }
}

static void add_root(struct rank_tree *t, struct path *path) {
    assert(t->height < MAX_HEIGHT);
    struct branch *root = node_new(t, 1);
    root->count = 1;
    root->children[0] = t->root;
    describe_child(root, 0, t->height);
    path->steps[t->height++] = (struct step){root, 0};
    t->root = root;
}

static bool spill_leaf(struct rank_tree *t, struct step step) {
    const uint32_t *sizes = step.branch->sizes;
    size_t before = step.index > 0 ? sizes[step.index - 1] : LEAF_CAPACITY;
    size_t after = step.index + 1 < step.branch->count ? sizes[step.index + 1] : LEAF_CAPACITY;
    if (MIN(before, after) > LEAF_CAPACITY - SPILL_MIN_ROOM) return false;
    share(t, step.branch, step.index - (before < after), (LEAF_CAPACITY + MIN(before, after)) / 2,
          0);
    return true;
}

/* Takes one step towards room in the path's full leaf, which leaves the path out of date. */
static void make_room(struct rank_tree *t, struct path *path, bool appending) {
    if (!appending && t->height > 0 && spill_leaf(t, path->steps[0])) return;
    unsigned level = 0;
    while (level < t->height && path->steps[level].branch->count == BRANCH_CAPACITY) level++;
    if (level == t->height) add_root(t, path);
    struct step step = path->steps[level];
    branch_shift(step.branch, step.index + 1, step.index + 2);
    step.branch->children[step.index + 1] = node_new(t, level);
    size_t capacity = node_capacity(level);
    share(t, step.branch, step.index, appending ? capacity - 2 : capacity / 2, level);
}

void rank_tree_insert(struct rank_tree *t, struct rank_item *item) {
    if (t->count == 0) {
        rank_tree_append(t, &item, 1);
        return;
    }
    assert(t->count < RANK_TREE_MAX_COUNT);
    struct probe probe = probe_after(item);
    struct path path;
    for (find_probe(t, &probe, &path); UNLIKELY(path.leaf->count == LEAF_CAPACITY);
         find_probe(t, &probe, &path))
        make_room(t, &path, path.index == LEAF_CAPACITY && path_rank(t, &path) == t->count);
    leaf_insert(path.leaf, path.index, &item, 1);
    note_change(t, &path, 1);
}

void rank_tree_append(struct rank_tree *t, struct rank_item *const *items, size_t count) {
    assert(count <= RANK_TREE_MAX_COUNT - t->count);
    while (count > 0) {
        if (!t->root) t->root = node_new(t, 0);
        struct path path;
        find_rank(t, t->count, &path);
        size_t taken = MIN(count, LEAF_CAPACITY - path.index);
        if (taken == 0) {
            make_room(t, &path, true);
            continue;
        }
        leaf_insert(path.leaf, path.index, items, taken);
        note_change(t, &path, (ptrdiff_t)taken);
        items += taken;
        count -= taken;
    }
}

/* Joins each node on the path that has become thin with a neighbour, or evens the two out. Every
 * branch has two children or more, so there is a neighbour. */
static void mend(struct rank_tree *t, const struct path *path) {
    for (unsigned level = 0; level < t->height; level++) {
        struct step step = path->steps[level];
        size_t capacity = node_capacity(level);
        if (node_count(step.branch->children[step.index], level) >= capacity / 3) return;
        size_t left = step.index - (step.index > 0), both = pair_count(step.branch, left, level);
        share(t, step.branch, left, both <= capacity * 7 / 8 ? both : both / 2, level);
    }
    struct branch *root = t->root;
    if (t->height > 0 && root->count == 1) {
        t->root = root->children[0];
        node_free(t, root, t->height--);
    }
}

/* Leaves the leaf an item, unless it is the only leaf, so that its branches have a first item. */
static size_t remove_at(struct rank_tree *t, const struct path *path, size_t count) {
    count = MIN(count, path->leaf->count - MAX(path->index, t->height > 0));
    leaf_shift(path->leaf, path->index + count, path->index);
    note_change(t, path, -(ptrdiff_t)count);
    mend(t, path);
    if (t->count == 0) rank_tree_clear(t);
    return count;
}

void rank_tree_remove(struct rank_tree *t, const struct rank_item *item) {
    struct path path;
    find_item(t, item, &path);
    size_t removed = remove_at(t, &path, 1);
    assert(removed == 1);
}

void rank_tree_remove_range(struct rank_tree *t, size_t rank, size_t count) {
    assert(rank + count <= t->count);
    while (count > 0) {
        struct path path;
        find_rank(t, rank, &path);
        count -= remove_at(t, &path, count);
    }
}

void rank_tree_replace(struct rank_tree *t, const struct rank_item *item, struct rank_item *copy) {
    struct path path;
    find_item(t, item, &path);
    path.leaf->words[path.index] ^= (uintptr_t)item ^ (uintptr_t)copy;
    note_change(t, &path, 0);
}

static void free_subtree(void *node, unsigned level) {
    const struct branch *branch = node;
    for (size_t i = 0; level > 0 && i < branch->count; i++)
        free_subtree(branch->children[i], level - 1);
    data_free(node);
}

void rank_tree_clear(struct rank_tree *t) {
    free_subtree(t->root, t->height);
    *t = (struct rank_tree){0};
}
