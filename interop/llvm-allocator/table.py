"""Prints the table of docs/llvm-allocator.md. `ci/llvm-allocator table` makes the inputs.

Each program is compiled from one file of bitcode three times over: by greedy, by regproof, and by
greedy again as a control. What the control differs by is noise.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

COMPILATIONS = 2
# Run time depends on where functions lie, so each build is linked in several random orders.
LAYOUTS = 8
RUNS = 2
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
    # The runs of each layout.
    seconds: dict[int, list[float]] = field(default_factory=dict)

    def compile(self, bitcode: Path) -> None:
        checked = ["regproof", "llvm", "--json", "--timings", *self.options, "--"]
        done = run(*checked, *LLC, bitcode, "-o", f"{self.stem}.o")
        timings = json.loads(done.stderr.splitlines()[-1])
        self.seconds_to_allocate.append(timings["allocate"])

    def link(self, layout: int) -> None:
        shuffle = f"-Wl,--shuffle-sections=.text*={self.first_seed + layout}"
        run(
            "clang++-22",
            "-fuse-ld=lld",
            shuffle,
            f"{self.stem}.o",
            "-o",
            f"{self.stem}.{layout}",
        )

    def time(self, layout: int, argument: Path) -> str:
        """Adds the CPU time of one run, and returns what that printed."""
        command = [f"{self.stem}.{layout}", str(argument)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
            assert child.stdout
            printed: str = child.stdout.read()
            _, status, usage = os.wait4(child.pid, 0)
        if status != 0:
            raise SystemExit(f"error: {command[0]} failed")
        self.seconds.setdefault(layout, []).append(usage.ru_utime + usage.ru_stime)
        return printed

    def instructions(self, argument: Path) -> int:
        counter = [
            "--tool=cachegrind",
            "--cache-sim=no",
            "--cachegrind-out-file=/dev/null",
        ]
        report = run("valgrind", *counter, f"{self.stem}.0", argument).stderr
        return int(re.findall(r"I +refs: +([\d,]+)", report)[0].replace(",", ""))

    def code_size(self) -> int:
        sections = run("llvm-size-22", "-A", f"{self.stem}.o").stdout
        return sum(map(int, re.findall(r"^\.text\S* +(\d+)", sections, re.MULTILINE)))

    def figures(self, argument: Path) -> list[float]:
        """Other work on the machine only ever adds time, so of repeated timings the least counts."""
        seconds = statistics.geometric_mean(map(min, self.seconds.values()))
        executed = self.instructions(argument)
        return [seconds, executed, self.code_size(), min(self.seconds_to_allocate)]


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
    # The builds take turns, so that a slow spell of the machine meets them all.
    for build in builds * COMPILATIONS:
        build.compile(folder / f"{name}.bc")
    pairs = [(build, layout) for layout in range(LAYOUTS) for build in builds]
    for build, layout in pairs:
        build.link(layout)
    if len({build.time(layout, argument) for build, layout in pairs * RUNS}) != 1:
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
