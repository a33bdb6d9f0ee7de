/* Turns the `tls-*` settings, and the files that they name, into OpenSSL's contexts. */
#pragma once

#include <openssl/ssl.h>

#include "server/config/config.h"

enum tls_side { TLS_ACCEPTING, TLS_CONNECTING, TLS_SIDES };

/* On success the caller owns `*out`. The message names the setting at fault. */
MUST_USE enum status tls_context_make(const struct config *config, enum tls_side side,
                                      SSL_CTX **out, struct error *err);
/* Why this thread's last call of OpenSSL failed, or NULL if it did not say. Forgets the failure. */
const char *tls_take_reason(void);
