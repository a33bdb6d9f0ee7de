/* The checksum of Redis's files: CRC-64 with the Jones polynomial 0xad93d23594c935a9, reflected,
 * with no final inversion. */
#pragma once

#include "base/slice.h"

/* Start from 0. */
uint64_t crc64_update(uint64_t crc, struct slice bytes);
/* As crc64_update over that many zeros, in logarithmic time. A CRC is linear, so with this it can
 * be corrected for a change in the middle of what it covers. */
uint64_t crc64_update_zeros(uint64_t crc, uint64_t count);
