#include "server/io/tls_context.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include "base/alloc.h"
#include "base/words.h"

typedef int file_loader(SSL_CTX *context, const char *path);

struct builder {
    const struct config *config;
    SSL_CTX *context;
    enum status status; /* Once it is a failure, further steps do nothing. */
    struct error *err;
};

const char *tls_take_reason(void) {
    unsigned long code = ERR_peek_error();
    ERR_clear_error();
    return ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
}

static void check(struct builder *b, long result, const char *setting, const char *value) {
    const char *reason = tls_take_reason();
    if (result <= 0 && b->status == STATUS_OK)
        b->status = error_set(b->err, STATUS_INVALID, "cannot use %s %s: %s", setting, value,
                              reason ? reason : "it is not valid");
}

static void require(struct builder *b, bool is_set, const char *what) {
    if (!is_set && b->status == STATUS_OK)
        b->status = error_set(b->err, STATUS_INVALID, "TLS needs %s", what);
}

static void load(struct builder *b, file_loader *loader, const char *setting, const char *value) {
    if (!value[0] || b->status != STATUS_OK) return;
    char *path = config_resolve_path(b->config, value);
    check(b, loader(b->context, path), setting, path);
    mem_free(path);
}

static int load_key(SSL_CTX *context, const char *path) {
    return SSL_CTX_use_PrivateKey_file(context, path, SSL_FILETYPE_PEM) > 0 &&
           SSL_CTX_check_private_key(context) > 0;
}

static int load_dh_parameters(SSL_CTX *context, const char *path) {
    BIO *file = BIO_new_file(path, "r");
    EVP_PKEY *parameters = file ? PEM_read_bio_Parameters(file, NULL) : NULL;
    BIO_free(file);
    if (parameters && SSL_CTX_set0_tmp_dh_pkey(context, parameters)) return 1;
    EVP_PKEY_free(parameters);
    return 0;
}

static void set_identity(struct builder *b, const struct tls_identity *identity, bool is_client) {
    /* Even an empty password keeps OpenSSL from asking for one on the terminal. */
    SSL_CTX_set_default_passwd_cb_userdata(b->context, identity->key_password);
    require(b, identity->cert_file[0], "tls-cert-file");
    require(b, identity->key_file[0], is_client ? "tls-client-key-file" : "tls-key-file");
    load(b, SSL_CTX_use_certificate_chain_file,
         is_client ? "tls-client-cert-file" : "tls-cert-file", identity->cert_file);
    load(b, load_key, is_client ? "tls-client-key-file" : "tls-key-file", identity->key_file);
    SSL_CTX_set_default_passwd_cb_userdata(b->context, NULL);
}

static void set_protocols(struct builder *b, const char *names) {
    static const struct {
        const char *name;
        uint64_t off;
    } protocols[] = {{"tlsv1", SSL_OP_NO_TLSv1},
                     {"tlsv1.1", SSL_OP_NO_TLSv1_1},
                     {"tlsv1.2", SSL_OP_NO_TLSv1_2},
                     {"tlsv1.3", SSL_OP_NO_TLSv1_3}};
    uint64_t off = SSL_OP_NO_SSL_MASK;
    struct slice text = slice_of(names[0] ? names : "TLSv1.2 TLSv1.3");
    for (struct slice word; (word = words_take_plain(&text)).size;) {
        size_t i = 0;
        while (i < COUNT_OF(protocols) && !slice_is(word, protocols[i].name)) i++;
        check(b, i < COUNT_OF(protocols), "tls-protocols", names);
        if (i < COUNT_OF(protocols)) off &= ~protocols[i].off;
    }
    SSL_CTX_set_options(b->context, off);
}

static void set_trust(struct builder *b, const struct tls_settings *settings, enum tls_side side) {
    static const int modes[] = {
        [TLS_AUTH_NO] = SSL_VERIFY_NONE,
        [TLS_AUTH_YES] = SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT,
        [TLS_AUTH_OPTIONAL] = SSL_VERIFY_PEER,
    };
    SSL_CTX_set_verify(
        b->context, side == TLS_ACCEPTING ? modes[settings->auth_clients] : SSL_VERIFY_PEER, NULL);
    bool checks_peers = settings->auth_clients != TLS_AUTH_NO || tls_settings_connect(settings);
    require(b, !checks_peers || settings->ca_cert_file[0] || settings->ca_cert_dir[0],
            "tls-ca-cert-file or tls-ca-cert-dir, to check certificates against");
    load(b, SSL_CTX_load_verify_file, "tls-ca-cert-file", settings->ca_cert_file);
    load(b, SSL_CTX_load_verify_dir, "tls-ca-cert-dir", settings->ca_cert_dir);
}

static void set_session_cache(SSL_CTX *context, const struct tls_settings *settings) {
    SSL_CTX_set_session_id_context(context, (const uint8_t *)"cairn", strlen("cairn"));
    SSL_CTX_sess_set_cache_size(context, settings->session_cache_size);
    SSL_CTX_set_timeout(context, settings->session_cache_timeout);
    if (settings->session_caching) return;
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
    SSL_CTX_set_num_tickets(context, 0);
}

enum status tls_context_make(const struct config *config, enum tls_side side, SSL_CTX **out,
                             struct error *err) {
    const struct tls_settings *settings = &config->server.tls;
    SSL_CTX *context = *out = SSL_CTX_new(TLS_method());
    if (!context) return error_set(err, STATUS_IO, "cannot set up OpenSSL");
    /* Many clients just close the socket, and a request that is cut short never runs. */
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
    if (settings->prefer_server_ciphers)
        SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                  SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_read_ahead(context, 1); /* or each record would take two reads */
    SSL_CTX_set_dh_auto(context, !settings->dh_params_file[0]);
    set_session_cache(context, settings);

    struct builder b = {.config = config, .context = context, .err = err};
    bool is_client = side == TLS_CONNECTING && settings->client.cert_file[0];
    set_identity(&b, is_client ? &settings->client : &settings->server, is_client);
    set_trust(&b, settings, side);
    set_protocols(&b, settings->protocols);
    load(&b, load_dh_parameters, "tls-dh-params-file", settings->dh_params_file);
    if (settings->ciphers[0])
        check(&b, SSL_CTX_set_cipher_list(context, settings->ciphers), "tls-ciphers",
              settings->ciphers);
    if (settings->ciphersuites[0])
        check(&b, SSL_CTX_set_ciphersuites(context, settings->ciphersuites), "tls-ciphersuites",
              settings->ciphersuites);
    if (b.status == STATUS_OK) return STATUS_OK;
    SSL_CTX_free(context);
    *out = NULL;
    return b.status;
}
