"""Testing an allocator that is a Python function."""

import contextlib
import os
import sys
import traceback
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeAlias

from . import _forms, _native
from ._allocation import Allocation
from ._function import Function
from ._machine import Machine

Allocator: TypeAlias = Callable[[Function], Allocation]

_DEFAULT_CASES = 1000


class Declined(Exception):
    """An allocator raises this, with its reason, for a function that it does not support."""


@dataclass(frozen=True)
class Finding:
    """A reduced `case` on which the allocator fails, as LIR text, and its `answer` if it gave one."""

    kind: str
    diagnosis: str
    case: str
    answer: str | None
    path: os.PathLike[str] | None


@dataclass(frozen=True)
class Summary:
    """What a campaign did. `cases` were judged, and those that were `declined` were not."""

    passed: bool
    cases: int
    failures: int
    declined: int
    findings: list[Finding]
    report: str


class FuzzFailure(AssertionError):
    """A campaign had a finding, or judged nothing. Its message has the reduced cases."""

    def __init__(self, summary: Summary) -> None:
        super().__init__(summary.report)
        self.summary = summary


def _answer(allocator: Allocator, document: str) -> str:
    _, [function] = _forms.read_document(document)
    try:
        allocation = allocator(function)
    except Declined as reason:
        return _forms.write({"declined": str(reason)})
    if not isinstance(allocation, Allocation):
        raise TypeError(
            f"the allocator returned {type(allocation).__name__}, not an Allocation"
        )
    return _forms.write(allocation)


def _describe(error: Exception) -> tuple[str, str]:
    """Two exceptions are one finding if they are of one type and were raised on one line."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.filename != __file__] or frames
    place = f"{os.path.basename(own[-1].filename)}:{own[-1].lineno}"
    name, trace = type(error).__name__, "".join(traceback.format_list(own)).rstrip()
    return f"{name} at {place}", f"it raised {name}: {error}\n{trace}"


def _names(features: str | Iterable[str]) -> str:
    return features if isinstance(features, str) else ",".join(features)


def fuzz(
    allocator: Allocator,
    *,
    machine: Machine | str | None = None,
    like: Iterable[Function] | None = None,
    replay: Iterable[Function] | None = None,
    only: str | Iterable[str] | None = None,
    also: str | Iterable[str] = (),
    without: str | Iterable[str] = (),
    cases: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
    timeout: float = 10,
    max_findings: int = 1,
    out: str | os.PathLike[str] | None = None,
) -> Summary:
    """Tests `allocator` on generated functions, and raises `FuzzFailure` unless it passes.

    The options are those of `regproof fuzz`, where `also` is `--with`. Without `cases` or `seconds`
    there are 1,000 cases. Findings are saved only if there is an `out`.
    """
    __tracebackhide__ = (
        True  # pytest would show this function's source before the findings.
    )
    if machine is not None and like is not None:
        raise _native.InputError(
            "`like` gives the machines, so it goes without `machine`"
        )
    if isinstance(like, str) or isinstance(replay, str):
        raise TypeError("`like` and `replay` take functions, as `parse` gives them")
    if isinstance(machine, str):
        machine = _forms.read_document(_native.builtin(machine))[0][0]
    has_end = cases is not None or seconds is not None or replay is not None

    def attempt(document: str) -> str | tuple[str, str]:
        try:
            return _answer(allocator, document)
        except Exception as error:  # noqa: BLE001 - any exception of the allocator is a finding.
            return _describe(error)

    outcome = _native.fuzz(
        attempt,
        {
            "name": getattr(allocator, "__qualname__", type(allocator).__name__),
            "machine": None
            if machine is None
            else _forms.write_document([], [machine]),
            "like": None if like is None else _forms.write_document(like),
            "replay": None if replay is None else _forms.write_document(replay),
            "only": None if only is None else _names(only),
            "with": _names(also),
            "without": _names(without),
            "cases": cases if has_end else _DEFAULT_CASES,
            "seconds": seconds,
            "seed": seed,
            "timeout": timeout,
            "max_findings": max_findings,
            "out": out,
        },
    )
    summary = Summary(
        **outcome | {"findings": [Finding(**it) for it in outcome["findings"]]}
    )
    if not summary.passed:
        raise FuzzFailure(summary)
    if summary.declined > summary.cases:
        warnings.warn(
            f"the allocator declined most cases:\n{summary.report}", stacklevel=2
        )
    return summary


def serve(allocator: Allocator) -> None:
    """Answers the functions on standard input, for `regproof fuzz --protocol json-lines`.

    What the allocator prints goes to standard error, so that it cannot be taken for an answer.
    """
    answers = sys.stdout
    with contextlib.redirect_stdout(sys.stderr):
        for line in sys.stdin.buffer:
            if not line.startswith(b"{"):
                raise _native.InputError("this needs `--protocol json-lines`")
            print(_answer(allocator, line.decode()), file=answers, flush=True)
