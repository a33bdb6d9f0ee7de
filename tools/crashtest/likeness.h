/* Whether two engines with the same data could give two replies to one request. Most replies must
 * be equal in every byte, but some also depend on luck, or on how the data lies in memory. */
#pragma once

#include "engine/client/client.h"

/* `now` is the reply that `client` has got to the request in `argv`, and lies outside its output.
 * This may run more commands there, which only read. */
bool likeness_holds(struct client *client, const struct slice *argv, size_t argc,
                    struct slice received, struct slice now);
