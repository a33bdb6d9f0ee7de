"""The crash tester can fail: with any one safeguard taken out of the product, it finds a fault."""
import re
import subprocess

import pytest

from tests.support.mutants import Mutation, link_mutant
from tests.support.programs import BUILD, program, run_tool

STORE_MUTATIONS = [
    # Syncs
    Mutation("live segment unsynced", "aof/syncer.c", "file_sync(backlog->live.file, err)"),
    Mutation("old segment unsynced", "aof/syncer.c", "file_sync(old->file, err)"),
    Mutation("new segment's name unsynced", "aof/syncer.c", "fs_sync(s->fs, err)"),
    Mutation("HEAD unsynced", "aof/head.c", "file_sync(h->file, err)"),
    Mutation("replacement segment unsynced", "aof/appender.c", "file_sync(file, err)"),
    Mutation("recovered frames unsynced", "aof/repair.c", "file_sync(file, err)"),
    Mutation("folder unsynced at start", "aof/repair.c", "fs_sync(fs, err)",
             twin=Mutation("when HEAD is opened", "aof/syncer.c",
                           "st = sync_folder(s, err);\n    note_outcome(s, st, err);", "")),
    Mutation("checkpoint unsynced", "recovery/checkpoint/writer.c", "file_sync(w->file, err)"),
    Mutation("checkpoint's name unsynced", "recovery/checkpoint_task.c",
             "fs_sync(t->options.fs, &t->error)"),
    Mutation("failed sync ignored", "aof/fs.c", "file->driver->sync(file)",
             "(file->driver->sync(file), 0)"),
    Mutation("recovered frames not rewritten", "aof/repair.c",
             "file_copy(file, offset, file, offset, end - offset, err)"),
    # Checks
    Mutation("payload unchecked", "aof/frame.c",
             "frame->payload_checksum != hash_checksum(salt + frame->offset, stored)", "false"),
    Mutation("frame header unchecked", "aof/frame.c",
             "checksum != hash_checksum(salt + offset, slice_prefix(bytes, CHECKED_SIZE))", "0"),
    Mutation("HEAD and segment header unchecked", "aof/stamp.c",
             "checksum != hash_checksum(0, slice_prefix(bytes, CHECKED_SIZE))", "false"),
    Mutation("checkpoint unchecked", "recovery/checkpoint/trailer.c", "sum == trailer.sum", "true"),
    Mutation("HEAD does not vouch", "aof/reader.c", "MAX(r->vouched_lsn, r->head.synced_lsn)",
             "r->vouched_lsn"),
    Mutation("frames do not vouch", "aof/writer.c",
             "frame.synced_lsn = aof_writer_synced_lsn(w)", "frame.synced_lsn = 0"),
    Mutation("bad checkpoint skipped blindly", "recovery/recover.c",
             "check_nothing_lost(r, st, err)", "st"),
    # Order
    Mutation("reply before sync", "aof/writer.c",
             "policy == AOF_ALWAYS ? state->synced_lsn : relaxed_lsn", "relaxed_lsn"),
    Mutation("everysec unbounded", "aof/writer.c", "stalls ? state->synced_lsn : w->last_lsn",
             "w->last_lsn"),
    Mutation("stricter policy does not sync", "aof/writer.c", "policy < w->options.policy",
             "false"),
    Mutation("frames vouch before sync", "aof/writer.c",
             "frame.synced_lsn = aof_writer_synced_lsn(w)", "frame.synced_lsn = w->last_lsn"),
    Mutation("logging resumes before its checkpoint", "aof/writer.c",
             "w->is_anchored && w->is_current;", "true;"),
    Mutation("later segments outlive a torn tail", "aof/repair.c",
             "set_segment_aside(fs, first_lsn, done, err)"),
    Mutation("checkpoint before its log", "recovery/checkpoint_task.c",
             "aof_writer_cut_is_synced(t->options.log, t->result.lsn)", "true"),
    Mutation("log removed too early", "recovery/retirement.c",
             "fate_of_lsn(p, first[i]) == FATE_DROP", "true"),
    Mutation("short write taken as whole", "aof/fs.c", "offset += done;", "break;"),
    # History
    Mutation("history expires early", "recovery/retention.c",
             "h->rules->now_ms - h->rules->keep_ms", "h->rules->now_ms - h->rules->keep_ms / 4"),
    Mutation("a segment is as old as its first write", "recovery/stretch.c",
             "facts->last_ms = MAX(facts->last_ms, frame.time_ms);", ""),
    Mutation("joining stretches removes their log", "recovery/retirement.c",
             "fate_of_lsn(p, first[i]) == FATE_DROP", "fate_of_lsn(p, first[i]) != FATE_KEEP"),
    Mutation("INFO overlooks a gap", "recovery/retirement.c", "!stretch->is_broken", "true"),
    Mutation("a flush gives way like the rest", "recovery/retention.c",
             "is_in_the_way && !stretch->has_flush", "is_in_the_way"),
    Mutation("a restart forgets a flush", "store/history.c",
             "h->cut_lsn = s->checkpoints.info.lsn;",
             "h->cut_lsn = s->checkpoints.info.lsn; h->marked_flushes = s->engine->flushes;"),
]

