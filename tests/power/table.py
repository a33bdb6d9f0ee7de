"""Cuts the power of each server under each of its sync policies, and prints one table."""
import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from tests.support.programs import BUILD, ROOT, peer_program, program

PAGE = ROOT / "docs/crash-testing.md"
MARK = "<!-- tests/power/run --publish writes this table -->\n"
EVIDENCE = BUILD / "power-cuts"
ALLOWED_LOSS = {"always": "0", "everysec": "1s", "no": "any"}
COLUMNS = ["Server", "Policy", "Allowed loss", "Writes", "Lost", "Oldest lost", "Too old",
           "Half a transaction", "Wrong data", "Will not start"]
VERDICTS = ["lost_writes", "half_transactions", "wrong_values", "failed_starts"]


class Row(NamedTuple):
    server: str
    path: Path
    policy: dict[str, str]
    allowed_loss: str

    def command(self) -> list[str]:
        log = {} if self.server == "Kvrocks" else {"appendonly": "yes"}
        return [str(self.path), *(word for name, value in (log | self.policy).items()
                                  for word in (f"--{name}", value))]


def rows() -> list[Row]:
    def by_appendfsync(server: str, path: Path) -> list[Row]:
        return [Row(server, path, {"appendfsync": policy}, loss)
                for policy, loss in ALLOWED_LOSS.items()]

    redis, kvrocks = peer_program("redis-server"), peer_program("kvrocks")
    lenient = {"appendfsync": "always", "aof-load-corrupt-tail-max-size": "1000000"}
    return [*by_appendfsync("cairn", program("cairn-server")),
            *by_appendfsync("Redis", redis), Row("Redis", redis, lenient, "0"),
            *by_appendfsync("Valkey", peer_program("valkey-server")),
            Row("Kvrocks", kvrocks, {"rocksdb.write_options.sync": "yes"}, "0"),
            Row("Kvrocks", kvrocks, {"rocksdb.write_options.sync": "no"}, "any")]


def version(path: Path) -> str:
    text = subprocess.run([path, "--version"], capture_output=True, text=True).stdout
    return str(re.findall(r"\d+\.\d+\.\d+", text)[0])


def cut_power(row: Row, rounds: int, seed: int) -> dict[str, Any]:
    kept = EVIDENCE / "-".join([row.server, *row.policy.values()])
    kept.mkdir(parents=True)
    run = subprocess.run([str(program("cairn-crashtest")), "power", "--json", f"--keep={kept}",
                          f"--rounds={rounds}", f"--seed={seed}",
                          f"--allow-loss={row.allowed_loss}", "--", *row.command()],
                         stdout=subprocess.PIPE)
    (kept / "result.json").write_bytes(run.stdout)
    result: dict[str, Any] = json.loads(run.stdout)
    if result["error"]:
        sys.exit(f"{kept.name} broke off")
    return result


def cells(row: Row, result: dict[str, Any]) -> list[str]:
    cuts = {violation["verdict"]: violation["cuts"] for violation in result["violations"]}
    name = row.server if row.server == "cairn" else f"{row.server} {version(row.path)}"
    return [name, ", ".join(f"`{name} {value}`" for name, value in row.policy.items()),
            row.allowed_loss, f"{result['acknowledged_writes']:,}", f"{result['lost_writes']:,}",
            f"{result['oldest_loss_ms']:,} ms" if result["lost_writes"] else "",
            *(str(cuts.get(verdict, 0)) for verdict in VERDICTS)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/power/run", description=__doc__)
    parser.add_argument("--rounds", type=int, default=50, help="cuts for each row")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--publish", action="store_true", help=f"write it into {PAGE.name}")
    options = parser.parse_args()

    shutil.rmtree(EVIDENCE, ignore_errors=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        body = pool.map(lambda row: cells(row, cut_power(row, options.rounds, options.seed)),
                        rows())
        lines = [COLUMNS, ["---"] * 3 + ["--:"] * (len(COLUMNS) - 3), *body]
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    table += (f"\nEach row had {options.rounds} cuts, from seed {options.seed}, on "
              f"{os.cpu_count()} cores. The last four columns count cuts.\n")
    print(f"{table}\nThe folders and traces are in {EVIDENCE}.")
    if options.publish:
        before, _, after = PAGE.read_text().split(MARK)
        PAGE.write_text(before + MARK + table + MARK + after)


if __name__ == "__main__":
    main()
