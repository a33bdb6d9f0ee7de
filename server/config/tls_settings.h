/* The settings of TLS. Their rows are in settings.c. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum tls_client_auth { TLS_AUTH_NO, TLS_AUTH_YES, TLS_AUTH_OPTIONAL };
enum tls_user_field { TLS_USER_COMMON_NAME, TLS_USER_OFF };

struct tls_identity {
    char *cert_file, *key_file, *key_password;
};

struct tls_settings {
    int64_t port;
    bool for_replication, for_migrate;
    struct tls_identity server, client;
    char *ca_cert_file, *ca_cert_dir;
    enum tls_client_auth auth_clients;
    enum tls_user_field user_field;
    int64_t auto_reload_interval;

    char *protocols, *ciphers, *ciphersuites, *dh_params_file;
    bool prefer_server_ciphers, session_caching;
    int64_t session_cache_size, session_cache_timeout;
};

/* Whether the server makes TLS connections of its own. */
static inline bool tls_settings_connect(const struct tls_settings *settings) {
    return settings->for_replication || settings->for_migrate;
}
