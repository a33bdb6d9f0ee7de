#include "engine/struct/paged_string.h"

#include <assert.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/data.h"
#include "engine/struct/bit_kernels.h"
#include "engine/struct/table.h"

enum {
    PAGE_BYTES = PAGED_STRING_PAGE_SIZE,
    CHAPTER_PAGES = 128,
    CHAPTER_BYTES = CHAPTER_PAGES * PAGE_BYTES,
};

#define UNCOUNTED UINT_MAX

/* The unit of sharing: a count in each page would push it into the allocator's next size class.
 * A chapter has at least one page, and does not change while it has several owners or is lent. */
struct chapter {
    atomic_uint owners;
    atomic_uint holders; /* each loan, and one for all the owners */
    uint32_t page_count;
    atomic_uint ones; /* the bits that are set, or UNCOUNTED; any owner may fill it in */
    uint8_t *pages[CHAPTER_PAGES];
};

/* The bytes of the last page that lie past `size` are zero. */
struct paged_string {
    size_t size;
    size_t page_count;
    size_t chapter_count;
    size_t slot_count; /* of `chapters`, which may stop short of `size` */
    struct chapter **chapters;
    struct version *version;
};

static size_t page_number(size_t offset) {
    return offset / PAGE_BYTES % CHAPTER_PAGES;
}

static struct chapter *chapter_at(const struct paged_string *s, size_t offset) {
    size_t slot = offset / CHAPTER_BYTES;
    return slot < s->slot_count ? s->chapters[slot] : NULL;
}

static const uint8_t *page_at(const struct paged_string *s, size_t offset) {
    const struct chapter *chapter = chapter_at(s, offset);
    return chapter ? chapter->pages[page_number(offset)] : NULL;
}

static struct chapter *chapter_new(void) {
    struct chapter *chapter = data_zalloc(sizeof *chapter);
    atomic_init(&chapter->owners, 1);
    atomic_init(&chapter->holders, 1);
    return chapter;
}

static void for_each_block(struct chapter *chapter, void (*apply)(void *block)) {
    for (size_t i = 0; i < CHAPTER_PAGES; i++) apply(chapter->pages[i]);
    apply(chapter);
}

static void chapter_let_go(struct chapter *chapter) {
    if (chapter && --chapter->holders == 0) for_each_block(chapter, data_free_disowned);
}

static void chapter_release(struct chapter *chapter) {
    if (!chapter || atomic_fetch_sub(&chapter->owners, 1) > 1) return;
    if (chapter->holders == 1) {
        for_each_block(chapter, data_free);
        return;
    }
    for_each_block(chapter, data_disown);
    chapter_let_go(chapter);
}

/* Trades a share in a chapter for a copy of it. */
static struct chapter *chapter_unshare(struct chapter *shared) {
    struct chapter *own = chapter_new();
    own->page_count = shared->page_count;
    for (size_t i = 0; i < CHAPTER_PAGES; i++)
        if (shared->pages[i])
            own->pages[i] = memcpy(data_alloc(PAGE_BYTES), shared->pages[i], PAGE_BYTES);
    chapter_release(shared);
    return own;
}

static struct chapter *chapter_for_writing(struct paged_string *s, size_t offset) {
    size_t slot = offset / CHAPTER_BYTES;
    if (slot >= s->slot_count) {
        size_t count = slot + 1 + slot / 2;
        s->chapters = data_realloc(s->chapters, count * sizeof *s->chapters);
        memset(s->chapters + s->slot_count, 0, (count - s->slot_count) * sizeof *s->chapters);
        s->slot_count = count;
    }
    if (!s->chapters[slot]) {
        s->chapters[slot] = chapter_new();
        s->chapter_count++;
    } else if (s->chapters[slot]->owners > 1 || s->chapters[slot]->holders > 1) {
        s->chapters[slot] = chapter_unshare(s->chapters[slot]);
    }
    atomic_store_explicit(&s->chapters[slot]->ones, UNCOUNTED, memory_order_relaxed);
    return s->chapters[slot];
}

static void add_page(struct paged_string *s, struct chapter *chapter, size_t offset,
                     uint8_t *page) {
    chapter->pages[page_number(offset)] = page;
    chapter->page_count++;
    s->page_count++;
}

/* The page's chapter must not be shared. */
static void drop_page(struct paged_string *s, size_t offset) {
    struct chapter **chapter = &s->chapters[offset / CHAPTER_BYTES];
    uint8_t **page = &(*chapter)->pages[page_number(offset)];
    data_free(*page);
    *page = NULL;
    s->page_count--;
    if (--(*chapter)->page_count > 0) return;
    data_free(*chapter);
    *chapter = NULL;
    s->chapter_count--;
}

static void write_within_page(struct paged_string *s, size_t offset, struct slice bytes) {
    bool clearing = slice_is_all_zero(bytes);
    if (clearing && !page_at(s, offset)) return;

    struct chapter *chapter = chapter_for_writing(s, offset);
    uint8_t *page = chapter->pages[page_number(offset)];
    if (!page) {
        page = bytes.size == PAGE_BYTES ? data_alloc(PAGE_BYTES) : data_zalloc(PAGE_BYTES);
        add_page(s, chapter, offset, page);
    }
    slice_copy(page + offset % PAGE_BYTES, bytes);
    if (clearing && slice_is_all_zero(slice_make(page, PAGE_BYTES))) drop_page(s, offset);
}

