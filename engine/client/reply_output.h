/* Sends replies that borrow strings (reply.h). Offsets are in the reply's `bytes`, and take no
 * account of loans. Each loan lies between its header and its line end, so a range of whole replies
 * has all their loans in it. A loan shrinks as it is sent. */
#pragma once

#include <sys/uio.h>

#include "engine/client/reply.h"

/* Lists what lies from `sent` up to `end`, or as much as is good for one send. Returns the count
 * of pieces. */
size_t reply_gather(const struct reply *r, size_t sent, size_t end, struct iovec *pieces,
                    size_t room);
/* The first `size` bytes of those have left. Ends their loans, and returns the new `sent`. */
size_t reply_advance(struct reply *r, size_t sent, size_t size);
/* Removes what has been sent, which moves every offset back by `sent`. */
void reply_drop_sent(struct reply *r, size_t sent);