OUTPUT, HOOKS = "server/core/output.c", "engine/call/hooks.c"
DISPATCH, UNIT = "engine/dispatch/dispatch.c", "engine/client/unit.c"
VISIBILITY, SLOTS = "engine/core/visibility.c", "engine/core/visibility.h"
SEE_KEY = "visibility_see_key(&call->engine->visibility, key->db->index, key->hash);"
SEE_KEY_WITH = ("struct visibility *v = &call->engine->visibility; if (!v->is_settled) v->shown ="
                "commit_point_max(v->shown, (struct commit_point){%s, %s});")
SLOT, DB_SLOT = "*visibility_slot(v, key->hash)", "v->db_lsns[key->db->index]"
REPLY_MUTATIONS = [
    # What a reply waits for
    Mutation("replies do not wait", DISPATCH, "client_await(client, unit_end(client->engine));",
             "unit_end(client->engine);"),
    Mutation("lookups do not wait", HOOKS, SEE_KEY, ""),
    Mutation("functions do not wait for their library", "engine/commands/function.c",
             "visibility_see(&call->engine->visibility, l->lsn);", ""),
    Mutation("lookups ignore the key's slot", HOOKS, SEE_KEY,
             SEE_KEY_WITH % (DB_SLOT, "v->latest.relaxed_lsn")),
    Mutation("lookups ignore the database's slot", HOOKS, SEE_KEY,
             SEE_KEY_WITH % (SLOT, "v->latest.relaxed_lsn")),
    Mutation("lookups ignore relaxed writes", HOOKS, SEE_KEY,
             SEE_KEY_WITH % (f"MAX({SLOT}, {DB_SLOT})", "0")),
    Mutation("changes mark no slot", HOOKS, "note_visible_change(call, key);", ";"),
    Mutation("an expiry's event does not wait for the deadline's write", HOOKS,
             "visibility_see_key(v, key->db->index, key->hash);", ""),
    Mutation("flushes mark no slot", HOOKS, "engine->role != ROLE_LOADING", "false"),
    Mutation("the whole keyspace is read without waiting", DISPATCH,
             "visibility_see_all(&engine->visibility);", ";"),
    Mutation("a message ignores its publisher's earlier writes", DISPATCH,
             "client->engine->visibility.shown = client->awaited;", ""),
    Mutation("subscribers do not wait", UNIT, "client_await(client, cause);", ""),
    Mutation("monitors do not wait", "server/core/monitor.c",
             "client_await(&c->client, unit_latest_write(s->engine));", ""),
    Mutation("a slow script's messages leave with earlier output", "server/core/loop.c",
             "unit_wake_listeners_early(s->engine);", ""),
    Mutation("a slow script's messages do not wait for it", UNIT,
             "latest.lsn = engine->effects.lsn + 1;", ""),
    Mutation("a broken watch does not wait", "engine/commands/multi.c",
             "link != &t->watches;", "link != &t->watches && !t->dirty_watch;"),
    Mutation("evictions mark no slot", "engine/upkeep/eviction.c", "    unit_end(engine);",
             "engine->visibility.changed_slots.size = 0; unit_end(engine);"),
    Mutation("lookups take the log for settled", VISIBILITY, "v->is_settled = false;", ""),
    Mutation("WAITAOF does not wait", "server/core/waiting.c",
             "log.synced_lsn >= lsn", "true"),
    Mutation("invalidations do not wait", "engine/client/tracking.c",
             "push_send(to, buffer_slice(&message->bytes));",
             "if (to == to->engine->running) push_send(to, buffer_slice(&message->bytes));"
             "else buffer_append(&to->reply.bytes, buffer_slice(&message->bytes)),"
             "client_wake(to);"),
    # Keys that share a slot
    Mutation("a write takes over a slot's tag", SLOTS, "*slot <= v->committed_lsn && ", "",
             user=HOOKS),
    Mutation("a unit's second write takes over the tag", SLOTS, " && v->changed_slots.size == 0",
             "", user=HOOKS),
    Mutation("a slot of several keys is taken for another's", SLOTS,
             "tag == VISIBILITY_ANY_KEY || ", "", user=HOOKS),
    # Relaxed keys
    Mutation("one relaxed key relaxes the unit", HOOKS, "    if (!call->expiring)\n",
             "if (key_patterns_match(relaxed, key->name)) v->is_strict = false;"
             "if (!call->expiring)"),
    Mutation("a relaxed write does not pass on what it has read", VISIBILITY,
             "MAX(*slots[i], shown.lsn)", "MAX(*slots[i], shown.lsn == lsn ? lsn : 0)"),
    # Releasing and sending
    Mutation("one released reply releases all", OUTPUT, "c->sendable = c->first.end;",
             "c->sendable = c->last.end;"),
    Mutation("held bytes follow sendable ones", OUTPUT, "c->sent = 0;",
             "c->sent = 0; c->sendable = c->first.end;"),
    Mutation("held replies are forgotten", OUTPUT,
             "commit_point_reached(c->first.point, committed)", "false"),
    Mutation("short send taken as whole", OUTPUT,
             "reply_advance(reply, c->sent, (size_t)size)",
             "reply_advance(reply, c->sent, c->sendable - c->sent)"),
    Mutation("a stalled client is not resumed", OUTPUT, "c->sent < c->sendable ? EPOLLOUT : 0",
             "0"),
    Mutation("a failed sync releases replies", "server/core/loop.c",
             "s->failure = st;",
             "s->failure = st; FOR_EACH_CONNECTION(c, &s->connections, all) {"
             "c->sendable = c->first.end = c->last.end; output_resume(s, c); }"),
]