struct paged_string *paged_string_new(void) {
    return data_zalloc(sizeof(struct paged_string));
}

struct paged_string *paged_string_copy(const struct paged_string *s) {
    struct paged_string *copy = paged_string_new();
    *copy = *s;
    copy->version = NULL;
    if (s->slot_count) copy->chapters = data_alloc(s->slot_count * sizeof *s->chapters);
    for (size_t i = 0; i < s->slot_count; i++) {
        copy->chapters[i] = s->chapters[i];
        if (s->chapters[i]) atomic_fetch_add(&s->chapters[i]->owners, 1);
    }
    return copy;
}

void paged_string_free(struct paged_string *s) {
    if (!s) return;
    assert(!s->version);
    for (size_t i = 0; i < s->slot_count; i++) chapter_release(s->chapters[i]);
    data_free(s->chapters);
    data_free(s);
}

struct paged_string *paged_string_lend(const struct paged_string *s) {
    struct paged_string *loan = mem_alloc(sizeof *loan + s->slot_count * sizeof *s->chapters);
    *loan = *s;
    loan->version = NULL;
    loan->chapters = (struct chapter **)(loan + 1);
    for (size_t i = 0; i < s->slot_count; i++) {
        loan->chapters[i] = s->chapters[i];
        if (s->chapters[i]) s->chapters[i]->holders++;
    }
    return loan;
}

void paged_string_end_loan(struct paged_string *loan) {
    for (size_t i = 0; i < loan->slot_count; i++) chapter_let_go(loan->chapters[i]);
    mem_free(loan);
}

struct version **paged_string_version(struct paged_string *s) {
    return &s->version;
}

size_t paged_string_size(const struct paged_string *s) {
    return s->size;
}

size_t paged_string_memory(const struct paged_string *s) {
    return sizeof *s + s->slot_count * sizeof *s->chapters +
           s->chapter_count * mem_good_size(sizeof(struct chapter)) + s->page_count * PAGE_BYTES;
}

/* A string may have one chapter in several slots. This holds only for the first of them. */
static bool is_own(const struct paged_string *s, size_t slot, bool is_in_twins) {
    const struct chapter *chapter = s->chapters[slot];
    if (!chapter) return false;
    unsigned owners = is_in_twins;
    for (size_t i = slot; i < s->slot_count; i++) owners += s->chapters[i] == chapter;
    return atomic_load(&chapter->owners) <= owners;
}

size_t paged_string_own_memory(const struct paged_string *s, bool is_in_twins) {
    size_t page_count = 0;
    for (size_t i = 0; i < s->slot_count; i++)
        if (is_own(s, i, is_in_twins)) page_count += s->chapters[i]->page_count;
    return page_count * PAGE_BYTES;
}

void paged_string_grow(struct paged_string *s, size_t size) {
    s->size = MAX(s->size, size);
}

void paged_string_write(struct paged_string *s, size_t offset, struct slice bytes) {
    paged_string_grow(s, offset + bytes.size);
    while (bytes.size > 0) {
        struct slice piece = slice_prefix(bytes, PAGE_BYTES - offset % PAGE_BYTES);
        write_within_page(s, offset, piece);
        offset += piece.size;
        bytes = slice_after(bytes, piece.size);
    }
}

bool paged_string_adopt(struct paged_string *s, size_t offset, uint8_t *page) {
    assert(offset % PAGE_BYTES == 0 && offset < s->size && !page_at(s, offset));
    if (slice_is_all_zero(slice_make(page, PAGE_BYTES))) return false;
    add_page(s, chapter_for_writing(s, offset), offset, page);
    return true;
}

void paged_string_read(const struct paged_string *s, size_t offset, uint8_t *to, size_t size) {
    for (size_t end = offset + size; offset < end;) {
        struct paged_run run = paged_string_run(s, offset, end);
        if (run.data)
            slice_copy(to, slice_make(run.data, run.size));
        else
            memset(to, 0, run.size);
        to += run.size;
        offset += run.size;
    }
}

struct paged_run paged_string_run(const struct paged_string *s, size_t offset, size_t end) {
    assert(offset < end && end <= s->size);
    const uint8_t *page = page_at(s, offset);
    size_t within = offset % PAGE_BYTES;
    if (page) return (struct paged_run){page + within, MIN(PAGE_BYTES - within, end - offset)};

    size_t next = offset;
    do {
        size_t step = chapter_at(s, next) ? PAGE_BYTES : CHAPTER_BYTES;
        next += step - next % step;
    } while (next < end && !page_at(s, next));
    return (struct paged_run){NULL, MIN(next, end) - offset};
}

