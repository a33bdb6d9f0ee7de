"""What the Python tests and benchmarks share: a client, servers to talk to, and the programs."""
from tests.support.client import Client, Push, ReplyError
from tests.support.programs import BUILD, ROOT, is_sanitized, peer_program, program, run_tool
from tests.support.resp import encode_command
from tests.support.server import RedisServer, Server, ServerExited
from tests.support.waiting import wait_until

__all__ = [
    "BUILD", "ROOT", "Client", "Push", "RedisServer", "ReplyError", "Server", "ServerExited",
    "encode_command", "is_sanitized", "peer_program", "program", "run_tool", "wait_until",
]
