"""Runs a list of commands in one pipeline, and gives replies that compare between servers."""
from tests.compat.notation import Command
from tests.compat.variation import probe_for
from tests.support import Client, encode_command
from tests.support.resp import Frame

QUEUED = ("+", b"QUEUED")


def _spread_transactions(commands: list[Command], replies: list[Frame]) -> None:
    """Moves each item of an EXEC's reply to the command that it answers."""
    queued = []
    for at, (command, reply) in enumerate(zip(commands, replies)):
        if reply == QUEUED:
            queued.append(at)
        elif queued and command[0].lower() in (b"exec", b"discard"):
            if isinstance(reply[1], list) and len(reply[1]) == len(queued):
                for place, item in zip(queued, reply[1]):
                    replies[place] = item
                replies[at] = (reply[0], [])
            queued = []


class Batch:
    def __init__(self, commands: list[Command]) -> None:
        self._probes = [probe_for(command) for command in commands]
        self._sent = [sent for command, probe in zip(commands, self._probes)
                      for sent in (probe.commands if probe else [command])]
        self._requests = b"".join(map(encode_command, self._sent))

    def run(self, client: Client) -> list[Frame]:
        """One reply for each command."""
        raw = client.exchange(self._requests, len(self._sent))
        _spread_transactions(self._sent, raw)
        stream = iter(raw)
        replies = []
        for probe in self._probes:
            if probe is None:
                replies.append(next(stream))
                continue
            frames = [next(stream) for _ in probe.commands]
            main = frames[probe.main]
            replies.append(main if main[0] == "-" or main == QUEUED else probe.settle(*frames))
        return replies
