"""The crash tester can fail: with any one safeguard taken out of the product, it finds the fault.

A mutant is a scratch copy of one source file with one change, compiled and linked as the build
does it. If a test says that its text is gone, point it at the safeguard's new wording.
"""
import json
import os
import shlex
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support.programs import BUILD, ROOT, program


class Mutation(NamedTuple):
    name: str
    path: str
    old: str
    new: str = "STATUS_OK"
    rare: bool = False  # can take seconds to find, so it needs CAIRN_ALL_MUTATIONS=1


MUTATIONS = [
    # Syncs
    Mutation("live segment unsynced", "aof/syncer.c", "file_sync(backlog->live.file, err)"),
    Mutation("old segment unsynced", "aof/syncer.c", "file_sync(old->file, err)"),
    Mutation("new segment's name unsynced", "aof/syncer.c", "fs_sync(s->fs, err)"),
    Mutation("HEAD unsynced", "aof/head.c", "file_sync(h->file, err)", rare=True),
    Mutation("replacement segment unsynced", "aof/appender.c", "file_sync(file, err)"),
    Mutation("recovered frames unsynced", "aof/repair.c", "file_sync(file, err)"),
    Mutation("folder unsynced at start", "aof/repair.c", "fs_sync(fs, err)", rare=True),
    Mutation("checkpoint unsynced", "recovery/checkpoint/writer.c", "file_sync(w->file, err)"),
    Mutation("checkpoint's name unsynced", "recovery/checkpoint/task.c",
             "fs_sync(t->options.fs, &t->error)"),
    Mutation("failed sync ignored", "aof/fs.c", "file->driver->sync(file)",
             "(file->driver->sync(file), 0)"),
    Mutation("recovered frames not rewritten", "aof/repair.c",
             "file_copy(file, offset, file, offset, end - offset, err)", rare=True),
    # Checks
    Mutation("payload unchecked", "aof/frame.c",
             "frame->payload_checksum != hash_checksum(salt + frame->offset, stored)", "false"),
    Mutation("frame header unchecked", "aof/frame.c",
             "checksum != hash_checksum(salt + offset, slice_prefix(bytes, CHECKED_SIZE))", "0",
             rare=True),
    Mutation("HEAD and segment header unchecked", "aof/stamp.c",
             "checksum != hash_checksum(0, slice_prefix(bytes, CHECKED_SIZE))", "false"),
    Mutation("checkpoint unchecked", "recovery/checkpoint/trailer.c", "sum == trailer.sum", "true",
             rare=True),
    Mutation("HEAD does not vouch", "aof/reader.c", "MAX(r->vouched_lsn, r->head.synced_lsn)",
             "r->vouched_lsn", rare=True),
    Mutation("frames do not vouch", "aof/writer.c",
             "frame.synced_lsn = aof_writer_synced_lsn(w)", "frame.synced_lsn = 0", rare=True),
    Mutation("bad checkpoint skipped blindly", "recovery/recover.c",
             "check_nothing_lost(r, st, err)", "st", rare=True),
    # Order
    Mutation("reply before sync", "aof/writer.c", "policy == AOF_ALWAYS || stalls", "stalls"),
    Mutation("everysec unbounded", "aof/writer.c", "policy == AOF_ALWAYS || stalls",
             "policy == AOF_ALWAYS"),
    Mutation("stricter policy does not sync", "aof/writer.c", "policy < w->options.policy",
             "false", rare=True),
    Mutation("frames vouch before sync", "aof/writer.c",
             "frame.synced_lsn = aof_writer_synced_lsn(w)", "frame.synced_lsn = w->last_lsn"),
    Mutation("logging resumes before its checkpoint", "aof/writer.c",
             "w->is_anchored && w->is_current;", "true;", rare=True),
    Mutation("later segments outlive a torn tail", "aof/repair.c",
             "set_segment_aside(fs, first_lsn, done, err)"),
    Mutation("checkpoint before its log", "recovery/checkpoint/task.c",
             "aof_writer_cut_is_synced(log, t->result.lsn)", "true", rare=True),
    Mutation("log removed too early", "recovery/folder.c",
             "aof_segment_remove_through(fs, lsns[oldest], &err)",
             "aof_segment_remove_through(fs, newest->lsn, &err)"),
    Mutation("short write taken as whole", "aof/fs.c", "offset += done;", "break;"),
]


def compile_command(source):
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    return next(shlex.split(entry["command"]) for entry in entries if entry["file"] == str(source))


def link_command():
    target = str(program("cairn-crashtest").relative_to(BUILD))
    line = subprocess.check_output(["ninja", "-t", "commands", "-s", target], cwd=BUILD, text=True)
    return shlex.split(max(line.split("&&"), key=len))


def with_option(command, option, value):
    at = command.index(option) + 1
    return command[:at] + [str(value)] + command[at + 1:]


def build_mutant(mutation, folder):
    source = ROOT / mutation.path
    text = source.read_text()
    copy, compiled, mutant = (folder / name for name in (Path(mutation.path).name, "m.o", "mutant"))
    copy.write_text(text.replace(mutation.old, mutation.new))
    compiler = with_option(with_option(compile_command(source), "-c", copy), "-o", compiled)
    subprocess.run(compiler + ["-w", "-O0"], cwd=BUILD, check=True)
    # An object that comes before the libraries takes the place of its namesake in them.
    linker, *arguments = with_option(link_command(), "-o", mutant)
    subprocess.run([linker, compiled, *arguments], cwd=BUILD, check=True)
    return mutant


@pytest.mark.parametrize("mutation", MUTATIONS, ids=lambda mutation: mutation.name)
def test_fault_is_found(mutation, tmp_path):
    assert (ROOT / mutation.path).read_text().count(mutation.old) == 1, "the text is gone"
    if BUILD.name != "build-test":
        pytest.skip("the test preset shows the same, much sooner")
    if mutation.rare and not os.environ.get("CAIRN_ALL_MUTATIONS"):
        pytest.skip("set CAIRN_ALL_MUTATIONS=1")
    mutant = build_mutant(mutation, tmp_path)
    run = subprocess.run([mutant, "--seed", "1", "--trials", "3000"], capture_output=True,
                         text=True, errors="replace")
    assert run.returncode != 0, run.stdout
    assert "reproduce with: cairn-crashtest --seed" in run.stdout
    print(run.stdout.splitlines()[-1])
