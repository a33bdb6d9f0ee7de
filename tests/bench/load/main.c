#include <inttypes.h>

#include "base/cli/cli.h"
#include "tests/bench/load/traffic.h"

static const struct cli_option options[] = {
    {"port", "N", "connect to this port on 127.0.0.1 (6379)", 'p', 'p'},
    {"socket", "PATH", "connect to this Unix socket instead", 's', 's'},
    {"tls", NULL, "speak TLS, showing and checking no certificate", 'T', 0},
    {"clients", "N", "connections that send (50)", 'c', 'c'},
    {"subscribers", "N", "more connections, which listen to the channel 'news' (0)", 'S', 0},
    {"protocol", "N", "RESP 2 or 3 (2)", '3', 0},
    {"pipeline", "N", "requests in flight on a connection (1)", 'P', 'P'},
    {"requests", "N", "stop after this many", 'n', 'n'},
    {"milliseconds", "N", "stop after this long (600000)", 't', 't'},
    {"keys", "N", "the range of @r, @s and @z (1000000)", 'r', 'r'},
    {"fields", "N", "the range of @R (100)", 'R', 'R'},
    {"value-size", "N", "the bytes of @v (64)", 'd', 'd'},
    {"compressible", NULL, "make @v JSON-like, not random", 'z', 0},
    {"other-percent", "N", "the share of requests that are the one after 'or' (0)", 'o', 0},
    {"seed", "N", "of the random choices (0)", 'x', 0},
    {0},
};

static const struct cli_usage usage = {
    .program = "respload",
    .synopsis = "[OPTION...] -- COMMAND [ARGUMENT...] [';' COMMAND...] [or COMMAND...]",
    .description = "A load generator light enough to saturate a server from one core. It prints a\n"
                   "line of JSON, and fails at the first error reply. In an argument:\n\n"
                   "  @r, @R   ten random digits, below --keys or --fields\n"
                   "  @z       the same below --keys, by Zipf's law with exponent 0.99\n"
                   "  @s, @S   the request's number modulo --keys, and divided by it\n"
                   "  @1..@8   that many random digits, the first not zero\n"
                   "  @v       a value of printable bytes",
    .options = options,
    .examples = "respload -P 64 -t 2000 -- SET key:@r @v\n"
                "respload --other-percent 10 -- GET key:@r or SET key:@r @v\n"
                "respload -n 100000 -- MULTI ';' INCR a:@r ';' INCR b:@r ';' EXEC",
};

struct choices {
    struct traffic_plan plan;
    struct request_shape shape;
};

static enum status take_option(void *context, int id, const char *text, struct error *err) {
    const uint64_t ten_digits = 10000000000;
    struct choices *c = context;
    switch (id) {
    case 'p': return cli_parse_number(text, 1, UINT16_MAX, &c->plan.port, err);
    case 'c': return cli_parse_number(text, 1, 10000, &c->plan.clients, err);
    case 'S': return cli_parse_number(text, 0, 10000, &c->plan.subscribers, err);
    case '3': return cli_parse_number(text, 2, 3, &c->plan.protocol, err);
    case 'n': return cli_parse_number(text, 1, UINT64_MAX, &c->plan.requests, err);
    case 't': return cli_parse_number(text, 1, UINT64_MAX, &c->plan.duration_ms, err);
    case 'P': return cli_parse_number(text, 1, 10000, &c->shape.pipeline, err);
    case 'r': return cli_parse_number(text, 1, ten_digits, &c->shape.keys, err);
    case 'R': return cli_parse_number(text, 1, ten_digits, &c->shape.fields, err);
    case 'd': return cli_parse_number(text, 0, 512 * MIB, &c->shape.value_size, err);
    case 'x': return cli_parse_number(text, 0, UINT64_MAX, &c->shape.seed, err);
    case 'o': return cli_parse_number(text, 0, 100, &c->plan.other_percent, err);
    case 's': c->plan.socket_path = text; break;
    case 'T': c->plan.uses_tls = true; break;
    default: c->shape.compressible = true;
    }
    return STATUS_OK;
}

/* Ends `words` at "or", and returns those that followed it. */
static char **split_off_other(char **words) {
    while (*words && strcmp(*words, "or") != 0) words++;
    if (*words) *words++ = NULL;
    return words;
}

int main(int argc, char **argv) {
    struct choices c = {
        {.port = 6379, .clients = 50, .protocol = 2, .requests = UINT64_MAX, .duration_ms = 600000},
        {.pipeline = 1, .keys = 1000000, .fields = 100, .value_size = 64},
    };
    struct cli_arguments arguments;
    if (!cli_parse(&usage, argc, argv, take_option, &c, &arguments))
        return (int)arguments.exit_status;
    char **other_words = split_off_other(arguments.operands);
    if (!*arguments.operands) return (int)cli_usage_error(&usage, "name a command");
    if (!*other_words != !c.plan.other_percent)
        return (int)cli_usage_error(&usage, "--other-percent and a command after 'or' go together");

    struct requests requests, other = {0};
    struct traffic_report report;
    struct error err;
    requests_init(&requests, &c.shape, arguments.operands);
    c.shape.seed = ~c.shape.seed;
    if (*other_words) requests_init(&other, &c.shape, other_words);
    enum status st = traffic_run(&c.plan, &requests, &other, &report, &err);
    requests_free(&requests);
    requests_free(&other);
    if (st != STATUS_OK) return (int)cli_fail(&usage, "%s", err.message);
    printf("{\"requests\":%" PRIu64 ",\"nulls\":%" PRIu64 ",\"seconds\":%.6f,\"cpu_seconds\":%.6f,"
           "\"p99_us\":%" PRIu64 ",\"p999_us\":%" PRIu64 ",\"max_us\":%" PRIu64
           ",\"other_max_us\":%" PRIu64 "}\n",
           report.requests, report.nulls, report.seconds, report.cpu_seconds, report.p99_us,
           report.p999_us, report.max_us, report.other_max_us);
    return (int)cli_finish(&usage, EXIT_FINE);
}
