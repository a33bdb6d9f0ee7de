"""Plays a scene of several connections, and gives all that each one received.

A line is a connection's name and a command. A name in lower case speaks RESP3, and one in upper
case RESP2. In a command, @name is that connection's id. A command that ends with & blocks, and one
that ends with ! has no reply.
"""
import difflib

from tests.compat.notation import format_reply, parse_command
from tests.support import Client, Server, wait_until
from tests.support.resp import Frame

END = ("$", b"end of scene")


def _is_unasked(frame: Frame) -> bool:
    kind, payload = frame
    first = payload[0][1] if isinstance(payload, list) and payload else None
    return first != b"subscribe" and (kind == ">" or first == b"message")


def _connect(server: Server, names: list[str]) -> dict[str, Client]:
    """The ids are the same on any server, since they start after a round number."""
    while True:
        with server.client() as spare:
            if spare("CLIENT", "ID") % 20 == 0:
                break
    return {name: server.client(3 if name.islower() else 2) for name in names}


def play(server: Server, scene: str) -> list[str]:
    lines = [line.split(None, 1) for line in scene.replace(";", "\n").splitlines() if line.strip()]
    clients = _connect(server, sorted({name for name, _ in lines}))
    ids = {f"@{name}".encode(): client("CLIENT", "ID") for name, client in clients.items()}
    director = server.client()
    director("FLUSHALL")
    received: dict[str, list[Frame]] = {name: [] for name in clients}
    for name, text in lines:
        client, frames = clients[name], received[name]
        blocked: int = director.info("clients")["blocked_clients"] if text.endswith("&") else 0
        client.send(*(ids.get(word, word) for word in parse_command(text.rstrip("&!"))))
        if text.endswith("&"):
            wait_until(lambda: int(director.info("clients")["blocked_clients"]) > blocked)
        elif text.endswith("!"):
            director("PING")
        else:
            frames.append(client.reader.frame())
            while _is_unasked(frames[-1]):
                frames.append(client.reader.frame())
    for name, client in clients.items():
        with client:
            try:
                client.send("PING", END[1])
                while END not in ((frame := client.reader.frame()), *(frame[1] or ())):
                    received[name].append(frame)
            except ConnectionError:
                received[name].append(("+", b"closed"))
    return [f"{name}: {format_reply(frame)}" for name in received for frame in received[name]]


def differences(ours: Server, redis: Server, scenes: dict[str, str]) -> str:
    return "\n".join(line for name, scene in scenes.items() for line in difflib.unified_diff(
        play(redis, scene), play(ours, scene), f"{name} in Redis", "in cairn", n=1, lineterm=""))
