/* Requests to `metrics-port`: the outcome does not depend on how the bytes arrive, and there is one
 * by the time that the limit is reached. */
#include "fuzz/harness.h"
#include "server/io/http.h"

void fuzz_one(struct slice input) {
    struct http_request whole = http_parse(input);
    FUZZ_CHECK(whole.status != HTTP_INCOMPLETE || input.size < HTTP_REQUEST_SIZE_MAX);
    FUZZ_CHECK(!whole.path.size || (whole.path.data > input.data &&
                                    whole.path.data + whole.path.size < input.data + input.size));
    for (size_t size = 0; size < input.size; size += 1 + size / 8) {
        struct http_request part = http_parse(slice_prefix(input, size));
        FUZZ_CHECK(part.status == HTTP_INCOMPLETE ||
                   (part.status == whole.status && slice_equal(part.path, whole.path)));
    }
    struct buffer response = {0};
    http_respond(&response, &whole, "text/plain", SLICE("!"));
    FUZZ_CHECK((response.data[response.size - 1] == '!') != whole.is_head);
    buffer_free(&response);
}

void fuzz_describe(struct fuzz_plan *plan) {
    static const uint8_t endless[HTTP_REQUEST_SIZE_MAX] = "GET /metrics HTTP/1.1\r\n";
    fuzz_target(plan, "server/io/http.c");
    fuzz_max_size(plan, HTTP_REQUEST_SIZE_MAX + 100);
    fuzz_seed(plan, SLICE("GET /metrics?a=b HTTP/1.1\r\nHost: a\r\nAccept: */*\r\n\r\n"));
    fuzz_seed(plan, SLICE("HEAD / HTTP/1.0\n\n"));
    fuzz_seed(plan, SLICE("POST /metrics HTTP/1.1\r\n\r\nbody"));
    fuzz_seed(plan, SLICE("*1\r\n$4\r\nPING\r\n"));
    fuzz_seed(plan, slice_make(endless, sizeof endless));
    fuzz_word(plan, SLICE("\r\n"));
}