static uint64_t count_ones_afresh(const struct paged_string *s, size_t offset, size_t end) {
    const struct bit_kernels *kernels = bit_kernels_best();
    uint64_t ones = 0;
    while (offset < end) {
        struct paged_run run = paged_string_run(s, offset, end);
        if (run.data) ones += kernels->count_ones(slice_make(run.data, run.size));
        offset += run.size;
    }
    return ones;
}

uint64_t paged_string_count_ones(const struct paged_string *s, size_t offset, size_t end) {
    uint64_t ones = 0;
    for (size_t next; offset < end; offset = next) {
        next = MIN(offset - offset % CHAPTER_BYTES + CHAPTER_BYTES, end);
        struct chapter *chapter = chapter_at(s, offset);
        if (!chapter) continue;
        bool whole = offset % CHAPTER_BYTES == 0 && (next % CHAPTER_BYTES == 0 || next == s->size);
        uint64_t here = whole ? atomic_load(&chapter->ones) : UNCOUNTED;
        if (here == UNCOUNTED) {
            here = count_ones_afresh(s, offset, next);
            if (whole) atomic_store(&chapter->ones, (unsigned)here);
        }
        ones += here;
    }
    return ones;
}

/* Sharing equal chapters. */

struct twin {
    uint64_t hash;
    struct chapter *chapter; /* of which it is an owner */
};

struct paged_twins {
    pthread_mutex_t lock;
    struct table by_hash;
};

static struct slice twin_key(const void *twin) {
    return slice_make(twin, sizeof(uint64_t));
}

struct paged_twins *paged_twins_new(const struct hash_secret *secret) {
    static const struct table_type type = {.key = twin_key};
    struct paged_twins *twins = mem_alloc(sizeof *twins);
    *twins = (struct paged_twins){.lock = PTHREAD_MUTEX_INITIALIZER};
    table_init(&twins->by_hash, &type, secret);
    return twins;
}

static void twin_free(void *twin) {
    chapter_release(((struct twin *)twin)->chapter);
    mem_free(twin);
}

void paged_twins_free(struct paged_twins *twins) {
    table_clear(&twins->by_hash, twin_free);
    mem_free(twins);
}

static uint64_t chapter_hash(const struct chapter *chapter) {
    uint64_t hash = 0;
    for (size_t i = 0; i < CHAPTER_PAGES; i++)
        if (chapter->pages[i])
            hash = hash_checksum(hash + i, slice_make(chapter->pages[i], PAGE_BYTES));
    return hash;
}

static bool chapters_equal(const struct chapter *a, const struct chapter *b) {
    for (size_t i = 0; i < CHAPTER_PAGES; i++) {
        if (!a->pages[i] != !b->pages[i]) return false;
        if (a->pages[i] && memcmp(a->pages[i], b->pages[i], PAGE_BYTES) != 0) return false;
    }
    return true;
}

/* The first chapter that came with the same hash, which may be this one. The caller becomes one
 * of its owners. */
static struct chapter *find_twin(struct paged_twins *twins, struct chapter *chapter) {
    struct twin wanted = {chapter_hash(chapter), chapter};
    uint64_t place = table_hash(&twins->by_hash, twin_key(&wanted));
    pthread_mutex_lock(&twins->lock);
    struct twin *twin = table_find(&twins->by_hash, twin_key(&wanted), place, NULL);
    if (!twin) {
        twin = memcpy(mem_alloc(sizeof wanted), &wanted, sizeof wanted);
        atomic_fetch_add(&chapter->owners, 1);
        table_insert(&twins->by_hash, twin, place);
    }
    struct chapter *found = twin->chapter;
    atomic_fetch_add(&found->owners, 1);
    pthread_mutex_unlock(&twins->lock);
    return found;
}

void paged_twins_withdraw(struct paged_twins *twins, const struct paged_string *s) {
    for (size_t i = 0; i < s->slot_count; i++) {
        if (!is_own(s, i, true)) continue;
        struct twin wanted = {chapter_hash(s->chapters[i]), s->chapters[i]};
        struct slice key = twin_key(&wanted);
        uint64_t place = table_hash(&twins->by_hash, key);
        pthread_mutex_lock(&twins->lock);
        const struct twin *twin = table_find(&twins->by_hash, key, place, NULL);
        if (twin && twin->chapter == wanted.chapter)
            twin_free(table_take(&twins->by_hash, key, place));
        pthread_mutex_unlock(&twins->lock);
    }
}

void paged_string_share(struct paged_string *s, struct paged_twins *twins, size_t *shared_size,
                        bool complete) {
    size_t end = s->slot_count;
    while (end > 0 && !s->chapters[end - 1]) end--;
    if (!complete && end > 0) end--;
    for (size_t slot = *shared_size / CHAPTER_BYTES; slot < end; slot++) {
        *shared_size = (slot + 1) * CHAPTER_BYTES;
        struct chapter *own = s->chapters[slot], *twin = own ? find_twin(twins, own) : NULL;
        bool is_equal = twin != own && chapters_equal(twin, own);
        if (is_equal) s->chapters[slot] = twin;
        chapter_release(is_equal ? own : twin);
    }
}
