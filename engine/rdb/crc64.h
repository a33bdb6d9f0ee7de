/* The checksum of Redis's files: CRC-64 with the Jones polynomial 0xad93d23594c935a9, reflected,
 * with no final inversion. */
#pragma once

#include "engine/base/slice.h"

/* Start from 0. */
uint64_t crc64_update(uint64_t crc, struct slice bytes);
