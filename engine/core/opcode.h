/* The commands that can appear in the log. These numbers are on disk: never change or reuse one.
 * Those below 64 take one byte. Every other write command logs its effect as some of these. */
#pragma once

enum opcode {
    OP_NONE = 0,
    OP_DATABASE = 1, /* not commands: they set what the records after them run with */
    OP_CLOCK = 2,

    OP_SET = 3,
    OP_DEL = 5,
    OP_PEXPIREAT = 6,
    OP_PERSIST = 7,
    OP_INCR = 8,
    OP_DECR = 9,
    OP_INCRBY = 10,
    OP_DECRBY = 11,
    OP_APPEND = 12,
    OP_SETRANGE = 13,
    OP_RENAME = 14,

    OP_HSET = 15,
    OP_HDEL = 16,
    OP_HINCRBY = 17,
    OP_HPEXPIREAT = 18,
    OP_HPERSIST = 19,
    OP_HSETEX = 20,

    OP_LPUSH = 21,
    OP_RPUSH = 22,
    OP_LPOP = 23,
    OP_RPOP = 24,
    OP_LMOVE = 25,
    OP_LREM = 26,
    OP_LSET = 27,
    OP_LTRIM = 28,
    OP_LINSERT = 29,

    OP_SADD = 30,
    OP_SREM = 31,
    OP_SMOVE = 32,

    OP_ZADD = 33,
    OP_ZREM = 34,
    OP_ZINCRBY = 35,
    OP_ZPOPMIN = 36,
    OP_ZPOPMAX = 37,
    OP_ZREMRANGEBYRANK = 38,
    OP_ZREMRANGEBYSCORE = 39,
    OP_GEOADD = 40,

    OP_SETBIT = 41,
    OP_BITFIELD = 42,
    OP_PFADD = 43,
    OP_PFCOUNT = 44,

    OP_XADD = 45,
    OP_XACK = 46,
    OP_XCLAIM = 47,
    OP_XDEL = 48,
    OP_XTRIM = 49,
    OP_XGROUP = 50,
    OP_XSETID = 51,
    OP_XREADGROUP = 52,

    OP_FLUSHALL = 64,
    OP_FLUSHDB = 65,
    OP_SWAPDB = 66,
    OP_MOVE = 67,
    OP_COPY = 68,
    OP_RESTORE = 69,
    OP_SINTERSTORE = 70,
    OP_SUNIONSTORE = 71,
    OP_SDIFFSTORE = 72,
    OP_ZINTERSTORE = 73,
    OP_ZUNIONSTORE = 74,
    OP_ZDIFFSTORE = 75,
    OP_ZRANGESTORE = 76,
    OP_BITOP = 78,
    OP_PFMERGE = 79,
    OP_FUNCTION = 80,
    OP_XNACK = 81,
    OP_XCFGSET = 82,
    OP_XIDMPRECORD = 83,
    OP_XDELEX = 84,
    OP_XACKDEL = 85,

    OP_BOOKMARK = 100, /* not a command: see struct bookmark */

    OPCODE_LIMIT = 128,
};
