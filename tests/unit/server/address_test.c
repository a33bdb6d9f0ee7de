#include <arpa/inet.h>

#include "server/io/address.h"
#include "tests/unit/support/unit.h"

static union address address_of(const char *host) {
    union address a = {.v4 = {.sin_family = AF_INET, .sin_port = htons(6379)}};
    if (inet_pton(AF_INET, host, &a.v4.sin_addr) == 1) return a;
    a.v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(6379)};
    assert_int_equal(inet_pton(AF_INET6, host, &a.v6.sin6_addr), 1);
    return a;
}

static void protected_mode_trusts_only_loopback_and_unix_sockets(void **state) {
    (void)state;
    static const struct {
        const char *host;
        bool local;
    } cases[] = {{"127.0.0.1", true},    {"127.9.9.9", true}, {"::1", true}, {"192.0.2.127", false},
                 {"2001:db8::1", false}, {"0.0.0.0", false},  {"::", false}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        union address a = address_of(cases[i].host);
        assert_int_equal(address_is_local(&a), cases[i].local);
    }
    assert_true(address_is_local(&(union address){.any.sa_family = AF_UNIX}));
    assert_false(address_is_local(&(union address){0}));
}

static void addresses_read_as_in_client_list(void **state) {
    (void)state;
    union address v4 = address_of("192.0.2.1"), v6 = address_of("2001:db8::1");
    union address unix_socket = {.any.sa_family = AF_UNIX};
    assert_string_equal(address_format(&v4, "").text, "192.0.2.1:6379");
    assert_string_equal(address_format(&v6, "").text, "[2001:db8::1]:6379");
    assert_string_equal(address_format(&unix_socket, "/run/s").text, "/run/s:0");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(protected_mode_trusts_only_loopback_and_unix_sockets),
        cmocka_unit_test(addresses_read_as_in_client_list),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
