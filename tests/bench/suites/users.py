"""What ACL rules cost."""
from tests.bench.experiment import MANUAL, Suite, on_servers, speed
from tests.bench.subject import Load
from tests.bench.suites.headline import KEYS, SET

RESTRICTED = MANUAL | {
    "user": "default on nopass ~ready? ~session:* %R~catalog:* ~key:* +@all -@dangerous".split()}

USERS = Suite(
    "A restricted user",
    "As `core/get-p64` and `core/set-p64`, but on each server the user has `+@all -@dangerous` and "
    "four key patterns, of which the last matches.",
    [on_servers(KEYS, speed("acl/get-p64", 2, Load("GET key:@r", 64)),
                speed("acl/set-p64", 2, Load(SET, 64)), settings=RESTRICTED)])
