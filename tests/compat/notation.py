"""Commands and replies as text. Commands read as redis-cli takes them. Replies show their types:

    OK   "a string"   12   (error) ERR text   (double) 1.5   nil   nil-array   null (RESP3)
    [array, items]   {map: value}   set[items]   <what stands for a reply that may vary>
"""
import re

from tests.support.resp import Frame

Command = list[bytes]

NOTE = "?"  # The kind of a frame that describes a reply instead of quoting it.

_BARE_WORD = re.compile(rb"[^\x00-\x20\x7f-\xff\"'\\]+")
_WORD = re.compile(r'"((?:[^"\\]|\\.)*)"|(\S+)')
_LABELS = {"+": "", ":": "", "-": "(error) ", ",": "(double) ", "#": "(boolean) ",
           "(": "(big number) ", "=": "(verbatim) ", "!": "(blob error) ", "_": "null"}


def _escape(data: bytes) -> str:
    return data.decode("latin-1").encode("unicode_escape").decode()


def _quote(data: bytes) -> str:
    return '"' + _escape(data).replace('"', '\\"') + '"'


def format_command(command: Command) -> str:
    return " ".join(word.decode() if _BARE_WORD.fullmatch(word) else _quote(word)
                    for word in command)


def parse_command(line: str) -> Command:
    return [bare.encode() or quoted.encode().decode("unicode_escape").encode("latin-1")
            for quoted, bare in _WORD.findall(line)]


def format_reply(frame: Frame) -> str:
    kind, payload = frame
    if payload is None:
        return "nil-array" if kind == "*" else "nil"
    if kind == NOTE:
        return f"<{payload}>"
    if kind == "$":
        return _quote(payload)
    if kind in _LABELS:
        return _LABELS[kind] + _escape(payload)
    items = [format_reply(item) for item in payload]
    if kind == "%":
        return "{" + ", ".join(map(": ".join, zip(items[::2], items[1::2]))) + "}"
    return {"*": "", "~": "set", ">": "push"}[kind] + "[" + ", ".join(items) + "]"
