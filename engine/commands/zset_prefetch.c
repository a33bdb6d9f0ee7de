/* The prefetch hooks that sorted-set and GEO commands share. */
#include "base/real.h"
#include "engine/commands/lookahead.h"
#include "engine/commands/zset.h"

void zset_prefetch_place(const struct value *zset, struct slice text) {
    const struct zset_tree *tree = zset->object;
    double score;
    if (zset->encoding == ZSET_LISTPACK)
        lookahead_block(zset);
    else if (parse_double(text, &score))
        rank_tree_prefetch(&tree->order, score);
}

bool zset_prefetch_member(struct prefetch *p, struct slice member, bool ranked) {
    if (p->value.encoding == ZSET_LISTPACK) {
        lookahead_block(&p->value);
        return false;
    }
    const struct zset_tree *tree = p->value.object;
    const struct table *table = &tree->members->table;
    switch (p->step) {
    case 0:
        p->hash = table_hash(table, member);
        table_prefetch_bucket(table, p->hash);
        return true;
    case 1: p->node = table_prefetch_item(table, p->hash); return ranked && p->node;
    default:
        rank_tree_prefetch(&tree->order, ((const struct rank_item *)p->node)->score);
        return false;
    }
}

bool zset_prefetch_score(struct prefetch *p) {
    return p->argc > 2 && zset_prefetch_member(p, p->argv[2], false);
}
