#include "tools/crashtest/disk/sim_folder.h"

#include "base/alloc.h"

struct change {
    struct sim_entry from, to; /* of the same inode; nowhere has an empty name */
    bool is_synced;            /* while an earlier one, in another folder, is not */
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

static struct sim_entry entry_at(struct sim_place place, struct sim_inode *inode) {
    return (struct sim_entry){place.parent, fs_name_of(place.name ? place.name : ""), inode};
}

static struct sim_entry *find_entry(const struct buffer *entries, const struct sim_inode *parent,
                                    const char *name) {
    struct sim_entry *entry = ARRAY_ITEMS(entries, struct sim_entry);
    for (size_t i = 0; i < ARRAY_COUNT(entries, struct sim_entry); i++)
        if (entry[i].parent == parent && strcmp(entry[i].name.text, name) == 0) return &entry[i];
    return NULL;
}

static struct sim_entry *find_inode(const struct buffer *entries, const struct sim_inode *inode) {
    struct sim_entry *entry = ARRAY_ITEMS(entries, struct sim_entry);
    for (size_t i = 0; i < ARRAY_COUNT(entries, struct sim_entry); i++)
        if (entry[i].inode == inode) return &entry[i];
    return NULL;
}

struct sim_inode *sim_folder_find_at(const struct sim_folder *f, struct sim_place place) {
    const struct sim_entry *entry = find_entry(&f->entries, place.parent, place.name);
    return entry ? entry->inode : NULL;
}

const struct sim_entry *sim_folder_entry_of(const struct sim_folder *f,
                                            const struct sim_inode *inode) {
    return find_inode(&f->entries, inode);
}

static void remove_entry(struct buffer *entries, struct sim_entry *entry) {
    entries->size -= sizeof *entry;
    memmove(entry, entries->data + entries->size, sizeof *entry);
}

static void apply(struct buffer *entries, const struct change *change) {
    const struct sim_entry *from = &change->from, *to = &change->to;
    /* A folder has one name, even if the rename before this one was lost. */
    struct sim_entry *entry = S_ISDIR(from->inode->mode)
                                  ? find_inode(entries, from->inode)
                                  : find_entry(entries, from->parent, from->name.text);
    if (entry && entry->inode == from->inode) remove_entry(entries, entry);
    if (!to->name.text[0]) return;
    entry = find_entry(entries, to->parent, to->name.text);
    if (!entry) entry = ARRAY_PUSH(entries, struct sim_entry);
    *entry = *to;
}

void sim_folder_move_at(struct sim_folder *f, struct sim_inode *inode, struct sim_place from,
                        struct sim_place to) {
    struct change *change = ARRAY_PUSH(&f->changes, struct change);
    *change = (struct change){.from = entry_at(from, inode), .to = entry_at(to, inode)};
    apply(&f->entries, change);
}

struct sim_inode *sim_folder_create_at(struct sim_folder *f, struct sim_place place) {
    struct sim_inode *inode = mem_zalloc(sizeof *inode);
    inode->number = ++f->last_number;
    *ARRAY_PUSH(&f->inodes, struct sim_inode *) = inode;
    sim_folder_move_at(f, inode, (struct sim_place){0}, place);
    return inode;
}

static bool is_in_use(const struct sim_folder *f, const struct sim_inode *inode) {
    return inode->open_count > 0 || sim_folder_entry_of(f, inode);
}

uint64_t sim_folder_used_bytes(const struct sim_folder *f) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < inode_count(f); i++)
        if (is_in_use(f, inode_at(f, i))) bytes += sim_inode_used_bytes(inode_at(f, i));
    return bytes;
}

static void copy_entries(struct buffer *to, const struct buffer *from) {
    to->size = 0;
    buffer_append(to, buffer_slice(from));
}

static void sync_everything(struct sim_folder *f) {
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

static bool is_in(const struct sim_entry *entry, const struct sim_inode *parent) {
    return entry->name.text[0] && entry->parent == parent;
}

static bool creates_path_to(const struct sim_folder *f, const struct change *change,
                            const struct sim_inode *folder) {
    while (folder && folder != change->to.inode) {
        const struct sim_entry *entry = sim_folder_entry_of(f, folder);
        folder = entry ? entry->parent : NULL;
    }
    return folder && !change->from.name.text[0];
}

void sim_folder_sync_at(struct sim_folder *f, const struct sim_inode *parent) {
    bool are_all_synced = true;
    for (size_t i = 0; i < ARRAY_COUNT(&f->changes, struct change); i++) {
        struct change *change = &ARRAY_ITEMS(&f->changes, struct change)[i];
        change->is_synced |= is_in(&change->from, parent) || is_in(&change->to, parent) ||
                             creates_path_to(f, change, parent);
        are_all_synced &= change->is_synced;
    }
    if (are_all_synced) sync_everything(f);
}

void sim_folder_evict(struct sim_folder *f) {
    for (size_t i = 0; i < inode_count(f); i++) sim_content_evict(&inode_at(f, i)->content);
}

static bool is_reachable(const struct sim_folder *f, const struct sim_entry *entry) {
    /* Moves that survived without those before them can make a circle. */
    for (size_t steps = inode_count(f); entry && entry->parent && steps > 0; steps--)
        entry = sim_folder_entry_of(f, entry->parent);
    return entry && !entry->parent;
}

/* What was in a folder whose name is lost is lost with it. */
static void remove_unreachable(struct sim_folder *f) {
    for (size_t i = ARRAY_COUNT(&f->entries, struct sim_entry); i-- > 0;) {
        struct sim_entry *entry = &ARRAY_ITEMS(&f->entries, struct sim_entry)[i];
        if (!is_reachable(f, entry)) remove_entry(&f->entries, entry);
    }
}

void sim_folder_cut_power(struct sim_folder *f, struct random *r) {
    copy_entries(&f->entries, &f->synced_entries);
    uint64_t survival_in_four = random_below(r, 5);
    for (size_t i = 0; i < ARRAY_COUNT(&f->changes, struct change); i++) {
        const struct change *change = &ARRAY_ITEMS(&f->changes, struct change)[i];
        if (change->is_synced || random_below(r, 4) < survival_in_four) apply(&f->entries, change);
    }
    remove_unreachable(f);
    for (size_t i = 0; i < inode_count(f); i++)
        inode_at(f, i)->open_count = inode_at(f, i)->reserved_size = 0;
    sync_everything(f);
    for (size_t i = 0; i < inode_count(f); i++) sim_content_cut_power(&inode_at(f, i)->content, r);
}
