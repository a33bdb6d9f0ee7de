#!/usr/bin/python3 -IS
"""toy_server.py PORT FOLDER FAULT: SET, GET and MULTI on a synced log, with a fault in recovery."""
import binascii
import marshal
import os
import socket
import sys
import threading
from io import BufferedReader

port, folder, fault = sys.argv[1:]
data: dict[bytes, bytes] = {}
log = open(f"{folder}/log", "a+b", buffering=0)


def recover() -> None:
    log.seek(0)
    for line in log.read().split(b"\n"):
        checksum, _, text = line.partition(b" ")
        if checksum != b"%d" % binascii.crc32(text):
            continue
        if fault == "start":
            sys.exit("the toy gives up")
        writes = marshal.loads(binascii.a2b_hex(text))
        for key, value in writes[:1] if fault == "half" else writes:
            data[key] = value + b"!" if fault == "wrong" else value


def commit(writes: list[list[bytes]]) -> None:
    text = binascii.b2a_hex(marshal.dumps(writes))
    log.write(b"\n%d %s\n" % (binascii.crc32(text), text))
    os.fsync(log.fileno())


def read_word(stream: BufferedReader) -> bytes:
    return stream.read(int(stream.readline()[1:]) + 2)[:-2]


def serve(connection: socket.socket) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    stream = connection.makefile("rb")
    queue: list[list[bytes]] | None = None
    while header := stream.readline():
        name, *arguments = [read_word(stream) for _ in range(int(header[1:]))]
        reply = b"+OK"
        if name == b"GET":
            value = data.get(arguments[0])
            reply = b"$-1" if value is None else b"$%d\r\n%s" % (len(value), value)
        elif name == b"MULTI":
            queue = []
        elif name == b"EXEC" and queue is not None:
            commit(queue)
            reply, queue = b"*%d" % len(queue) + b"\r\n+OK" * len(queue), None
        elif name == b"SET" and queue is not None:
            queue.append(arguments)
        elif name == b"SET":
            commit([arguments])
        else:
            reply = b"-ERR unknown command"
        connection.sendall(reply + b"\r\n")


recover()
os.fsync(os.open(folder, os.O_RDONLY))
listener = socket.create_server(("127.0.0.1", int(port)))
while True:
    threading.Thread(target=serve, args=listener.accept()[:1]).start()
