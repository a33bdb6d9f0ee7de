#include "tools/crashtest/power/drive.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>

#include "base/clock.h"
#include "base/text.h"

/* Once targets have begun to come, the next is not waited for any longer than this. */
enum { WAIT_FOR_NEXT_TARGET_US = 30000 };

static int64_t now_us(void) {
    return clock_steady_us(&system_clock);
}

static int64_t plan_time_us(const struct drive *d) {
    return now_us() - d->plan_start_us;
}

/* ---- The trace ---- */

double drive_trace_seconds(const struct drive *d, int64_t steady_us) {
    return (double)(steady_us - d->trace_start_us) / 1e6;
}

static void trace_begin(struct drive *d, const char *text) {
    buffer_printf(&d->trace, "%.6f %s", drive_trace_seconds(d, now_us()), text);
}

static void trace_place(struct drive *d, struct sim_place place) {
    if (!place.name) return;
    struct buffer path = {0};
    append_path(&path, &d->folder, place);
    buffer_append_u8(&d->trace, ' ');
    text_append_word(&d->trace, buffer_slice(&path));
    buffer_free(&path);
}

static void trace_file(struct drive *d, const char *verb, const struct sim_inode *inode) {
    const struct sim_entry *entry = sim_folder_entry_of(&d->folder, inode);
    trace_begin(d, verb);
    if (entry)
        trace_place(d, (struct sim_place){entry->parent, entry->name.text});
    else
        buffer_printf(&d->trace, inode ? " (a removed file)" : " .");
}

static int trace_end(struct drive *d, int code) {
    if (code) buffer_printf(&d->trace, ": %s", strerror(code));
    buffer_append_u8(&d->trace, '\n');
    d->totals.refused_writes += code == ENOSPC;
    return code;
}

static void trace_line(struct drive *d, const char *text) {
    trace_begin(d, text);
    trace_end(d, 0);
}

void drive_note(struct drive *d, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    pthread_mutex_lock(&d->lock);
    trace_begin(d, "-- ");
    text_append_message(&d->trace, format, arguments);
    trace_end(d, 0);
    pthread_mutex_unlock(&d->lock);
    va_end(arguments);
}

/* ---- The plan ---- */

static void cut(struct drive *d) {
    if (d->is_cut) return;
    d->cut_us = now_us();
    d->is_cut = true;
    if (d->victim_group) kill(-d->victim_group, SIGKILL);
    d->cut_aim = d->has_met_target ? d->plan.aim : AIM_ANYWHERE;
    trace_line(d, "-- the power is cut");
}

void drive_cut(struct drive *d) {
    pthread_mutex_lock(&d->lock);
    cut(d);
    pthread_mutex_unlock(&d->lock);
}

void drive_follow(struct drive *d, const struct plan *plan, pid_t victim_group) {
    pthread_mutex_lock(&d->lock);
    d->plan = *plan;
    d->plan_start_us = now_us();
    d->has_met_target = false;
    d->victim_group = victim_group;
    pthread_mutex_unlock(&d->lock);
}

int64_t drive_tick(struct drive *d) {
    struct plan *plan = &d->plan;
    int64_t time_us = plan_time_us(d);
    if (time_us >= plan->cut_us) cut(d);
    if (d->is_cut) return NEVER;
    if (time_us >= plan->full_us) {
        plan->full_us = NEVER;
        d->capacity = MIN(DRIVE_CAPACITY, d->used_bytes + plan->room_when_full);
        d->has_faulted = true;
        d->totals.full_spells++;
        trace_line(d, "-- the disk is full");
    }
    if (time_us >= plan->room_again_us) {
        plan->room_again_us = NEVER;
        d->capacity = DRIVE_CAPACITY;
        trace_line(d, "-- the disk has room again");
    }
    int64_t next_us = MIN(plan->cut_us, MIN(plan->full_us, plan->room_again_us));
    return next_us == NEVER ? NEVER : d->plan_start_us + next_us;
}

/* Says whether the operation gets through before the cut. */
static bool begin(struct drive *d, enum operation operation) {
    struct plan *plan = &d->plan;
    int64_t time_us = plan_time_us(d);
    d->totals.operations++;
    if (!d->has_met_target && (plan->targets & operation) && time_us >= plan->aim_us) {
        d->has_met_target = plan->passes-- == 0;
        if (d->has_met_target)
            plan->cut_us = time_us + plan->linger_us;
        else if (plan->cut_us != NEVER)
            plan->cut_us = time_us + WAIT_FOR_NEXT_TARGET_US + 2 * d->slowest_sync_us;
    }
    if (d->has_met_target && plan->further-- == 0) cut(d);
    return !d->is_cut;
}

/* ---- Operations ---- */

uint64_t drive_room(const struct drive *d) {
    return d->capacity - MIN(d->capacity, d->used_bytes);
}

void drive_recount_room(struct drive *d) {
    d->used_bytes = sim_folder_used_bytes(&d->folder);
}

static void touch(struct drive *d, struct sim_inode *inode) {
    clock_gettime(CLOCK_REALTIME, inode ? &inode->modified : &d->top.modified);
}

int drive_create(struct drive *d, struct sim_place place, mode_t mode, struct sim_inode **out) {
    if (!begin(d, OPERATION_NAME)) return EIO;
    *out = sim_folder_create_at(&d->folder, place);
    (*out)->mode = mode;
    touch(d, *out);
    touch(d, place.parent);
    trace_begin(d, S_ISDIR(mode) ? "mkdir" : "create");
    trace_place(d, place);
    return trace_end(d, 0);
}

