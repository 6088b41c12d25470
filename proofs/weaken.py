#!/usr/bin/env python3
"""Makes the Rust kernel accept more, one way at a time, and requires each to break the proof.

The changes are made in a copy of the checkout, under target/weaken.
"""

import argparse
import os
import re
import shutil
import signal
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE, STDOUT

CHECKOUT = Path(__file__).resolve().parent.parent
COPY = CHECKOUT / "target/weaken/tree"
KERNEL = Path("checker/src/kernel")

# The part of the proof to build first for each part of the kernel. It saves time, and no more.
NEAREST_PROOF = {
    "rules": ["Proof.Rules.Function", "Proof.Rules.Legal"],
    "flow.rs": ["Proof.Flow.Sound"],
}


@dataclass(frozen=True)
class Weakening:
    rule: str
    # The new text of each file that changes, by its path in the kernel.
    files: dict[Path, str]


def rules() -> dict[str, set[str]]:
    """The kinds of error of each rule that the checker names."""
    kinds: dict[str, set[str]] = {}
    source = (CHECKOUT / "checker/src/error.rs").read_text()
    for kind, rule in re.findall(r'(\w+) = "(\w+)": "', source):
        if rule != "none":
            kinds.setdefault(rule, set()).add(kind)
    return kinds


def end_of_argument(source: str, start: int) -> int:
    depth = 0
    for at in range(start, len(source)):
        if depth == 0 and source[at] in ",)":
            return at
        depth += (source[at] in "([{") - (source[at] in ")]}")
    raise ValueError("a call is not closed")


def waive(source: str, kinds: set[str]) -> str:
    """Makes each requirement hold that would report one of `kinds`."""
    for call in reversed(list(re.finditer(r"\brequire(_at|_against)?\(", source))):
        end = end_of_argument(source, call.end())
        kind = source[end + 1 : end_of_argument(source, end + 1)]
        if kind.strip().removeprefix("ErrorKind::") in kinds:
            source = f"{source[:end]} || true{source[end:]}"
    return source


def weakenings() -> Iterator[Weakening]:
    """One for each rule that the kernel requires by name, and those of weakenings.toml."""
    paths = sorted((CHECKOUT / KERNEL).rglob("*.rs"))
    sources = {path.relative_to(CHECKOUT / KERNEL): path.read_text() for path in paths}
    for rule, kinds in rules().items():
        waived = {path: waive(source, kinds) for path, source in sources.items()}
        if files := {
            path: text for path, text in waived.items() if text != sources[path]
        }:
            yield Weakening(rule, files)
    listed = tomllib.loads((CHECKOUT / "proofs/weakenings.toml").read_text())
    for rule, edits in listed.items():
        for edit in edits:
            path = Path(edit["file"])
            if sources[path].count(edit["old"]) != 1:
                sys.exit(
                    f"error: {KERNEL / path} must have this exactly once: {edit['old']}"
                )
            yield Weakening(
                rule, {path: sources[path].replace(edit["old"], edit["new"])}
            )


def run(*command: str) -> None:
    result = subprocess.run(
        command, cwd=COPY, capture_output=True, text=True, check=False
    )
    if result.returncode != 0:
        sys.exit(f"{result.stdout}{result.stderr}error: {' '.join(command)} failed")


def first_broken(targets: list[str]) -> str | None:
    """The first module that fails to build. The rest of the build is not waited for."""
    command = ["ci/proofs", "lake", "build", *targets]
    with subprocess.Popen(
        command, cwd=COPY, stdout=PIPE, stderr=STDOUT, text=True, start_new_session=True
    ) as lake:
        for line in lake.stdout or []:
            if error := re.match(r"error: (\w+/\S+\.lean:\d+)", line):
                os.killpg(lake.pid, signal.SIGKILL)
                return error[1]
    if lake.returncode != 0:
        sys.exit(f"error: {' '.join(command)} failed, and not in a Lean file")
    return None


def breaks_proof(weakening: Weakening) -> bool:
    for path, text in weakening.files.items():
        (COPY / KERNEL / path).write_text(text)
    run("cargo", "check", "--locked", "--package", "regproof-checker")
    run("cargo", "run", "--locked", "--package", "regproof-translate")
    nearest = [
        it for path in weakening.files for it in NEAREST_PROOF.get(path.parts[0], [])
    ]
    broken = first_broken(nearest or ["Proof"]) or first_broken(["Proof"])
    for path in weakening.files:
        shutil.copy(CHECKOUT / KERNEL / path, COPY / KERNEL / path)
    if broken and not broken.startswith("Proof/"):
        sys.exit(
            f"error: for {weakening.rule}, the translation itself fails at {broken}"
        )
    outcome = f"breaks {broken}" if broken else "SURVIVES"
    print(
        f"{weakening.rule} in {', '.join(map(str, weakening.files))}: {outcome}",
        flush=True,
    )
    return broken is not None


def copy_checkout() -> None:
    shutil.rmtree(COPY, ignore_errors=True)
    listing = subprocess.check_output(
        ["git", "ls-files", "-z"], cwd=CHECKOUT, text=True
    )
    for name in listing.split("\0")[:-1]:
        (COPY / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, COPY / name)
    os.environ["CARGO_TARGET_DIR"] = str(COPY.parent / "target")
    # With Lake's cache, a module whose source is put back is not checked again.
    os.environ["LAKE_ARTIFACT_CACHE"] = "true"
    os.environ.setdefault("LAKE_CACHE_DIR", str(COPY.parent / "lake"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rules", nargs="*", help="weaken only these")
    parser.add_argument(
        "--list", action="store_true", help="only see that each change applies"
    )
    arguments = parser.parse_args()
    every = list(weakenings())
    if missing := (rules().keys() | arguments.rules) - {it.rule for it in every}:
        sys.exit(f"error: nothing weakens {', '.join(sorted(missing))}")
    chosen = [it for it in every if not arguments.rules or it.rule in arguments.rules]
    if arguments.list:
        print(f"{len(chosen)} weakenings apply")
        return
    copy_checkout()
    run("ci/proofs")
    survivors = [it.rule for it in chosen if not breaks_proof(it)]
    if survivors:
        sys.exit(f"error: the proof stands without {', '.join(survivors)}")
    print(f"Each of {len(chosen)} weakenings breaks the proof.")


if __name__ == "__main__":
    main()
