"""Prints the table of docs/llvm-allocator.md. `ci/llvm-allocator table` makes the inputs.

Each program is compiled from one file of bitcode three times over: by greedy, by regproof, and by
greedy again as a control. What the control differs by is noise.

A shared machine's speed drifts by far more than the builds differ. So the three always run at once on
one core, where they take turns every few milliseconds and meet the same drift.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

COMPILATIONS = 2
# Run time depends on where functions lie, so each build is linked in several random orders.
LAYOUTS = 16
LLC = ["llc-22", "-O2", "-relocation-model=pic", "-function-sections", "-filetype=obj"]


def run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, check=True, capture_output=True, text=True)


@dataclass
class Build:
    """One program as one allocator compiles it."""

    stem: Path
    options: list[str]
    first_seed: int
    seconds_to_allocate: list[float] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)

    def compile(self, bitcode: Path) -> None:
        checked = ["regproof", "llvm", "--json", "--timings", *self.options, "--"]
        done = run(*checked, *LLC, bitcode, "-o", f"{self.stem}.o")
        timings = json.loads(done.stderr.splitlines()[-1])
        self.seconds_to_allocate.append(timings["allocate"])

    def link(self, layout: int) -> None:
        shuffle = f"-Wl,--shuffle-sections=.text*={self.first_seed + layout}"
        run("clang++-22", "-fuse-ld=lld", shuffle, f"{self.stem}.o", "-o", self.stem)

    def time(self, argument: Path) -> str:
        """Adds the CPU time of one run, and returns what that printed."""
        command = [self.stem, argument]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
            assert child.stdout
            printed: str = child.stdout.read()
            _, status, usage = os.wait4(child.pid, 0)
        if status != 0:
            raise SystemExit(f"error: {self.stem} failed")
        self.seconds.append(usage.ru_utime + usage.ru_stime)
        return printed

    def instructions(self, argument: Path) -> int:
        counter = [
            "--tool=cachegrind",
            "--cache-sim=no",
            "--cachegrind-out-file=/dev/null",
        ]
        report = run("valgrind", *counter, self.stem, argument).stderr
        return int(re.findall(r"I +refs: +([\d,]+)", report)[0].replace(",", ""))

    def code_size(self) -> int:
        sections = run("llvm-size-22", "-A", f"{self.stem}.o").stdout
        return sum(map(int, re.findall(r"^\.text\S* +(\d+)", sections, re.MULTILINE)))

    def figures(self, argument: Path) -> list[float]:
        running = statistics.geometric_mean(self.seconds)
        allocating = statistics.geometric_mean(self.seconds_to_allocate)
        return [running, self.instructions(argument), self.code_size(), allocating]


def at_once(
    builds: list[Build], job: Callable[[Build, Path], str | None], path: Path
) -> set[str | None]:
    with ThreadPoolExecutor(len(builds)) as pool:
        return set(pool.map(job, builds, [path] * len(builds)))


def measure(folder: Path, name: str, algorithm: str) -> list[list[float]]:
    """The figures of greedy, regproof and the control."""
    argument = folder / f"{name}.input"
    builds = [
        Build(folder / f"{name}.llvm", [], 1),
        Build(
            folder / f"{name}.ours",
            ["--allocate", "--algorithm", algorithm],
            1 + LAYOUTS,
        ),
        Build(folder / f"{name}.twin", [], 1 + 2 * LAYOUTS),
    ]
    for _ in range(COMPILATIONS):
        at_once(builds, Build.compile, folder / f"{name}.bc")
    for layout in range(LAYOUTS):
        for build in builds:
            build.link(layout)
        if len(at_once(builds, Build.time, argument)) != 1:
            raise SystemExit(f"error: the builds of {name} print different things")
    return [build.figures(argument) for build in builds]


def print_row(
    title: str, ours: list[float], control: list[float], greedy: str = ""
) -> None:
    cells = [f"{own:.3f} ({twin:.3f})" for own, twin in zip(ours, control, strict=True)]
    print("|", " | ".join([title, *cells, greedy]), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--algorithm", required=True)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print("regproof against greedy, and in brackets the control against greedy:\n")
    print(
        "| | run time | instructions executed | code size | time to allocate | greedy's four |"
    )
    print("|---|---|---|---|---|---|")
    ratios: list[list[list[float]]] = [[], []]
    for name in arguments.names:
        greedy, *others = measure(arguments.folder, name, arguments.algorithm)
        for rows, figures in zip(ratios, others, strict=True):
            rows.append([own / base for own, base in zip(figures, greedy, strict=True)])
        seconds, executed, size, allocating = greedy
        own = f"{seconds:.2f} s, {executed / 1e9:.2f} G, {size / 1e3:.0f} kB, {allocating:.3f} s"
        print_row(name, ratios[0][-1], ratios[1][-1], own)
    ours, control = (
        [statistics.geometric_mean(column) for column in zip(*rows, strict=True)]
        for rows in ratios
    )
    print_row("geometric mean", ours, control)


if __name__ == "__main__":
    main()
