"""Runs libFuzzer on one harness: fuzzing, shrinking a finding, and minimising the corpus."""
import re
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from fuzz.campaign.harness import CampaignError, Harness, Plan, run_checked, save_input

LIMITS = ["-timeout=25", "-rss_limit_mb=4096", "-malloc_limit_mb=2048"]
SHRINK_SECONDS = 15
SAMPLE_FILES, SAMPLE_BYTES = 24, 16 * 1024


@dataclass(frozen=True)
class Finding:
    path: Path
    cause: str


@dataclass(frozen=True)
class Outcome:
    executions: int
    seconds: float
    finding: Finding | None


def _write_dictionary(path: Path, words: list[bytes]) -> None:
    escaped = ("".join(f"\\x{byte:02x}" for byte in word) for word in words)
    path.write_text("".join(f'"{word}"\n' for word in escaped))


def _cause(log: str) -> str:
    """What a failed check said, or else the sanitizer's summary."""
    if said := re.search(r"^(?:wrong answer: .*|.*Assertion .* failed\.)$", log, re.MULTILINE):
        return said[0]
    return "".join(re.findall(r"^SUMMARY: (.*)$", log, re.MULTILINE)[:1])


def _shrink(harness: Harness, artifact: Path) -> Path:
    """libFuzzer saves each smaller input that still fails; the last one is kept."""
    subprocess.run([harness.fuzzer, *LIMITS, "-minimize_crash=1", artifact,
                    f"-max_total_time={SHRINK_SECONDS}", f"-artifact_prefix={artifact.parent}/"],
                   capture_output=True, cwd=artifact.parent)
    return min(artifact.parent.iterdir(), key=lambda path: path.stat().st_size)


def _take_finding(harness: Harness, artifacts: Path, log: str) -> Finding:
    found = [path for path in artifacts.iterdir() if not path.name.startswith("slow-unit-")]
    if not found:
        raise CampaignError(f"{harness.fuzzer} failed without an input to blame:\n{log[-4000:]}")
    data = found[0].read_bytes()
    if len(data) > 1 and not found[0].name.startswith("timeout-"):
        data = _shrink(harness, save_input(artifacts / "shrinking", data)).read_bytes()
    return Finding(save_input(harness.work / "findings", data), _cause(log))


def fuzz(harness: Harness, plan: Plan, seconds: int, seed: int) -> Outcome:
    for data in plan.seeds + [path.read_bytes() for path in harness.checked_in_inputs()]:
        save_input(harness.corpus, data)
    return run(harness.fuzzer, harness, plan, seconds, seed)


def run(fuzzer: Path, harness: Harness, plan: Plan, seconds: int, seed: int) -> Outcome:
    """Goes on from the harness's corpus until the time is up or something is found."""
    options = [f"-max_total_time={seconds}", f"-seed={seed}", f"-max_len={plan.max_size}",
               "-print_final_stats=1"]
    if plan.words:
        _write_dictionary(harness.work / "dictionary", plan.words)
        options.append(f"-dict={harness.work / 'dictionary'}")

    with tempfile.TemporaryDirectory() as artifacts, (harness.work / "log").open("wb") as output:
        start = time.monotonic()
        done = subprocess.run([fuzzer, *LIMITS, *options, f"-artifact_prefix={artifacts}/",
                               harness.corpus], stdout=output, stderr=output, cwd=harness.work)
        elapsed = time.monotonic() - start
        log = (harness.work / "log").read_text(errors="replace")
        finding = _take_finding(harness, Path(artifacts), log) if done.returncode else None
    counts = re.findall(r"^stat::number_of_executed_units: (\d+)", log, re.MULTILINE)
    return Outcome(int(counts[-1]) if counts else 0, elapsed, finding)


def _merge(harness: Harness, into: Path, *options: str) -> None:
    """Copies to `into` those inputs of the corpus that add coverage and do not fail."""
    with tempfile.TemporaryDirectory() as artifacts:
        run_checked(harness.fuzzer, *LIMITS, "-merge=1", *options, into, harness.corpus,
                    cwd=Path(artifacts))


def minimise_corpus(harness: Harness) -> None:
    smaller = harness.work / "corpus.new"
    smaller.mkdir(exist_ok=True)
    _merge(harness, smaller)
    shutil.rmtree(harness.corpus)
    smaller.rename(harness.corpus)


def save_sample(harness: Harness) -> None:
    """Replaces the checked-in corpus with a few inputs, the longest that fit first, because
    those do the most."""
    with tempfile.TemporaryDirectory() as scratch:
        _merge(harness, Path(scratch), "-use_counters=0")
        inputs = sorted((path.read_bytes() for path in Path(scratch).iterdir()), key=len)
    shutil.rmtree(harness.checked_in_corpus, ignore_errors=True)
    fitting = [data for data in inputs if len(data) <= SAMPLE_BYTES // SAMPLE_FILES]
    for data in fitting[-SAMPLE_FILES:]:
        save_input(harness.checked_in_corpus, data)
