"""Makes a failing list of commands short."""
from typing import Callable, TypeVar

from tests.compat.notation import Command

T = TypeVar("T")

LONG_COMMAND_WORDS = 16


def _shrink_list(items: list[T], still_fails: Callable[[list[T]], bool], step: int = 1) -> list[T]:
    """Drops ever smaller runs of items, down to runs of `step`."""
    size = step << (len(items) // step).bit_length()
    while (size := size // 2) >= step:
        for start in reversed(range(0, len(items), size)):
            if still_fails(shorter := items[:start] + items[start + size:]):
                items = shorter
    return items


def _units(commands: list[Command]) -> list[list[Command]]:
    """Keeps transactions whole: outside one, a blocking command might wait for ever."""
    units: list[list[Command]] = []
    for command in commands:
        if units and units[-1][0] == [b"multi"] and units[-1][-1] not in ([b"exec"], [b"discard"]):
            units[-1].append(command)
        else:
            units.append([command])
    return units


def _joined(units: list[list[Command]]) -> list[Command]:
    return [command for unit in units for command in unit]


def shrink(commands: list[Command], still_fails: Callable[[list[Command]], bool]) -> list[Command]:
    units = _shrink_list(_units(commands), lambda fewer: still_fails(_joined(fewer)))
    commands = _joined(units)
    for at in reversed(range(len(commands))):
        before, command, after = commands[:at], commands[at], commands[at + 1:]
        if command[0] not in (b"multi", b"exec", b"discard") and still_fails(before + after):
            commands = before + after
        elif len(command) > LONG_COMMAND_WORDS and not command[0].startswith(b"b"):
            rest = _shrink_list(command[2:], step=2, still_fails=lambda fewer: still_fails(
                [*before, command[:2] + fewer, *after]))
            commands[at] = command[:2] + rest
    return commands
