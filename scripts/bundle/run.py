#!/usr/bin/env python3
"""Tests and times segfold on this host's card, in one call of under 8 minutes.

It runs a smoke test, the tests, compute-sanitizer and a sample of the benchmarks, and writes four
files, from which a later call goes on. Exit status: 0 if all passed, 1 if something failed, 2 if it
could not begin, 3 if work is left, and 4 if this host lacks a tool or a peer.
"""

import argparse
import contextlib
import hashlib
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

STARTED = time.monotonic()
ARCHIVE = Path(__file__).resolve().with_name("programs.tar.xz")
FILES = SUMMARY, STEPS, LOG, SWEEP = "summary.md", "steps.json", "log.txt", "sweep.csv"
OUTCOMES = PASSED, FAILED, UNFINISHED, MISSING = "passed", "FAILED", "unfinished", "MISSING"
EXIT_STATUS = {FAILED: 1, UNFINISHED: 3, MISSING: 4}  # the first that applies

# The shares of a call by which each part must give way to the next.
SMOKE_END, TESTS_END, SANITIZER_END = 0.1, 0.4, 0.55
# The sweep starts no case in this last share.
LAST_CASE = 0.05
SANITIZER_OPTIONS = {
    # Driver errors are checked by segfold itself, which expects some.
    "memcheck": ["--report-api-errors", "no", "--padding", "256"],
    "racecheck": [],
    "synccheck": [],
    "initcheck": [],
}


@dataclass
class Step:
    part: str
    name: str
    command: list[str]
    # A probe asks whether the host has something. It passes if its output has this in it.
    probe_for: str | None = None

    def outcome(self, status: int, output: str) -> str:
        if self.probe_for is not None:
            return PASSED if self.probe_for in output else MISSING
        return {0: PASSED, 77: MISSING}.get(status, FAILED)


class Record:
    """The results folder, which is up to date after every step."""

    def __init__(self, folder: Path, earlier: Path | None) -> None:
        self.folder = folder
        self.bundle = hashlib.sha256(ARCHIVE.read_bytes()).hexdigest()
        self.steps: dict[str, dict[str, str]] = {}
        in_use = any((folder / name).exists() for name in FILES)
        if earlier and in_use:
            raise ValueError(
                f"{folder} has results already: leave out --from, or name a new folder"
            )
        if earlier or in_use:
            saved = json.loads(((earlier or folder) / STEPS).read_text())
            if saved["bundle"] != self.bundle:
                raise ValueError(f"{earlier or folder} is from another bundle: start a new folder")
            # This host may have what the last one lacked.
            self.steps = {k: v for k, v in saved["steps"].items() if v["outcome"] != MISSING}
        folder.mkdir(parents=True, exist_ok=True)
        for name in FILES:
            if earlier and (earlier / name).exists():
                shutil.copyfile(earlier / name, folder / name)
        self.save()

    def outcome(self, step: Step) -> str:
        return self.steps.get(step.name, {}).get("outcome", UNFINISHED)

    def note(self, step: Step, outcome: str, seconds: float, output: str) -> None:
        self.steps[step.name] = {"outcome": outcome, "seconds": f"{seconds:.1f}"}
        self.save()
        if outcome != PASSED or step.part not in ("tests", "sanitizer"):
            print(f"{time.monotonic() - STARTED:4.0f} s  {outcome}: {step.name}", flush=True)
            self.log(f"{outcome}: {step.name}\n$ {shlex.join(step.command)}", output)

    def log(self, title: str, output: str) -> None:
        kept = 10_000  # from each end, so that the log is a few megabytes if everything fails
        if len(output) > 2 * kept:
            output = f"{output[:kept]}\n[...]\n{output[-kept:]}"
        with (self.folder / LOG).open("a", encoding="utf-8") as file:
            file.write(f"\n===== {title}\n{output}")

    def save(self) -> None:
        draft = self.folder / f"{STEPS}.new"
        draft.write_text(json.dumps({"bundle": self.bundle, "steps": self.steps}, indent=1))
        draft.replace(self.folder / STEPS)


