#include "recovery/checkpoint/environment.h"

enum { TABLE_COUNT = 3 };

int environment_open(struct file *file, unsigned flags, MDB_env **env) {
    *env = NULL;
    int code = mdb_env_create(env);
    if (!code) code = mdb_env_set_maxdbs(*env, TABLE_COUNT);
    flags |= MDB_NOSUBDIR | MDB_NOLOCK | MDB_NOTLS;
    return code ? code : mdb_env_open(*env, file_real_path(file), flags, 0600);
}

enum status environment_status(int code, const struct file *file, struct error *err) {
    if (code == 0) return STATUS_OK;
    if (code > 0) return error_from_errno(err, code, "%s", file_name(file));
    return error_set(err, STATUS_DAMAGED, "%s: %s", file_name(file), mdb_strerror(code));
}
