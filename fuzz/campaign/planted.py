"""Shows that harnesses can find bugs: plants some, one at a time, and fuzzes from nothing."""
import tempfile
from pathlib import Path

from fuzz.campaign import libfuzzer
from fuzz.campaign.harness import ROOT, Harness, Plan, run_checked
from tests.support.mutants import Mutation, link_mutant

ELEMENT, LISTPACK = "engine/struct/element.c", "engine/struct/listpack.c"
SPARSE, BITFIELD = "engine/struct/hll_sparse.c", "engine/struct/bitfield.c"
BUGS = {
    "listpack": [
        Mutation("a short string may pass the end", ELEMENT, "size + 2 > bytes.size", "false"),
        Mutation("a trailer is not compared", ELEMENT,
                 "!take_expected(&c, trailer, write_trailer(trailer, bytes.size - c.left))",
                 "!cursor_take(&c, element_trailer_size(bytes.size - c.left)).data"),
        Mutation("a count may be too high", LISTPACK, "stored == count ||", "stored >= count ||"),
    ],
    "hll_sparse": [
        Mutation("a run may pass the last register", SPARSE,
                 "run->length <= HLL_REGISTERS - at.index", "true"),
        Mutation("a run's second byte may be missing", SPARSE, "offset + 1 == runs.size", "false"),
        Mutation("the runs may end early", SPARSE, " && at.index == HLL_REGISTERS;", ";"),
    ],
    "bitfield": [
        Mutation("an unsigned field may have 64 bits", BITFIELD, "op->is_signed ? 64 : 63", "64"),
        Mutation("an offset may wrap", BITFIELD, "&bits)) return false;", "&bits)) {}"),
        Mutation("an operand may be missing", BITFIELD, "left < needed", "left < 3"),
    ],
}


def hunt(name: str, bug: Mutation, seconds: int, seed: int) -> libfuzzer.Outcome:
    """With no seeds, no corpus and no dictionary."""
    bug.check_applies()
    with tempfile.TemporaryDirectory() as scratch:
        harness = Harness(name, Path(scratch))
        mutant = link_mutant(bug, ROOT / "build-fuzz", harness.fuzzer, harness.work)
        harness.corpus.mkdir()
        bare = Plan(targets=[], seeds=[], words=[], max_size=harness.plan().max_size)
        outcome = libfuzzer.run(mutant, harness, bare, seconds, seed)
        if outcome.finding:  # It counts only if it is harmless without the bug.
            run_checked(harness.fuzzer, outcome.finding.path, cwd=harness.work)
        return outcome


def hunt_all(names: list[str], seconds: int, seed: int) -> bool:
    """Prints a line for each bug, and returns whether all were found."""
    all_found = True
    for name in names:
        for bug in BUGS[name]:
            outcome = hunt(name, bug, seconds, seed)
            verdict = "found in" if outcome.finding else "MISSED in"
            print(f"{name}: {bug.name}: {verdict} {outcome.seconds:.1f} s, "
                  f"{outcome.executions:,} executions", flush=True)
            all_found &= outcome.finding is not None
    return all_found
