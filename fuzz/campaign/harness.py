"""A harness's programs and folders, and what it says about itself."""
import hashlib
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class CampaignError(Exception):
    """The campaign itself failed, which is not a finding."""


def run_checked(*command: object, cwd: Path = ROOT) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, cwd=cwd, capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        output = done.stdout[-8000:] + done.stderr[-8000:]
        raise CampaignError(f"{' '.join(words)} failed:\n{output}")
    return done.stdout


def build(preset: str, targets: list[str]) -> None:
    run_checked("cmake", "--preset", preset)
    run_checked("cmake", "--build", "--preset", preset, "--target", *targets)


def harness_names() -> list[str]:
    return sorted(path.name.removesuffix("_fuzz.c") for path in ROOT.glob("fuzz/*_fuzz.c"))


def save_input(folder: Path, data: bytes) -> Path:
    """Names the file by its contents, as libFuzzer does."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / hashlib.sha1(data).hexdigest()
    path.write_bytes(data)
    return path


@dataclass(frozen=True)
class Plan:
    """What fuzz_describe said."""
    targets: list[Path]
    seeds: list[bytes]
    words: list[bytes]
    max_size: int


@dataclass(frozen=True)
class Harness:
    name: str
    work: Path  # Its corpus, findings, log and scratch files.

    @property
    def fuzzer(self) -> Path:
        return ROOT / "build-fuzz/fuzz" / f"{self.name}_fuzzer"

    def replayer(self, preset: str) -> Path:
        return ROOT / f"build-{preset}/fuzz" / f"{self.name}_fuzz"

    @property
    def corpus(self) -> Path:
        return self.work / "corpus"

    @property
    def checked_in_corpus(self) -> Path:
        return ROOT / "fuzz/corpus" / self.name

    def checked_in_inputs(self) -> list[Path]:
        return [*self.checked_in_corpus.glob("*"), *ROOT.glob(f"fuzz/findings/{self.name}/*")]

    def plan(self) -> Plan:
        items = defaultdict(list)
        for line in run_checked(self.replayer("fuzz"), "--describe").splitlines():
            kind, _, digits = line.partition(" ")
            items[kind].append(bytes.fromhex(digits))
        targets = [ROOT / target.decode() for target in items["target"]]
        for target in targets:
            if not target.exists():
                raise CampaignError(f"{self.name} names the target {target}, which does not exist")
        return Plan(targets, items["seed"], items["word"], int.from_bytes(items["max_size"][0]))
