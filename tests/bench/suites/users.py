"""What ACL rules and TLS cost."""
from tests.bench.experiment import MANUAL, Suite, on_servers, speed
from tests.bench.subject import Load
from tests.bench.suites.headline import KEYS, SET

RESTRICTED = MANUAL | {
    "user": "default on nopass ~ready? ~session:* %R~catalog:* ~key:* +@all -@dangerous".split()}

USERS = Suite(
    "A restricted user, and TLS",
    "As `core/get-p64` and `core/set-p64`. In `acl/*` each server's user has `+@all -@dangerous` "
    "and four key patterns, of which the last matches. In `tls/*` the load comes over TLS 1.3.",
    [on_servers(KEYS, speed("acl/get-p64", 2, Load("GET key:@r", 64)),
                speed("acl/set-p64", 2, Load(SET, 64)), settings=RESTRICTED),
     on_servers(KEYS, speed("tls/get-p64", 2, Load("GET key:@r", 64)),
                speed("tls/set-p64", 2, Load(SET, 64)),
                settings=MANUAL | {"tls_auth_clients": "no"})])
