"""Builds mutants: programs with a scratch copy of one source file, changed in one place."""
import json
import shlex
import subprocess
from pathlib import Path
from typing import NamedTuple

from tests.support.programs import ROOT


class Mutation(NamedTuple):
    name: str
    path: str
    old: str
    new: str = "STATUS_OK"
    twin: "Mutation | None" = None  # a second safeguard, which would stand in for this one
    user: str | None = None  # for a header, the source file in which the change takes effect

    def edits(self) -> list["Mutation"]:
        return [self, self.twin] if self.twin else [self]

    def check_applies(self) -> None:
        for edit in self.edits():
            if (ROOT / edit.path).read_text().count(edit.old) != 1:
                raise LookupError(f"point '{self.name}' at the new wording in {edit.path}")


def _compile_command(build: Path, source: Path) -> list[str]:
    entries = json.loads((build / "compile_commands.json").read_text())
    return next(shlex.split(entry["command"]) for entry in entries if entry["file"] == str(source))


def _link_command(build: Path, original: Path) -> list[str]:
    target = str(original.relative_to(build))
    line = subprocess.check_output(["ninja", "-t", "commands", "-s", target], cwd=build, text=True)
    return shlex.split(max(line.split("&&"), key=len))


def _with_option(command: list[str], option: str, value: Path) -> list[str]:
    at = command.index(option) + 1
    return command[:at] + [str(value)] + command[at + 1:]


def _compile_edited(edit: Mutation, build: Path, folder: Path) -> Path:
    copy = folder / edit.path
    compiled = copy.with_suffix(".o")
    copy.parent.mkdir(parents=True, exist_ok=True)
    copy.write_text((ROOT / edit.path).read_text().replace(edit.old, edit.new))
    source = ROOT / (edit.user or edit.path)
    compiler = _with_option(_compile_command(build, source), "-o", compiled)
    if not edit.user:
        compiler = _with_option(compiler, "-c", copy)
    subprocess.run([*compiler, "-w", "-O0", "-iquote", folder], cwd=build, check=True)
    return compiled


def link_mutant(mutation: Mutation, build: Path, original: Path, folder: Path) -> Path:
    """Compiles and links in `folder`, as `build` does for its program `original`."""
    objects = [_compile_edited(edit, build, folder) for edit in mutation.edits()]
    # An object that comes before the libraries takes the place of its namesake in them.
    linker, *arguments = _with_option(_link_command(build, original), "-o", folder / "mutant")
    subprocess.run([linker, *objects, *arguments], cwd=build, check=True)
    return folder / "mutant"
