#include "engine/commands/lookahead.h"

/* Further into a block than this, the processor's own prefetching has taken over. */
enum { BLOCK_REACH = 8 * CACHE_LINE };

void lookahead_block(const struct value *v) {
    if (v->inline_size > 0) return; /* It came with its entry. */
    struct slice block = value_type(v)->block(v);
    size_t front = MIN(block.size, (size_t)BLOCK_REACH);
    prefetch_lines(block.data, CACHE_LINE, front);
    prefetch_lines(block.data, MAX(front, block.size - front), block.size);
    PREFETCH(block.data + block.size - 1);
}

bool lookahead_step(struct prefetch *p, struct slice name) {
    if (!lookahead_is_table(&p->value)) {
        lookahead_block(&p->value);
        return false;
    }
    const struct table *t = &((const struct item_table *)p->value.object)->table;
    if (p->step == 0) {
        p->hash = table_hash(t, name);
        table_prefetch_bucket(t, p->hash);
        return true;
    }
    table_prefetch_item(t, p->hash);
    return false;
}

bool lookahead_hook(struct prefetch *p) {
    if (p->argc > 2) return lookahead_step(p, p->argv[2]);
    if (!lookahead_is_table(&p->value)) lookahead_block(&p->value);
    return false;
}