# Only the server overlaps syncs. This shows in a reply, or as a folder that cannot be recovered.
OVERLAP_MUTATION = Mutation("an overlapping sync is skipped", "aof/syncer.c",
                            "file_sync(lane->file, &err)")

# Only clients that draw from the whole table send these commands.
GEO_MUTATION = Mutation("GEO commands do not wait", HOOKS, SEE_KEY,
                        f'if (!call->command || strcmp(call->command->group, "geo")) {SEE_KEY}')

# No crash shows these. The first needs a frame to end between a push and the pop that it wakes,
# the second a change of rights, and the third only delays a message. Each has a unit test.
UNIT_TESTED_MUTATIONS = {
    "timeout_waits_for_the_pop_that_kept_its_list_empty":
        Mutation("a timeout does not wait", "engine/client/blocking.c",
                 "client_await(client, unit_latest_write(client->engine));", ""),
    "refusal_of_a_woken_command_waits_for_the_push_that_woke_it":
        Mutation("a woken command's refusal does not wait", DISPATCH,
                 "client_await(client, unit_latest_write(client->engine));", ""),
    "relaxed_script_turns_strict_once_its_message_is_handed_over":
        Mutation("an interrupted script stays relaxed", UNIT, "engine->visibility.is_strict =",
                 "(void)"),
}


def build_mutant(mutation, original, folder):
    mutation.check_applies()
    if BUILD.name != "build-test":
        pytest.skip("the test preset shows the same, much sooner")
    return link_mutant(mutation, BUILD, original, folder)


def run_mutant(mutation, subject, folder):
    """Returns what the tester said, which must be that it has found a fault."""
    mutant = build_mutant(mutation, program("cairn-crashtest"), folder)
    run = subprocess.run([mutant, "--only", subject, "--seed", "1", "--trials", "1500"],
                         capture_output=True, text=True, errors="replace")
    assert run.returncode != 0, run.stdout
    print(run.stdout.splitlines()[-1])

    # The trial that it names must fail by itself, and only because of the mutation.
    [trial] = re.findall(r"reproduce with: cairn-crashtest (.*) --trace", run.stdout)
    assert subprocess.run([mutant, *trial.split()], capture_output=True).returncode != 0
    run_tool("cairn-crashtest", *trial.split())
    mutant.unlink()
    return run.stdout


@pytest.mark.parametrize("mutation", STORE_MUTATIONS, ids=lambda mutation: mutation.name)
def test_fault_in_the_store_is_found(mutation, tmp_path):
    run_mutant(mutation, "store", tmp_path)


@pytest.mark.parametrize("mutation", REPLY_MUTATIONS, ids=lambda mutation: mutation.name)
def test_fault_in_the_reply_path_shows_in_what_a_client_receives(mutation, tmp_path):
    assert re.search(r"FAILED: .*: client \d+ ", run_mutant(mutation, "server", tmp_path))


def test_fault_in_overlapping_syncs_is_found(tmp_path):
    run_mutant(OVERLAP_MUTATION, "server", tmp_path)


def test_fault_in_a_few_commands_shows_in_their_replies(tmp_path):
    assert re.search(r"FAILED: .*: client \d+ ", run_mutant(GEO_MUTATION, "commands", tmp_path))


@pytest.mark.parametrize("test", UNIT_TESTED_MUTATIONS)
def test_fault_that_no_crash_shows_fails_its_unit_test(test, tmp_path):
    original = BUILD / "tests/unit/visibility_test"
    mutant = build_mutant(UNIT_TESTED_MUTATIONS[test], original, tmp_path)
    run = subprocess.run([mutant], capture_output=True, text=True)
    assert set(re.findall(r"\[  FAILED  \] (\w+)$", run.stdout + run.stderr, re.M)) == {test}
