"""ACL's replies are those of Redis."""
import re

import pytest

from tests.compat.acl_differential import find_differences

pytestmark = pytest.mark.redis

# One connection runs these in order. A line that starts with "2:" goes to a second one.
DIALOGUE = r"""
acl; acl nope; acl help x; acl whoami; acl whoami x; acl cat; acl cat nope; acl cat a b; acl cat all
acl genpass 0; acl genpass 4097; acl genpass x; acl genpass 1 2; acl log x; acl log -1; acl log 1 2
acl load; acl save; acl getuser nope; acl getuser default; acl setuser "a b"; acl setuser ""
acl setuser u; acl getuser u; acl list; acl users; acl deluser u default; acl deluser u u "" nope
acl setuser u (+get ~a; acl setuser u (+get ~a (+set ~b); acl setuser u ( ); acl setuser u %RW
acl setuser u +select|0 +select|0 +debug|segfault +DEBUG|a +debug +memory|usage; acl getuser u
acl dryrun nope get; acl dryrun u nope; acl dryrun u get; acl dryrun u config nope
acl setuser u reset on nopass +@all %R~read %W~write ~both &channel; acl dryrun u get ""
acl dryrun u set write x; acl dryrun u set write x get; acl dryrun u set both x get
acl dryrun u bitfield read get u4 0; acl dryrun u bitfield write set u4 0 1
acl dryrun u bitfield write get u4 0; acl dryrun u bitfield both incrby u4 0 1
acl dryrun u touch write read both; acl dryrun u exists none; acl dryrun u memory usage none
acl dryrun u sort read store write; acl dryrun u sort read store read
acl dryrun u sort read store read store write; acl dryrun u sort write store
acl dryrun u georadius read 1 1 1 m storedist; acl dryrun u georadius read 1 1 1 m store read
acl dryrun u georadius read 1 1 1 m store write storedist read
acl dryrun u georadius read 1 1 1 m storedist write store write
acl dryrun u eval "" 1 read; acl dryrun u eval_ro "" 1 read; acl dryrun u eval "" -1 read
acl dryrun u eval "" 3 both both; acl dryrun u xread streams read write 0 0
acl dryrun u spublish channel x; acl dryrun u spublish other x; acl dryrun u sunsubscribe other
acl dryrun u psubscribe channel; acl dryrun u psubscribe chan*; acl dryrun u watch none
auth u x; acl whoami; sort both by w*; sort both by w; sort both get #; sort_ro both get w
acl setuser u -debug +debug|nope -multi; debug segfault; debug digest; multi; acl setuser u +multi
multi; get none; exec; acl setuser u -exec; multi; exec; hello 2 auth u; reset; acl whoami
client kill user nope; client kill user u; auth x; auth default x; auth nope x
acl setuser u off; auth u x; hello 3 auth u x setname n; client getname
acl setuser default off; ping; 2:ping; 2:auth x; 2:auth default x
acl setuser default on; 2:ping; 2:hello 2; config set requirepass p; 2:ping; 2:auth p; 2:reset
acl getuser default; acl setuser default >q; 2:auth q; config get requirepass
config set requirepass ""; acl getuser default; config get aclfile; config set aclfile x
config set acl-pubsub-default x; config set acllog-max-len -1; config get acllog-max-len
"""


def replies(server, protocol):
    first, second = server.client(protocol), None
    for line in re.split(r"; |\n", DIALOGUE.strip()):
        if line.startswith("2:"):
            second = second or server.client()
        client = second if line.startswith("2:") else first
        yield line, client.exchange(line.removeprefix("2:").encode() + b"\r\n", 1)


def test_odd_requests_get_the_replies_of_redis(make_server, redis_server, protocol):
    ours = make_server(enable_debug_command="yes")
    redis_server.restart(enable_debug_command="yes")
    assert [f"{mine} != {expected[1]}" for mine, expected
            in zip(replies(ours, protocol), replies(redis_server, protocol))
            if mine != expected] == []


def test_a_rule_may_name_any_command_of_redis(client, redis_server):
    rules = [sign + name for name in redis_server.client()("COMMAND", "LIST")
             for sign in (b"+", b"-")]
    replies = client.pipeline(("ACL", "SETUSER", "u", rule) for rule in rules)
    assert [rule for rule, reply in zip(rules, replies) if reply != "OK"] == []


def test_random_rules_allow_what_they_allow_in_redis(tmp_path):
    reports = list(find_differences(tmp_path, range(1, 21)))
    assert not reports, "\n".join(reports)
