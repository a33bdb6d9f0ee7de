#include "engine/commands/lookahead.h"

#include "engine/struct/intset.h"
#include "engine/struct/listpack.h"

/* Further into a block than this, the processor's own prefetching has taken over. */
enum { BLOCK_REACH = 8 * CACHE_LINE };

static void fetch_block(const struct value *v) {
    bool is_intset = v->type == TYPE_SET && v->encoding == SET_INTSET;
    struct slice block = is_intset ? intset_bytes(v->object) : listpack_bytes(v->object);
    block = slice_prefix(block, BLOCK_REACH);
    prefetch_lines(block.data, CACHE_LINE, block.size);
    PREFETCH(block.data + block.size - 1);
}

bool lookahead_hook(struct prefetch *p) {
    if (!lookahead_is_table(&p->value)) {
        fetch_block(&p->value);
        return false;
    }
    if (p->argc < 3) return false;
    const struct table *t = &((const struct item_table *)p->value.object)->table;
    if (p->step == 0) {
        p->hash = table_hash(t, p->argv[2]);
        table_prefetch_bucket(t, p->hash);
        return true;
    }
    table_prefetch_item(t, p->hash);
    return false;
}
