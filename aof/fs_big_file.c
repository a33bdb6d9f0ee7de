#include "aof/fs_big_file.h"

#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/macros.h"

#define STEP_BYTES ((off_t)(8 * MIB))

int fs_big_file_hold(int folder, const char *name) {
    struct stat facts;
    if (fstatat(folder, name, &facts, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(facts.st_mode) ||
        facts.st_blocks * S_BLKSIZE <= STEP_BYTES)
        return -1;
    return openat(folder, name, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
}

/* A write lease is granted only if nobody else has the file open or mapped. An open during the
 * lease sends a signal, so that is changed from SIGIO, which kills, to one that is ignored. */
static bool is_only_user(int fd) {
    return fcntl(fd, F_SETSIG, SIGURG) == 0 && fcntl(fd, F_SETLEASE, F_WRLCK) == 0 &&
           fcntl(fd, F_SETLEASE, F_UNLCK) == 0;
}

/* On a descriptor of its own, so that the folder's next sync still reports a failure. */
static bool sync_names(int folder) {
    int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) return false;
    bool is_synced = fsync(fd) == 0;
    close(fd);
    return is_synced;
}

void fs_big_file_release(int folder, int held) {
    if (held < 0) return;
    struct stat facts;
    /* The names are synced first, or a power cut could bring the file back cut short. */
    if (fstat(held, &facts) == 0 && facts.st_nlink == 0 && sync_names(folder) &&
        is_only_user(held)) {
        for (off_t size = facts.st_size - STEP_BYTES; size > 0; size -= STEP_BYTES)
            if (ftruncate(held, size) < 0 || fdatasync(held) < 0) break;
    }
    close(held);
}
