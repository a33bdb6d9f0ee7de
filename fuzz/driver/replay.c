/* Runs a harness without libFuzzer.
 *
 *   NAME_fuzz [PATTERN...]   tries the seeds, then the files that the glob patterns match
 *   NAME_fuzz --describe     prints the plan for fuzz/run, a "kind hex-bytes" line for each item */
#include <err.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/cursor.h"
#include "fuzz/driver/plan.h"
#include "fuzz/harness.h"

static void print_items(const char *kind, const struct buffer *items) {
    for (struct cursor c = cursor_over(buffer_slice(items)); c.left;) {
        struct slice item = cursor_sized(&c);
        printf("%s ", kind);
        for (size_t i = 0; i < item.size; i++) printf("%02x", item.data[i]);
        putchar('\n');
    }
}

static void print_plan(const struct fuzz_plan *plan) {
    print_items("target", &plan->targets);
    print_items("seed", &plan->seeds);
    print_items("word", &plan->words);
    printf("max_size %016zx\n", plan->max_size);
}

/* The copy lets AddressSanitizer see a read past the end. */
static void try_input(struct slice input) {
    uint8_t *exact = mem_alloc(MAX(input.size, 1));
    slice_copy(exact, input);
    fuzz_one(slice_make(exact, input.size));
    mem_free(exact);
}

static void try_seeds(const struct fuzz_plan *plan) {
    size_t number = 0;
    for (struct cursor c = cursor_over(buffer_slice(&plan->seeds)); c.left;) {
        fprintf(stderr, "seed %zu\n", ++number);
        try_input(cursor_sized(&c));
    }
}

static void try_file(const char *path) {
    fprintf(stderr, "%s\n", path);
    FILE *file = fopen(path, "rb");
    if (!file) err(EXIT_FAILURE, "open %s", path);
    struct buffer input = {0};
    while (!feof(file)) {
        input.size += fread(buffer_reserve(&input, BUFSIZ), 1, BUFSIZ, file);
        if (ferror(file)) err(EXIT_FAILURE, "read %s", path);
    }
    fclose(file);
    try_input(buffer_slice(&input));
    buffer_free(&input);
}

/* A pattern may match nothing, but a plain name must exist. */
static void try_files(const char *pattern) {
    glob_t found = {0};
    glob(pattern, GLOB_NOMAGIC, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) try_file(found.gl_pathv[i]);
    globfree(&found);
}

int main(int argc, char **argv) {
    struct fuzz_plan plan = fuzz_plan_make();
    if (argc == 2 && strcmp(argv[1], "--describe") == 0) {
        print_plan(&plan);
    } else {
        try_input(SLICE(""));
        try_seeds(&plan);
        for (int i = 1; i < argc; i++) try_files(argv[i]);
    }
    fuzz_plan_free(&plan);
    return 0;
}
