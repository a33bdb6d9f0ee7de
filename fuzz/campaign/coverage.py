"""Measures how much of its target a harness's corpus reaches, with llvm-cov."""
import glob
import json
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

    # llvm-cov matches names literally, and a file may have been compiled through a link.
    subject = [program, f"-instr-profile={profile}"]
    summaries = []
    exported = json.loads(run_checked("llvm-cov", "export", "-summary-only", *subject))
    for file in exported["data"][0]["files"]:
        if any(map(Path(file["filename"]).resolve().is_relative_to, plan.targets)):
            summaries.append(file["summary"])
        else:
            subject.append(f"-ignore-filename-regex=^{re.escape(file['filename'])}$")
    run_checked("llvm-cov", "show", "-format=html", "-show-branches=count",
                f"-output-dir={report}", *subject)

    def share(kind: str) -> Share:
        return Share(sum(summary[kind]["covered"] for summary in summaries),
                     sum(summary[kind]["count"] for summary in summaries))

    return Coverage(share("lines"), share("branches"), report / "index.html")
