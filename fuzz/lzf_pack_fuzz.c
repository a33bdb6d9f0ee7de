/* Whatever is packed, repeated up to 64 times so that long and distant matches occur, must stay
 * within its room and come back from liblzf. */
#include <lzf.h>

#include "base/alloc.h"
#include "engine/rdb/lzf_pack.h"
#include "fuzz/harness.h"

void fuzz_one(struct slice input) {
    if (input.size == 0) return;
    size_t size = input.size * (1 + input.data[0] % 64);
    uint8_t *text = mem_alloc(size), *packed = mem_alloc(lzf_pack_room(size)),
            *again = mem_alloc(size);
    for (size_t at = 0; at < size; at += input.size) slice_copy(text + at, input);
    size_t packed_size = (size_t)(lzf_pack(packed, slice_make(text, size)) - packed);
    FUZZ_CHECK(packed_size <= lzf_pack_room(size));
    FUZZ_CHECK(lzf_decompress(packed, (unsigned)packed_size, again, (unsigned)size) == size);
    FUZZ_CHECK(memcmp(text, again, size) == 0);
    mem_free(text);
    mem_free(packed);
    mem_free(again);
}

void fuzz_describe(struct fuzz_plan *plan) {
    fuzz_target(plan, "engine/rdb/lzf_pack.c");
    fuzz_seed(plan, SLICE("?{\"id\":1,\"state\":\"new\"},{\"id\":22,\"state\":\"new\"},"));
    fuzz_seed(plan, SLICE("@no two words of this line are quite alike"));
    fuzz_max_size(plan, 9000);
}
