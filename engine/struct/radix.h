/* A stable sort by a 64-bit rank and then by a text. It deals items into buckets and compares
 * hardly any, so its time follows the number of items and the bytes that tell them apart. */
#pragma once

#include "base/slice.h"

struct radix_item {
    uint64_t rank; /* Sorting overwrites it. */
    void *thing;
};

struct radix_order {
    struct slice (*text)(const void *thing); /* asked only of items with equal ranks */
    bool descending;
};

/* Puts at least the first `wanted` of the `count` items in their places. */
void radix_sort(struct radix_item *items, size_t count, size_t wanted, struct radix_order order);
