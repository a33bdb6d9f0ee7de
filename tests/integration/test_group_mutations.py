"""The simulated group can fail: with any one rule taken out of the product, it finds the fault."""
import re
import subprocess

import pytest

from tests.integration.test_crashtest_mutations import build_mutant
from tests.support import program, run_tool
from tests.support.mutants import Mutation

GROUP = "server/replication/group.c"
MEMBERS = "server/replication/members.c"
UPSTREAM = "server/replication/upstream.c"

MUTATIONS = [
    # Commits
    Mutation("a minority commits", GROUP, "holders >= group_majority(g)",
             "holders + 1 >= group_majority(g)"),
    Mutation("an earlier term's writes commit alone", GROUP, "reached >= term_first_lsn",
             "reached > 0",
             twin=Mutation("and are served", MEMBERS,
                           "MIN(lsn, store_log_progress(r->store).committed_lsn) >= own_lsn(r)",
                           "true")),
    Mutation("acknowledged before the sync", UPSTREAM, ".lsn = log.committed_lsn",
             ".lsn = log.written_lsn"),
    Mutation("a replica shows what is not committed", "engine/call/hooks.c",
             " || engine->role == ROLE_REPLICA)", ")"),
    Mutation("a restarted member shows its tail", "server/replication/replication.c",
             "r->commit_lsn < r->doubt_lsn", "false"),
    Mutation("held replies outlive their writes", "server/core/roles.c",
             "c->client.awaited.lsn > lsn", "false"),
    # Promises
    Mutation("a minority elects", GROUP, "t.with_state + g->promise.has_state >= group_majority(g)",
             "t.with_state + g->promise.has_state + 1 >= group_majority(g)"),
    Mutation("two promises in one term", GROUP, "report.promise.term > g->promise.term)",
             "report.promise.term >= g->promise.term)"),
    Mutation("a promise to another counts", GROUP, " || promise.nominee != g->self) continue",
             ") continue"),
    Mutation("a promise is not saved", MEMBERS, "role.promise = promise;",
             "role.promise = promise; role.promise.term = terms_last(&role.terms).number;"),
    Mutation("the role's name unsynced", "store/replicated.c", "fs_sync(s->fs, err) != STATUS_OK",
             "false"),
    Mutation("a promise does not fence", MEMBERS, "is_new_term || source != m->source",
             "!upstream_is_up(r) && (is_new_term || source != m->source)"),
    Mutation("an earlier leader is followed", GROUP, "(term > g->promise.term || (term ==",
             "(term != g->promise.term || (term =="),
    # Logs
    Mutation("the best log is not fetched", GROUP, "!position_is_before(own.position, g->goal)",
             "true"),
    Mutation("the longest log wins", GROUP, "!position_is_before(g->goal, a->report.view.position)",
             "g->goal.lsn >= a->report.view.position.lsn"),
    Mutation("forks are ignored", "recovery/role/terms.c",
             "MIN(end_of(own, mine, own_lsn), end_of(other, theirs, other_lsn))",
             "MIN(own_lsn, other_lsn)"),
    Mutation("a term counts before it is held", "recovery/role/terms.c",
             "size_t count = count_held(t, lsn);", "size_t count = t->count;"),
    Mutation("an old checkpoint replaces acknowledged writes", UPSTREAM,
             "fork.is_related ? MIN(lsn, offer->lsn) : 0", "0"),
    Mutation("HEAD vouches for a dropped tail", "recovery/role/replace.c",
             "lower_head(fs, cut.folder, lsn, err)"),
    Mutation("the incoming checkpoint is unsynced", "recovery/role/replace.c",
             "&file, err);\n    if (st == STATUS_OK) st = file_sync(file, err);", "&file, err);"),
    # Empty folders
    Mutation("an empty member's promise counts", GROUP,
             "t->with_state += a->report.promise.has_state", "t->with_state++"),
    Mutation("an empty member has state before it has caught up", MEMBERS,
             " && own_lsn(r) >= u->offered_lsn", ""),
    Mutation("an empty member follows before it knows the term", GROUP, " && g->knows_term &&",
             " &&"),
    Mutation("a majority passes for everyone", GROUP, "t.all + 1 == g->size",
             "t.all + 1 >= group_majority(g)"),
    # Progress
    Mutation("a stray promise strands its member", GROUP,
             "now_ms >= g->highest_ms + GROUP_LAPSE_MS", "false"),
    Mutation("a nomination never lapses", GROUP, "now_ms >= g->phase_ms + GROUP_LAPSE_MS", "false"),
]


def test_the_group_loses_nothing():
    output = run_tool("cairn-crashtest", "group", "--seed", 1, "--failovers", 150).stdout
    assert re.search(r"^ok: .* 0 violations$", output, re.M)
    assert not re.search(r"\b0 (dropped tails|full syncs|wiped disks|power cuts|reads)", output)


# Where the search begins for the rules whose breach is rarest. It goes on from there if need be.
FIRST_SEEDS = {"the longest log wins": 19, "a stray promise strands its member": 13,
               "an earlier term's writes commit alone": 8, "a nomination never lapses": 6}


@pytest.mark.parametrize("mutation", MUTATIONS, ids=lambda mutation: mutation.name)
def test_a_broken_rule_is_found(mutation, tmp_path):
    mutant = build_mutant(mutation, program("cairn-crashtest"), tmp_path)
    seed = FIRST_SEEDS.get(mutation.name, 1)
    run = subprocess.run([mutant, "group", "--seed", str(seed), "--failovers", "3000"],
                         capture_output=True, text=True, errors="replace")
    mutant.unlink()
    assert run.returncode != 0, run.stdout
    print(run.stdout.splitlines()[-1])

    # The trial that it names must pass without the mutation.
    [trial] = re.findall(r"reproduce with: cairn-crashtest (.*) --trace", run.stdout)
    run_tool("cairn-crashtest", *trial.split())
