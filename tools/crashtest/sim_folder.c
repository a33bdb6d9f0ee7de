#include "tools/crashtest/sim_folder.h"

#include "base/alloc.h"

struct change {
    struct sim_inode *inode;
    struct fs_name from, to;
};

static size_t inode_count(const struct sim_folder *f) {
    return ARRAY_COUNT(&f->inodes, struct sim_inode *);
}

static struct sim_inode *inode_at(const struct sim_folder *f, size_t index) {
    return ARRAY_ITEMS(&f->inodes, struct sim_inode *)[index];
}

static void free_inode(struct sim_inode *inode) {
    sim_content_free(&inode->content);
    mem_free(inode);
}

void sim_folder_free(struct sim_folder *f) {
    for (size_t i = 0; i < inode_count(f); i++) free_inode(inode_at(f, i));
    buffer_free(&f->entries);
    buffer_free(&f->synced_entries);
    buffer_free(&f->changes);
    buffer_free(&f->inodes);
}

static struct sim_entry *find_entry(const struct buffer *entries, const char *name) {
    struct sim_entry *entry = ARRAY_ITEMS(entries, struct sim_entry);
    for (size_t i = 0; i < ARRAY_COUNT(entries, struct sim_entry); i++)
        if (strcmp(entry[i].name.text, name) == 0) return &entry[i];
    return NULL;
}

struct sim_inode *sim_folder_find(const struct sim_folder *f, const char *name) {
    const struct sim_entry *entry = find_entry(&f->entries, name);
    return entry ? entry->inode : NULL;
}

static void apply(struct buffer *entries, const struct change *change) {
    struct sim_entry *entry = find_entry(entries, change->from.text);
    if (entry && entry->inode == change->inode) {
        entries->size -= sizeof *entry;
        memmove(entry, entries->data + entries->size, sizeof *entry);
    }
    if (!change->to.text[0]) return;
    entry = find_entry(entries, change->to.text);
    if (!entry) entry = ARRAY_PUSH(entries, struct sim_entry);
    *entry = (struct sim_entry){.name = change->to, .inode = change->inode};
}

void sim_folder_move(struct sim_folder *f, struct sim_inode *inode, const char *from,
                     const char *to) {
    struct change *change = ARRAY_PUSH(&f->changes, struct change);
    *change = (struct change){.inode = inode, .from = fs_name_of(from), .to = fs_name_of(to)};
    apply(&f->entries, change);
}

struct sim_inode *sim_folder_create(struct sim_folder *f, const char *name) {
    struct sim_inode *inode = mem_zalloc(sizeof *inode);
    *ARRAY_PUSH(&f->inodes, struct sim_inode *) = inode;
    sim_folder_move(f, inode, "", name);
    return inode;
}

static bool is_in_use(const struct sim_folder *f, const struct sim_inode *inode) {
    for (size_t i = 0; i < ARRAY_COUNT(&f->entries, struct sim_entry); i++)
        if (ARRAY_ITEMS(&f->entries, struct sim_entry)[i].inode == inode) return true;
    return inode->open_count > 0;
}

uint64_t sim_folder_used_bytes(const struct sim_folder *f) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < inode_count(f); i++)
        if (is_in_use(f, inode_at(f, i))) bytes += inode_at(f, i)->content.cache.size;
    return bytes;
}

static void copy_entries(struct buffer *to, const struct buffer *from) {
    to->size = 0;
    buffer_append(to, buffer_slice(from));
}

void sim_folder_sync(struct sim_folder *f) {
    copy_entries(&f->synced_entries, &f->entries);
    f->changes.size = 0;
    size_t kept = 0;
    for (size_t i = 0; i < inode_count(f); i++) {
        if (is_in_use(f, inode_at(f, i)))
            ARRAY_ITEMS(&f->inodes, struct sim_inode *)[kept++] = inode_at(f, i);
        else
            free_inode(inode_at(f, i));
    }
    f->inodes.size = kept * sizeof(struct sim_inode *);
}

void sim_folder_evict(struct sim_folder *f) {
    for (size_t i = 0; i < inode_count(f); i++) sim_content_evict(&inode_at(f, i)->content);
}

void sim_folder_cut_power(struct sim_folder *f, struct random *r) {
    copy_entries(&f->entries, &f->synced_entries);
    uint64_t survival_in_four = random_below(r, 5);
    for (size_t i = 0; i < ARRAY_COUNT(&f->changes, struct change); i++)
        if (random_below(r, 4) < survival_in_four)
            apply(&f->entries, &ARRAY_ITEMS(&f->changes, struct change)[i]);
    sim_folder_sync(f);
    for (size_t i = 0; i < inode_count(f); i++) sim_content_cut_power(&inode_at(f, i)->content, r);
}