int drive_move(struct drive *d, struct sim_inode *inode, struct sim_place from,
               struct sim_place to) {
    if (!begin(d, from.name && to.name ? OPERATION_RENAME : OPERATION_NAME)) return EIO;
    if (from.name)
        trace_begin(d, to.name ? "rename" : "remove");
    else
        trace_file(d, "link", inode);
    trace_place(d, from);
    trace_place(d, to);
    sim_folder_move_at(&d->folder, inode, from, to);
    if (from.name) touch(d, from.parent);
    if (to.name) touch(d, to.parent);
    return trace_end(d, 0);
}

static uint64_t largest_size(const struct drive *d, const struct sim_inode *inode) {
    return sim_inode_used_bytes(inode) + drive_room(d);
}

static void set_sizes(struct drive *d, struct sim_inode *inode, uint64_t size, uint64_t reserved) {
    d->used_bytes -= sim_inode_used_bytes(inode);
    sim_content_resize(&inode->content, size);
    inode->reserved_size = reserved;
    d->used_bytes += sim_inode_used_bytes(inode);
    touch(d, inode);
}

int drive_write(struct drive *d, struct sim_inode *inode, uint64_t offset, struct slice *bytes) {
    if (!begin(d, OPERATION_WRITE)) return EIO;
    trace_file(d, "write", inode);
    uint64_t limit = largest_size(d, inode);
    if (offset < limit) *bytes = slice_prefix(*bytes, limit - offset);
    buffer_printf(&d->trace, " %zu bytes at %" PRIu64, bytes->size, offset);
    if (offset >= limit) return trace_end(d, ENOSPC);
    set_sizes(d, inode, MAX(inode->content.cache.size, offset + bytes->size), inode->reserved_size);
    sim_content_write(&inode->content, offset, *bytes);
    return trace_end(d, 0);
}

int drive_resize(struct drive *d, struct sim_inode *inode, uint64_t size) {
    if (!begin(d, OPERATION_WRITE)) return EIO;
    trace_file(d, "truncate", inode);
    buffer_printf(&d->trace, " to %" PRIu64, size);
    if (size > largest_size(d, inode)) return trace_end(d, ENOSPC);
    set_sizes(d, inode, size, size > inode->content.cache.size ? inode->reserved_size : 0);
    return trace_end(d, 0);
}

int drive_reserve(struct drive *d, struct sim_inode *inode, uint64_t size, bool keeps_size) {
    if (!begin(d, OPERATION_WRITE)) return EIO;
    trace_file(d, keeps_size ? "reserve" : "allocate", inode);
    buffer_printf(&d->trace, " to %" PRIu64, size);
    if (size > largest_size(d, inode)) return trace_end(d, ENOSPC);
    set_sizes(d, inode, MAX(inode->content.cache.size, keeps_size ? 0 : size),
              MAX(inode->reserved_size, size));
    return trace_end(d, 0);
}

int64_t drive_sync_duration_us(struct drive *d) {
    int64_t slowest_us = d->slowest_sync_us ? d->slowest_sync_us : d->plan.slowest_sync_us;
    return slowest_us - (int64_t)random_below(&d->random, (uint64_t)slowest_us / 2);
}

int drive_sync(struct drive *d, struct sim_inode *inode) {
    if (!begin(d, OPERATION_SYNC)) return EIO;
    bool is_folder = !inode || S_ISDIR(inode->mode);
    trace_file(d, is_folder ? "sync-folder" : "sync", inode);
    d->totals.syncs++;
    if (plan_time_us(d) >= d->plan.failed_sync_us) {
        d->plan.failed_sync_us = NEVER;
        d->has_faulted = true;
        d->totals.failed_syncs++;
        if (!is_folder) sim_content_fail_sync(&inode->content, &d->random);
        return trace_end(d, EIO);
    }
    if (is_folder)
        sim_folder_sync_at(&d->folder, inode);
    else
        sim_content_sync(&inode->content);
    return trace_end(d, 0);
}

/* ---- Between mounts ---- */

static void switch_on(struct drive *d) {
    drive_follow(d, &plan_of_nothing, 0);
    drive_recount_room(d);
    d->capacity = DRIVE_CAPACITY;
    d->is_cut = d->has_faulted = false;
}

void drive_restore_power(struct drive *d) {
    struct image before_cut = {0};
    image_take(&before_cut, &d->folder);
    sim_folder_cut_power(&d->folder, &d->random);
    image_take(&d->after_cut, &d->folder);
    image_describe_damage(&before_cut, &d->after_cut, &d->trace);
    image_free(&before_cut);
    switch_on(d);
}

void drive_erase(struct drive *d) {
    sim_folder_free(&d->folder);
    image_free(&d->after_cut);
    d->trace.size = 0;
    d->trace_start_us = now_us();
    touch(d, NULL);
    switch_on(d);
}

void drive_init(struct drive *d, uint64_t seed, int64_t slowest_sync_us) {
    *d = (struct drive){.lock = PTHREAD_MUTEX_INITIALIZER,
                        .top.mode = S_IFDIR | 0700,
                        .random = {seed},
                        .slowest_sync_us = slowest_sync_us};
    drive_erase(d);
}

void drive_destroy(struct drive *d) {
    drive_erase(d);
    buffer_free(&d->trace);
}
