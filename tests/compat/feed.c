/* workload_feed SEED COUNT [GROUPS]: prints about COUNT commands in RESP, for the Python tests. */
#include <stdio.h>

#include "base/integer.h"
#include "tools/workload/workload.h"

static void print_request(struct workload_request request) {
    printf("*%zu\r\n", request.argc);
    for (size_t i = 0; i < request.argc; i++) {
        printf("$%zu\r\n", request.argv[i].size);
        fwrite(request.argv[i].data, 1, request.argv[i].size, stdout);
        fputs("\r\n", stdout);
    }
}

int main(int argc, char **argv) {
    struct workload_options options = {.clock_free = true, .may_block = true};
    uint64_t count;
    if (argc < 3 || argc > 4 || !parse_uint64(slice_of(argv[1]), &options.seed) ||
        !parse_uint64(slice_of(argv[2]), &count)) {
        fputs("usage: workload_feed SEED COUNT [GROUPS]\n", stderr);
        return 2;
    }
    options.only = argv[3];

    struct workload *workload;
    struct error err;
    if (workload_new(&options, &workload, &err) != STATUS_OK) {
        fprintf(stderr, "%s\n", err.message);
        return 2;
    }
    struct workload_request request = {0};
    for (uint64_t i = 0; i < count || request.leaves_transaction_open; i++) {
        request = workload_next(workload, 0);
        print_request(request);
    }
    workload_free(workload);
    return 0;
}
