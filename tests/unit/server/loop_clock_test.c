/* The event loop on a simulated clock and disk, with one client on a Unix socket. */
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/alloc.h"
#include "server/commands/families.h"
#include "server/core/server.h"
#include "server/io/sockets.h"
#include "tests/unit/support/unit.h"
#include "tools/crashtest/sim_disk.h"
#include "tools/crashtest/sim_host.h"

static const int64_t HOUR_US = (int64_t)3600 * 1000 * 1000;

struct rig {
    struct sim_host host;
    struct sim_disk disk;
    struct config config;
    struct transport *transport;
    struct server server;
    int client;
    char received[256];
};

static int setup(void **state) {
    struct rig *rig = *state = mem_zalloc(sizeof *rig);
    char folder[] = "/tmp/cairn-test-XXXXXX";
    assert_non_null(mkdtemp(folder));
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/socket", folder);

    struct error err;
    sim_host_init(&rig->host, 1);
    sim_disk_init(&rig->disk, 1);
    config_init(&rig->config);
    char *flags[] = {"--port", "0", "--timeout", "60", "--unixsocket", address.sun_path, NULL};
    assert_int_equal(config_read_flags(&rig->config, flags, &err), STATUS_OK);
    assert_int_equal(sockets_open(&rig->transport, &err), STATUS_OK);
    struct platform platform = {&rig->host.clock, &rig->host.scheduler, &rig->host.random, 1};
    struct server_host host = {
        .transport = rig->transport, .platform = &platform, .fs = &rig->disk.fs};
    assert_int_equal(server_open(&rig->server, &rig->config, server_add_commands, &host, &err),
                     STATUS_OK);

    rig->client = socket(AF_UNIX, SOCK_STREAM, 0);
    assert_int_equal(connect(rig->client, (struct sockaddr *)&address, sizeof address), 0);
    unlink(address.sun_path);
    rmdir(folder);
    return 0;
}

static int teardown(void **state) {
    struct rig *rig = *state;
    close(rig->client);
    server_close(&rig->server);
    sockets_close(rig->transport);
    config_free(&rig->config);
    sim_disk_destroy(&rig->disk);
    mem_free(rig);
    return 0;
}

/* Sends `requests`, and gives what the server answers while no time passes. */
static const char *exchange(struct rig *rig, const char *requests) {
    assert_int_equal(send(rig->client, requests, strlen(requests), MSG_NOSIGNAL), strlen(requests));
    for (int turn = 0; turn < 10; turn++) {
        rig->server.wait_ms = 0;
        server_turn(&rig->server);
        sim_host_run_all(&rig->host);
    }
    ssize_t size = recv(rig->client, rig->received, sizeof rig->received - 1, MSG_DONTWAIT);
    rig->received[MAX(size, 0)] = 0;
    return rig->received;
}

static void a_pause_that_is_over_does_not_come_back(void **state) {
    struct rig *rig = *state;
    assert_string_equal(exchange(rig, "CLIENT PAUSE 100\nSET k 1\n"), "+OK\r\n");
    sim_host_pass_ms(&rig->host, 101);
    assert_string_equal(exchange(rig, ""), "+OK\r\n");
    rig->host.wall_offset_us -= HOUR_US;
    assert_string_equal(exchange(rig, "SET k 2\n"), "+OK\r\n");
}

static void waits_last_as_long_as_asked_whatever_the_clock_does(void **state) {
    struct rig *rig = *state;
    static const struct {
        const char *requests, *at_once, *later;
    } waits[] = {{"CLIENT PAUSE 100\nPING\n", "+OK\r\n", "+PONG\r\n"},
                 {"BLPOP none 0.1\n", "", "*-1\r\n"},
                 {"WAITAOF 0 1 100\n", "", "*2\r\n:1\r\n:0\r\n"}};
    for (size_t i = 0; i < 2 * COUNT_OF(waits); i++) {
        assert_string_equal(exchange(rig, waits[i / 2].requests), waits[i / 2].at_once);
        rig->host.wall_offset_us += i % 2 ? HOUR_US : -HOUR_US;
        sim_host_pass_ms(&rig->host, 99);
        assert_string_equal(exchange(rig, ""), "");
        sim_host_pass_ms(&rig->host, 3);
        assert_string_equal(exchange(rig, ""), waits[i / 2].later);
    }
}

static void a_step_forward_does_not_make_a_client_idle(void **state) {
    struct rig *rig = *state;
    assert_string_equal(exchange(rig, "PING\n"), "+PONG\r\n");
    rig->host.wall_offset_us += HOUR_US;
    sim_host_pass_ms(&rig->host, 2000);
    exchange(rig, "");
    assert_int_equal(rig->server.connection_count, 1);
    sim_host_pass_ms(&rig->host, 60000);
    exchange(rig, "");
    assert_int_equal(rig->server.connection_count, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_pause_that_is_over_does_not_come_back, setup, teardown),
        cmocka_unit_test_setup_teardown(waits_last_as_long_as_asked_whatever_the_clock_does, setup,
                                        teardown),
        cmocka_unit_test_setup_teardown(a_step_forward_does_not_make_a_client_idle, setup,
                                        teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