class Process:
    def __init__(self, command: list[str]) -> None:
        self.started = time.monotonic()
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        self.child = subprocess.Popen(
            ["env", "--", *command],  # so that a missing program is a status and a message
            stdin=subprocess.DEVNULL,
            stdout=self.file,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    def seconds(self) -> float:
        return time.monotonic() - self.started

    def stop(self) -> str:
        """Ends it and all that it started, and gives its output."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.child.pid, signal.SIGKILL)
        with self.file:
            self.file.seek(0)
            return self.file.read().decode(errors="replace")


def run_once(command: list[str], seconds: float) -> tuple[int | None, str]:
    """The status is None if the time ran out."""
    process = Process(command)
    try:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.child.wait(seconds)
    finally:
        output = process.stop()
    return process.child.returncode, output


class Call:
    def __init__(self, options: argparse.Namespace, record: Record, work: Path) -> None:
        self.options, self.record = options, record
        self.sweep = ["segfold-sweep", "--device", os.environ["SEGFOLD_DEVICE"]]
        self.sweep += ["--python", str(work / "bin/peer-python")]

        self.start = Step("smoke", "start", ["segfold-demo", "--size", "0", "--lengths", "1"])
        lengths = ["--lengths", "3,702,100000"]
        self.smoke = Step("smoke", "smoke", ["segfold-demo", "--size", "17", *lengths])
        tests = json.loads((work / "tests.json").read_text())
        self.tests = [Step("tests", test["name"], test["command"]) for test in tests]

        def sanitizer(tool: str) -> list[str]:
            return [
                *["compute-sanitizer", "--tool", tool, *SANITIZER_OPTIONS[tool]],
                *["--error-exitcode", "1", "--print-limit", "10", "--launch-timeout", "60"],
                *["--target-processes", "application-only", "--max-connections", "256"],
            ]

        overrun = [*sanitizer("memcheck"), "segfold-overrun"]
        self.probe = Step(
            "host", "compute-sanitizer", overrun, probe_for="Invalid __global__ write"
        )
        self.sanitized = [
            Step("sanitizer", f"{tool}: {test['name']}", [*sanitizer(tool), *test["command"]])
            for test in tests
            for tool in SANITIZER_OPTIONS
            if test.get("sanitized")
        ]
        self.peers = {
            peer: Step("host", f"peer {peer}", [*self.sweep, "--list-peers", "--peers", peer])
            for peer in options.peers.split(",")
            if peer != "none"
        }
        for peer, step in self.peers.items():
            step.probe_for = f"peer {peer} is ready"
        sample = ["--sample", str(options.sample), *options.sweep_options]
        self.sample = Step("sweep", shlex.join(["sweep", *sample]), [*self.sweep, *sample])

        self.tests, self.sanitized = (
            [step for step in steps if options.only.search(step.name)]
            for steps in (self.tests, self.sanitized)
        )
        self.sweeps = bool(options.only.search(self.sample.name))

    def seconds_until(self, share: float) -> float:
        return float(STARTED + share * self.options.seconds - time.monotonic())

    def run_steps(self, steps: list[Step], share: float) -> None:
        """Runs those that are unfinished, until this share of the call."""
        waiting = [step for step in steps if self.record.outcome(step) == UNFINISHED]
        running: list[tuple[Step, Process]] = []
        limit = self.options.step_seconds
        try:
            while running or (waiting and self.seconds_until(share) > 0):
                while (
                    waiting and self.seconds_until(share) > 0 and len(running) < self.options.jobs
                ):
                    running.append((waiting[0], Process(waiting.pop(0).command)))
                time.sleep(0.02)
                for step, process in list(running):
                    status, hangs = process.child.poll(), process.seconds() > limit
                    if status is None and not hangs and self.seconds_until(share) > 0:
                        continue
                    running.remove((step, process))
                    output = process.stop()
                    if status is not None:
                        outcome = step.outcome(status, output)
                        output += f"Exit status {status}\n"
                    elif hangs:
                        outcome = step.outcome(-signal.SIGKILL, output)
                        output += f"Stopped after {limit:g} s\n"
                    else:
                        outcome = UNFINISHED
                    self.record.note(step, outcome, process.seconds(), output)
        finally:
            for _, process in running:
                process.stop()

    def run_sanitizer(self, share: float) -> None:
        if self.record.outcome(self.probe) == PASSED:
            self.run_steps(self.sanitized, share)

    def run_sweep(self) -> None:
        """Its CSV file holds its progress and its failures, so it goes on after a failure too."""
        if not self.sweeps or self.record.outcome(self.sample) == PASSED:
            return
        # What an earlier host had, this one may lack.
        for step in self.peers.values():
            self.record.steps.pop(step.name, None)
        self.run_steps(list(self.peers.values()), 1)
        peers = [peer for peer, step in self.peers.items() if self.record.outcome(step) == PASSED]
        command = [*self.sample.command, "--peers", ",".join(peers) or "none", "--seconds", "0.5"]
        command += ["--resume", "--output", str(self.record.folder / SWEEP)]
        command += ["--call-limit", str(self.options.call_seconds)]
        began = time.monotonic()
        status: int | None = 3
        # It ends early, as unfinished, to get rid of a contender.
        while status == 3 and (seconds := self.seconds_until(1 - LAST_CASE)) > 0:
            part = [*command, "--time-limit", str(seconds)]
            status, output = run_once(part, self.seconds_until(1))
            outcome = {0: PASSED, 3: UNFINISHED, None: UNFINISHED}.get(status, FAILED)
            if "segfold is wrong or fails" in self.scores():
                outcome = FAILED
            step = Step("sweep", self.sample.name, part)
            self.record.note(step, outcome, time.monotonic() - began, output)

    def scores(self) -> str:
        path = self.record.folder / SWEEP
        return run_once(["segfold-sweep", "--summarize", str(path)], 5)[1] if path.exists() else ""

    def run(self) -> int:
        for command in (["date", "--utc"], ["nvidia-smi"], ["lscpu"]):
            self.record.log(command[0], run_once(command, 10)[1])
        self.record.steps.pop(self.start.name, None)
        self.run_steps([self.start], 1)
        if self.record.outcome(self.start) == PASSED:
            probes = [self.probe] if self.sanitized else []
            self.run_steps([self.smoke], SMOKE_END)
            self.run_steps(self.tests, TESTS_END)
            self.run_steps(probes, SANITIZER_END)
            self.run_sanitizer(SANITIZER_END)
            self.run_sweep()
            # What gave way to the sweep gets the time that it left.
            self.run_steps([self.smoke, *probes, *self.tests], 1)
            self.run_sanitizer(1)
        else:
            print((self.record.folder / LOG).read_text(encoding="utf-8").rpartition("=====")[2])
        return self.summarize()

    def summarize(self) -> int:
        steps = [self.start, self.smoke, *self.tests]
        if self.sanitized:
            steps += [self.probe, *self.sanitized]
        if self.sweeps:
            steps += [*self.peers.values(), self.sample]
        outcomes = {step.name: self.record.outcome(step) for step in steps}
        if outcomes.get(self.probe.name) == MISSING:
            outcomes |= {s.name: MISSING for s in self.sanitized if outcomes[s.name] == UNFINISHED}

        lines = [self.scores(), f"| Part | {' | '.join(OUTCOMES)} |", "| --- " * 5 + "|"]
        counts = Counter((step.part, outcomes[step.name]) for step in steps)
        for part in dict.fromkeys(step.part for step in steps):
            lines.append(f"| {part} | {' | '.join(str(counts[part, o]) for o in OUTCOMES)} |")
        lines += ["", f"SEGFOLD_DEVICE={os.environ['SEGFOLD_DEVICE']}. See {LOG} for causes.", ""]
        troubles = [s for s in steps if self.record.outcome(s) in (FAILED, MISSING)]
        troubles.sort(key=lambda step: step.part != "host")
        lines += [f"- {outcomes[step.name]}: {step.name}" for step in troubles[:30]]
        if len(troubles) > 30:
            lines.append(f"- and {len(troubles) - 30} more, which {STEPS} lists")
        if UNFINISHED in outcomes.values():
            lines.append("- Work is left: run this again, with --from if the results were moved.")
        summary = "\n".join(lines).strip() + "\n"
        (self.record.folder / SUMMARY).write_text(summary, encoding="utf-8")
        print(f"\n{summary}\nThe results are in {self.record.folder}")
        return next((EXIT_STATUS[o] for o in EXIT_STATUS if o in outcomes.values()), 0)


def unpack(work: Path) -> None:
    """Into a folder that goes at the end, with the environment that its programs need."""
    with tarfile.open(ARCHIVE) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # from Python 3.12
        archive.extractall(work)

    def extend(name: str, first: Path, last: list[Path]) -> None:
        parts = [first, os.environ.get(name), *last]
        os.environ[name] = os.pathsep.join(str(part) for part in parts if part)

    # PyTorch must find its own CUDA libraries, not the toolkit's or ours.
    libraries = shlex.quote(os.environ.get("LD_LIBRARY_PATH", ""))
    python = work / "bin/peer-python"
    python.write_text(
        f'#!/bin/sh\nLD_LIBRARY_PATH={libraries} exec {shlex.quote(sys.executable)} -B "$@"\n'
    )
    python.chmod(0o755)

    # NVRTC and cuSPARSE come from the toolkit, or else from NVIDIA's Python packages.
    cuda = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    roots = [cuda, *(root for folder in sys.path for root in sorted(Path(folder).glob("nvidia/*")))]
    extend("PATH", work / "bin", [root / "bin" for root in roots])
    extend("LD_LIBRARY_PATH", work / "lib", [path for root in roots for path in root.glob("lib*/")])
    os.environ.setdefault("SEGFOLD_DEVICE", "cuda")
    os.environ.setdefault("SEGFOLD_CACHE_DIR", str(work / "kernel-cache"))
    os.chdir(work)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="Options after -- go to segfold-sweep.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )

    def positive(text: str) -> float:
        if not float(text) > 0:
            raise ValueError(text)
        return float(text)

    def folder(text: str) -> Path:
        return Path(text).resolve()

    def pattern(text: str) -> re.Pattern[str]:
        try:
            return re.compile(text)
        except re.error as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    add = parser.add_argument
    add("results", type=folder, help="the folder to write to, and to go on from")
    add("--from", dest="earlier", type=folder, help="go on from the files in this other folder")
    add("--only", type=pattern, default="", help="run the steps whose names have this expression")
    add("--sample", type=int, default=8, help="cases of each benchmark family")
    add("--peers", default="cub,thrust,scan,cusparse,torch", help="of segfold-sweep")
    add("--jobs", type=positive, default=min(len(os.sched_getaffinity(0)), 16), help="at a time")
    add("--seconds", type=positive, default=460, help="for the whole call")
    add("--step-seconds", type=positive, default=160, help="after which a test has failed")
    add("--call-seconds", type=positive, default=4, help="for one call of a contender")
    words = sys.argv[1:]
    end = words.index("--") if "--" in words else len(words)
    return parser.parse_args(words[:end], argparse.Namespace(sweep_options=words[end + 1 :]))


def main() -> int:
    options = parse_options()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(EXIT_STATUS[UNFINISHED]))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as work:
        try:
            record = Record(options.results, options.earlier)
            unpack(Path(work))
        except (OSError, KeyError, ValueError, EOFError, tarfile.TarError) as error:
            print(f"run: cannot begin: {error}", file=sys.stderr)
            return 2
        return Call(options, record, Path(work)).run()


if __name__ == "__main__":
    sys.exit(main())
