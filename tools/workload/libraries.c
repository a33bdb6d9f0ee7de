#include "tools/workload/libraries.h"

#include "engine/rdb/libraries.h"
#include "engine/rdb/rdb.h"

#define COUNT "redis.register_function('count', function() return redis.call('INCR', 'fn:n') end)\n"
#define MOVED(number) "redis.register_function('moved', function() return " #number " end)\n"
#define PEEK                                                                                       \
    "redis.register_function{function_name = 'peek', flags = {'no-writes'}, description = 'd', "   \
    "callback = function(keys) return redis.call('TYPE', keys[1] or 'fn:n') end}\n"
#define ECHO "redis.register_function('echo', function(keys, args) return {keys, args} end)\n"
#define FAIL                                                                                       \
    "redis.register_function('fail', function() redis.call('APPEND', 'fn:text', 'x') "             \
    "return redis.call('INCR', 'fn:text') end)\n"

/* Their functions keep no state, which a restart would lose. Only `moved` is in two libraries. */
void fill_library(struct draft *d) {
    if (put_rarely(d, "return 1|#!lua name=one|#!lua name=one\n|#!lua name=a-b\n|#!js name=one\n|"
                      "#!lua name=one\nx x|#!lua name=one\n" ECHO "redis.call('PING')"))
        return;
    put_one_of(d, "#!lua name=one\n" COUNT PEEK
                  "|#!lua name=one\n" COUNT MOVED(1) "|"
                                                     "#!lua name=two\n" ECHO FAIL
                                                     "|#!LUA name=two\r\n" FAIL MOVED(2));
}

/* Of one library at most, since Redis names any of several that conflict. */
void fill_serialized_libraries(struct draft *d) {
    struct buffer code = {0}, *out = d->out;
    size_t start = out->size;
    d->out = &code;
    fill_library(d);
    d->out = out;
    if (dice_percent(d->dice, 90)) rdb_put_library(out, buffer_slice(&code));
    rdb_seal(out, start, RDB_VERSION_PORTABLE);
    out->data[out->size - 1] ^= dice_percent(d->dice, 5);
    buffer_free(&code);
}
