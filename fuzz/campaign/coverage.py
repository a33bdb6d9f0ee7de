"""Measures how much of its target a harness's corpus reaches, with llvm-cov."""
import glob
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from fuzz.campaign.harness import Harness, Plan, run_checked


@dataclass(frozen=True)
class Share:
    covered: int
    count: int

    def __str__(self) -> str:
        if self.count == 0:
            return "-"
        return f"{100 * self.covered / self.count:.1f}% ({self.covered}/{self.count})"


@dataclass(frozen=True)
class Coverage:
    lines: Share
    branches: Share
    report: Path


def measure(harness: Harness, plan: Plan, report: Path) -> Coverage | None:
    """Also writes HTML into `report`. Gives None when an input fails, as that loses the counts."""
    program = harness.replayer("coverage")
    raw, profile = harness.work / "profile.raw", harness.work / "profile"
    replay = subprocess.run([program, glob.escape(str(harness.corpus)) + "/*"], cwd=harness.work,
                            capture_output=True, env={**os.environ, "LLVM_PROFILE_FILE": str(raw)})
    if replay.returncode != 0:
        return None
    run_checked("llvm-profdata", "merge", "-sparse", raw, "-o", profile)

    # A header has a name for each link that it was included through, and counts once.
    subject = [program, f"-instr-profile={profile}"]
    reached: dict[str, dict[tuple[Path, str], bool]] = {"DA": {}, "BRDA": {}}
    exported = run_checked("llvm-cov", "export", "-format=lcov", "-skip-functions", *subject)
    for name, records in re.findall(r"^SF:(.*?)\n(.*?)^end_of_record", exported, re.M | re.S):
        file = Path(name).resolve()
        if not any(map(file.is_relative_to, plan.targets)):
            subject.append(f"-ignore-filename-regex=^{re.escape(name)}$")
            continue
        for kind, place, count in re.findall(r"^(DA|BRDA):(.*),(.*)$", records, re.M):
            reached[kind][file, place] = reached[kind].get((file, place)) or count not in ("0", "-")
    run_checked("llvm-cov", "show", "-format=html", "-show-branches=count",
                f"-output-dir={report}", *subject)
    lines, branches = (Share(sum(places.values()), len(places)) for places in reached.values())
    return Coverage(lines, branches, report / "index.html")
