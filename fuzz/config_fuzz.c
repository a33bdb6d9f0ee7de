/* The config file's parser. Whatever settings a text gives, CONFIG REWRITE must be able to write
 * them into an empty file, and to take them out of the text again; and a file that holds the text,
 * read or included, must give the same. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "fuzz/harness.h"
#include "server/config/config_rewrite.h"
#include "server/config/directives.h"

static enum status load(struct config *c, struct slice text, struct error *err) {
    config_init(c);
    c->includes_left = 0; /* The input must not name files to read. */
    return config_read_text(c, text, "input", err);
}

static void check_same(struct config *wanted, struct config *got) {
    struct buffer expected = {0}, actual = {0};
    struct config_item item;
    for (size_t i = 0; (item = config_item_at(config_view(wanted), i)).row; i++) {
        config_format(config_item_at(config_view(got), i), &actual);
        if (!slice_equal(config_format(item, &expected), buffer_slice(&actual)))
            fuzz_fail("%s has changed", item.row->name);
    }
    buffer_free(&expected);
    buffer_free(&actual);
}

static void check_rewrite(struct slice text, struct config *saved, struct config *wanted) {
    struct buffer rewritten = {0};
    config_rewrite_text(text, config_view(saved), config_view(wanted), SLICE(""), &rewritten);
    struct config again;
    struct error err;
    if (load(&again, buffer_slice(&rewritten), &err) != STATUS_OK) fuzz_fail("%s", err.message);
    check_same(wanted, &again);
    config_free(&again);
    buffer_free(&rewritten);
}

static void check_file(struct slice text, enum status expected, struct config *wanted) {
    int fd = memfd_create("config", 0);
    FUZZ_CHECK(fd >= 0 && write(fd, text.data, text.size) == (ssize_t)text.size);
    char line[64];
    snprintf(line, sizeof line, "include /proc/self/fd/%d", fd);
    for (size_t includes = 0; includes < 2; includes++) {
        struct config c;
        struct error err;
        config_init(&c);
        c.includes_left = includes;
        FUZZ_CHECK(expected == (includes ? config_read_text(&c, slice_of(line), "input", &err)
                                         : config_read_file(&c, strchr(line, '/'), &err)));
        check_same(wanted, &c);
        config_free(&c);
    }
    close(fd);
}

static void check_paths(const struct config *c) {
    const char *name = c->server.logfile;
    char *path = config_resolve_path(c, name);
    size_t added = strlen(path) - strlen(name);
    FUZZ_CHECK(strcmp(path + added, name) == 0);
    FUZZ_CHECK(added == 0 || (name[0] != '/' && added == strlen(c->store.dir) + 1));
    mem_free(path);
}

/* Flags are separated by line feeds. */
static void check_flags(struct slice input) {
    char *text = mem_copy_string(input), *rest = text;
    struct buffer flags = {0};
    while (rest) *ARRAY_PUSH(&flags, char *) = strsep(&rest, "\n");
    *ARRAY_PUSH(&flags, char *) = NULL;
    struct config given, defaults;
    struct error err;
    config_init(&defaults);
    config_init(&given);
    given.includes_left = 0;
    if (config_read_flags(&given, ARRAY_ITEMS(&flags, char *), &err) == STATUS_OK)
        check_rewrite(SLICE(""), &defaults, &given);
    config_free(&given);
    config_free(&defaults);
    buffer_free(&flags);
    mem_free(text);
}

void fuzz_one(struct slice input) {
    check_flags(input);
    struct config given, defaults;
    struct error err;
    config_init(&defaults);
    enum status st = load(&given, input, &err);
    check_file(input, st, &given);
    if (st == STATUS_OK) {
        check_paths(&given);
        check_rewrite(SLICE(""), &defaults, &given);
        check_rewrite(input, &given, &defaults);
        config_default_save_rules(&given, given.store.appendonly);
        FUZZ_CHECK(given.has_save_rules || given.store.save.count > 0);
    } else {
        FUZZ_CHECK(strncmp(err.message, "input", strlen("input")) == 0);
    }
    config_free(&given);
    config_free(&defaults);
}

void fuzz_describe(struct fuzz_plan *plan) {
    static const char *const seeds[] = {
        "\xef\xbb\xbf# it's a comment\r\nPORT 7000\r\n\r\n  bind * -::*\rhz 10\nhz 20",
        "save 900 1\nsave 60 10\nmaxmemory 1gb\nappendfsync everysec\ndir /x\n",
        "requirepass \"a b\\x01\\\"\"\nunixsocketperm 770\nnotify-keyspace-events KEA\n",
        "client-output-buffer-limit replica 1mb 2k 3\nuser default on >a ~* &* +@all\n",
        "replicaof no one\nuser default on nopass ~* +@all\ncluster-enabled yes\n",
        ("user default on #00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff "
         "allkeys "
         "+@all\nrequirepass x\n"),
        "maxmemory-clients 10%\nshutdown-on-sigterm save now\nmaxmemory-clients 1mb\n",
        "--save \"\"\n--bind 'a' b\n--requirepass 'x",
        "appendonly no\ndir /x\nlogfile y\n",
        "port 1 # why\n",
        "rename-command KEYS \"\"\nuser a on\nuser a off\n",
        "logfile 'x\n",
        "include other.conf\n",
        "--save\n--port=1\n--bind\na\nb\n--requirepass x",
    };
    fuzz_target(plan, "server/config/config_text.c");
    fuzz_target(plan, "server/config/config.c");
    fuzz_target(plan, "server/config/directives.c");
    fuzz_target(plan, "server/config/declarations.c");
    fuzz_target(plan, "server/config/settings.c");
    fuzz_max_size(plan, 512);
    for (size_t i = 0; i < COUNT_OF(seeds); i++) fuzz_seed(plan, slice_of(seeds[i]));

    struct config_item item;
    static struct config any;
    for (size_t i = 0; (item = config_item_at(config_view(&any), i)).row; i++)
        fuzz_word(plan, slice_of(item.row->name));
    for (const struct refused_directive *d = refused_directives; d->name; d++)
        fuzz_word(plan, slice_of(d->name));
}
