/* A host of libcairn that counts its runs in the folder argv[1], and ends each by being killed. */
#include <cairn.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

/* The library has a function of this name inside, which must not clash. */
int mem_alloc(const char *complaint);
int mem_alloc(const char *complaint) {
    fprintf(stderr, "%s\n", complaint);
    return 1;
}

static int malloc_is_glibcs(void) {
    size_t before = mallinfo2().uordblks;
    void *volatile block = malloc(10000);
    size_t after = mallinfo2().uordblks;
    free(block);
    return after > before;
}

int main(int argc, char **argv) {
    if (argc != 2) return mem_alloc("name a folder");
    if (!malloc_is_glibcs()) return mem_alloc("malloc has been replaced");
    struct cairn *db;
    struct cairn_error err;
    const struct cairn_reply *runs;
    if (cairn_open(argv[1], NULL, &db, &err) != CAIRN_OK ||
        cairn_call(db, &runs, &err, "EVAL", "return redis.call('INCR', 'runs')", "0", NULL) !=
            CAIRN_OK)
        return mem_alloc(err.message);
    printf("%lld\n", (long long)runs->integer);
    fflush(stdout);
    return raise(SIGKILL);
}
